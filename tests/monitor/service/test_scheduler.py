import time
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.servers import wait_until

from weathercam.monitor.service import scheduler
from weathercam.monitor.service.scheduler import Scheduler, SlotTrigger, list_due_slots

INTERVAL, SECOND = timedelta(minutes=5), timedelta(seconds=1)
NOON = datetime(2026, 3, 8, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("last_slot", "now", "interval", "expected"),
    [
        pytest.param(None, NOON + 77 * SECOND, INTERVAL, [NOON + 77 * SECOND], id="at once on start"),
        pytest.param(NOON - 77 * SECOND, NOON, INTERVAL, [NOON], id="then aligned to the clock"),
        pytest.param(NOON - INTERVAL, NOON + 2 * SECOND, INTERVAL, [NOON], id="2 s late"),
        pytest.param(NOON, NOON + 2 * SECOND, SECOND, [NOON + SECOND, NOON + 2 * SECOND], id="late by two slots"),
        pytest.param(NOON, NOON + 9 * SECOND, INTERVAL, [], id="woken early"),
        pytest.param(NOON - 96 * INTERVAL, NOON + 99 * SECOND, INTERVAL, [NOON + 99 * SECOND], id="8 h suspend"),
        pytest.param(NOON + 12 * INTERVAL, NOON, INTERVAL, [NOON], id="clock back 1 h"),
        pytest.param(NOON - timedelta(days=3650), NOON, INTERVAL, [NOON], id="clock forward 10 years"),
    ],
)
def test_list_due_slots(last_slot, now, interval, expected):
    assert list_due_slots(last_slot, now, interval) == expected


@given(st.integers(0, 10**9), st.integers(1, 86_400))
def test_next_slot_is_aligned_and_at_most_an_interval_away(offset_s, interval_s):
    now = NOON + offset_s * SECOND
    next_slot = SlotTrigger(interval_s * SECOND).get_next_fire_time(NOON, now)
    assert now < next_slot <= now + interval_s * SECOND
    assert next_slot.timestamp() % interval_s == 0


def test_clock_set_back_wakes_the_scheduler(monkeypatch):
    class RewoundDatetime(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) - timedelta(hours=1)

    slots, slot_scheduler, wall_clock = [], Scheduler(), time.time
    slot_scheduler.add_periodic_job(timedelta(days=1), slots.append)
    slot_scheduler.start()
    wait_until(lambda: slots)
    monkeypatch.setattr(scheduler, "datetime", RewoundDatetime)
    monkeypatch.setattr(time, "time", lambda: wall_clock() - 3600)
    slot_scheduler.handle_clock_jump()
    wait_until(lambda: slots[-1] < slots[0])
    slot_scheduler.stop()
