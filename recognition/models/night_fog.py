"""Decides whether a lit night frame shows fog. It continues the smoothing state of the daylight frames."""

import math
from typing import NamedTuple

import numpy as np

from weathercam.recognition._typing import Pixels
from weathercam.recognition.classes import FOG, OVERCAST
from weathercam.recognition.imaging.transforms import convert_to_grey, resize_image
from weathercam.recognition.models.smoothing import (
    DEFAULT_ENTRY_THRESHOLD,
    MIN_CONFIDENCE,
    SmoothingState,
    decide_weather,
    round_probabilities,
)
from weathercam.recognition.quality import faults

# The network's threshold is already strict, so a margin of 1.1 on either side is conclusive (a probability of 0.9).
LOG_ODDS_PER_MARGIN = 2
LIGHT_TEST_SIZE = (112, 80)  # width and height; the reduction averages out sensor noise
DARK_QUANTILE, BRIGHT_QUANTILE = 0.05, 0.999  # the latter is six pixels: a few lamps, but no hot pixel
NO_FOG_CLASS = OVERCAST  # receives the rest of the probability; never reported, since night hides the sky


class NightDecision(NamedTuple):
    is_fog: bool
    confidence: float | None  # None unless `is_fog`
    is_confirmed: bool  # the frame is in, or ends, a debounced period of fog


def estimate_fog_probability(pixels: Pixels, fog_margin: float) -> float | None:
    """Convert the network's `fog_margin` for the BGR image `pixels`. Return None if the scene is not lit."""
    grey = faults.crop_text_margins(convert_to_grey(resize_image(pixels, *LIGHT_TEST_SIZE)))
    dark_level, bright_level = np.quantile(grey, (DARK_QUANTILE, BRIGHT_QUANTILE))
    if bright_level < faults.LIT_LEVEL or bright_level - dark_level < faults.HARD_EDGE:
        return None
    logistic = (1 + math.tanh(LOG_ODDS_PER_MARGIN * fog_margin / 2)) / 2  # this form cannot overflow
    return build_night_probabilities(logistic)[FOG]


def build_night_probabilities(fog_probability: float) -> dict[str, float]:
    """Return a night frame's probabilities by class, rounded as they are stored."""
    return round_probabilities({FOG: fog_probability, NO_FOG_CLASS: 1 - fog_probability})


def decide_night_fog(
    state: SmoothingState, timestamp_s: float, fog_probability: float
) -> tuple[NightDecision, SmoothingState]:
    """Return the decision for the night frame at Unix time `timestamp_s`, and the state for the next frame.

    A frame with MIN_CONFIDENCE is fog before it is confirmed: its alternative is `night`, which would hide the onset.
    """
    if state.active_class not in (None, FOG) and fog_probability < DEFAULT_ENTRY_THRESHOLD:
        # The absence of fog is no evidence that rain or snow has ended.
        return NightDecision(is_fog=False, confidence=None, is_confirmed=False), state
    decision, state = decide_weather(state, timestamp_s, build_night_probabilities(fog_probability))
    if decision.weather == FOG:
        return NightDecision(is_fog=True, confidence=decision.confidence, is_confirmed=decision.is_confirmed), state
    if fog_probability >= MIN_CONFIDENCE:
        return NightDecision(is_fog=True, confidence=fog_probability, is_confirmed=False), state
    return NightDecision(is_fog=False, confidence=None, is_confirmed=decision.is_confirmed), state
