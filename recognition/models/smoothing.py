"""Temporal smoothing: turns a camera's sequence of class probabilities into each frame's weather.

A significant class (any but clear and overcast) is entered when its exponentially weighted probability passes the
entry threshold, and is left below a lower threshold. Either change is debounced: the frames' own probabilities must
have supported it for `DEBOUNCE_S`. A very confident frame keeps its own class without changing that state.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from weathercam.recognition.classes import FAIR_WEATHER

TIME_CONSTANT_S = 900
MAX_DECAY = 0.5  # the weight of all earlier frames, at any interval; three frames at 0.6 then pass 0.5
DEBOUNCE_S = 900
MIN_FRAME_DURATION_S = 300  # with DEBOUNCE_S, three frames decide at any interval of up to five minutes
DEFAULT_ENTRY_THRESHOLD = 0.5
HYSTERESIS = 0.8  # times the decay: the exit threshold is 40% lower for close frames, and 1% lower for hourly ones
IMMEDIATE_CONFIDENCE = 0.9  # a frame with this probability always keeps its own class
MIN_CONFIDENCE = 0.6  # sufficient for a camera's first frame, and for one that repeats the previous frame's weather
MIN_GAP_TIMEOUT_S = 1800
GAP_TIMEOUT_FRAMES = 3
PROBABILITY_DIGITS = 3  # as stored, so that the stored probabilities reproduce the decisions exactly

Probabilities = Mapping[str, float]  # by class


class WeatherDecision(NamedTuple):
    weather: str
    confidence: float
    is_confirmed: bool  # the frame is in, or ends, a debounced period of significant weather


@dataclass(frozen=True)
class SmoothingState:
    timestamp_s: float | None = None  # Unix time of the previous frame; None before the first
    gaps_s: Sequence[float] = ()  # before the two previous frames, oldest first
    weather: str | None = None  # of the previous frame
    active_class: str | None = None  # the significant class that has been entered
    smoothed: Probabilities = field(default_factory=dict)
    # By class: for how long consecutive frames have supported entering it or, for `active_class`, leaving it.
    pending_s: Mapping[str, float] = field(default_factory=dict)

    def to_bytes(self) -> bytes:
        """The stored format is positional."""
        values = [self.timestamp_s, self.gaps_s, self.weather, self.active_class, self.smoothed, self.pending_s]
        return json.dumps(values, separators=(",", ":")).encode()

    @classmethod
    def from_bytes(cls, blob: bytes) -> Self:
        """Return the initial state for an empty or damaged `blob`. Three frames rebuild the state."""
        try:
            timestamp_s, gaps_s, weather, active_class, smoothed, pending_s = json.loads(blob)
            return cls(float(timestamp_s), tuple(gaps_s), weather, active_class, dict(smoothed), dict(pending_s))
        except ValueError, TypeError:
            return cls()


def compute_gap_timeout_s(interval_s: float) -> int:
    """Return the time without a classified frame after which the weather is unknown."""
    return int(max(MIN_GAP_TIMEOUT_S, GAP_TIMEOUT_FRAMES * interval_s))


def round_probabilities(probabilities: Probabilities) -> dict[str, float]:
    return {name: round(probability, PROBABILITY_DIGITS) for name, probability in probabilities.items()}


def decide_weather(
    state: SmoothingState,
    timestamp_s: float,
    probabilities: Probabilities,
    entry_thresholds: Mapping[str, float] | None = None,
) -> tuple[WeatherDecision, SmoothingState]:
    """Return the decision for the frame at Unix time `timestamp_s`, and the state for the next frame.

    A class that `entry_thresholds` lacks has `DEFAULT_ENTRY_THRESHOLD`.
    """
    probabilities = round_probabilities(probabilities)
    thresholds = {
        name: (entry_thresholds or {}).get(name, DEFAULT_ENTRY_THRESHOLD)
        for name in probabilities
        if name not in FAIR_WEATHER
    }
    is_first_frame = state.timestamp_s is None
    gap_s = None if state.timestamp_s is None else abs(timestamp_s - state.timestamp_s)
    # The first frame after a night or an outage counts as one frame, and one close pair does not shorten the interval.
    interval_s = min(gap_s or 0, max(state.gaps_s, default=math.inf))
    gaps_s = () if gap_s is None else (*state.gaps_s[-1:], gap_s)
    if gap_s is not None and gap_s > compute_gap_timeout_s(interval_s):
        state = SmoothingState()

    decay = min(math.exp(-(gap_s or 0) / TIME_CONSTANT_S), MAX_DECAY)
    smoothed = {
        name: decay * state.smoothed.get(name, probability) + (1 - decay) * probability
        for name, probability in probabilities.items()
    }
    pending_s = {
        name: state.pending_s.get(name, 0) + max(interval_s, MIN_FRAME_DURATION_S)
        for name, threshold in thresholds.items()
        if (probabilities[name] >= threshold) != (name == state.active_class)
    }

    def is_active(name: str) -> bool:
        is_debounced = pending_s.get(name, 0) >= DEBOUNCE_S
        if name == state.active_class:
            return not is_debounced or smoothed[name] >= thresholds[name] * (1 - HYSTERESIS * decay)
        return is_debounced and smoothed[name] >= thresholds[name]

    active_class = max(filter(is_active, thresholds), key=smoothed.__getitem__, default=None)
    if active_class != state.active_class:
        pending_s = {name: value for name, value in pending_s.items() if name not in (active_class, state.active_class)}

    own_class = max(probabilities, key=probabilities.__getitem__)
    required_confidence = MIN_CONFIDENCE if is_first_frame or own_class == state.weather else IMMEDIATE_CONFIDENCE
    supports_active_class = active_class is not None and probabilities[active_class] >= thresholds[active_class]
    if not supports_active_class and probabilities[own_class] >= max(required_confidence, thresholds.get(own_class, 0)):
        weather = own_class
    else:
        weather = active_class or max(FAIR_WEATHER, key=lambda name: probabilities.get(name, 0))

    confidence = probabilities[weather] if weather == own_class else smoothed.get(weather, 0)
    has_ended = state.active_class is not None and active_class is None and weather in FAIR_WEATHER
    decision = WeatherDecision(weather, round(confidence, PROBABILITY_DIGITS), weather == active_class or has_ended)
    return decision, SmoothingState(timestamp_s, gaps_s, weather, active_class, smoothed, pending_s)
