"""Replays in a corrected time zone, and frames whose EXIF data is invalid."""

import struct
from datetime import UTC, timedelta

import pytest
from PIL import ExifTags, Image
from support.harness import NORTH, START

from weathercam.monitor.history.archive import scan_archive
from weathercam.monitor.timeparse.filenames import parse_filename_timestamp

HOUR = timedelta(hours=1)


def test_replay_in_corrected_timezone_directory_by_directory_keeps_every_frame(harness):
    directories = [
        harness.write_archive("fog", "clear", start=START + 2 * index * HOUR, interval=HOUR, name=f"part{index}")
        for index in range(2)
    ]
    for directory in directories:
        for path in list(directory.iterdir()):
            path.rename(str(path).replace("Z.jpg", ".jpg"))
        harness.run_command("replay", "north", directory)
    harness.configure(cameras=[NORTH | {"timezone": "Etc/GMT+1"}])
    for directory in directories:
        assert "2 frames stored" in harness.run_command("replay", "north", directory).stdout
        assert len(harness.export_rows()) == len(list(harness.station.image_store.directory.rglob("*.jpg"))) == 4
    assert [row["local_time"][11:19] for row in harness.export_rows()] == [f"{hour}:00:00" for hour in range(10, 14)]
    assert [row["observed_minutes"] for row in harness.export_rows("hourly")] == ["60.0"] * 4


@pytest.mark.parametrize(
    "text", ["2026:03:01 24:10:00", "2026:03:01 10:61:00", "2026:03:01 31:12:13", "2026:02:30 10:10:00"]
)
def test_invalid_exif_time_is_skipped_with_its_reason(tmp_path, text):
    exif = Image.Exif()
    exif[ExifTags.Base.DateTime] = text
    Image.new("RGB", (64, 48)).save(tmp_path / "frame.jpg", exif=exif)
    archive = scan_archive(tmp_path, UTC)
    assert (archive.frames, [reason.endswith("EXIF time is invalid") for _, reason in archive.skipped]) == ([], [True])


@pytest.mark.parametrize(
    "name", ["2026-03-01_24-10-00", "2026-03-01T25.10.00", "2026_03_01_24_10_00", "2026-03-01/24-10-00"]
)
def test_invalid_hour_in_file_name_is_not_read_as_a_time(name):
    assert parse_filename_timestamp(name, START) is None


def test_malformed_orientation_entry_does_not_abort_replay(sqlite_harness):
    directory = sqlite_harness.write_archive("clear", "clear")
    path = min(directory.iterdir())
    short_type, value_count, value_offset = 3, 3, 0x60000  # the values lie beyond the end of the segment
    entry = struct.pack(">HHII", ExifTags.Base.Orientation, short_type, value_count, value_offset)
    segment = b"Exif\0\0MM\0*" + struct.pack(">IH", 8, 1) + entry + bytes(4)
    data = path.read_bytes()
    path.write_bytes(data[:2] + b"\xff\xe1" + struct.pack(">H", len(segment) + 2) + segment + data[2:])
    sqlite_harness.run_command("replay", "north", directory)
    assert [row["status"] for row in sqlite_harness.export_rows()] == ["ok", "ok"]
