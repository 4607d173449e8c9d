"""The transactional outbox: alerts, and a delivery queue for each target."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from datetime import datetime
from itertools import groupby
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from sqlalchemy import Connection

from weathercam.storage.database.tables import alerts, cameras, deliveries, observations
from weathercam.storage.repositories.cameras import load_zone

# "failed" is final. "stopped" (the target responded with HTTP 410) lasts until a user resumes the target.
# "held" and "deferred" wait outside the queue for the target's policy, and "skipped" is final.
DeliveryState = Literal["pending", "delivered", "failed", "stopped", "held", "deferred", "skipped"]
QUEUED_STATES, WAITING_STATES = ("pending", "stopped"), ("held", "deferred")
_QUEUED, _WAITING = deliveries.c.state.in_(QUEUED_STATES), deliveries.c.state.in_(WAITING_STATES)
_UNSENT = deliveries.c.state.in_((*QUEUED_STATES, *WAITING_STATES))


class Recipient(NamedTuple):
    target: str
    target_name: str
    state: DeliveryState


@dataclass(frozen=True)
class Delivery:
    alert_id: int
    target: str
    target_name: str
    state: DeliveryState
    attempts: int
    attempted_at: datetime
    next_attempt_at: datetime
    delivered_at: datetime | None
    last_error: str | None


@dataclass(frozen=True)
class Alert:
    id: int
    message_id: str
    type: str
    created_at: datetime
    body: str
    camera_id: int
    camera: str
    timezone: str
    observed_at: datetime | None  # of the observation that raised it
    deliveries: tuple[Delivery, ...]

    @property
    def zone(self) -> ZoneInfo:
        return load_zone(self.camera, self.timezone)


@dataclass(frozen=True)
class OrphanedDelivery:
    """An unsent delivery whose target is no longer configured."""

    alert_id: int
    target: str
    target_name: str
    alert_type: str
    camera: str
    alert_targets: frozenset[str]  # every target that has a delivery of the same alert


@dataclass(frozen=True)
class WaitingDelivery:
    delivery: Delivery
    alert_type: str
    body: str
    camera: str
    timezone: str

    @property
    def zone(self) -> ZoneInfo:
        return load_zone(self.camera, self.timezone)


@dataclass(frozen=True)
class Backlog:
    target_name: str
    state: DeliveryState
    count: int
    last_error: str | None


def insert_alert(
    connection: Connection,
    *,
    message_id: str,
    camera_id: int,
    observation_id: int | None,
    type: str,
    created_at: datetime,
    body: str,
    recipients: Iterable[Recipient],
) -> None:
    """Insert an alert and a delivery for each of `recipients`."""
    alert = {"message_id": message_id, "camera_id": camera_id, "observation_id": observation_id, "type": type}
    connection.execute(alerts.insert().values(**alert, created_at=created_at, body=body))
    alert_id = connection.scalar(sa.select(alerts.c.id).where(alerts.c.message_id == message_id))
    stopped_query = sa.select(deliveries.c.target).where(deliveries.c.state == "stopped").distinct()
    stopped_targets = set(connection.scalars(stopped_query))
    defaults = {"alert_id": alert_id, "attempts": 0, "attempted_at": created_at, "next_attempt_at": created_at}
    for target, name, initial_state in recipients:
        state = "stopped" if initial_state == "pending" and target in stopped_targets else initial_state
        connection.execute(deliveries.insert().values(**defaults, target=target, target_name=name, state=state))


def list_queue_heads(connection: Connection) -> list[Delivery]:
    """Return the oldest delivery in each target's queue."""
    first = sa.select(deliveries.c.target, sa.func.min(deliveries.c.alert_id).label("alert_id")).where(_QUEUED)
    head = first.group_by(deliveries.c.target).subquery()
    is_head = (deliveries.c.target == head.c.target) & (deliveries.c.alert_id == head.c.alert_id)
    return [Delivery(**row) for row in connection.execute(sa.select(deliveries).join(head, is_head)).mappings()]


