"""A camera's own day and night pattern, which stands in for the sun's elevation where its position is unknown."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np

from weathercam.recognition._typing import Float32Array

SLOTS_PER_DAY = 48
PRIOR_UPDATE_RATE = 0.35  # the newest day's weight, so that the prior follows the seasons within a week
PRIOR_EXPIRY_DAYS = 14  # after a longer gap, dawn has moved


@dataclass
class DayNightPrior:
    """For each half hour: the prior from -1 (day) to 1 (night), the latest result, and the day of that result."""

    slots: Float32Array

    @classmethod
    def create_empty(cls) -> Self:
        return cls(np.zeros((SLOTS_PER_DAY, 3), np.float32))

    def get_and_update(self, observed_at: datetime, looks_like_night: bool) -> float:
        """Return the prior at `observed_at`. A result counts from the next day, so an error cannot confirm itself."""
        today, slot = divmod(int(observed_at.timestamp()) * SLOTS_PER_DAY // 86400, SLOTS_PER_DAY)
        prior, latest_result, latest_day = self.slots[slot].tolist()
        if abs(today - latest_day) > PRIOR_EXPIRY_DAYS:
            prior = 0
        elif today != latest_day:
            prior += PRIOR_UPDATE_RATE * (latest_result - prior)
        self.slots[slot] = prior, 1 if looks_like_night else -1, today
        return float(prior)
