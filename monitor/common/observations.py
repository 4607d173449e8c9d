"""Converts the result of recognition to a stored observation, for ingestion and reclassification."""

from dataclasses import replace

from weathercam.recognition.inference import RecognitionResult
from weathercam.storage.repositories.observations import Observation


def apply_recognition(observation: Observation, result: RecognitionResult) -> Observation:
    """Return `observation` with the fields of `result`. Its `model` stays if `result` names none."""
    return replace(
        observation,
        status=result.status,
        reason=result.reason,
        weather=result.weather,
        confidence=result.confidence,
        stage=result.stage,
        model=result.model or observation.model,
        visibility_m=result.visibility_m,
        visibility_low_m=result.visibility_low_m,
        visibility_high_m=result.visibility_high_m,
        probabilities=result.encode_probabilities(),
        is_confirmed=result.is_confirmed,
        has_night_verdict=result.has_night_verdict,
    )