def list_queued_deliveries(connection: Connection, target: str, limit: int) -> list[Delivery]:
    query = sa.select(deliveries).where(_QUEUED, deliveries.c.target == target).order_by(deliveries.c.alert_id)
    return [Delivery(**row) for row in connection.execute(query.limit(limit)).mappings()]


def update_delivery(connection: Connection, old: Delivery, new: Delivery) -> bool:
    """Store `new`, unless another sender has attempted the delivery since `old` was read."""
    statement = deliveries.update().filter_by(alert_id=old.alert_id, target=old.target, attempts=old.attempts)
    return connection.execute(statement.where(_UNSENT).values(asdict(new))).rowcount == 1


def list_waiting_deliveries(connection: Connection, pending_targets: Collection[str]) -> list[WaitingDelivery]:
    """Return the held and deferred deliveries, and the pending ones of `pending_targets`, oldest first."""
    is_pending = (deliveries.c.state == "pending") & deliveries.c.target.in_(pending_targets)
    query = sa.select(deliveries, alerts.c.type, alerts.c.body, cameras.c.name, cameras.c.timezone)
    query = query.join_from(deliveries, alerts).join(cameras).where(_WAITING | is_pending)
    rows, column_count = connection.execute(query), len(deliveries.c)
    waiting = [WaitingDelivery(Delivery(*row[:column_count]), *row[column_count:]) for row in rows]
    return sorted(waiting, key=lambda item: item.delivery.alert_id)  # with ORDER BY, SQLite would scan every alert


def reschedule_delivery(connection: Connection, old: Delivery, new: Delivery) -> None:
    """Store the state and schedule of `new`, unless the delivery was attempted or skipped since `old` was read."""
    statement = deliveries.update().filter_by(alert_id=old.alert_id, target=old.target)
    statement = statement.filter_by(attempts=old.attempts, state=old.state)
    schedule = {"attempted_at": new.attempted_at, "next_attempt_at": new.next_attempt_at}
    connection.execute(statement.values(state=new.state, **schedule))


def skip_held_deliveries(connection: Connection, camera_id: int, alert_type: str) -> set[str]:
    """Skip the held deliveries of the camera's alerts of `alert_type`, and return their targets."""
    is_match = sa.exists().where(
        alerts.c.id == deliveries.c.alert_id, alerts.c.camera_id == camera_id, alerts.c.type == alert_type
    )
    is_held = (deliveries.c.state == "held") & is_match
    # Not RETURNING, which needs SQLite 3.35. The row lock keeps the dispatcher from releasing one in between.
    targets = set(connection.scalars(sa.select(deliveries.c.target).where(is_held).with_for_update()))
    connection.execute(deliveries.update().where(is_held).values(state="skipped"))
    return targets


def get_last_unskipped_type(connection: Connection, camera_id: int, target: str, types: Collection[str]) -> str | None:
    """Return the type of the camera's latest alert among `types` whose delivery to `target` was not skipped."""
    query = sa.select(alerts.c.type).join_from(alerts, deliveries).order_by(alerts.c.id.desc()).limit(1)
    is_unskipped = deliveries.c.target == target, deliveries.c.state != "skipped"
    query = query.where(alerts.c.camera_id == camera_id, alerts.c.type.in_(types), *is_unskipped)
    alert_type: str | None = connection.scalar(query)
    return alert_type


def set_delivery_states(connection: Connection, target: str, old: Collection[DeliveryState], new: DeliveryState) -> int:
    """Set the target's deliveries whose state is in `old` to the state `new`, and return their count."""
    statement = deliveries.update().where(deliveries.c.state.in_(old), deliveries.c.target == target)
    return connection.execute(statement.values(state=new)).rowcount


