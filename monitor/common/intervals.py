"""Estimates a camera's frame interval where no schedule defines it."""

from collections.abc import Iterable


def select_quantile_gap(gaps_s: Iterable[int], quantile: float) -> int:
    """Return the gap at `quantile`, rounding the rank down so that the result is a gap that occurred."""
    sorted_gaps_s = sorted(gaps_s)
    return sorted_gaps_s[int((len(sorted_gaps_s) - 1) * quantile)]
