"""A consistent snapshot of observations, episodes and alerts."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from weathercam.storage.database import tables
from weathercam.storage.database.connection import Database


class ObservationRow(NamedTuple):
    camera: str
    timestamp_s: int
    id: int
    status: str
    reason: str | None
    weather: str | None
    confidence: float | None
    is_confirmed: bool = False


class EpisodeRow(NamedTuple):
    camera: str
    weather: str
    start_s: int
    is_open: bool


@dataclass(frozen=True)
class DatabaseSnapshot:
    rows: list[ObservationRow]  # in the order they were written
    episodes: list[EpisodeRow]
    alerts: dict[str, str]  # bodies by id, oldest first

    def group_by_camera(self) -> dict[str, list[ObservationRow]]:
        grouped = defaultdict(list)
        for row in self.rows:
            grouped[row.camera].append(row)
        return grouped


def read_snapshot(database: Database) -> DatabaseSnapshot:
    camera_name, observations = tables.cameras.c.name, tables.observations
    columns = observations.c["observed_at", "id", "status", "reason", "weather", "confidence", "is_confirmed"]
    select_rows = sa.select(camera_name, *columns).join_from(observations, tables.cameras).order_by(observations.c.id)
    select_episodes = sa.select(camera_name, tables.episodes).join_from(tables.episodes, tables.cameras)
    with database.begin_read() as connection:
        rows, episodes = connection.execute(select_rows).all(), connection.execute(select_episodes).all()
        alerts = connection.execute(tables.alerts.select().order_by(tables.alerts.c.id)).all()
    return DatabaseSnapshot(
        [ObservationRow(name, int(observed_at.timestamp()), *fields) for name, observed_at, *fields in rows],
        [EpisodeRow(row.name, row.weather, int(row.started_at.timestamp()), not row.ended_at) for row in episodes],
        {row.message_id: row.body for row in alerts},
    )


def dump_tables(database: Database) -> dict[str, bytes]:
    with database.begin_read() as connection:
        return {
            f"table {name}": repr([tuple(row) for row in connection.execute(table.select())]).encode()
            for name, table in tables.metadata.tables.items()
        }
