"""The `episodes` table: continuous periods of fog, rain or other significant weather."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from enum import StrEnum
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from weathercam.storage.database.connection import upsert_rows
from weathercam.storage.database.tables import episodes
from weathercam.storage.database.views import select_onset
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.closed_months import IS_EPISODE_FROZEN, list_closed_months

_row = episodes.c


class EndReason(StrEnum):
    CLEARED = "cleared"
    UNOBSERVED = "no longer observed"


@dataclass(frozen=True)
class Episode:
    weather: str
    started_at: datetime
    until: datetime  # its end or, while it is open, the end of its latest observation
    end_reason: EndReason | None
    confidence: float
    corrected: bool

    def get_last_date(self, zone: ZoneInfo) -> date:
        return max(self.started_at, self.until - timedelta(seconds=1)).astimezone(zone).date()


def save_episodes(connection: sa.Connection, camera: CameraRow, changed: Sequence[Episode]) -> None:
    """Insert or replace the parts of `changed` that `exclude_closed_months` leaves."""
    rows = [
        {
            "camera_id": camera.id,
            "started_at": episode.started_at,
            "weather": episode.weather,
            "local_date": episode.started_at.astimezone(camera.zone).date(),
            "ended_at": episode.until if episode.end_reason else None,
            "end_reason": episode.end_reason,
            "seconds": int((episode.until - episode.started_at).total_seconds()),
            "confidence": episode.confidence,
            "corrected": int(episode.corrected),
            "last_date": episode.get_last_date(camera.zone),
            "frozen_onset": None,
        }
        for episode in exclude_closed_months(connection, camera.id, changed)
    ]
    upsert_rows(connection, episodes, rows)


def exclude_closed_months(connection: sa.Connection, camera_id: int, changed: Sequence[Episode]) -> list[Episode]:
    """Return the parts of `changed` outside closed months, and outside frozen episodes of the same weather.

    An episode that overlaps a closed month is frozen as a whole, since its row belongs to that month's return.
    """
    if not changed or not (months := list_closed_months(connection, camera_id)):
        return list(changed)
    start, stop = min(episode.started_at for episode in changed), max(episode.until for episode in changed)
    condition = IS_EPISODE_FROZEN & (_row.started_at <= stop) & (_row.ended_at >= start)
    frozen_episodes, parts = _fetch_episodes(connection, camera_id, condition), list[Episode]()
    for episode in changed:
        ranges = [(month.started_at, month.ended_at) for month in months]
        ranges += [(frozen.started_at, frozen.until) for frozen in frozen_episodes if frozen.weather == episode.weather]
        parts += _subtract_ranges(episode, sorted(ranges))
    return parts


def _subtract_ranges(episode: Episode, ranges: Sequence[tuple[datetime, datetime]]) -> Iterator[Episode]:
    for start, stop in ranges:
        if stop <= episode.started_at or (start >= episode.until and start > episode.started_at):
            continue
        if episode.started_at < start:
            yield replace(episode, until=start, end_reason=EndReason.UNOBSERVED)
        if episode.until <= stop:
            return
        episode = replace(episode, started_at=stop)
    yield episode


def list_episodes(connection: sa.Connection, camera_id: int, *, only_frozen: bool = False) -> list[Episode]:
    return _fetch_episodes(connection, camera_id, IS_EPISODE_FROZEN if only_frozen else sa.true())


def _fetch_episodes(connection: sa.Connection, camera_id: int, condition: sa.ColumnElement[bool]) -> list[Episode]:
    return [
        Episode(
            row.weather,
            row.started_at,
            row.started_at + timedelta(seconds=row.seconds),
            row.end_reason and EndReason(row.end_reason),
            row.confidence,
            bool(row.corrected),
        )
        for row in connection.execute(episodes.select().where(_row.camera_id == camera_id, condition))
    ]


def update_frozen_onsets(connection: sa.Connection, camera_id: int) -> None:
    """Store the onset of each frozen episode, which otherwise depends on a frame that may be in an open month."""
    onset = sa.case((IS_EPISODE_FROZEN, sa.func.coalesce(_row.frozen_onset, select_onset())))
    is_changed = _row.frozen_onset.is_not(None) != IS_EPISODE_FROZEN
    connection.execute(episodes.update().where(_row.camera_id == camera_id, is_changed).values(frozen_onset=onset))


def delete_episodes(connection: sa.Connection, camera_id: int, start: datetime, stop: datetime) -> None:
    """Delete the episodes with `start <= started_at < stop`, except frozen ones."""
    is_in_range = (_row.started_at >= start) & (_row.started_at < stop)
    connection.execute(episodes.delete().where(_row.camera_id == camera_id, is_in_range, ~IS_EPISODE_FROZEN))


def delete_open_episodes(connection: sa.Connection, camera_id: int, start: datetime) -> None:
    """Delete the open episodes with `started_at >= start`."""
    is_open = _row.ended_at.is_(None)
    connection.execute(episodes.delete().where(_row.camera_id == camera_id, _row.started_at >= start, is_open))


def find_spanning_episode_start(connection: sa.Connection, camera_id: int, timestamp: datetime) -> datetime | None:
    """Return the start of the earliest episode that began before `timestamp` and had not ended by then."""
    is_spanning = (_row.started_at < timestamp) & (_row.ended_at.is_(None) | (_row.ended_at > timestamp))
    query = sa.select(sa.func.min(_row.started_at)).where(_row.camera_id == camera_id, is_spanning)
    started_at: datetime | None = connection.scalar(query)
    return started_at


def find_open_episode_start(connection: sa.Connection, camera_id: int, stop: datetime) -> datetime | None:
    """Return the start of the earliest open episode that began before `stop`."""
    query = sa.select(sa.func.min(_row.started_at)).filter_by(camera_id=camera_id, ended_at=None)
    started_at: datetime | None = connection.scalar(query.where(_row.started_at < stop))
    return started_at


def list_cameras_with_open_episode(connection: sa.Connection) -> set[int]:
    return set(connection.scalars(sa.select(_row.camera_id).where(_row.ended_at.is_(None))))
