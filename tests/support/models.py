"""A pretrained model that differs from the packaged one, as after an upgrade."""

import json

import numpy as np
import onnx

from weathercam.recognition.features.layout import LAYOUT_VERSION
from weathercam.recognition.models.extractor import SHORT_DIGEST_LENGTH, compute_digest
from weathercam.recognition.models.pretrained import MANIFEST_FILE, NETWORK_FILE, PACKAGED_MODEL_DIRECTORY, TREES_FILE


def write_modified_model(directory):
    """Write the packaged model with its first convolution mirrored, so that its feature vectors differ."""
    network = onnx.load(PACKAGED_MODEL_DIRECTORY / NETWORK_FILE)
    weights = next(tensor for tensor in network.graph.initializer if tensor.dims[1:] == [3, 3, 3])
    weights.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weights)[..., ::-1], weights.name))
    graph = network.SerializeToString()
    digest = compute_digest(graph)
    manifest = json.loads((PACKAGED_MODEL_DIRECTORY / MANIFEST_FILE).read_text()) | {"network_sha256": digest}
    feature_version = np.array(f"{LAYOUT_VERSION}-{digest[:SHORT_DIGEST_LENGTH]}")
    directory.mkdir()
    (directory / NETWORK_FILE).write_bytes(graph)
    (directory / MANIFEST_FILE).write_text(json.dumps(manifest))
    with np.load(PACKAGED_MODEL_DIRECTORY / TREES_FILE) as arrays:
        np.savez(directory / TREES_FILE, **{**arrays, "feature_version": feature_version})
    return directory
