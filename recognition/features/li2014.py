"""Li, Kong and Xia, "A Method of Weather Recognition based on Outdoor Images", VISAPP 2014."""

import math
from functools import lru_cache

import cv2
import numpy as np

from weathercam.recognition._typing import FloatArray, IntArray, Pixels
from weathercam.recognition.imaging.transforms import convert_to_grey

SATURATION_BINS = 10
FEATURE_NAMES = ("spectrum slope", "contrast", "noise", *(f"saturation {n + 1}" for n in range(SATURATION_BINS)))
MIN_FREQUENCY = 8  # cycles per image
NOISE_KERNEL = np.array([[1, -2, 1], [-2, 4, -2], [1, -2, 1]], np.float32)


def extract_features(pixels: Pixels) -> FloatArray:
    """Return the 13 features of a BGR image of any size."""
    grey = convert_to_grey(pixels)
    scalars = [compute_spectrum_slope(grey), compute_contrast(grey), estimate_noise(grey)]
    return np.array([*scalars, *compute_saturation_histogram(pixels)], np.float32)


def compute_spectrum_slope(grey: Pixels | FloatArray) -> float:
    """Return alpha in ln S(f) = ln A - alpha ln f, with the power spectrum S averaged over directions."""
    term_indices, ring_indices, ring_sizes, regression = _build_frequency_rings(*grey.shape)
    if len(ring_sizes) < 2:
        return 0.0
    spectrum = cv2.dft(grey.astype(np.float32), flags=cv2.DFT_COMPLEX_OUTPUT).view(np.complex64).ravel()[term_indices]
    power = np.bincount(ring_indices, spectrum.real**2 + spectrum.imag**2) / ring_sizes / grey.size
    return float(-regression @ np.log(power + 1e-6))


@lru_cache(maxsize=8)
def _build_frequency_rings(height: int, width: int) -> tuple[IntArray, IntArray, IntArray, FloatArray]:
    """Return the DFT terms to use, the ring of each, the rings' sizes, and least-squares weights for the slope."""
    side = min(height, width)
    vertical, horizontal = np.fft.fftfreq(height)[:, None], np.fft.fftfreq(width)
    frequency = np.rint(np.hypot(vertical, horizontal) * side).astype(np.int64)
    # The spectrum of a real-valued image is symmetric, so half of it is enough.
    half = (horizontal > 0) | ((horizontal == 0) & (vertical > 0))
    term_indices = np.flatnonzero(half & (frequency >= MIN_FREQUENCY) & (frequency < side // 2))
    ring_indices = frequency.ravel()[term_indices] - MIN_FREQUENCY
    ring_sizes = np.bincount(ring_indices)
    logs = np.log(np.arange(len(ring_sizes)) + MIN_FREQUENCY)
    return term_indices, ring_indices, ring_sizes, np.linalg.pinv(np.vander(logs, 2))[0]


def compute_contrast(grey: Pixels) -> float:
    """Return the standard deviation of intensity, in grey levels."""
    return float(cv2.meanStdDev(grey)[1][0, 0])


def estimate_noise(grey: Pixels) -> float:
    """Return Immerkær's estimate of the standard deviation of Gaussian noise, in grey levels."""
    interior = cv2.filter2D(grey, cv2.CV_16S, NOISE_KERNEL)[1:-1, 1:-1]
    return math.sqrt(math.pi / 2) * cv2.norm(interior, cv2.NORM_L1) / (6 * interior.size) if interior.size else 0.0


def compute_saturation_histogram(pixels: Pixels) -> FloatArray:
    """Return the fraction of pixels in each tenth of the range of HSV saturation."""
    counts = cv2.calcHist([cv2.cvtColor(pixels, cv2.COLOR_BGR2HSV)], [1], None, [SATURATION_BINS], [0, 256])
    return np.asarray(counts.ravel() / counts.sum())
