"""Deletes stored images beyond `keep_days` and `max_mb`, keeping the evidence of episodes for as long as it fits."""

from collections.abc import Collection, Sequence
from datetime import UTC, date, datetime, timedelta
from itertools import groupby
from typing import Any

import sqlalchemy as sa

from weathercam.storage.database.connection import Database
from weathercam.storage.database.tables import HAS_LABEL_COLUMN, IS_CORRECTED, episodes, observations, pictures
from weathercam.storage.repositories.images import ImageStore, list_image_times

BATCH_SIZE = 500
MIN_RECENT_FRACTION = 0.2  # of `max_bytes`, so that years of evidence leave room for the latest images

_row = pictures.c


class ImagePruner:
    """Labelled and corrected frames are exempt and not counted.

    The cameras in `auto_labelled_ids` get labels without end, so their labelled frames count, as evidence.
    """

    def __init__(self, database: Database, store: ImageStore, auto_labelled_ids: Collection[int] = ()) -> None:
        self._database, self._store = database, store
        is_auto_labelled = _row.camera_id.in_(auto_labelled_ids) & ~IS_CORRECTED
        self._prunable = sa.select().join_from(pictures, observations).where(~HAS_LABEL_COLUMN | is_auto_labelled)

    def prune_images(self, keep_days: int, max_bytes: int) -> None:
        """Delete ordinary images first and evidence last, oldest first. `keep_days=0` deletes the evidence too.

        `keep_days` counts only days on which images were stored, so a forward clock jump cannot delete them all.
        Images stored under a clock that was ahead count from today.
        """
        today = datetime.now(UTC).date()
        with self._database.begin_write() as connection:
            is_ahead = _row.is_evidence.in_((0, 1)) & (_row.kept_on > today)
            connection.execute(pictures.update().where(is_ahead).values(kept_on=today))
        max_bytes = max_bytes if keep_days else 0
        daily_bytes, evidence_bytes = self._sum_daily_bytes(is_evidence=0), sum(self._sum_daily_bytes(is_evidence=1))
        recent_bytes, unexpired_bytes = sum(daily_bytes), sum(daily_bytes[:keep_days])

        def is_over_limit() -> bool:
            return recent_bytes > min(unexpired_bytes, max(max_bytes - evidence_bytes, MIN_RECENT_FRACTION * max_bytes))

        while is_over_limit() and (rows := self._list_oldest(is_evidence=0)):
            evidence_ids, retained, deleted = self._find_evidence_ids(rows), [], []
            for row in rows:
                if not is_over_limit():
                    break
                recent_bytes -= row.size
                if row.observation_id in evidence_ids:
                    retained.append(row.observation_id)
                    evidence_bytes += row.size
                else:
                    deleted.append(row)
            self._apply_batch(deleted, retained)
        while recent_bytes + evidence_bytes > max_bytes and (rows := self._list_oldest(is_evidence=1)):
            deleted = []
            for row in rows:
                if recent_bytes + evidence_bytes > max_bytes:
                    deleted.append(row)
                    evidence_bytes -= row.size
            self._apply_batch(deleted)

    def _sum_daily_bytes(self, *, is_evidence: int) -> list[int]:
        """Return the bytes stored on each day, newest first."""
        query = self._prunable.add_columns(sa.func.sum(_row.size)).where(_row.is_evidence == is_evidence)
        with self._database.begin_read() as connection:
            return list(map(int, connection.scalars(query.group_by(_row.kept_on).order_by(_row.kept_on.desc()))))

    def _list_oldest(self, *, is_evidence: int) -> Sequence[sa.Row[Any]]:
        columns = *_row["observation_id", "camera_id", "size"], *observations.c["observed_at", "local_date"]
        query = self._prunable.add_columns(*columns, HAS_LABEL_COLUMN.label("has_label"))
        query = query.where(_row.is_evidence == is_evidence).order_by(_row.kept_on, _row.observation_id)
        with self._database.begin_read() as connection:
            return connection.execute(query.limit(BATCH_SIZE)).all()

    def _find_evidence_ids(self, rows: Sequence[sa.Row[Any]]) -> set[int]:
        with self._database.begin_read() as connection:
            days = {(row.camera_id, row.local_date) for row in rows}
            times_by_day = {day: _list_evidence_times(connection, *day) for day in days}
        return {
            row.observation_id
            for row in rows
            if row.has_label or row.observed_at in times_by_day[row.camera_id, row.local_date]
        }

    def _apply_batch(self, deleted_rows: Sequence[sa.Row[Any]], evidence_ids: Sequence[int] = ()) -> None:
        with self._database.begin_write() as connection:
            connection.execute(pictures.update().where(_row.observation_id.in_(evidence_ids)).values(is_evidence=1))
            # Select again: a frame may have been labelled since it was listed.
            is_listed = _row.observation_id.in_([row.observation_id for row in deleted_rows])
            deleted_ids = set(connection.scalars(self._prunable.add_columns(_row.observation_id).where(is_listed)))
            connection.execute(pictures.delete().where(_row.observation_id.in_(deleted_ids)))
            for row in deleted_rows:
                if row.observation_id in deleted_ids:
                    self._store.delete_file(row.camera_id, row.observed_at)


def _list_evidence_times(connection: sa.Connection, camera_id: int, day: date) -> set[datetime]:
    """Return the times of the last image, and of the first in each hour, of every episode that touches `day`."""
    episode, evidence_times = episodes.c, set[datetime]()
    query = sa.select(episode.started_at, episode.seconds)
    query = query.where(episode.camera_id == camera_id, episode.last_date >= day, episode.local_date <= day)
    for started_at, seconds in connection.execute(query).all():
        times = list_image_times(connection, camera_id, started_at, started_at + timedelta(seconds=seconds))
        hours = groupby(times, lambda observed_at: observed_at.timestamp() // 3600)
        evidence_times.update(times[-1:], (next(hour_times) for _, hour_times in hours))
    return evidence_times
