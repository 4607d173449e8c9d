import base64

import numpy as np
import pytest
from support.alerting import drain_alerts
from support.images import encode_jpeg, load_scene
from support.web import create_client
from support.webhook import Webhook

from weathercam.monitor.pipeline.acquisition import acquire_frame
from weathercam.recognition.imaging.decoding import decode_image

UNMASKED_CAMERA = {"name": "north", "source": "frame.jpg"}
MASKED_CAMERA = UNMASKED_CAMERA | {"mask": [[0.5, 0.5, 0.75, 0.75]]}


def is_private_area_visible(data):
    blue, green, red = np.moveaxis(decode_image(data).pixels.astype(int), 2, 0)
    return bool((np.minimum(blue, red) - green > 120).any())


@pytest.fixture
def jpeg(sqlite_harness):
    """The camera's frame, whose private area is magenta."""
    pixels = load_scene()[:400].copy()
    pixels[200:300, 320:480] = (255, 0, 255)
    (sqlite_harness.directory / "frame.jpg").write_bytes(encode_jpeg(pixels))
    return encode_jpeg(pixels)


def list_written_images(harness):
    return [path.read_bytes() for path in harness.station.config.data_dir.rglob("*.jpg")]


def test_masked_area_is_not_stored_or_passed_to_the_spool(sqlite_harness, jpeg):
    sqlite_harness.configure(cameras=[MASKED_CAMERA])
    sqlite_harness.run_command("once")
    sqlite_harness.run_command("check")
    station = sqlite_harness.station
    result = acquire_frame(station.model, station.camera_configs["north"], slot=None, auth_backoff=None)
    images = [*list_written_images(sqlite_harness), result.jpeg]
    assert list(map(is_private_area_visible, [jpeg, *images])) == [True, False, False, False]


def test_new_mask_applies_to_older_images_on_pages(sqlite_harness, jpeg):
    sqlite_harness.run_command("once")
    [row] = sqlite_harness.export_rows()
    paths = "/cameras/1/reference.png", f"/cameras/1/frame.jpg?at={row['observed_at']}"
    for camera, is_visible in (UNMASKED_CAMERA, True), (MASKED_CAMERA, False):
        sqlite_harness.configure(cameras=[camera])
        client = create_client(sqlite_harness)
        assert [is_private_area_visible(client.get(path).data) for path in paths] == [is_visible] * 2


def test_mask_command_erases_the_area_from_older_files_only_when_confirmed(sqlite_harness, jpeg):
    site, other_camera = {"site": "harbour"}, UNMASKED_CAMERA | {"name": "south"}
    sqlite_harness.configure(cameras=[UNMASKED_CAMERA | site, other_camera])
    sqlite_harness.run_command("once")
    assert "has no `mask`" in sqlite_harness.run_command("mask", "north", "--yes", exit_code=1).stderr
    sqlite_harness.configure(cameras=[MASKED_CAMERA | site, other_camera])
    sqlite_harness.run_command("once")
    sqlite_harness.run_command("mask", "north", exit_code=1)
    assert sum(map(is_private_area_visible, images := list_written_images(sqlite_harness))) == 3
    assert "Masked " in sqlite_harness.run_command("mask", "north", "--yes").stdout
    assert len(list_written_images(sqlite_harness)) == len(images)
    assert sum(map(is_private_area_visible, list_written_images(sqlite_harness))) == 1

    sqlite_harness.configure(cameras=[UNMASKED_CAMERA | site, other_camera])
    client, camera_ids = create_client(sqlite_harness), sqlite_harness.station.camera_ids
    previews = [client.get(f"/cameras/{camera_ids[name]}/reference.png").data for name in ("north", "south")]
    assert list(map(is_private_area_visible, previews)) == [False, True]


def test_new_mask_applies_to_the_attachment_of_a_waiting_alert(sqlite_harness, jpeg):
    with Webhook() as receiver:
        targets = [{"url": f"json://127.0.0.1:{receiver.port}/"}]
        sqlite_harness.configure(alerts=targets)
        sqlite_harness.observe("fog", "fog", "fog", jpeg=jpeg)
        sqlite_harness.configure(alerts=targets, cameras=[MASKED_CAMERA])
        drain_alerts(sqlite_harness.station)
    [body] = receiver.bodies
    assert not is_private_area_visible(base64.b64decode(body["attachments"][0]["base64"]))
