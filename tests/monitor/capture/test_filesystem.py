import io
import os
import time
from datetime import UTC, datetime

import pytest
from PIL import Image
from support.cameras import encode_test_image

from weathercam.monitor.capture import CaptureError, capture_image, filesystem
from weathercam.monitor.config.schema import CameraConfig

DEFAULT_JPEG = encode_test_image(32)


def write_upload(path, data=DEFAULT_JPEG, age_s=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    if age_s is not None:
        for modified_path in (path, path.parent):
            os.utime(modified_path, (time.time() - age_s,) * 2)


def capture_from(path):
    return capture_image(CameraConfig(name="gate", source=str(path)))


def test_file_capture_reports_its_mtime(tmp_path):
    write_upload(tmp_path / "now.jpg", encode_test_image(64))
    os.utime(tmp_path / "now.jpg", (1_700_000_000,) * 2)
    captured = capture_from(tmp_path / "now.jpg")
    assert (captured.image.width, captured.modified_at) == (64, datetime(2023, 11, 14, 22, 13, 20, tzinfo=UTC))


def test_newest_image_is_selected_regardless_of_name_or_depth(tmp_path):
    write_upload(tmp_path / "z.jpg", age_s=300)
    write_upload(tmp_path / "2026/02/01/z.jpg", age_s=200)
    write_upload(tmp_path / "2026/01/31/entrée nord.JPG", encode_test_image(64), age_s=100)
    for ignored_name in ("Thumbs.db", "._z.jpg", "next.jpg.part", "@eaDir/z.jpg/preview.jpg"):
        write_upload(tmp_path / ignored_name)
    assert capture_from(tmp_path).image.width == 64


@pytest.mark.parametrize("partial_data", [b"", encode_test_image(96)[:800]], ids=["empty", "half"])
def test_incomplete_upload_is_skipped(tmp_path, partial_data):
    write_upload(tmp_path / "1.jpg", encode_test_image(64), age_s=60)
    write_upload(tmp_path / "2.jpg", partial_data)
    assert capture_from(tmp_path).image.width == 64


def test_file_dated_in_the_future_does_not_hide_later_ones(tmp_path):
    write_upload(tmp_path / "2.jpg", age_s=-(10**8))
    time.sleep(0.02)
    write_upload(tmp_path / "1.jpg", encode_test_image(64))
    assert capture_from(tmp_path).image.width == 64


def test_missing_or_empty_source_is_reported(tmp_path):
    with pytest.raises(CaptureError, match="there is no image in"):
        capture_from(tmp_path)
    with pytest.raises(CaptureError, match=r"typo\.jpg: No such file"):
        capture_from(tmp_path / "typo.jpg")


@pytest.fixture
def list_statted_images(monkeypatch):
    """Lower MAX_FULL_SCAN_FILES to 20, and record the images that `os.stat` is called on."""
    statted_paths, stat = [], os.stat
    monkeypatch.setattr(filesystem, "MAX_FULL_SCAN_FILES", 20)
    monkeypatch.setattr(os, "stat", lambda path, **options: (statted_paths.append(str(path)), stat(path, **options))[1])
    return lambda: [path for path in statted_paths if path.endswith(".jpg")]


@pytest.mark.parametrize("layout", ["{:03}.jpg", "{0:03}/{0:03}.jpg"])
def test_large_directory_is_not_scanned_in_full(tmp_path, list_statted_images, layout):
    for index in range(200):
        write_upload(tmp_path / layout.format(index), age_s=1000 - index)
    write_upload(tmp_path / layout.format(200), encode_test_image(64))
    assert capture_from(tmp_path).image.width == 64
    assert len(list_statted_images()) < 30


def test_newest_image_in_large_directory_is_found_when_names_do_not_sort_by_time(tmp_path, list_statted_images):
    for index in range(50):
        write_upload(tmp_path / f"31-01-2026_{index}.jpg", age_s=10)
    time.sleep(0.02)
    write_upload(tmp_path / "01-02-2026_0.jpg", encode_test_image(64))
    assert capture_from(tmp_path).image.width == 64


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("thumbnails/site_{}.jpg", (60, 48)),
        ("site_{}_thumb.jpg", (60, 48)),
        ("site_IR_{}.jpg", (60, 48)),
        ("site_{}_s.jpg", (32, 24)),
    ],
)
def test_thumbnail_or_infrared_twin_does_not_replace_its_original(tmp_path, name, size):
    for index in range(3):
        write_upload(tmp_path / f"site_{index}.jpg", encode_test_image(70 + index), age_s=300 - 60 * index)
        file = io.BytesIO()
        Image.new("RGB", size).save(file, "JPEG")
        write_upload(tmp_path / name.format(index), file.getvalue(), age_s=299 - 60 * index)
    assert capture_from(tmp_path).image.width == 72


def test_infrared_images_are_used_if_there_are_no_others(tmp_path):
    write_upload(tmp_path / "ir" / "site_IR_1.jpg", encode_test_image(70))
    assert capture_from(tmp_path).image.width == 70
