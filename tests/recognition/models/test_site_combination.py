import pytest
from hypothesis import given
from hypothesis import strategies as st

from weathercam.recognition.models.site_combination import advance_fog_run, combine_probabilities

CLEAR = {"clear": 0.8, "overcast": 0.19, "fog": 0.0, "rain": 0.01}
LIKELY_RAIN = {"clear": 0.05, "overcast": 0.64, "fog": 0.01, "rain": 0.3}
BLINDED = {"clear": 0.0, "overcast": 0.0, "fog": 1.0, "rain": 0.0}


def test_one_camera_is_unchanged():
    assert combine_probabilities([LIKELY_RAIN]) == LIKELY_RAIN


def test_weak_evidence_from_several_cameras_accumulates():
    rain = [combine_probabilities([LIKELY_RAIN] * count)["rain"] for count in (1, 2, 4, 12)]
    assert rain == sorted(set(rain))
    assert rain[2] == pytest.approx(0.375, abs=0.002)  # 0.12 * 2.5 ** 1.6, against 0.4 * 1.6 ** 1.6 and the rest


@pytest.mark.parametrize("other_count", [1, 2, 5])
def test_one_blinded_camera_does_not_decide(other_count):
    combined = combine_probabilities([BLINDED] + [CLEAR] * other_count)
    assert max(combined, key=combined.get) == "clear"


def test_one_blinded_camera_does_not_rule_out_rain():
    assert combine_probabilities([BLINDED] + [{"overcast": 0.3, "rain": 0.7}] * 3)["rain"] > 0.6


@given(st.lists(st.sampled_from([CLEAR, LIKELY_RAIN, BLINDED, {"clear": 0.5, "smoke": 0.5}]), min_size=1, max_size=50))
def test_result_is_a_distribution_and_independent_of_order(cameras):
    combined = combine_probabilities(cameras)
    assert sum(combined.values()) == pytest.approx(1, abs=0.003)
    assert combine_probabilities(cameras[::-1]) == combined


@pytest.mark.parametrize(("interval_s", "expected_frame_count"), [(1, 6), (300, 6), (600, 3), (3600, 2)])
def test_fog_run_is_sustained_after_half_an_hour_and_two_frames(interval_s, expected_frame_count):
    run, states = None, []
    for index in range(expected_frame_count):
        for _ in range(2):  # a frame that is carried into the next round counts once
            run = advance_fog_run(run, index * interval_s, interval_s, "fog", {"fog": 0.9})
        states.append(run.is_sustained)
    assert states == [False] * (expected_frame_count - 1) + [True]
    assert advance_fog_run(run, 1e6, interval_s, "fog", {"fog": 0.5}).is_sustained
    assert advance_fog_run(run, 1e6, interval_s, "overcast", {"fog": 0.1}) is None


def test_unconfident_fog_starts_no_run():
    assert advance_fog_run(None, 0, 300, "fog", {"fog": 0.7}) is None
