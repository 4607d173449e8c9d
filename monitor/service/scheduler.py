"""Clock-aligned slots on APScheduler, tolerant of late jobs, system suspend and clock jumps."""

import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MAX_CATCH_UP_DELAY = timedelta(seconds=30)
MIN_CLOCK_JUMP_S = 2


def get_latest_slot(now: datetime, interval: timedelta) -> datetime:
    """Slots are multiples of `interval` since the epoch in UTC, so daylight saving time does not affect them."""
    return now - (now - EPOCH) % interval


def list_due_slots(last_slot: datetime | None, now: datetime, interval: timedelta) -> list[datetime]:
    """Return the slots to observe after `last_slot`.

    A late job catches up on slots at most MAX_CATCH_UP_DELAY old. After a longer delay or a clock jump there is one
    observation at `now`, because a frame captured now cannot represent the slots in between.
    """
    if last_slot is None or now < last_slot:
        return [now.replace(microsecond=0)]
    first_slot = get_latest_slot(max(last_slot, now - MAX_CATCH_UP_DELAY), interval) + interval
    if first_slot <= now:
        return [first_slot + index * interval for index in range((now - first_slot) // interval + 1)]
    return [now.replace(microsecond=0)] if get_latest_slot(now, interval) > last_slot else []


class SlotTrigger(BaseTrigger):  # type: ignore[misc]
    """Fires at the first slot after `now`. APScheduler's triggers would enumerate every slot of a ten-year jump."""

    def __init__(self, interval: timedelta) -> None:
        self.interval = interval

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return get_latest_slot(now, self.interval) + self.interval


class Scheduler:
    def __init__(self) -> None:
        # Jobs only enqueue work, so they run in the scheduler's thread, where none can overlap or be dropped.
        executors, job_defaults = {"default": DebugExecutor()}, {"misfire_grace_time": None, "coalesce": True}
        self._scheduler = BackgroundScheduler(timezone=UTC, executors=executors, job_defaults=job_defaults)
        self._clock_offset_s = time.time() - time.monotonic()

    def add_periodic_job(self, interval: timedelta, callback: Callable[[datetime], object]) -> None:
        """Call `callback` with the current time when the scheduler starts, and then with each slot."""
        last_slot: datetime | None = None

        def run_due_slots() -> None:
            nonlocal last_slot
            for slot in list_due_slots(last_slot, datetime.now(UTC), interval):
                last_slot = slot
                callback(slot)

        self._scheduler.add_job(run_due_slots, SlotTrigger(interval), next_run_time=datetime.now(UTC))

    @property
    def threads(self) -> list[threading.Thread]:
        return [self._scheduler._thread]  # APScheduler's `running` stays True after its thread has crashed

    def start(self) -> None:
        self._scheduler.start()

    def stop(self) -> None:
        self._scheduler.shutdown(wait=False)

    def handle_clock_jump(self) -> None:
        """Call this often: APScheduler sleeps on the monotonic clock, which ignores suspend and clock changes."""
        previous_offset_s, self._clock_offset_s = self._clock_offset_s, time.time() - time.monotonic()
        if abs(self._clock_offset_s - previous_offset_s) > MIN_CLOCK_JUMP_S:
            for job in self._scheduler.get_jobs():
                job.modify(next_run_time=datetime.now(UTC))