def list_orphaned_deliveries(connection: Connection, targets: Collection[str]) -> list[OrphanedDelivery]:
    """Return the unsent deliveries that are for none of `targets`, oldest first."""
    sibling = deliveries.alias()
    columns = *deliveries.c["alert_id", "target", "target_name"], alerts.c.type, cameras.c.name
    query = sa.select(*columns, sibling.c.target).join_from(deliveries, alerts).join(cameras)
    query = query.join(sibling, sibling.c.alert_id == deliveries.c.alert_id)
    query = query.where(_UNSENT, deliveries.c.target.not_in(targets)).order_by(*columns[:2])
    return [
        OrphanedDelivery(*fields, alert_targets=frozenset(row[-1] for row in rows))  # type: ignore[misc]
        for fields, rows in groupby(connection.execute(query), key=lambda row: row[:-1])
    ]


def move_delivery(connection: Connection, orphan: OrphanedDelivery, target: str, target_name: str) -> None:
    """Queue `orphan` for `target`, with no retry delay. `last_error` stays until the next attempt."""
    statement = deliveries.update().filter_by(alert_id=orphan.alert_id, target=orphan.target).where(_UNSENT)
    state = sa.case((_QUEUED, "pending"), else_=deliveries.c.state)
    schedule = {"state": state, "attempts": 0, "next_attempt_at": deliveries.c.attempted_at}
    connection.execute(statement.values(target=target, target_name=target_name, **schedule))


def list_backlogs(connection: Connection, targets: Collection[str]) -> list[Backlog]:
    """Count the pending and stopped deliveries of `targets`, and those failed since the target's last success."""
    later = deliveries.alias()
    recovered = sa.exists().where(
        later.c.state == "delivered", later.c.target == deliveries.c.target, later.c.alert_id > deliveries.c.alert_id
    )
    condition = deliveries.c.target.in_(targets) & (_QUEUED | ((deliveries.c.state == "failed") & ~recovered))
    group = deliveries.c.target_name, deliveries.c.state
    query = sa.select(*group, sa.func.count(), sa.func.max(deliveries.c.last_error)).where(condition)
    return [Backlog(*row) for row in connection.execute(query.group_by(*group).order_by(*group))]


def list_recent_alerts(connection: Connection, limit: int, before_id: int | None = None) -> list[Alert]:
    """Return up to `limit` alerts with an id below `before_id`, newest first."""
    return _list_alerts(connection, sa.true() if before_id is None else alerts.c.id < before_id, limit)


def list_latest_alert_bodies(connection: Connection, camera_id: int) -> list[str]:
    """Return the body of the camera's latest alert of each type, oldest first."""
    latest_ids = sa.select(sa.func.max(alerts.c.id)).where(alerts.c.camera_id == camera_id).group_by(alerts.c.type)
    return list(connection.scalars(sa.select(alerts.c.body).where(alerts.c.id.in_(latest_ids)).order_by(alerts.c.id)))


def get_alert(connection: Connection, alert_id: int) -> Alert:
    return _list_alerts(connection, alerts.c.id == alert_id, 1)[0]


def _list_alerts(connection: Connection, condition: sa.ColumnElement[bool], limit: int) -> list[Alert]:
    alert_columns = alerts.c["id", "message_id", "type", "created_at", "body", "camera_id"]
    query = sa.select(*alert_columns, cameras.c.name.label("camera"), cameras.c.timezone, observations.c.observed_at)
    query = query.join_from(alerts, cameras).outerjoin(observations, observations.c.id == alerts.c.observation_id)
    rows = connection.execute(query.where(condition).order_by(alerts.c.id.desc()).limit(limit)).mappings().all()
    deliveries_by_alert: dict[int, list[Delivery]] = {row["id"]: [] for row in rows}
    delivery_query = sa.select(deliveries).where(deliveries.c.alert_id.in_(deliveries_by_alert))
    for row in connection.execute(delivery_query.order_by(deliveries.c.target_name)).mappings():
        deliveries_by_alert[row["alert_id"]].append(Delivery(**row))
    return [Alert(**row, deliveries=tuple(deliveries_by_alert[row["id"]])) for row in rows]
