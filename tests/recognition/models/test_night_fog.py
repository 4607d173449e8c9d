"""The night fog decision, from the network's margin on."""

import cv2
import numpy as np
import pytest
from support.images import add_noise, draw_text, to_uint8

from weathercam.recognition.models.night_fog import decide_night_fog, estimate_fog_probability
from weathercam.recognition.models.smoothing import SmoothingState, decide_weather


def make_uniform(level):
    return to_uint8(add_noise(np.full((360, 640, 3), level, float), seed=0, sigma=8))


def make_lamps():
    pixels = make_uniform(8)
    for x in (150, 320, 500):
        cv2.circle(pixels, (x, 180), 9, (255, 255, 255), -1)
    return pixels


def make_infrared_glow():
    rows, columns = np.mgrid[:360, :640]
    return to_uint8(170 * np.exp(-(np.hypot(rows - 220, columns - 320)[..., None] ** 2) / 250**2) * np.ones(3))


def decide_frames(fog_probabilities, state, interval_s=300):
    """Return a letter for each frame: "f" for fog and "n" for night, in upper case if it is confirmed."""
    letters = ""
    for fog_probability in fog_probabilities:
        decision, state = decide_night_fog(state, (state.timestamp_s or 0) + interval_s, fog_probability)
        letters += ("nN", "fF")[decision.is_fog][decision.is_confirmed]
    return letters, state


@pytest.mark.parametrize(
    "pixels",
    [make_uniform(5), make_uniform(70), draw_text(make_uniform(5), "2026-01-15 23:05:00")],
    ids=["black", "gain noise", "burnt-in text"],
)
def test_unlit_scene_has_no_probability(pixels):
    assert estimate_fog_probability(pixels, fog_margin=5) is None


@pytest.mark.parametrize("pixels", [make_lamps(), make_infrared_glow()], ids=["lamps", "infrared glow"])
def test_probability_of_lit_scene_follows_the_margin(pixels):
    margins = -np.inf, -1.1, 0, 1.1, 1000
    assert [estimate_fog_probability(pixels, margin) for margin in margins] == [0, 0.1, 0.5, 0.9, 1]


@pytest.mark.parametrize(
    ("fog_probabilities", "expected"),
    [
        ([0, 0.7, 0.7, 0.7, 0.7], "nffFF"),
        ([0, 0, 1, 0, 0], "nnfnn"),
        ([0, 0.55, 0], "nnn"),
        ([1, 1, 1, 0.4, 1], "ffFFF"),
        ([1, 1, 1, 0, 1], "ffFnF"),
        ([1, 1, 1, 0, 0, 0, 0], "ffFnnNn"),
    ],
)
def test_fog_is_confirmed_and_ended_by_three_frames(fog_probabilities, expected):
    assert decide_frames(fog_probabilities, SmoothingState())[0] == expected


def test_frame_without_fog_does_not_end_rain():
    _, state = decide_weather(SmoothingState(timestamp_s=0), 3600, {"overcast": 0.1, "fog": 0, "rain": 0.9})
    assert state.active_class == "rain"
    assert decide_frames([0], state) == ("n", state)
