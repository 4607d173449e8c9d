"""Recomputes feature vectors from the stored images after the network has changed."""

from datetime import datetime
from itertools import batched
from typing import NamedTuple

from tqdm import tqdm

from weathercam.monitor.common.concurrency import map_in_parallel
from weathercam.monitor.common.solar import compute_sun_elevation
from weathercam.monitor.station import Station
from weathercam.recognition.features.frame import FrameFeatures
from weathercam.recognition.features.layout import encode_vector
from weathercam.recognition.features.reference import Reference
from weathercam.recognition.imaging.decoding import ImageError, decode_image
from weathercam.recognition.imaging.masking import apply_mask
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.features import find_outdated_features, save_features

BATCH_SIZE = 200


class BackfillSummary(NamedTuple):
    backfilled_count: int
    outdated_count: int  # frames that keep another feature version, because they have no usable image


def backfill_features(station: Station, camera: CameraRow) -> BackfillSummary:
    model, config = station.model, station.camera_configs.get(camera.name)
    with station.database.begin_read() as connection:
        pending, outdated_count = find_outdated_features(connection, camera.id, model.feature_version)

    def extract_features(observed_at: datetime) -> FrameFeatures | None:
        try:
            image = decode_image(station.image_store.read_image(camera.id, observed_at) or b"")
        except ImageError:
            return None
        return model.extract_frame_features(apply_mask(image, config.mask if config else ()))

    reference = Reference(model.feature_version)  # rebuilt from these images; the live reference is not modified
    extracted = map_in_parallel(extract_features, [observed_at for _, observed_at in pending])
    progress = tqdm(pending, "Extracting features", unit=" frames", delay=1)
    backfilled_count = 0
    for batch in batched(zip(progress, extracted, strict=True), BATCH_SIZE, strict=False):
        blobs = {}
        for (observation_id, observed_at), frame in batch:
            if frame:
                sun_elevation = compute_sun_elevation(config, observed_at) if config else None
                vector = model.build_feature_vector(frame, reference, observed_at, sun_elevation)
                blobs[observation_id] = encode_vector(vector)
        with station.database.begin_write() as connection:
            save_features(connection, model.feature_version, blobs)
        backfilled_count += len(blobs)
    return BackfillSummary(backfilled_count, outdated_count - backfilled_count)
