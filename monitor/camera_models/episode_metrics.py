"""Scores alerts by episode: hits, misses, false alarms and the delay from the first label to the alert."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median, median_high

from weathercam.monitor.tracking.episodes import EpisodeTracker
from weathercam.recognition.classes import DRY_LABELS, FOG, NOT_FOG
from weathercam.recognition.evaluation.metrics import Contingency, is_ruled_out
from weathercam.recognition.models.smoothing import compute_gap_timeout_s
from weathercam.storage.repositories.observations import EffectiveObservation

MAX_LABEL_GAP = timedelta(hours=6)  # so that sparse labels on consecutive days do not form one episode

LabelTimeline = Sequence[tuple[datetime, str]]  # oldest first


@dataclass(frozen=True)
class AlertedEpisode:
    weather: str
    start: datetime
    end: datetime
    alerted_at: datetime


@dataclass(frozen=True)
class EpisodeScores:
    counts: Contingency
    delays_min: tuple[float, ...]  # from each hit's first label to its alert

    @property
    def median_delay_min(self) -> float | None:
        return median(self.delays_min) if self.delays_min else None

    @property
    def max_delay_min(self) -> float | None:
        return max(self.delays_min, default=None)


def simulate_alerts(observations: Iterable[EffectiveObservation]) -> list[AlertedEpisode]:
    """Return the episodes that the live tracker derives from `observations`, with the time at which each opened."""
    tracker = EpisodeTracker()
    episodes: dict[tuple[str, datetime], AlertedEpisode] = {}
    for observation in observations:
        for episode in tracker.advance(observation) + tracker.open_episodes:
            key = episode.weather, episode.started_at
            alerted_at = episodes[key].alerted_at if key in episodes else observation.observed_at
            episodes[key] = AlertedEpisode(episode.weather, episode.started_at, episode.until, alerted_at)
    return list(episodes.values())


def score_episodes(labels: LabelTimeline, alerted: Sequence[AlertedEpisode]) -> dict[str, EpisodeScores]:
    """Return the scores by class. A label derived from visibility can confirm or refute only fog."""
    labelled_classes = {label for _, label in labels}
    is_fog_only = labelled_classes <= {FOG, NOT_FOG}
    alerted_classes = {episode.weather for episode in alerted if episode.weather == FOG or not is_fog_only}
    return {
        name: _score_class(
            name,
            [(observed_at, label) for observed_at, label in labels if name == FOG or label != NOT_FOG],
            [episode for episode in alerted if episode.weather == name],
        )
        for name in sorted((labelled_classes | alerted_classes) - {*DRY_LABELS, NOT_FOG})
    }


def _score_class(name: str, labels: LabelTimeline, alerted: Sequence[AlertedEpisode]) -> EpisodeScores:
    """An alert is false if its episode contains labels and none is `name`. One without labels is not counted."""
    times, ends = [observed_at for observed_at, _ in labels], [episode.end for episode in alerted]
    expected, delays_min, false_alarms = _find_labelled_episodes(name, labels), [], 0
    for start, end in expected:
        index = bisect_right(ends, start)
        if index < len(alerted) and alerted[index].start <= end:
            delays_min.append(max(0.0, (alerted[index].alerted_at - start) / timedelta(minutes=1)))
    for episode in alerted:
        contained = labels[bisect_left(times, episode.start) : bisect_left(times, episode.end)]
        if contained and all(label != name for _, label in contained):
            false_alarms += 1
    hits, has_negatives = len(delays_min), is_ruled_out(name, {label for _, label in labels})
    counts = Contingency(hits, misses=len(expected) - hits, false_alarms=false_alarms, has_negatives=has_negatives)
    return EpisodeScores(counts, tuple(delays_min))


def _find_labelled_episodes(name: str, labels: LabelTimeline) -> list[tuple[datetime, datetime]]:
    """Return (start, end) of each run of two or more `name` labels with no gap over the tracker's gap timeout."""
    intervals_s = [(later - earlier).total_seconds() for (earlier, _), (later, _) in pairwise(labels)]
    gap_timeout = timedelta(seconds=compute_gap_timeout_s(median_high(intervals_s or [0])))
    runs: list[list[datetime]] = []
    for observed_at in (observed_at for observed_at, label in labels if label == name):
        if not runs or observed_at - runs[-1][-1] > min(gap_timeout, MAX_LABEL_GAP):
            runs.append([])
        runs[-1].append(observed_at)
    return [(run[0], run[-1]) for run in runs if len(run) > 1]
