"""The stored feature vector, which alone is enough to classify its frame."""

from collections.abc import Sequence
from itertools import accumulate, product

import numpy as np
from numpy.typing import ArrayLike, NDArray

from weathercam.recognition._typing import BoolArray, FloatArray
from weathercam.recognition.classes import WEATHER_CLASSES
from weathercam.recognition.features import li2014
from weathercam.recognition.features.frame import FrameFeatures
from weathercam.recognition.features.grid import COLUMNS, ROWS
from weathercam.recognition.features.reference_statistics import EVIDENCE_NAMES, ReferenceStatistics

LAYOUT_VERSION = 5  # raise it when a stored value, or the reference view, changes its meaning
STORED_DTYPE = "<f2"


def _name_cells(row_count: int) -> list[str]:
    return [f"row {row + 1} column {column + 1}" for row, column in product(range(row_count), range(COLUMNS // 2))]


# The names are only displayed. Models select their inputs by group.
FEATURE_GROUPS: dict[str, Sequence[str]] = {
    "scores": [f"looks like {weather}" for weather in WEATHER_CLASSES],
    "relative_scores": [f"looks like {weather} for this camera" for weather in WEATHER_CLASSES],
    "standard_scores": [f"unusually like {weather} for this camera" for weather in WEATHER_CLASSES],
    "evidence": EVIDENCE_NAMES,
    "li2014": li2014.FEATURE_NAMES,
    "li2014_change": [f"{name} gained" for name in li2014.FEATURE_NAMES],
    "calibrated": ["calibrated"],
    "sun": ["height of the sun"],
    "colour": [f"{name} at {cell}" for cell, name in product(_name_cells(ROWS // 2), ("lightness", "red", "yellow"))],
    "edges": [f"contrast at {cell}" for cell in _name_cells(ROWS)],
}
FEATURE_NAMES = tuple(name for names in FEATURE_GROUPS.values() for name in names)
# The embedding comes last, so its size is the network's own choice.
GROUP_SLICES = {
    group: slice(end - len(names), end)
    for (group, names), end in zip(FEATURE_GROUPS.items(), accumulate(map(len, FEATURE_GROUPS.values())), strict=True)
} | {"embedding": slice(len(FEATURE_NAMES), None)}


def assemble_vector(
    frame: FrameFeatures, statistics: ReferenceStatistics | None, sun_elevation: float | None
) -> NDArray[np.float16]:
    """Without `statistics`, the comparisons with the reference view are zero."""
    output, colour, edges = frame.network_output, frame.grid.colour, frame.grid.edges
    groups: dict[str, ArrayLike] = {
        "scores": output.log_odds,
        "relative_scores": output.relative_terms - statistics.mean_terms if statistics else 0,
        "standard_scores": statistics.standardize_terms(output.relative_terms) if statistics else 0,
        "evidence": statistics.compute_evidence(frame) if statistics else 0,
        "li2014": frame.li2014,
        "li2014_change": frame.li2014 - statistics.median_li2014 if statistics else 0,
        "calibrated": statistics is not None,
        "sun": np.sin(np.radians(sun_elevation or 0)),
        # Neighbouring cells are averaged, to keep the vector small.
        "colour": colour.reshape(ROWS // 2, 2, COLUMNS // 2, 2, -1).sum(axis=(1, 3)).ravel() / 4,
        "edges": (edges[:, ::2] + edges[:, 1::2]).ravel() / 2,
        "embedding": output.embedding,
    }
    vector = np.empty(len(FEATURE_NAMES) + len(output.embedding), np.float16)
    for group, columns in GROUP_SLICES.items():
        vector[columns] = groups[group]
    return vector


def is_calibrated(vectors: FloatArray) -> BoolArray:
    return np.asarray(vectors[..., GROUP_SLICES["calibrated"].start] > 0)


def encode_vector(vector: FloatArray) -> bytes:
    return vector.astype(STORED_DTYPE).tobytes()


def decode_vectors(blobs: Sequence[bytes]) -> NDArray[np.float16]:
    """Return a matrix with one row for each of `blobs`, which `encode_vector` wrote for one network."""
    return np.frombuffer(b"".join(blobs), STORED_DTYPE).reshape(len(blobs), -1 if blobs else len(FEATURE_NAMES))
