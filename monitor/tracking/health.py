"""Decides whether a camera is down, from its consecutive failed and successful observations."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import Field

from weathercam.recognition.classes import Status
from weathercam.storage.repositories.observations import Observation

FRAMES_TO_FAIL = 6  # 30 minutes at the default interval, longer than a reboot or a firmware update
FRAMES_TO_RECOVER = 3


@dataclass
class HealthState:
    is_down: Annotated[bool, Field(alias="down")] = False  # aliases are stored keys
    failing_since: Annotated[datetime | None, Field(alias="bad_since")] = None
    failure_status: Annotated[str | None, Field(alias="status")] = None
    failure_reason: Annotated[str | None, Field(alias="reason")] = None
    failure_count: Annotated[int, Field(alias="bad_frames")] = 0
    success_count: Annotated[int, Field(alias="good_frames")] = 0

    def advance(self, observation: Observation) -> None:
        # A night frame shows that the camera responds, but not whether its image is still frozen or covered.
        if observation.status == Status.NIGHT and self.failure_status in (Status.STALE, Status.UNUSABLE):
            return
        if observation.status in (Status.OK, Status.NIGHT):
            self.success_count, self.failure_count = self.success_count + 1, 0
            self.is_down &= self.success_count < FRAMES_TO_RECOVER
            return
        if not self.is_down and not self.failure_count:
            self.failing_since = observation.observed_at
        self.success_count, self.failure_count = 0, self.failure_count + 1
        self.failure_status, self.failure_reason = observation.status, observation.reason
        self.is_down |= self.failure_count >= FRAMES_TO_FAIL
