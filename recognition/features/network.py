"""Runs the small network that describes a single frame. `training/` makes it, together with its manifest."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, PositiveInt

from weathercam.recognition._typing import Float32Array, Pixels
from weathercam.recognition.classes import WEATHER_CLASSES
from weathercam.recognition.imaging.transforms import resize_image

INPUT_NAME = "pixels"
OUTPUT_NAMES = ("embedding", "scores", "relative_terms")
FLAG_NAMES = ("night", "night_fog", "placeholder", "misted_lens")
SCORE_NAMES = (*WEATHER_CLASSES, *FLAG_NAMES)


class Manifest(BaseModel):
    """The contents of a model directory's manifest.json. The field names are its keys."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format_version: Literal[1]
    network_sha256: str
    input_width: PositiveInt
    input_height: PositiveInt
    embedding_size: PositiveInt
    scores: tuple[str, ...]  # the names of the values of the output `scores`, in order
    flag_thresholds: Mapping[str, float]  # the logit above which each of FLAG_NAMES holds
    entry_thresholds: Mapping[str, float]  # the probability from which fog, rain or snow is reported


class FlagMargins(NamedTuple):
    """Each logit less its threshold, so a flag holds where its margin is positive."""

    night: float
    night_fog: float
    placeholder: float
    misted_lens: float


@dataclass(frozen=True)
class NetworkOutput:
    embedding: Float32Array
    # Of WEATHER_CLASSES, from this frame alone: clear and overcast against each other, rain against both, and fog and
    # snow against all the others.
    log_odds: Float32Array
    flags: FlagMargins
    # The same log odds, but for an offset that is constant for one camera. They were fitted to differences between a
    # camera's frames, so they have meaning only against that camera's history.
    relative_terms: Float32Array


class Network:
    """An ONNX graph that runs on one thread. It is safe to share between threads."""

    def __init__(self, graph: bytes, manifest: Manifest) -> None:
        self._session = create_session(graph)
        self._size = manifest.input_width, manifest.input_height
        self._class_indices = [manifest.scores.index(name) for name in WEATHER_CLASSES]
        self._flag_indices = [manifest.scores.index(name) for name in FLAG_NAMES]
        self._flag_thresholds = [manifest.flag_thresholds[name] for name in FLAG_NAMES]

    def run(self, pixels: Pixels, resized_pixels: Pixels) -> NetworkOutput:
        """Describe the BGR image `pixels`. `resized_pixels`, a smaller copy, is used if it has the input size."""
        if resized_pixels.shape[1::-1] != self._size:
            resized_pixels = resize_image(pixels, *self._size)
        embedding, scores, relative_terms = self._session.run(OUTPUT_NAMES, {INPUT_NAME: resized_pixels[None]})
        margins = scores[0, self._flag_indices] - self._flag_thresholds
        return NetworkOutput(
            embedding[0], scores[0, self._class_indices], FlagMargins(*margins.tolist()), relative_terms[0]
        )


def create_session(graph: bytes) -> Any:
    """Return an ONNX Runtime session that uses one thread."""
    # The official builds send telemetry unless this is set before they load.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
