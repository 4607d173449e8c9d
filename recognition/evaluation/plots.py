"""Plots of verification scores."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from weathercam.recognition.evaluation.metrics import Scores

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BAR_WIDTH = 0.27


def plot(results: Mapping[str, Scores], file: Path | str) -> None:
    """Plot each result's confusion matrix, scores by class and, if it has confidences, reliability curve.

    The suffix of `file` (.png, .svg or .pdf) selects the format.
    """
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    column_count = 3 if any(scores.reliability for scores in results.values()) else 2
    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(4.6 * column_count, 3.8 * len(results)), layout="constrained")
        grid = figure.subplots(len(results), column_count, squeeze=False)
        for (name, scores), axes in zip(results.items(), grid, strict=True):
            for draw, panel in zip((_draw_confusion, _draw_scores, _draw_reliability), axes, strict=False):
                draw(panel, scores)
            axes[0].set_title(f"{name}: balanced accuracy {scores.balanced_accuracy:.3f}", fontsize=10)
        figure.savefig(file)


def _draw_confusion(axes: Axes, scores: Scores) -> None:
    counts = np.array(scores.confusion)
    fractions = counts / counts.sum(axis=1, keepdims=True)
    axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column, row, str(count), ha="center", va="center", color="w" if fractions[row, column] > 0.5 else "k")
    axes.set_xticks(range(len(scores.predicted_classes)), scores.predicted_classes, rotation=30)
    axes.set_yticks(range(len(scores.classes)), scores.classes)
    axes.set(xlabel="predicted class", ylabel="true class")


def _draw_scores(axes: Axes, scores: Scores) -> None:
    positions = np.arange(len(scores.classes))
    for offset, metric in zip((-BAR_WIDTH, 0, BAR_WIDTH), ("pod", "far", "csi"), strict=True):
        heights = [scores.contingency(name).to_json()[metric] or 0 for name in scores.classes]
        axes.bar(positions + offset, heights, BAR_WIDTH, label=metric.upper())
    axes.set_xticks(positions, scores.classes)
    axes.set_ylim(0, 1)
    axes.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)


def _draw_reliability(axes: Axes, scores: Scores) -> None:
    if not scores.reliability:
        axes.set_axis_off()
        return
    points = [(confidence_bin.confidence, confidence_bin.accuracy) for confidence_bin in scores.reliability]
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.plot(*zip(*points, strict=True), "o-")
    for point, confidence_bin in zip(points, scores.reliability, strict=True):
        axes.annotate(str(confidence_bin.frames), point, xytext=(4, -10), textcoords="offset points", size=8)
    axes.set(xlabel="confidence (frame count beside each point)", ylabel="accuracy")
