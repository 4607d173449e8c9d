"""Fits the starter tree and the calibrated tree. Each separates fog, snow, rain and clear from overcast in turn."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from training.classifiers.samples import SIMULATED_SITE, Sample
from training.dataset import CLASSES_BY_LABEL, PHOTO_SITE, MissingClassError
from weathercam.recognition._typing import BoolArray, FloatArray, IntArray
from weathercam.recognition.classes import (
    CLASS_FREQUENCIES,
    CLEAR,
    DRY,
    FAIR_WEATHER,
    FOG,
    NO_FOG,
    OVERCAST,
    RAIN,
    SNOW,
    WEATHER_CLASSES,
)
from weathercam.recognition.classifiers.svm import Svm
from weathercam.recognition.classifiers.svm_tree import Node, Split, SvmTree, compute_standard_scale
from weathercam.recognition.features.layout import GROUP_SLICES, is_calibrated
from weathercam.recognition.models.pretrained import PretrainedClassifier

CLASSES = tuple(CLASS_FREQUENCIES)
SPLITS = (
    ((CLEAR, OVERCAST, RAIN, SNOW), (FOG,)),
    ((CLEAR, OVERCAST, RAIN), (SNOW,)),
    ((CLEAR, OVERCAST), (RAIN,)),
    ((OVERCAST,), (CLEAR,)),
)
RAIN_NODE_INDEX = 2
# The features that each class's node reads, as (group, class) for one score or (group, None) for a whole group. With
# a reference view, fog and rain are judged by change: few sites have either, so a frame's own score identifies the
# site. Sunshine tells glare from fog.
type NodeInputs = dict[str, list[tuple[str, str | None]]]
STARTER_INPUTS: NodeInputs = {
    FOG: [("scores", FOG)],
    SNOW: [("scores", SNOW)],
    RAIN: [("scores", RAIN)],
    CLEAR: [("scores", CLEAR), ("li2014", None)],
}
CALIBRATED_INPUTS: NodeInputs = {
    FOG: [("scores", CLEAR), ("evidence", None)],
    SNOW: [("scores", SNOW), ("relative_scores", SNOW)],
    RAIN: [("relative_scores", RAIN), ("standard_scores", RAIN), ("li2014_change", None)],
    CLEAR: [("scores", CLEAR), ("relative_scores", CLEAR), ("standard_scores", CLEAR), ("li2014_change", None)],
}
COLUMNS = np.arange(GROUP_SLICES["calibrated"].start)  # the feature groups before the per-cell values
MAX_SAMPLES_PER_STRATUM = 150  # of one site and label; a stratum with fewer weighs less, by the square root
STARTER_FALSE_RAIN_RATE = 0.05  # of dry frames on which the starter tree finds rain more likely than not
LIMIT_QUANTILE = 0.005
C, FOLD_COUNT = 1.0, 3
GAMMA = 0.01  # nearly linear, so that stronger evidence than in training never lowers a probability
WEIGHT_EXPONENT = 0.25  # of the variance ratio; at 1 a node reads little but its best feature


def fit_classifier(samples: Sequence[Sample], feature_version: str) -> PretrainedClassifier:
    """Fit on the labelled daylight frames of `samples`. The starter tree reads nothing of the reference view."""
    labelled = [sample for sample in samples if sample.label and sample.frame.light == "day"]
    calibrated = [sample for sample in labelled if is_calibrated(sample.vector)]
    quantiles = [LIMIT_QUANTILE, 1 - LIMIT_QUANTILE]
    limits = np.quantile([sample.vector[COLUMNS] for sample in labelled], quantiles, axis=0).astype(np.float32)
    return PretrainedClassifier(
        starter=_fit_starter_tree(labelled, limits),
        calibrated=_fit_tree(_subsample(calibrated), limits, has_reference=True),
        columns=COLUMNS,
        limits=limits,
        feature_version=feature_version,
    )


def _fit_starter_tree(samples: Sequence[Sample], limits: FloatArray) -> SvmTree:
    """Fit the tree for single images and a camera's first hours.

    Without a reference view, only obvious rain can be told from water or dark paving. So that node learns its shape
    from photos and simulation, and is then shifted until it is rarely wrong on the real cameras' dry frames.
    """
    is_camera = [sample.site not in (PHOTO_SITE, SIMULATED_SITE) for sample in samples]
    tree = _fit_tree(_subsample(samples), limits, has_reference=False)
    obvious = [sample for sample, is_real in zip(samples, is_camera, strict=True) if not is_real]
    if not {RAIN, SNOW, FOG, *FAIR_WEATHER} <= {sample.label for sample in obvious}:
        return tree
    split, svm = _fit_tree(_subsample(obvious), limits, has_reference=False).nodes[RAIN_NODE_INDEX]
    dry = _subsample([sample for sample in compress(samples, is_camera) if sample.label in (DRY, *FAIR_WEATHER)])
    margins = svm.compute_margins(np.array([sample.vector[COLUMNS] for sample in dry]).clip(*limits))
    offset = min(svm.platt_offset, -svm.platt_slope * float(np.quantile(margins, 1 - STARTER_FALSE_RAIN_RATE)))
    nodes = list(tree.nodes)
    nodes[RAIN_NODE_INDEX] = Node(split, replace(svm, platt_offset=offset))
    return replace(tree, nodes=tuple(nodes))


def _subsample(samples: Sequence[Sample]) -> list[Sample]:
    strata = defaultdict(list)
    for sample in samples:
        strata[sample.site, sample.label].append(sample)
    rng = np.random.default_rng(0)
    return [
        members[index]
        for members in strata.values()
        for index in rng.permutation(len(members))[:MAX_SAMPLES_PER_STRATUM]
    ]


def _fit_tree(samples: Sequence[Sample], limits: FloatArray, *, has_reference: bool) -> SvmTree:
    if missing := set(CLASSES) - {sample.label for sample in samples}:
        raise MissingClassError(f"too few daylight frames are labelled {', '.join(sorted(missing))}")
    x = np.array([sample.vector[COLUMNS] for sample in samples], np.float32).clip(*limits)
    label_matrix = np.array([[name in CLASSES_BY_LABEL[sample.label] for name in CLASSES] for sample in samples])
    sample_weights = _compute_sample_weights(samples)
    days = np.array(
        [
            f"{sample.site} {sample.frame.observed_at.date() if sample.frame.observed_at else sample.camera}"
            for sample in samples
        ]
    )

    def fit_node(split: Split, rows: BoolArray, is_right: BoolArray) -> Svm:
        weights = sample_weights[rows]
        weights *= len(weights) / 2 / np.bincount(is_right, weights)[is_right.astype(int)]
        scale = compute_standard_scale(x) * np.isin(COLUMNS, _select_node_inputs(split, has_reference=has_reference))
        scale *= _compute_node_weights(x[rows] * scale, is_right, weights)
        svm = Svm.fit(
            x[rows], is_right, scale=scale, c=C, gamma=GAMMA, weights=weights, groups=days[rows], fold_count=FOLD_COUNT
        )
        # The node was fitted with balanced sides, so shift it to the classes' typical frequencies.
        left, right = (sum(CLASS_FREQUENCIES[CLASSES[index]] for index in side) for side in split)
        return replace(svm, platt_offset=svm.platt_offset + np.log(right / left))

    splits = [Split(*(tuple(map(CLASSES.index, side)) for side in sides)) for sides in SPLITS]
    return SvmTree.build(CLASSES, splits, label_matrix, fit_node)


def _select_node_inputs(split: Split, *, has_reference: bool) -> IntArray:
    inputs = (CALIBRATED_INPUTS if has_reference else STARTER_INPUTS)[CLASSES[split.right[0]]]
    return np.hstack(
        [COLUMNS[GROUP_SLICES[group]][WEATHER_CLASSES.index(name) if name else ...] for group, name in inputs]
    )


def _compute_sample_weights(samples: Sequence[Sample]) -> FloatArray:
    """Fair weather (with `no_fog`), fog, rain and snow each weigh their typical frequency, which their strata share."""
    stratum_sizes = Counter((sample.site, sample.label) for sample in samples)
    weights = np.array([stratum_sizes[sample.site, sample.label] ** -0.5 for sample in samples])
    for category in (FAIR_WEATHER, (FOG,), (RAIN,), (SNOW,)):
        rows = np.array([CLASSES_BY_LABEL[DRY if s.label == NO_FOG else s.label] <= set(category) for s in samples])
        weights[rows] *= sum(CLASS_FREQUENCIES[name] for name in category) / weights[rows].sum()
    return weights


def _compute_node_weights(x: FloatArray, is_right: BoolArray, weights: FloatArray) -> FloatArray:
    """Weight each feature by its spread between the node's sides over its spread within them, as Li et al. do."""
    means = [np.average(x[side], axis=0, weights=weights[side]) for side in (~is_right, is_right)]
    within = np.average((x - np.where(is_right[:, None], means[1], means[0])) ** 2, axis=0, weights=weights)
    return np.asarray((means[1] - means[0]) ** 2 / (within + 1e-6)) ** WEIGHT_EXPONENT
