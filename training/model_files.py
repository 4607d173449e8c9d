"""Fits the trees and thresholds for a network, and writes the model directory."""

from collections.abc import Sequence
from pathlib import Path

from training.classifiers.samples import Sample
from training.classifiers.thresholds import choose_entry_thresholds, choose_flag_thresholds
from training.classifiers.weather import fit_classifier
from weathercam.recognition.features.network import FLAG_NAMES, SCORE_NAMES, Manifest, create_session
from weathercam.recognition.models.extractor import FeatureExtractor, compute_digest
from weathercam.recognition.models.pretrained import MANIFEST_FILE, NETWORK_FILE, TREES_FILE
from weathercam.recognition.serialization import encode_npz


def create_extractor(graph: bytes) -> FeatureExtractor:
    """Return an extractor whose manifest describes `graph`, with no thresholds chosen yet."""
    session = create_session(graph)
    _, height, width, _ = session.get_inputs()[0].shape
    manifest = Manifest(
        format_version=1,
        network_sha256=compute_digest(graph),
        input_width=width,
        input_height=height,
        embedding_size=session.get_outputs()[0].shape[1],
        scores=SCORE_NAMES,
        flag_thresholds=dict.fromkeys(FLAG_NAMES, 0),
        entry_thresholds={},
    )
    return FeatureExtractor(graph, manifest)


def write_model(directory: Path, graph: bytes, samples: Sequence[Sample]) -> None:
    extractor = create_extractor(graph)
    classifier = fit_classifier(samples, extractor.feature_version)
    thresholds = {
        "flag_thresholds": choose_flag_thresholds(samples),
        "entry_thresholds": choose_entry_thresholds(samples, classifier),
    }
    directory.mkdir(parents=True, exist_ok=True)
    (directory / NETWORK_FILE).write_bytes(graph)
    (directory / TREES_FILE).write_bytes(encode_npz(classifier.to_arrays()))
    (directory / MANIFEST_FILE).write_text(
        extractor.manifest.model_copy(update=thresholds).model_dump_json(indent=2) + "\n"
    )
