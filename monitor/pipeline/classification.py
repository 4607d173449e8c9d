"""Classifies a camera's analysed frames, loading and saving its recognition state around them."""

from collections.abc import Sequence

from sqlalchemy import Connection

from weathercam.monitor.camera_models.registry import load_camera_model
from weathercam.monitor.pipeline.acquisition import AcquisitionResult, NoImage
from weathercam.monitor.station import Station
from weathercam.recognition.inference import FrameAnalysis, RecognitionResult, RecognitionState, run_inference
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.recognition_state import load_recognition_state, save_recognition_state


def classify_results(
    connection: Connection, station: Station, camera: CameraRow, results: Sequence[AcquisitionResult], state_scope: str
) -> list[RecognitionResult]:
    """Return one recognition for each of `results`, which must be in time order."""
    frames = [(result.observed_at, result.outcome) for result in results if isinstance(result.outcome, FrameAnalysis)]
    recognitions: list[RecognitionResult] = []
    if frames:
        model, blobs = station.model, load_recognition_state(connection, camera.id, state_scope)
        state = RecognitionState.from_bytes(blobs.quality, blobs.reference, model.feature_version, blobs.smoothing)
        recognitions = run_inference(frames, state, model, load_camera_model(connection, station, camera))
        reference_blob = state.reference.to_bytes()
        save_recognition_state(
            connection,
            camera.id,
            state_scope,
            quality=state.quality.to_bytes(),
            reference=None if reference_blob == blobs.reference else reference_blob,
            smoothing=state.smoothing.to_bytes(),
        )
    remaining = iter(recognitions)
    return [
        RecognitionResult(outcome.status, outcome.reason) if isinstance(outcome, NoImage) else next(remaining)
        for outcome in (result.outcome for result in results)
    ]
