"""Turns images into feature vectors, with the network of a model directory."""

import hashlib
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from weathercam.recognition.features.frame import FrameFeatures
from weathercam.recognition.features.layout import LAYOUT_VERSION, assemble_vector
from weathercam.recognition.features.network import Manifest, Network
from weathercam.recognition.features.reference import Reference
from weathercam.recognition.imaging.decoding import DecodedImage

SHORT_DIGEST_LENGTH = 6


class FeatureExtractor:
    def __init__(self, graph: bytes, manifest: Manifest) -> None:
        if compute_digest(graph) != manifest.network_sha256:
            raise ValueError("the network's SHA-256 digest differs from network_sha256 in the manifest")
        self.manifest, self._network = manifest, Network(graph, manifest)
        self.feature_version = f"{LAYOUT_VERSION}-{manifest.network_sha256[:SHORT_DIGEST_LENGTH]}"

    def extract_frame_features(self, image: DecodedImage) -> FrameFeatures:
        """Do the expensive part, which has no state and can run on any thread."""
        return FrameFeatures.from_image(image, self._network)

    def build_feature_vector(
        self, frame: FrameFeatures, reference: Reference, observed_at: datetime, sun_elevation: float | None
    ) -> NDArray[np.float16]:
        """Compare `frame` with `reference`, which has seen only earlier frames, and then add it to `reference`."""
        vector = assemble_vector(frame, reference.get_statistics(frame), sun_elevation)
        reference.update(frame, observed_at)
        return vector


def compute_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
