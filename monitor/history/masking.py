"""Applies a camera's mask to the images that were stored before it was set. This cannot be undone."""

from collections.abc import Sequence
from datetime import datetime

import cv2
from tqdm import tqdm

from weathercam.monitor.common.concurrency import map_in_parallel
from weathercam.monitor.station import Station
from weathercam.recognition.features.reference import PREVIEW_QUALITY
from weathercam.recognition.imaging.masking import paint_mask
from weathercam.recognition.imaging.transforms import Box
from weathercam.recognition.inference import RecognitionState
from weathercam.storage.database.connection import BULK_TIMEOUT_S
from weathercam.storage.database.tables import SCOPE_ARCHIVE, SCOPE_LIVE
from weathercam.storage.repositories.cameras import lock_camera
from weathercam.storage.repositories.images import list_images_taken_by
from weathercam.storage.repositories.recognition_state import load_recognition_state, save_recognition_state


def mask_stored_images(station: Station, camera_id: int) -> int:
    """Overwrite the camera's image files, its site's copies and its reference previews. Return the file count."""
    with station.database.begin_read(timeout_s=BULK_TIMEOUT_S) as connection:
        keys = list_images_taken_by(connection, camera_id)

    def mask_file(key: tuple[int, datetime]) -> bool:
        if jpeg := station.image_store.read_image(*key):  # which applies the mask
            path = station.image_store.get_path(*key)
            (partial_path := path.with_suffix(".partial")).write_bytes(jpeg)
            partial_path.replace(path)
        return bool(jpeg)

    for scope in (SCOPE_LIVE, SCOPE_ARCHIVE):
        _mask_reference_preview(station, camera_id, scope, station.get_mask(camera_id))
    return sum(tqdm(map_in_parallel(mask_file, keys), total=len(keys), unit=" pictures", disable=None, leave=False))


def _mask_reference_preview(station: Station, camera_id: int, scope: str, mask: Sequence[Box]) -> None:
    feature_version = station.model.feature_version
    with station.database.begin_write() as connection:
        lock_camera(connection, camera_id)
        blobs = load_recognition_state(connection, camera_id, scope)
        reference = RecognitionState.from_bytes(b"", blobs.reference, feature_version).reference
        if (pixels := reference.decode_preview()) is not None:
            options = [cv2.IMWRITE_JPEG_QUALITY, PREVIEW_QUALITY]
            reference.preview = cv2.imencode(".jpg", paint_mask(pixels, mask), options)[1].tobytes()
        if blobs.reference:
            masked_blobs = blobs._replace(reference=reference.to_bytes())
            save_recognition_state(connection, camera_id, scope, **masked_blobs._asdict())
