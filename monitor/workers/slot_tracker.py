"""Tracks every scheduled slot that has no observation row yet. It performs no I/O."""

import threading
import zlib
from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import NamedTuple

MAX_ASSIGNED_SLOTS = 20_000  # per camera; bounds memory during a database outage
MAX_MISSED_SLOTS = 1_000_000  # in total, for the same reason
RECONCILE_BATCH_SIZE = 100  # assigned slots per camera
WORKER_STOPPED, LOST_IN_TRANSIT = "its worker stopped", "it was lost between the scheduler and its worker"


class Slot(NamedTuple):
    camera_name: str
    scheduled_at: datetime


@dataclass
class Assignment:
    """A camera's outstanding slots. They all go to one worker, which keeps the camera's frames in order."""

    worker: str
    times: deque[datetime] = field(default_factory=lambda: deque(maxlen=MAX_ASSIGNED_SLOTS))


class SlotTracker:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._unsent: dict[str, Slot] = {}  # by camera name
        self._assignments: dict[str, Assignment] = {}  # by camera name
        self.missed_slots: deque[tuple[Slot, str]] = deque(maxlen=MAX_MISSED_SLOTS)  # with reasons, to be stored

    def add_slots(self, camera_names: Iterable[str], scheduled_at: datetime, miss_reason: str) -> None:
        """Add a slot for each camera. It supersedes an unsent slot, which is missed with `miss_reason`."""
        with self._lock:
            for name in camera_names:
                if superseded := self._unsent.get(name):
                    self.missed_slots.append((superseded, miss_reason))
                self._unsent[name] = Slot(name, scheduled_at)

    def assign_next_slot(self, workers: Sequence[str]) -> tuple[str, Slot] | None:
        """Return a worker and the slot to send to it. A camera stays with its worker while `workers` is unchanged."""
        with self._lock:
            if not (workers and self._unsent):
                return None
            name, slot = self._unsent.popitem()
            default_worker = workers[zlib.crc32(name.encode()) % len(workers)]
            assignment = self._assignments.setdefault(name, Assignment(default_worker))
            assignment.times.append(slot.scheduled_at)
            return assignment.worker, slot

    def revoke_assignments(self, worker: str) -> None:
        """Requeue the newest slot of each camera of a dead `worker`. Older slots are missed."""
        with self._lock:
            for name in [name for name, assignment in self._assignments.items() if assignment.worker == worker]:
                slots = [Slot(name, time) for time in self._assignments.pop(name).times]
                if name not in self._unsent:
                    self._unsent[name] = slots.pop()
                self.missed_slots += [(slot, WORKER_STOPPED) for slot in slots]

    def expire_unsent_slots(self, miss_reason: str, is_late: Callable[[Slot], bool]) -> None:
        with self._lock:
            for slot in list(filter(is_late, self._unsent.values())):
                del self._unsent[slot.camera_name]
                self.missed_slots.append((slot, miss_reason))

    def pop_missed_slots(self) -> list[tuple[Slot, str]]:
        """Remove and return the missed slots with their reasons, oldest first."""
        with self._lock:
            missed_slots = sorted(self.missed_slots, key=lambda item: item[0].scheduled_at)
            self.missed_slots.clear()
            return missed_slots

    def list_assigned_slots(self) -> list[Slot]:
        with self._lock:
            return [slot for name in self._assignments for slot in self._list_oldest_slots(name)]

    def reconcile_slots(self, stored_slots: Collection[Slot], is_overdue: Callable[[str, Slot], bool]) -> None:
        """Release the slots that have rows. A worker stores in order, so a slot that it skipped never reached it."""
        with self._lock:
            for name, assignment in list(self._assignments.items()):
                slots = self._list_oldest_slots(name)
                last_stored = max((index for index, slot in enumerate(slots) if slot in stored_slots), default=-1)
                for index, slot in enumerate(slots):
                    if index > last_stored and not is_overdue(assignment.worker, slot):
                        break
                    assignment.times.popleft()
                    if slot not in stored_slots:
                        self.missed_slots.append((slot, LOST_IN_TRANSIT))
                if not assignment.times:
                    del self._assignments[name]

    def _list_oldest_slots(self, camera_name: str) -> list[Slot]:
        return [Slot(camera_name, time) for time in islice(self._assignments[camera_name].times, RECONCILE_BATCH_SIZE)]
