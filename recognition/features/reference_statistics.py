"""Summarises a camera's reference samples, and compares a frame with them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from weathercam.recognition._typing import BoolArray, Float32Array
from weathercam.recognition.classes import CLEAR, FAIR_WEATHER, WEATHER_CLASSES
from weathercam.recognition.features import li2014
from weathercam.recognition.features.frame import FrameFeatures
from weathercam.recognition.features.grid import COLUMNS, EDGE_FLOOR, ROWS, compute_cell_means

EDGE_STEPS = 24  # per unit of log contrast, so that a cell fits in a byte
CLASS_COUNT = len(WEATHER_CLASSES)
SAMPLE_DTYPE = np.dtype(
    [
        ("edges", "i1", (ROWS, COLUMNS)),
        ("log_odds", "<f2", CLASS_COUNT),
        ("mean_colour", "<f2", 4),
        ("li2014", "<f2", len(li2014.FEATURE_NAMES)),
        ("relative_terms", "<f2", CLASS_COUNT),
    ]
)
CLEAR_INDEX = WEATHER_CLASSES.index(CLEAR)
SIGNIFICANT_INDICES = [index for index, name in enumerate(WEATHER_CLASSES) if name not in FAIR_WEATHER]
# A sample weighs the square of its probability of being dry, at this temperature. The floor gives a camera a
# reference even if none of its frames looks dry.
WEIGHT_TEMPERATURE, MIN_WEIGHT = 2, 0.02
# The spread of a camera's terms starts from a typical one, which counts as a few samples, and has a floor.
TYPICAL_TERM_STD, TYPICAL_TERM_SAMPLE_COUNT, MIN_TERM_STD = 1.3, 2, 0.3
MAX_STANDARD_SCORE = 5
BEST_EDGES_QUANTILE = 0.8
MIN_SAMPLES, MIN_OVERCAST_SAMPLES = 4, 3
MAX_NOISE = 2.5 * EDGE_FLOOR  # in a view with no sky, even the emptiest cell has texture
VANISHED_FRACTION = 0.6  # of the contrast above the noise
REGION_MEASURES = ("contrast lost", "contrast lost for this light", "landmarks vanished")
DEPTH_REGIONS = {"far": 0.1, "middle": 0.5, "near": 0.9}  # the fraction of the landmarks above the region's centre
EVIDENCE_NAMES = (
    *(f"{measure} {region}" for measure in REGION_MEASURES for region in DEPTH_REGIONS),
    "sky texture gained",
    "likeness to the reference",
    "lightness gained",
    "red gained",
    "yellow gained",
    "sky yellow gained",
)


def create_sample(frame: FrameFeatures) -> NDArray[Any]:
    """Return what the reference retains of `frame`, as SAMPLE_DTYPE."""
    output, edges = frame.network_output, np.rint(frame.grid.edges * EDGE_STEPS)
    return np.array((edges, output.log_odds, frame.grid.mean_colour, frame.li2014, output.relative_terms), SAMPLE_DTYPE)


@dataclass(frozen=True)
class ReferenceStatistics:
    is_calibrated: bool  # there are enough fair-weather samples to classify against
    mean_terms: Float32Array  # of the network's relative terms in dry weather
    term_stds: Float32Array  # a view of the ground varies far less than one of the sky
    median_log_odds: Float32Array
    median_colour: Float32Array
    median_li2014: Float32Array
    best_edges: Float32Array  # each cell's edge strength in good visibility
    best_overcast_edges: Float32Array  # the same under cloud, where no shadows add contrast
    median_edges: Float32Array
    noise: float  # the contrast of the emptiest cells
    mean_gradient: Float32Array  # in which clouds, waves and traffic have averaged out
    region_weights: Float32Array  # for each of DEPTH_REGIONS, weights over the cells that contain landmarks
    sky_weights: Float32Array  # weights over the cells above the landmarks

    @classmethod
    def from_samples(cls, samples: NDArray[Any], is_fair: BoolArray, mean_gradient: Float32Array) -> Self:
        mean_terms, term_stds = _summarize_terms(samples)
        edges = samples["edges"][is_fair] / np.float32(EDGE_STEPS)
        log_odds, colours = (samples[name][is_fair].astype(np.float32) for name in ("log_odds", "mean_colour"))
        best_edges, median_edges = _select_quantile(edges, BEST_EDGES_QUANTILE), _select_quantile(edges, 0.5)
        overcast_edges = edges[log_odds[:, CLEAR_INDEX] < 0]
        has_overcast = len(overcast_edges) >= MIN_OVERCAST_SAMPLES

        # A landmark is a strong edge that stays in position from frame to frame.
        strength = np.sqrt(compute_cell_means(np.square(mean_gradient).sum(axis=0)))
        stability = np.clip(strength / np.exp(median_edges), 0, 1)
        landmarks = (stability * np.clip(strength / (4 * EDGE_FLOOR), 0, 1)) ** 2 + 1e-6
        # Higher in the frame is farther away.
        row_fractions = landmarks.sum(axis=1, keepdims=True) / landmarks.sum()
        fraction_above = np.cumsum(row_fractions, axis=0) - row_fractions / 2
        regions = np.stack([landmarks * np.exp(-16 * (fraction_above - at) ** 2) for at in DEPTH_REGIONS.values()])
        sky = np.exp(-3 * np.cumsum(landmarks, axis=0) - 10 * fraction_above) + 1e-6
        return cls(
            is_calibrated=len(edges) >= MIN_SAMPLES,
            mean_terms=mean_terms,
            term_stds=term_stds,
            median_log_odds=_select_quantile(log_odds, 0.5),
            median_colour=_select_quantile(colours, 0.5),
            median_li2014=_select_quantile(samples["li2014"][is_fair].astype(np.float32), 0.5),
            best_edges=best_edges,
            best_overcast_edges=_select_quantile(overcast_edges, BEST_EDGES_QUANTILE) if has_overcast else median_edges,
            median_edges=median_edges,
            noise=min(float(np.exp(_select_quantile(median_edges.ravel(), 0.02))), MAX_NOISE),
            mean_gradient=mean_gradient,
            region_weights=regions / regions.sum(axis=(1, 2), keepdims=True),
            sky_weights=sky / sky.sum(),
        )

    def compute_similarity(self, frame: FrameFeatures) -> float:
        """Return the correlation of the frame's gradient with `mean_gradient`, which contrast does not change."""
        gradient = frame.grid.gradient
        norms = np.sqrt(np.vdot(gradient, gradient) * np.vdot(self.mean_gradient, self.mean_gradient))
        return float(np.vdot(gradient, self.mean_gradient) / (norms + 1e-6))

    def standardize_terms(self, relative_terms: Float32Array) -> Float32Array:
        """Return each term's distance from `mean_terms`, in standard deviations of this camera."""
        return ((relative_terms - self.mean_terms) / self.term_stds).clip(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)

    def compute_contrast_loss(self, frame: FrameFeatures) -> Float32Array:
        """Return the fraction of each cell's contrast that is gone, against samples in the same light."""
        # Only contrast above the noise counts, or a camera with poor optics could never lose much.
        expected = np.exp(self.median_edges if frame.get_log_odds(CLEAR) > 0 else self.best_overcast_edges)
        lost_fraction = (expected - np.exp(frame.grid.edges)) / (np.maximum(expected - self.noise, 0) + 0.003)
        return np.asarray(lost_fraction.clip(-0.5, 1), np.float32)

    def compute_evidence(self, frame: FrameFeatures) -> Float32Array:
        """Return the values of EVIDENCE_NAMES."""
        edges, lost_fraction = frame.grid.edges, self.compute_contrast_loss(frame)
        vanished = ((lost_fraction - VANISHED_FRACTION) * 4 + 0.5).clip(0, 1)
        measures = np.stack([self.best_edges - edges, lost_fraction, vanished]).reshape(len(REGION_MEASURES), -1)
        by_region = measures @ self.region_weights.reshape(len(DEPTH_REGIONS), -1).T
        texture_and_likeness = np.array(
            [np.vdot(edges - self.median_edges, self.sky_weights), self.compute_similarity(frame)]
        )
        colour_change = frame.grid.mean_colour - self.median_colour
        return np.concatenate([by_region.ravel(), texture_and_likeness, colour_change], dtype=np.float32)


def _summarize_terms(samples: NDArray[Any]) -> tuple[Float32Array, Float32Array]:
    """Return the mean and the standard deviation of the relative terms, with the most weight on dry samples."""
    odds = np.exp(samples["log_odds"][:, SIGNIFICANT_INDICES].astype(np.float64) / WEIGHT_TEMPERATURE).sum(axis=1)
    weights, terms = 1 / (1 + odds) ** 2 + MIN_WEIGHT, samples["relative_terms"].astype(np.float32)
    mean = np.average(terms, axis=0, weights=weights)
    typical_fraction = TYPICAL_TERM_SAMPLE_COUNT / (TYPICAL_TERM_SAMPLE_COUNT + len(samples))
    variance = np.average(np.square(terms - mean), axis=0, weights=weights)
    variance += typical_fraction * TYPICAL_TERM_STD**2 + MIN_TERM_STD**2
    return mean.astype(np.float32), np.sqrt(variance).astype(np.float32)


def _select_quantile(values: Float32Array, quantile: float) -> Float32Array:
    rank = round(quantile * (len(values) - 1))
    return np.asarray(np.partition(values, rank, axis=0)[rank])
