from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from weathercam.monitor.workers.slot_tracker import LOST_IN_TRANSIT, WORKER_STOPPED, Slot, SlotTracker

TIMES = [datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=minute) for minute in range(100)]
FIRST, SECOND = (Slot("north", scheduled_at) for scheduled_at in TIMES[:2])


def create_tracker_with_two_slots(worker):
    tracker = SlotTracker()
    for slot in (FIRST, SECOND):
        tracker.add_slots(["north"], slot.scheduled_at, "")
        tracker.assign_next_slot([worker])
    return tracker


def test_camera_stays_with_its_worker_until_its_slots_have_rows():
    tracker = create_tracker_with_two_slots("old")
    tracker.add_slots(["north"], TIMES[2], "")
    assert tracker.assign_next_slot(["new"])[0] == "old"
    tracker.reconcile_slots(tracker.list_assigned_slots(), lambda *_: False)
    tracker.add_slots(["north"], TIMES[3], "")
    assert tracker.assign_next_slot(["new"])[0] == "new"


def test_newest_slot_of_dead_worker_is_reassigned():
    tracker = create_tracker_with_two_slots("dead")
    tracker.revoke_assignments("dead")
    assert tracker.assign_next_slot(["alive"]) == ("alive", SECOND)
    assert list(tracker.missed_slots) == [(FIRST, WORKER_STOPPED)]


def test_slot_skipped_by_its_worker_is_missed():
    tracker = create_tracker_with_two_slots("one")
    tracker.reconcile_slots([SECOND], lambda *_: False)
    assert (list(tracker.missed_slots), tracker.list_assigned_slots()) == ([(FIRST, LOST_IN_TRANSIT)], [])


@given(st.lists(st.tuples(st.sampled_from(["add", "send", "die", "store"]), st.sampled_from("xy")), max_size=100))
def test_every_slot_ends_as_stored_or_missed_and_never_both(events):
    tracker, added, stored = SlotTracker(), [], []
    for scheduled_at, (event, worker) in zip(TIMES, events, strict=False):
        if event == "add":
            tracker.add_slots("ab", scheduled_at, "")
            added += [Slot(camera, scheduled_at) for camera in "ab"]
        elif event == "send":
            tracker.assign_next_slot([worker])
        elif event == "die":
            tracker.revoke_assignments(worker)
        else:
            stored += (rows := tracker.list_assigned_slots()[-1:])
            tracker.reconcile_slots(rows, lambda *_: False)
    tracker.expire_unsent_slots("", lambda slot: True)
    tracker.reconcile_slots([], lambda *_: True)
    assert sorted(stored + [slot for slot, _ in tracker.missed_slots]) == sorted(added)
