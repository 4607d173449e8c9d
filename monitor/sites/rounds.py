"""Groups the frames of a site's cameras into rounds. Each round becomes one observation of the site.

The grouping uses only the frames' own times and intervals, so it suits slots, `once` and archives alike.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby

from weathercam.storage.repositories.sites import Frame

MAX_FRAME_AGE = timedelta(minutes=15)  # the time constant of temporal smoothing


@dataclass(frozen=True)
class Round:
    started_at: datetime
    observed_at: datetime  # of its last frame, so that the site's observation depends on no later one
    camera_ids: frozenset[int]  # that have a frame in the round
    # Those frames, and each other camera's previous one if that is at most its interval and MAX_FRAME_AGE old.
    frames: tuple[Frame, ...]

    @property
    def interval_s(self) -> int:
        return min(frame.observation.interval_s for frame in self.frames)


def iter_rounds(frames: Iterable[Frame], start: datetime) -> Iterator[Round]:
    """Group `frames`, which are in time order, from `start`. Earlier ones serve only as previous frames.

    A round ends after half of its shortest interval or MAX_FRAME_AGE, or when a camera has a second frame.
    """
    latest: dict[int, Frame] = {}
    current: dict[int, Frame] = {}
    started_at, window = start, MAX_FRAME_AGE
    for observed_at, group in groupby(frames, key=lambda frame: frame.observation.observed_at):
        simultaneous = {frame.camera_id: frame for frame in group}
        group_window = min(_get_interval(frame) / 2 for frame in simultaneous.values())
        window = min(window, group_window)
        if current and (observed_at - started_at >= window or not current.keys().isdisjoint(simultaneous)):
            yield _build_round(started_at, current, latest)
            current = {}
        if not current:
            started_at, window = observed_at, min(MAX_FRAME_AGE, group_window)
        if observed_at >= start:
            current |= simultaneous
        latest |= simultaneous
    if current:
        yield _build_round(started_at, current, latest)


def _build_round(started_at: datetime, current: dict[int, Frame], latest: dict[int, Frame]) -> Round:
    frames = tuple(
        frame
        for _, frame in sorted(latest.items())
        if started_at - frame.observation.observed_at <= min(_get_interval(frame), MAX_FRAME_AGE)
    )
    return Round(started_at, max(frame.observation.observed_at for frame in frames), frozenset(current), frames)


def _get_interval(frame: Frame) -> timedelta:
    return timedelta(seconds=frame.observation.interval_s)
