"""The service's entry point to recognition.

`analyze_frame` is expensive and stateless, so it runs on any thread. `run_inference` is cheap, takes a camera's
frames in time order and updates its state. `decide_sequence` turns a camera's probabilities into its weather.
"""

import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from weathercam.recognition._typing import FloatArray, StrArray
from weathercam.recognition.classes import FOG, Stage, Status, determine_stage
from weathercam.recognition.features.frame import FrameFeatures
from weathercam.recognition.features.layout import is_calibrated
from weathercam.recognition.features.reference import Reference
from weathercam.recognition.imaging.decoding import DecodedImage
from weathercam.recognition.models.camera_model import CameraModel
from weathercam.recognition.models.night_fog import (
    build_night_probabilities,
    decide_night_fog,
    estimate_fog_probability,
)
from weathercam.recognition.models.pretrained import PretrainedModel
from weathercam.recognition.models.probability_codec import encode_probabilities
from weathercam.recognition.models.smoothing import SmoothingState, WeatherDecision, decide_weather, round_probabilities
from weathercam.recognition.quality import gate, lens

PLACEHOLDER_TIME = datetime(2000, 1, 1, tzinfo=UTC)  # without history, a frame's time does not affect the result
CONFIDENCE_DIGITS = 3
# A single image is judged alone, like a frame from a camera that takes one a day.
SINGLE_IMAGE_STATE = SmoothingState(timestamp_s=PLACEHOLDER_TIME.timestamp() - 86_400)
SINGLE_IMAGE_DAY_LOG_ODDS = 2  # half of a camera's frames are night, but few of the images that users classify

FrameEvidence = NDArray[np.float16] | float  # a daylight frame's feature vector, or a night frame's probability of fog


class NamedCameraModel(NamedTuple):
    name: str
    model: CameraModel


class ClassSelection(NamedTuple):
    weather: StrArray
    confidence: FloatArray


@dataclass(frozen=True)
class FrameAnalysis:
    quality_features: gate.QualityFeatures
    frame_features: FrameFeatures | None  # None if the network was skipped at night
    sun_elevation: float | None  # degrees; None for a camera without a position
    is_outdated: bool  # the source reports that the image is old
    night_fog_probability: float | None = None  # None without `night_fog`, or for an unlit, faulty or outdated image

    @property
    def looks_like_night(self) -> bool | None:
        """The verdict of the image alone, regardless of the sun. None without `frame_features`, or for a bad image."""
        if self.frame_features is None or self.is_outdated or self.quality_features.fault:
            return None
        return self.quality_features.night_log_odds > 0


@dataclass(frozen=True)
class RecognitionResult:
    """The fields after `reason` are None unless `status` is `Status.OK` or `has_night_verdict` is set."""

    status: Status
    reason: str | None = None
    weather: str | None = None
    confidence: float | None = None
    stage: Stage | None = None
    model: str | None = None
    visibility_m: int | None = None
    visibility_low_m: int | None = None
    visibility_high_m: int | None = None
    vector: NDArray[np.float16] | None = field(default=None, compare=False, repr=False)
    probabilities: Mapping[str, float] | None = field(default=None, compare=False, repr=False)  # before smoothing
    is_confirmed: bool = False  # as in `WeatherDecision`
    has_night_verdict: bool = False  # the night fog test judged the frame

    def encode_probabilities(self) -> bytes | None:
        return None if self.probabilities is None else encode_probabilities(self.probabilities)


@dataclass
class RecognitionState:
    """A camera's state from its earlier frames. `run_inference` updates it in place."""

    quality: gate.QualityState
    reference: Reference
    smoothing: SmoothingState = field(default_factory=SmoothingState)

    @classmethod
    def from_bytes(
        cls, quality_blob: bytes, reference_blob: bytes, feature_version: str, smoothing_blob: bytes = b""
    ) -> Self:
        """A damaged `reference_blob` gives an empty reference view, which the camera learns again."""
        try:
            reference = Reference.from_bytes(reference_blob, feature_version)
        except ValueError, struct.error:
            reference = Reference(feature_version)
        return cls(gate.QualityState.from_bytes(quality_blob), reference, SmoothingState.from_bytes(smoothing_blob))


