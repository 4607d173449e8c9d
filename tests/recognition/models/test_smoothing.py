import numpy as np
import pytest

from weathercam.recognition.models.probability_codec import decode_probabilities, encode_probabilities
from weathercam.recognition.models.smoothing import SmoothingState, decide_weather

HOUR_S = 3600


def decide_fog_sequence(fog_probabilities, interval_s=300, times=None, entry_thresholds=None):
    """Return a letter for each frame: its weather's initial, in upper case if the frame is confirmed."""
    state, letters = SmoothingState(), ""
    for index, fog in enumerate(fog_probabilities):
        probabilities = {"clear": 0, "overcast": 1 - fog, "fog": fog, "rain": 0}
        timestamp_s = times[index] if times else index * interval_s
        decision, state = decide_weather(state, timestamp_s, probabilities, entry_thresholds)
        letters += decision.weather[0].upper() if decision.is_confirmed else decision.weather[0]
        state = SmoothingState.from_bytes(state.to_bytes())
    return letters


@pytest.mark.parametrize("interval_s", [1, 60, 300])
@pytest.mark.parametrize(
    ("fog_probabilities", "expected"),
    [
        pytest.param([0, 0.8, 0, 0.8, 0.8, 0], "oooooo", id="odd frames are ignored"),
        pytest.param([0, 1, 0, 1, 1, 0], "ofoffo", id="very confident frames keep their class unconfirmed"),
        pytest.param([0, 0.6, 0.6, 0.6], "oooF", id="three confident frames enter"),
        pytest.param([0, 0.52, 0.52, 0.52, 0.52, 0.52], "oooooF", id="weak frames take longer"),
        pytest.param([0.7, 0.7, 0.7], "ffF", id="confident first frame"),
        pytest.param([0.55, 0], "oo", id="weak first frame"),
        pytest.param([1, 1, 1, 0.4, 0.4, 0.4, 0.4], "ffFFFFF", id="hysteresis"),
        pytest.param([1, 1, 1, 0.2, 1, 0.15, 0.15, 0.15, 0.15], "ffFFFFFOo", id="three frames leave"),
        pytest.param([1, 1, 1, 0, 0, 0], "ffFooO", id="very confident frames leave"),
    ],
)
def test_three_frames_decide_at_short_intervals(interval_s, fog_probabilities, expected):
    assert decide_fog_sequence(fog_probabilities, interval_s) == expected


def test_hourly_frames_are_judged_almost_alone():
    assert decide_fog_sequence([0, 0.55, 0.45, 0.45, 1, 0], HOUR_S) == "oFOoFO"


def test_night_resets_the_state_and_the_next_frame_counts_as_one():
    times = [0, 300, 600, *(12 * HOUR_S + offset_s for offset_s in (0, 300, 600))]
    assert decide_fog_sequence([1, 1, 1, 0.8, 0.8, 0.8], times=times) == "ffFooF"


def test_one_close_pair_of_frames_does_not_make_an_hourly_camera_wait():
    times = [0, HOUR_S, HOUR_S + 600, 3 * HOUR_S]
    assert decide_fog_sequence([0, 0, 0, 0.8], times=times) == "oooF"


@pytest.mark.parametrize(("threshold", "expected"), [(0.3, "oFFF"), (0.5, "ooFF"), (0.8, "oooF")])
def test_entry_threshold_is_set_by_class(threshold, expected):
    thresholds = {"fog": threshold, "rain": 0.01}
    assert decide_fog_sequence([0, 0.4, 0.7, 0.95], HOUR_S, entry_thresholds=thresholds) == expected


@pytest.mark.parametrize("blob", [b"", b"\xff", b"[1]", b"null", b"[null,null,null,null,{},{}]"])
def test_empty_or_damaged_state_is_the_initial_state(blob):
    assert SmoothingState.from_bytes(blob) == SmoothingState()


def test_probabilities_take_ten_bytes_and_keep_added_classes():
    probabilities = {"clear": 0.001, "overcast": 0.6, "fog": 0.099, "rain": 0.0, "snow": 0.3}
    assert len(encode_probabilities(probabilities)) == 10
    for extra in ({}, {"fumée": 0.25}):
        assert decode_probabilities(encode_probabilities(probabilities | extra)) == probabilities | extra


def test_weak_significant_frame_is_always_confirmed():
    rng, state, timestamp_s, weak_count = np.random.default_rng(0), SmoothingState(), 0, 0
    for row in rng.dirichlet([0.5] * 4, 2000).repeat(2, axis=0).tolist():
        timestamp_s += int(rng.choice([-50, 1, 300, 300, 900, HOUR_S, 12 * HOUR_S]))
        probabilities = dict(zip(("clear", "overcast", "fog", "rain"), row, strict=True))
        decision, state = decide_weather(state, timestamp_s, probabilities)
        if decision.weather in ("fog", "rain") and decision.confidence < 0.6:
            assert decision.is_confirmed
            weak_count += 1
    assert weak_count > 100
