"""The stored form of an observation's class probabilities: 10 bytes, plus JSON for a camera's own classes."""

import json
import struct
from collections.abc import Mapping

from weathercam.recognition.classes import CLEAR, FOG, OVERCAST, RAIN, SNOW

STORED_CLASSES = (CLEAR, OVERCAST, FOG, RAIN, SNOW)  # the order is part of the format
FIXED_PART = struct.Struct("<5H")
SCALE = 1000


def encode_probabilities(probabilities: Mapping[str, float]) -> bytes:
    scaled = {name: round(probability * SCALE) for name, probability in probabilities.items()}
    fixed_part = FIXED_PART.pack(*(scaled.pop(name, 0) for name in STORED_CLASSES))
    return fixed_part + (json.dumps(scaled, separators=(",", ":")).encode() if scaled else b"")


def decode_probabilities(blob: bytes) -> dict[str, float]:
    """Return the probabilities by class. One of `STORED_CLASSES` that the model lacked has 0."""
    scaled = dict(zip(STORED_CLASSES, FIXED_PART.unpack_from(blob), strict=True))
    scaled |= json.loads(blob[FIXED_PART.size :] or "{}")
    return {name: value / SCALE for name, value in scaled.items()}