def analyze_frame(
    image: DecodedImage,
    pretrained: PretrainedModel,
    sun_elevation: float | None = None,
    is_outdated: bool = False,
    *,
    analyze_night: bool = False,
    night_fog: bool = False,
) -> FrameAnalysis:
    """Skip the network if `sun_elevation` implies night, unless `analyze_night` or `night_fog` is set."""
    is_night = sun_elevation is not None and sun_elevation < gate.NIGHT_SUN_ELEVATION
    if is_night and not (analyze_night or night_fog):
        return FrameAnalysis(gate.extract_quality_features(image, None), None, sun_elevation, is_outdated)
    frame = pretrained.extract_frame_features(image)
    quality, flags = gate.extract_quality_features(image, frame), frame.network_output.flags
    # `daytime_fault` is too strict here: lamps on a dark background resemble a card, and sodium light a covered lens.
    is_testable = night_fog and not (is_outdated or quality.fault or flags.misted_lens > 0)
    fog_probability = estimate_fog_probability(frame.pixels, flags.night_fog) if is_testable else None
    return FrameAnalysis(quality, frame, sun_elevation, is_outdated, fog_probability)


def run_inference(
    frames: Sequence[tuple[datetime, FrameAnalysis]],
    state: RecognitionState,
    pretrained: PretrainedModel,
    camera_model: NamedCameraModel | None = None,
) -> list[RecognitionResult]:
    """Return a result for each of a camera's `frames`, oldest first. Each depends on earlier frames only."""
    screened = [_screen_frame(observed_at, analysis, state, pretrained) for observed_at, analysis in frames]
    accepted = [
        (observed_at, outcome)
        for (observed_at, _), outcome in zip(frames, screened, strict=True)
        if not isinstance(outcome, RecognitionResult)
    ]
    results, state.smoothing = classify_frames(accepted, state.smoothing, pretrained, camera_model)
    classified = iter(results)
    return [outcome if isinstance(outcome, RecognitionResult) else next(classified) for outcome in screened]


def classify_image(
    image: DecodedImage, pretrained: PretrainedModel, sun_elevation: float | None = None
) -> RecognitionResult:
    """Return the result for a single image, without any camera state."""
    state = RecognitionState(gate.QualityState(), Reference(pretrained.feature_version), SINGLE_IMAGE_STATE)
    analysis = analyze_frame(image, pretrained, sun_elevation)
    night_log_odds = analysis.quality_features.night_log_odds - SINGLE_IMAGE_DAY_LOG_ODDS
    analysis = replace(analysis, quality_features=replace(analysis.quality_features, night_log_odds=night_log_odds))
    return run_inference([(PLACEHOLDER_TIME, analysis)], state, pretrained)[0]


def check_image_quality(image: DecodedImage, pretrained: PretrainedModel) -> gate.QualityResult:
    """Apply the night and fault tests to a single image, without any camera state."""
    features = analyze_frame(image, pretrained).quality_features
    return gate.check_quality(features, gate.QualityState(), PLACEHOLDER_TIME, None)


def classify_frames(
    frames: Iterable[tuple[datetime, FrameEvidence]],
    smoothing: SmoothingState,
    pretrained: PretrainedModel,
    camera_model: NamedCameraModel | None,
) -> tuple[list[RecognitionResult], SmoothingState]:
    """Return a result for each of `frames`, and the next state. Live frames and reclassification share this."""
    results = []
    for is_night, group in groupby(frames, key=lambda frame: isinstance(frame[1], float)):
        times, evidence = zip(*group, strict=True)
        if is_night:
            for observed_at, fog_probability in zip(times, evidence, strict=True):
                result, smoothing = classify_night_frame(observed_at, fog_probability, smoothing)
                results.append(result)
        else:
            daylight_results, smoothing = classify_vectors(
                times, np.stack(evidence), smoothing, pretrained, camera_model
            )
            results += daylight_results
    return results, smoothing


def classify_night_frame(
    observed_at: datetime, fog_probability: float, smoothing: SmoothingState
) -> tuple[RecognitionResult, SmoothingState]:
    """The result has no `vector`, which keeps the frame out of training. Its stage is that of a frame judged alone."""
    decision, smoothing = decide_night_fog(smoothing, observed_at.timestamp(), fog_probability)
    result = RecognitionResult(
        Status.OK if decision.is_fog else Status.NIGHT,
        weather=FOG if decision.is_fog else None,
        confidence=decision.confidence,
        stage=Stage.STARTER if decision.is_fog else None,
        probabilities=build_night_probabilities(fog_probability),
        is_confirmed=decision.is_confirmed,
        has_night_verdict=True,
    )
    return result, smoothing


