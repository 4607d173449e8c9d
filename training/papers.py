"""Scores the papers' methods, trained on web photos alone, on the stock photos and on each site's labelled frames.

python -m training.papers DATA
"""

import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from training.dataset import CLASSES_BY_LABEL, read_dataset
from weathercam.recognition import Method, train
from weathercam.recognition.classes import SNOW
from weathercam.recognition.evaluation import METHOD_NAMES
from weathercam.recognition.evaluation.metrics import format_table

MAX_FRAMES_PER_LABEL = 100  # of one site, evenly spaced


def main(data_directory: Path) -> None:
    methods = [train(name, data_directory / "photos" / "web") for name in METHOD_NAMES if name != "default"]
    paths: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for camera in read_dataset(data_directory, ["stock"]):
        for frame in camera.frames:
            if frame.label not in ("", SNOW) and frame.light == "day":
                paths[camera.site][frame.label].append(frame.path)
    rows = [
        [site, *(_compute_balanced_accuracy(method, by_label) for method in methods)]
        for site, by_label in paths.items()
    ]
    print(format_table(rows, ["site", *(method.name for method in methods)]))


def _compute_balanced_accuracy(method: Method, paths_by_label: dict[str, list[Path]]) -> float:
    return fmean(
        fmean(
            method.classify(path).weather in CLASSES_BY_LABEL[label]
            for path in paths[:: len(paths) // MAX_FRAMES_PER_LABEL + 1]
        )
        for label, paths in paths_by_label.items()
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
