"""Weather classes, partial labels, frame statuses and model stages. Imports only the standard library."""

import re
import unicodedata
from enum import StrEnum

CLEAR, OVERCAST, FOG, RAIN, SNOW = "clear", "overcast", "fog", "rain", "snow"
# From fair weather to precipitation. Classes are plain strings because labels may add a site's own.
WEATHER_CLASSES = (CLEAR, OVERCAST, FOG, RAIN, SNOW)
FAIR_WEATHER = (CLEAR, OVERCAST)
# Typical fractions of the daylight hours, at which the pretrained model's probabilities are calibrated.
CLASS_FREQUENCIES = {CLEAR: 0.40, FOG: 0.07, OVERCAST: 0.40, RAIN: 0.12, SNOW: 0.01}
CLASS_SYNONYMS = {
    CLEAR: ("sunny", "sun", "sunshine"),
    OVERCAST: ("cloudy",),
    FOG: ("foggy",),
    RAIN: ("rainy",),
    SNOW: ("snowy",),
}

# One partial label with two public spellings: derived from a visibility, and as a class directory.
NOT_FOG, NO_FOG = NOT_FOG_LABELS = "not fog", "no_fog"
DRY = "dry"  # a partial label, as from a rain gauge: one of FAIR_WEATHER
PARTIAL_LABELS = (*NOT_FOG_LABELS, DRY)
DRY_LABELS = (*FAIR_WEATHER, DRY)  # the labels that rule out all significant weather
FOG_BELOW_M = 1000
NOT_FOG_FROM_M = 5000


class Status(StrEnum):
    """The outcome of one observation. Only an `OK` observation has a weather class."""

    OK = "ok"
    NIGHT = "night"
    STALE = "stale"
    UNUSABLE = "unusable"
    ERROR = "error"


class Stage(StrEnum):
    """Which model classifies a camera's frames."""

    STARTER = "starter"  # the pretrained model, without a reference view
    CALIBRATED = "calibrated"  # the pretrained model, against the camera's reference view
    TRAINED = "trained"  # the camera's own model


_CLASS_NAME = re.compile(r"[^\W\d_][\w -]{0,29}")
_RESERVED_NAMES = {*Status, *PARTIAL_LABELS, "camera"}  # "camera" is a value of `alerts.on`


def normalize_class_name(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def is_valid_class_name(name: str) -> bool:
    return name not in _RESERVED_NAMES and bool(_CLASS_NAME.fullmatch(name))


def determine_stage(*, has_camera_model: bool, is_calibrated: bool) -> Stage:
    """Return the stage. `has_camera_model` is true only for a model that can read the current network's features."""
    if has_camera_model:
        return Stage.TRAINED
    return Stage.CALIBRATED if is_calibrated else Stage.STARTER


def infer_label_from_visibility(visibility_m: float) -> str | None:
    """Return `FOG`, `NOT_FOG`, or None for a visibility in the range of mist, which implies neither."""
    if visibility_m < FOG_BELOW_M:
        return FOG
    return NOT_FOG if visibility_m >= NOT_FOG_FROM_M else None


def is_correct_prediction(label: str, predicted: str) -> bool:
    """Return whether `predicted` agrees with `label`: `dry` accepts fair weather, and `not fog` any class but fog."""
    if label in NOT_FOG_LABELS:
        return predicted != FOG and predicted not in Status
    return predicted == label or (label == DRY and predicted in FAIR_WEATHER)