def classify_vectors(
    times: Sequence[datetime],
    vectors: NDArray[np.float16],
    smoothing: SmoothingState,
    pretrained: PretrainedModel,
    camera_model: NamedCameraModel | None,
) -> tuple[list[RecognitionResult], SmoothingState]:
    """Return a result for each row of `vectors`, and the next state."""
    name, model = camera_model or NamedCameraModel(pretrained.name, CameraModel(np.array(pretrained.classes)))
    matrix = model.predict_probabilities(vectors, pretrained.predict_probabilities(vectors))
    probabilities = map_to_classes(matrix, model.classes)
    decisions, smoothing = decide_sequence(times, probabilities, smoothing, get_entry_thresholds(pretrained, model))
    visibility = model.estimate_visibility(vectors, [decision.weather for decision in decisions])
    results = []
    for row, (decision, calibrated) in enumerate(zip(decisions, is_calibrated(vectors), strict=True)):
        metres, low, high = (None, None, None) if visibility is None else np.rint(visibility[row]).astype(int).tolist()
        result = RecognitionResult(
            Status.OK,
            weather=decision.weather,
            confidence=decision.confidence,
            stage=determine_stage(has_camera_model=camera_model is not None, is_calibrated=calibrated),
            model=name,
            visibility_m=metres,
            visibility_low_m=low,
            visibility_high_m=high,
            vector=vectors[row],
            probabilities=probabilities[row],
            is_confirmed=decision.is_confirmed,
        )
        results.append(result)
    return results, smoothing


def get_entry_thresholds(pretrained: PretrainedModel, model: CameraModel) -> Mapping[str, float]:
    """Return the thresholds that differ from the default. The pretrained model's do not suit a camera's classifier."""
    return {} if model.classifier else pretrained.manifest.entry_thresholds


def map_to_classes(probabilities: FloatArray, classes: Sequence[str]) -> list[dict[str, float]]:
    """Return each row of `probabilities` by class, rounded as it is stored."""
    return [round_probabilities(dict(zip(classes, row, strict=True))) for row in probabilities.tolist()]


def decide_sequence(
    times: Iterable[datetime],
    probabilities: Iterable[Mapping[str, float]],
    smoothing: SmoothingState,
    entry_thresholds: Mapping[str, float],
) -> tuple[list[WeatherDecision], SmoothingState]:
    """Apply `decide_weather` to consecutive frames. Return their decisions and the state after the last."""
    decisions = []
    for observed_at, frame_probabilities in zip(times, probabilities, strict=True):
        decision, smoothing = decide_weather(smoothing, observed_at.timestamp(), frame_probabilities, entry_thresholds)
        decisions.append(decision)
    return decisions, smoothing


def select_classes(probabilities: FloatArray, classes: Sequence[str]) -> ClassSelection:
    """Return the most probable of `classes` for each row of `probabilities`, and its probability."""
    return ClassSelection(np.array(classes)[probabilities.argmax(axis=1)], probabilities.max(axis=1))


def _screen_frame(
    observed_at: datetime, analysis: FrameAnalysis, state: RecognitionState, pretrained: PretrainedModel
) -> RecognitionResult | FrameEvidence:
    """Return the frame's evidence, or the result that rejects it. Only a feature vector updates the reference."""
    quality = gate.check_quality(analysis.quality_features, state.quality, observed_at, analysis.sun_elevation)
    if quality.status == Status.NIGHT and not quality.is_repeat and analysis.night_fog_probability is not None:
        return analysis.night_fog_probability
    if quality.status != Status.OK or analysis.frame_features is None:
        return RecognitionResult(quality.status, quality.reason)
    if analysis.is_outdated:
        return RecognitionResult(Status.STALE, "the newest file is old: the camera has stopped uploading")
    statistics = state.reference.compute_statistics()
    if statistics and lens.is_misted(analysis.frame_features, statistics):
        return RecognitionResult(Status.UNUSABLE, gate.MISTED_REASON)
    return pretrained.build_feature_vector(
        analysis.frame_features, state.reference, observed_at, analysis.sun_elevation
    )
