"""Gives a repeated slot a new timestamp before capture, so that ingestion does not discard it as a duplicate."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from operator import attrgetter

from weathercam.monitor.common.clock import MAX_TIMESTAMP_LEAD, SECOND, make_monotonic
from weathercam.monitor.station import Station

HISTORY_SIZE = 4096  # ranges of consecutive seconds; two weeks at the default interval


class TimestampAllocator:
    """Serves the cameras of one `interval`.

    Its history is a journal file, because the database may be unavailable at a restart. Each line has the start and
    the stop of a range of used Unix times. Without the journal, ingestion looks for a free second within the slot.
    """

    def __init__(self, station: Station, interval: timedelta) -> None:
        self._interval = interval
        self._journal_path = station.config.data_dir / "slots" / f"{interval // SECOND}s.log"
        self._history = deque[range](maxlen=HISTORY_SIZE)
        with suppress(OSError, ValueError):
            for start, stop in map(str.split, self._journal_path.read_text().splitlines()):
                self._add_range(range(int(start), int(stop)))
        self._append_count, self._has_skipped = 0, False
        now = datetime.now(UTC)
        last_times = [row.last_observed_at for row in station.list_cameras_if_available() if row.last_observed_at]
        if self._history and 0 < self._history[-1].stop - now.timestamp() <= MAX_TIMESTAMP_LEAD.total_seconds():
            last_times.append(datetime.fromtimestamp(self._history[-1].stop - 1, UTC))
        self._previous = max((time for time in last_times if now < time <= now + MAX_TIMESTAMP_LEAD), default=None)

    def allocate_timestamp(self, slot: datetime) -> datetime | None:
        """Return the first unused second from `slot`, or None if no frame is to be captured for `slot`.

        At a 1 s interval the clock could never catch up with timestamps that are ahead, so every second slot is
        skipped until it has.
        """
        epoch_s = int(make_monotonic(slot, self._previous).timestamp())
        for used in sorted(self._history, key=attrgetter("start")):
            if epoch_s in used:
                epoch_s = used.stop
        timestamp = datetime.fromtimestamp(epoch_s, UTC)
        self._has_skipped = self._interval == SECOND and timestamp > slot and not self._has_skipped
        if self._has_skipped:
            return None
        self._previous = timestamp
        self._add_range(allocated := range(epoch_s, epoch_s + 1))
        with suppress(OSError):
            self._append_to_journal(allocated)
        return timestamp

    def wrap_callback(self, callback: Callable[[datetime], object]) -> Callable[[datetime], object]:
        """Return a function that passes each slot's timestamp, if it has one, to `callback`."""
        return lambda slot: (timestamp := self.allocate_timestamp(slot)) and callback(timestamp)

    def _add_range(self, used: range) -> None:
        is_adjacent = self._history and self._history[-1].stop == used.start
        self._history.append(range(self._history.pop().start, used.stop) if is_adjacent else used)

    def _append_to_journal(self, allocated: range) -> None:
        """The first call and every HISTORY_SIZE-th rewrite the file from the history, to bound its size."""
        is_rewrite = self._append_count % HISTORY_SIZE == 0
        self._journal_path.parent.mkdir(exist_ok=True)
        with self._journal_path.open("w" if is_rewrite else "a") as journal:
            journal.writelines(f"{used.start} {used.stop}\n" for used in (self._history if is_rewrite else [allocated]))
        self._append_count += 1
