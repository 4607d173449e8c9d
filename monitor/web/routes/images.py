"""Stored frames and reference views. The browser never fetches from a camera."""

from typing import TYPE_CHECKING

import sqlalchemy as sa
from flask import Blueprint, Response, abort

from weathercam.monitor.web.request_context import get_camera_or_404, get_station, get_timestamp_parameter
from weathercam.storage.database.tables import SCOPE_ARCHIVE, SCOPE_LIVE
from weathercam.storage.repositories.recognition_state import load_recognition_state

if TYPE_CHECKING:
    from weathercam.recognition._typing import Pixels

blueprint = Blueprint("images", __name__)


@blueprint.get("/cameras/<int:camera_id>/frame.jpg")
def get_frame_image(camera_id: int) -> Response:
    observed_at = get_timestamp_parameter("at")
    jpeg = observed_at and get_station().image_store.read_image(camera_id, observed_at)
    if not jpeg:
        abort(404, "No image is stored for that frame.")
    return Response(jpeg, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=300"})


@blueprint.get("/cameras/<int:camera_id>/reference.png")
def get_reference_image(camera_id: int) -> Response:
    import cv2

    from weathercam.recognition.imaging.decoding import DecodedImage
    from weathercam.recognition.imaging.masking import apply_mask

    camera = get_camera_or_404(camera_id)
    with get_station().database.begin_read() as connection:
        image = load_reference_image(connection, camera.id)
    if image is None:
        abort(404, "This camera has no reference view yet.")
    if mask := get_station().get_mask(camera.id):  # the preview may be older than the mask
        height, width = image.shape[:2]
        image = apply_mask(DecodedImage(image, width, height, digest=b""), mask).pixels
    return Response(cv2.imencode(".png", image)[1].tobytes(), mimetype="image/png")


def load_reference_image(connection: sa.Connection, camera_id: int) -> Pixels | None:
    from weathercam.recognition.inference import RecognitionState

    live_blob = load_recognition_state(connection, camera_id, SCOPE_LIVE).reference
    archive_blob = load_recognition_state(connection, camera_id, SCOPE_ARCHIVE).reference
    state = RecognitionState.from_bytes(b"", live_blob or archive_blob, get_station().model.feature_version)
    return state.reference.decode_preview()
