import json

import pytest

from weathercam.recognition.evaluation.metrics import (
    Contingency,
    ReliabilityBin,
    Scores,
    format_table,
    score_predictions,
)
from weathercam.recognition.evaluation.plots import plot

LABELS = ["fog"] * 4 + ["clear"] * 6
PREDICTIONS = ["fog", "fog", "fog", "night", "fog", "fog", "clear", "clear", "clear", "clear"]


def test_scores_of_a_worked_example():
    scores = Scores.of(LABELS, PREDICTIONS)
    fog = scores.contingency("fog")
    assert (scores.predicted_classes, scores.confusion) == (["clear", "fog", "night"], [[4, 2, 0], [0, 3, 1]])
    assert (fog.pod, fog.far, fog.csi, fog.bias) == (0.75, 0.4, 0.5, 1.25)
    assert (scores.accuracy, scores.balanced_accuracy) == pytest.approx((0.7, (0.75 + 4 / 6) / 2))


def test_score_with_zero_denominator_is_none():
    never_predicted = Contingency(hits=0, misses=3, false_alarms=0)
    assert (never_predicted.pod, never_predicted.far) == (0, None)


def test_reliability_bins_omit_frames_without_confidence():
    scores = Scores.of(LABELS, PREDICTIONS, [1, 1, 1, None, 0.5, 0.5, 0.5, 0.5, 1, 1])
    assert scores.reliability == (ReliabilityBin(0.5, 0.5, 4), ReliabilityBin(1, 1, 5))


def test_table_and_json_agree():
    scores = Scores.of(LABELS, PREDICTIONS)
    assert str(scores).splitlines()[2].split() == ["fog", "0", "3", "1", "0.750", "0.400", "0.500", "1.250"]
    assert json.loads(json.dumps(scores.to_json()))["classes"]["fog"]["far"] == 0.4


def test_a_plot_keeps_names_as_text(tmp_path):
    plot(
        {"$\\odd$": Scores.of(LABELS, PREDICTIONS, [0.8] * 10), "other": Scores.of(LABELS, PREDICTIONS)},
        tmp_path / "scores.svg",
    )
    assert "$\\odd$: balanced accuracy 0.708" in (tmp_path / "scores.svg").read_text()


def test_not_fog_is_omitted_from_the_mean_beside_clear_and_overcast():
    assert Scores.of(["fog", "not fog"], ["not fog", "not fog"]).balanced_accuracy == 0.5
    assert Scores.of(["clear", "overcast", "not fog"], ["clear", "clear", "not fog"]).balanced_accuracy == 0.5


@pytest.mark.parametrize("not_fog", ["not fog", "no_fog"])
def test_both_spellings_of_not_fog_are_scored_alike(not_fog):
    binary = score_predictions(["fog", "fog", not_fog, not_fog], ["fog", "rain", "clear", "night"], [1, 1, 1, None])
    assert binary.counts == {("fog", "fog"): 1, ("fog", not_fog): 1, (not_fog, not_fog): 1, (not_fog, "night"): 1}
    assert binary.reliability == (ReliabilityBin(confidence=1, accuracy=1, frames=1),)
    mixed = score_predictions(["rain", not_fog], ["clear", "rain"], [None, None])
    assert mixed.counts == {("rain", "clear"): 1, (not_fog, not_fog): 1}


def test_table_keeps_numeric_class_names_and_counts_unchanged():
    lines = format_table([["007", 12, 0.5], ["1e3", 3, None]], ["class", "frames", "POD"]).splitlines()
    assert [line.split() for line in lines[1:]] == [["007", "12", "0.500"], ["1e3", "3", "-"]]
