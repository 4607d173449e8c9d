import numpy as np
import pytest

from weathercam.recognition.baselines.li2014 import compute_node_weights, fit_tree
from weathercam.recognition.features import li2014


@pytest.mark.parametrize("shape", [(256, 256), (180, 320)])
@pytest.mark.parametrize("alpha", [0, 2, 3])
def test_slope_of_a_power_law_image_is_its_exponent(alpha, shape):
    frequency = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.fftfreq(shape[1]))
    frequency[0, 0] = 1
    white = np.fft.fft2(np.random.default_rng(0).normal(0, 10, shape))
    assert li2014.compute_spectrum_slope(np.fft.ifft2(white * frequency ** (-alpha / 2)).real) == pytest.approx(
        alpha, abs=0.08
    )


def test_contrast_of_two_equal_halves_is_half_their_difference():
    assert li2014.compute_contrast(np.array([[40, 140]] * 4, np.uint8)) == 50


def test_noise_is_the_sigma_of_added_noise_and_ignores_a_ramp():
    ramp = np.tile(np.arange(50, 200), (150, 1))
    noisy = np.rint(ramp + np.random.default_rng(0).normal(0, 6, ramp.shape))
    assert li2014.estimate_noise(ramp.astype(np.uint8)) == 0
    assert li2014.estimate_noise(noisy.astype(np.uint8)) == pytest.approx(6, abs=0.2)


def test_saturation_bins():
    pixels = np.array([[(90, 90, 90), (9, 9, 9), (90, 90, 200), (0, 0, 255)]], np.uint8)
    assert li2014.compute_saturation_histogram(pixels).tolist() == [0.5, 0, 0, 0, 0, 0.25, 0, 0, 0, 0.25]


@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (17, 17), (18, 18), (20, 20), (96, 128)])
def test_blank_and_tiny_images_give_13_finite_features(shape):
    assert np.isfinite(li2014.extract_features(np.zeros((*shape, 3), np.uint8))).sum() == 13


def test_node_weights_are_between_over_within_and_drop_the_last_twentieth():
    left = np.array([[0.45, 0.72, 0.891, 0], [0.55, 0.88, 1.089, 0]])
    right = np.array([[1.35, 1.08, 0.909, 0], [1.65, 1.32, 1.111, 0]])
    # Each side deviates by a tenth of its mean, so W is (1, 0.4, 0.02) / 0.2 before it is normalised.
    assert compute_node_weights([left], [right]) == pytest.approx([1 / 1.42, 0.4 / 1.42, 0, 0])


def test_classes_are_merged_by_relative_distance_even_with_an_empty_bin():
    means = {"clear": (100, 0.1, 0), "fog": (101, 0.9, 0), "rain": (130, 0.1, 0)}
    labels = list(means) * 10
    vectors = np.array([means[name] for name in labels]) * np.random.default_rng(0).normal(1, 0.02, (30, 3))
    tree = fit_tree(vectors, labels)
    assert [node.split for node in tree.nodes] == [((0, 2), (1,)), ((0,), (2,))]
    assert tree.predict_by_sign(vectors) == labels
