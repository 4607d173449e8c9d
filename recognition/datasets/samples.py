"""Feature vectors of one camera, with and without labels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from weathercam.recognition._typing import FloatArray, IntArray, StrArray


@dataclass(frozen=True)
class Samples:
    """One row per frame, in time order."""

    timestamps_s: IntArray  # Unix time
    days: IntArray  # ordinal of the local date
    vectors: FloatArray
    pretrained_probabilities: FloatArray

    def __len__(self) -> int:
        return len(self.timestamps_s)

    def __getitem__(self, rows: NDArray[Any]) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})


@dataclass(frozen=True)
class LabelledSamples(Samples):
    labels: NDArray[Any]  # either all class names or all visibilities in metres

    @property
    def strata(self) -> StrArray:
        """The class names, or a single stratum for visibility labels."""
        return self.labels if self.labels.dtype.kind == "U" else np.full(len(self), "visibility")

    @property
    def single_day_strata(self) -> list[str]:
        """The strata that cannot be trained on one day and tested on another."""
        return [str(name) for name in np.unique(self.strata) if np.ptp(self.days[self.strata == name]) == 0]


def subsample_stratified(strata: NDArray[Any], max_count: int) -> IntArray:
    """Return the indices of at most `max_count` rows, evenly spaced. Only the larger strata lose rows."""
    _, stratum_indices, counts = np.unique(strata, return_inverse=True, return_counts=True)
    is_selected = np.zeros(len(strata), bool)
    for completed_count, stratum in enumerate(np.argsort(counts)):
        quota = min(counts[stratum], (max_count - is_selected.sum()) // (len(counts) - completed_count))
        rows = np.flatnonzero(stratum_indices == stratum)
        is_selected[rows[np.linspace(0, len(rows) - 1, quota).round().astype(int)]] = True
    return np.flatnonzero(is_selected)
