import numpy as np
import pytest

from weathercam.recognition.baselines import yan2009
from weathercam.recognition.baselines.adaboost import AdaBoost


def test_ramp_has_one_gradient_amplitude():
    rows, columns = np.mgrid[:30, :30]
    histogram = yan2009.compute_gradient_histogram((3 * rows + 4 * columns).astype(np.uint8))
    assert histogram[5] == pytest.approx((28 / 30) ** 2)  # Sobel gives 8 times the slope of 5; the border differs
    assert histogram.sum() == pytest.approx(1)


def test_hsv_histogram_is_joint():
    black, blue, pink = (0, 0, 0), (255, 0, 0), (70, 70, 140)
    histogram = yan2009.compute_hsv_histogram(np.array([[black, blue, blue, pink]], np.uint8)).reshape(2, 3, 5)
    assert (histogram[0, 0, 0], histogram[1, 2, 4], histogram[0, 1, 2]) == (0.25, 0.5, 0.25)


def test_road_patches_lie_in_the_region():
    grey = np.tile(np.arange(200, dtype=np.uint8), (100, 1))
    grey[50:] = 7
    assert yan2009.sample_road_patches(grey, (0.5, 0, 1, 0.4)) == pytest.approx([110, 130, 150, 170, 190] * 2, abs=1)
    assert yan2009.sample_road_patches(grey, yan2009.DEFAULT_REGION) == pytest.approx([7] * 10)


def test_leaf_outputs_half_the_log_odds_of_its_weights():
    boosted = AdaBoost.fit(np.array([[0.0]] * 4 + [[1.0]] * 4), np.array([0, 0, 0, 1, 0, 1, 1, 1], bool), round_count=1)
    expected = 0.5 * np.log((3 / 8 + 1 / 8) / (1 / 8 + 1 / 8))
    assert boosted.compute_scores(np.array([[0.0], [1.0]])) == pytest.approx([-expected, expected])


def test_boosting_learns_what_one_small_tree_cannot():
    x = np.random.default_rng(0).uniform(-1, 1, (800, 2))
    inside = np.hypot(*x.T) < 0.8
    single_round, boosted_accuracy = (
        np.mean((AdaBoost.fit(x[:500], inside[:500], n).compute_scores(x[500:]) > 0) == inside[500:]) for n in (1, 60)
    )
    assert single_round < 0.87 < 0.93 < boosted_accuracy


def test_class_pairs_start_with_the_ends_and_recurse_into_each_half():
    assert yan2009.list_class_pairs(0, 2) == [(0, 2), (0, 1), (1, 2)]
    assert yan2009.list_class_pairs(0, 3) == [(0, 3), (0, 1), (2, 3)]


@pytest.mark.parametrize("one_vs_all", [False, True])
def test_ordered_classes_are_predicted_after_serialization(one_vs_all):
    labels = ["clear", "overcast", "rain"] * 8
    vectors = (np.arange(24) % 3 + np.random.default_rng(0).normal(0, 0.05, 24))[:, None]
    classifier = yan2009.BoostedClassifier.fit(vectors, labels, one_vs_all)
    assert yan2009.BoostedClassifier.from_arrays(classifier.to_arrays()).predict(vectors) == labels
