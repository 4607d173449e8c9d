import struct
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from weathercam.recognition.datasets.synthetic import render_jpeg
from weathercam.recognition.imaging.decoding import decode_image
from weathercam.recognition.inference import (
    NamedCameraModel,
    RecognitionState,
    analyze_frame,
    classify_vectors,
    run_inference,
)
from weathercam.recognition.models.camera_model import CameraModel
from weathercam.recognition.models.pretrained import PretrainedModel
from weathercam.recognition.models.smoothing import SmoothingState

START = datetime(2026, 3, 1, tzinfo=UTC)
PRETRAINED = PretrainedModel.load()


def infer_hourly(weathers, reference_blob=b""):
    state = RecognitionState.from_bytes(b"", reference_blob, PRETRAINED.feature_version)
    images = [decode_image(render_jpeg(weather, seed)) for seed, weather in enumerate(weathers)]
    frames = [(START + timedelta(hours=hour), analyze_frame(image, PRETRAINED)) for hour, image in enumerate(images)]
    return run_inference(frames, state, PRETRAINED)


def test_result_has_class_probabilities_only_if_its_status_is_ok():
    night, fog = infer_hourly(["night", "fog"])
    assert (night.status, night.probabilities) == ("night", None)
    assert set(fog.probabilities) == {"clear", "overcast", "fog", "rain", "snow"}
    assert sum(fog.probabilities.values()) == pytest.approx(1, abs=0.003)
    assert (fog.weather, fog.confidence) == ("fog", round(fog.probabilities["fog"], 3))


def test_stage_follows_the_reference_and_the_camera_model():
    results = infer_hourly(["clear"] * 5)
    assert [result.stage for result in results] == ["starter"] * 4 + ["calibrated"]
    vectors = np.stack([result.vector for result in results])
    times = [START + timedelta(hours=hour) for hour in range(5)]
    assert classify_vectors(times, vectors, SmoothingState(), PRETRAINED, None)[0] == results
    camera_model = NamedCameraModel("own-1", CameraModel(np.array(PRETRAINED.classes)))
    trained_results, _ = classify_vectors(times, vectors, SmoothingState(), PRETRAINED, camera_model)
    assert {result.stage for result in trained_results} == {"trained"}


@pytest.mark.parametrize(
    "blob",
    [
        struct.pack("<16s2d5I", b"3-other", 0, 0, 640, 427, 9, 0, 9) + bytes(9 * 100 + 2 * 2 * 48 * 64),
        struct.pack("<16sI", b"9-other", 1),
    ],
    ids=["smaller arrays", "shorter header"],
)
def test_reference_of_another_feature_version_is_discarded_without_being_parsed(blob):
    assert infer_hourly(["clear", "fog"], blob) == infer_hourly(["clear", "fog"])
