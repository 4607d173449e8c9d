import csv
import os
import tomllib
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image
from support.cameras import encode_test_image

from weathercam.monitor.errors import StationError
from weathercam.monitor.history.archive import DERIVATIVE, NO_TIMESTAMP, SEQUENCE_NUMBER, scan_archive
from weathercam.monitor.timeparse.filenames import parse_filename_timestamp

BERLIN = ZoneInfo("Europe/Berlin")


def write_images(directory, *names, exif_time=None, exif_offset=None):
    exif = Image.Exif()
    tags = {ExifTags.Base.DateTimeOriginal: exif_time, ExifTags.Base.OffsetTimeOriginal: exif_offset}
    exif[ExifTags.IFD.Exif] = {tag: value for tag, value in tags.items() if value}
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(encode_test_image(exif=exif) if exif_time else encode_test_image())


def scan_utc_times(directory):
    return [f"{frame.observed_at:%F %T}" for frame in scan_archive(directory, BERLIN).frames]


@pytest.mark.parametrize(
    "name",
    [
        "192.168.1.64_01_20240521143045678_TIMING.jpg",
        "DS-2CD2043G0-I20190312AAWR123456789_20240521143045678_MOTION_DETECTION.jpg",
        "4G0123PAZ1A2B3/2024-05-21/001/jpg/14/30/45[R][0@0][0].jpg",
        "2024-05-21/001/jpg/14/30.45[M][0@0][0].jpg",
        "2024-05-21/pic_001/14.30.45[M][0@0][0].jpg",
        "2024/05/21/Entrée nord_00_20240521143045.JPG",
        "image24-05-21_14-30-45-67.jpg",
        "MDAlarm_20240521-143045.jpg",
        "00626E4A1B2C(yard)_1_20240521143045_1234.jpg",
        "01-20240521143045-00.jpg",
        "cam_10.0.0.20_2024-05-21_14-30-45.jpg",
        "cam2019_2024_05_21_143045.jpeg",
        "2019001122_20240521_143045.jpg",
        "IMG_20240521_143045_1.jpg",
        "PXL_20240521_143045123.jpg",
        "2024-05-21_14h30m45s.png",
        "2024-05-21 14:30:45.123.webp",
        "Screenshot 2024-05-21 at 2.30.45 PM.png",
        "2024-5-21 2.30.45\u202fpm.jpg",
        "21.05.2024 14.30.45.jpg",
        "05-21-2024_14-30-45.jpg",
        "21052024_143045.jpg",
        "21May2024_143045.jpg",
        "2024-05-21/14-30-45.jpg",
        "2024/05/21/143045.jpg",
        "2024/05/21/14/30-45.jpg",
        "2024/May/21/cam1_14-30-45.jpg",
        "2024/2024-05/2024-05-21/north/cam_01_14-30-45.jpg",
        "20240521/snap_143045.jpg",
        "export 2025-01-01/2024-05-21/14-30-45.jpg",
        "21-05-2024/14-30-45-01-02.jpg",
        "2024/05/21_143045.jpg",
        "2024-05-21_1_14-30-45.jpg",
        "1716294645.jpg",
        "yard-1716294645123.jpg",
        "yard-1716294645.123456-abc.jpg",
        "20240521T123045Z.jpg",
        "2024-05-21_12-30-45_UTC.jpg",
        "2024-05-21T18:00:45+05:30.jpg",
        "2024-05-21T05_30_45-0700.jpg",
        "2024-05-21T05-30-45.250-07-00.jpg",
        "2024-05-21T05:30:45-07.jpg",
        "2024-05-21_14-30-45-0001.jpg",
        "2024\\05\\21\\143045.jpg",
        "2024/05 May/21/143045.jpg",
        "2024-05-21T14%3A30%3A45.jpg",
        "2024-05-21T14\uf02230\uf02245.jpg",
        "2024-05-21_13-30-45_CET.jpg",
        "2024-05-21_14-30-45_WEST.jpg",
    ],
)
def test_timestamp_is_parsed_from_path(tmp_path, name):
    write_images(tmp_path, name)
    assert scan_utc_times(tmp_path) == ["2024-05-21 12:30:45"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.datetimes(datetime(2000, 1, 1), datetime(2099, 1, 1)),  # noqa: DTZ001
    st.sampled_from(["%Y%m%d%H%M%S", "%Y%m%d-%H%M%S", "%Y-%m-%d-%H-%M-%S", "%Y/%m/%d/%H%M%S", "%Y-%m-%d/%H.%M.%S"]),
    st.sampled_from(["", "cam", "cam 1_", "10.20.10.12_01_", "2012-"]),
)
def test_formatted_timestamp_round_trips(timestamp, date_format, prefix):
    parsed = parse_filename_timestamp(prefix + timestamp.strftime(date_format), datetime.now(UTC))
    assert parsed.candidates == {"ymd": timestamp.replace(microsecond=0)}


def test_date_is_parsed_from_root_directory(tmp_path):
    write_images(tmp_path, "2024/05/21/14-30.jpg")
    assert scan_utc_times(tmp_path / "2024/05/21") == ["2024-05-21 12:30:00"]


@pytest.mark.parametrize("name", ["DSC_0001.JPG", "2020-01-01/0001.jpg", "2020-01-01_0001.jpg", "sn1512345678_1.jpg"])
def test_exif_overrides_sequence_or_serial_number(tmp_path, name):
    write_images(tmp_path, name, exif_time="2024:05:21 14:30:45")
    assert scan_utc_times(tmp_path) == ["2024-05-21 12:30:45"]


def test_exif_offset_overrides_zone_and_name_overrides_exif(tmp_path):
    write_images(tmp_path, "a.jpg", "2023-01-01_01-00-00.jpg", exif_time="2024:05:21 14:30:45", exif_offset="-07:00")
    assert scan_utc_times(tmp_path) == ["2023-01-01 00:00:00", "2024-05-21 21:30:45"]


@pytest.mark.parametrize("pattern", ["2024-05-21/{:04}.jpg", "2024-05-21_{:04}.jpg", "2024/05/21/{:06}.jpg"])
@pytest.mark.parametrize("numbers", [range(1, 4), range(1, 62), range(1255, 1265)])
def test_sequence_number_is_not_parsed_as_time(tmp_path, pattern, numbers):
    write_images(tmp_path, *map(pattern.format, numbers))
    archive = scan_archive(tmp_path, BERLIN)
    assert archive.frames == []
    assert {reason for _, reason in archive.skipped} - {NO_TIMESTAMP} == {SEQUENCE_NUMBER}


def test_one_frame_per_minute_is_not_a_sequence_number(tmp_path):
    write_images(tmp_path, *(f"2024-05-21/{hhmm}.jpg" for hhmm in ("0000", "0001", "0002", "0100", "2400", "9999")))
    assert [timestamp[8:16] for timestamp in scan_utc_times(tmp_path)] == [
        "20 22:00",
        "20 22:01",
        "20 22:02",
        "20 23:00",
        "21 22:00",
    ]


def test_sequence_number_is_not_parsed_as_utc_offset(tmp_path):
    write_images(tmp_path, "20240521-143000-0099.jpg", "20240521-143500-0100.jpg")
    assert scan_utc_times(tmp_path) == ["2024-05-21 12:30:00", "2024-05-21 12:35:00"]


def test_date_order_is_inferred_from_other_names_or_rejected(tmp_path):
    write_images(tmp_path, "03-04-2024_12-00.jpg")
    with pytest.raises(StationError, match=r"ambiguous.*03 April 2024.*04 March 2024"):
        scan_utc_times(tmp_path)
    write_images(tmp_path, "03-13-2024_12-00.jpg")
    assert scan_utc_times(tmp_path) == ["2024-03-04 11:00:00", "2024-03-13 11:00:00"]


def test_two_digit_year_is_rejected_until_order_is_inferable(tmp_path):
    write_images(tmp_path, "210524_143045.jpg")
    with pytest.raises(StationError, match="ambiguous"):
        scan_utc_times(tmp_path)
    write_images(tmp_path, "210500_120000.jpg")
    assert scan_utc_times(tmp_path) == ["2000-05-21 10:00:00", "2024-05-21 12:30:45"]


def test_hisilicon_timestamp_is_year_first(tmp_path):
    write_images(tmp_path, "20240521/images/P24052114304510.jpg")
    assert scan_utc_times(tmp_path) == ["2024-05-21 12:30:45"]


def test_date_order_is_inferred_from_exif(tmp_path):
    write_images(tmp_path, "03-04-2024_12-00.jpg", exif_time="2024:04:03 12:00:01")
    assert scan_utc_times(tmp_path) == ["2024-04-03 10:00:00"]


REPEATED_HOUR = ["2024-10-27 00:10:00", "2024-10-27 00:40:00", "2024-10-27 01:10:00", "2024-10-27 01:40:00"]


def test_repeated_hour_is_resolved_by_name_suffix(tmp_path):
    write_images(tmp_path, *(f"20241027_02{minute}00{suffix}.jpg" for minute in (10, 40) for suffix in ("", " (1)")))
    assert scan_utc_times(tmp_path) == REPEATED_HOUR


def test_repeated_hour_is_resolved_by_sequence_number(tmp_path):
    for number, minute in enumerate((10, 40, 10, 40), 8):
        write_images(tmp_path, f"IMG_{number}.jpg", exif_time=f"2024:10:27 02:{minute}:00")
    assert scan_utc_times(tmp_path) == REPEATED_HOUR


def test_repeated_hour_is_resolved_by_mtime(tmp_path):
    write_images(tmp_path, "20241027_021000.jpg", "20241027_024000.jpg")
    os.utime(tmp_path / "20241027_021000.jpg", (datetime(2024, 10, 27, 1, 10, 2, tzinfo=UTC).timestamp(),) * 2)
    assert scan_utc_times(tmp_path) == REPEATED_HOUR[1:3]


def test_repeated_hour_is_resolved_by_zone_abbreviation(tmp_path):
    write_images(tmp_path, "2024-10-27_02-10_CET.jpg", "2024-10-27_02-40_CEST.jpg")
    assert scan_utc_times(tmp_path) == REPEATED_HOUR[1:3]


def test_nonexistent_time_is_skipped_with_standard_time_hint(tmp_path):
    write_images(tmp_path, "2024-03-31_02-30.jpg", "2024-03-31_03-30.jpg")
    [(path, reason)] = scan_archive(tmp_path, BERLIN).skipped
    assert path.endswith("02-30.jpg")
    assert "standard time all year" in reason


def test_original_is_preferred_to_thumbnail_and_copy(tmp_path):
    write_images(tmp_path, "2024-05-21_14-30 - Copy.jpg", "2024-05-21_14-30.jpg")
    Image.new("RGB", (8, 6)).save(tmp_path / "2024-05-21_14-30-s.jpg")
    assert [Path(frame.path).name for frame in scan_archive(tmp_path, BERLIN).frames] == ["2024-05-21_14-30.jpg"]


def test_system_files_are_ignored_and_skipped_images_are_listed(tmp_path):
    write_images(
        tmp_path, "20240521_143045.jpg", "20240521_143045_1.jpg", "._20240521_150000.jpg", "Thumbs.db", "logo.png"
    )
    write_images(tmp_path, "unset clock.jpg", exif_time="0000:00:00 00:00:00")
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "20240521_160000.TIF").touch()
    archive = scan_archive(tmp_path, BERLIN)
    assert [Path(frame.path).name for frame in archive.frames] == ["20240521_143045.jpg"]
    reasons = {Path(path).name: reason for path, reason in archive.skipped}
    assert "same time" in reasons.pop("20240521_143045_1.jpg")
    assert "convert them" in reasons.pop("20240521_160000.TIF")
    assert set(reasons) == {"logo.png", "unset clock.jpg", "empty.jpg"}


def test_missing_or_empty_directory_is_rejected(tmp_path):
    with pytest.raises(StationError, match="there is no JPEG"):
        scan_archive(tmp_path, BERLIN)
    with pytest.raises(StationError, match="typo: No such file"):
        scan_archive(tmp_path / "typo", BERLIN)


def test_real_archive_timestamps_match_ground_truth(real_data_directory):
    cameras = list((real_data_directory / "cameras").iterdir())
    assert cameras
    for camera in cameras:
        zone = ZoneInfo(tomllib.loads((camera / "camera.toml").read_text())["timezone"])
        truth = csv.DictReader((camera / "truth.csv").read_text().splitlines())
        found = {
            Path(frame.path).name: f"{frame.observed_at:%FT%TZ}"
            for frame in scan_archive(camera / "frames", zone).frames
        }
        assert found == {row["file"]: row["observed_at"] for row in truth}


def test_infrared_twins_and_thumbnails_are_skipped_unless_replayed_alone(tmp_path):
    twins = ["thumb-peak_IR_2024_05_21_140032.jpg", "thumbnails/thumb-peak_2024_05_21_140111.jpg"]
    write_images(tmp_path, "thumb-peak_2024_05_21_140109.jpg", *twins)
    assert scan_utc_times(tmp_path) == ["2024-05-21 12:01:09"]
    assert scan_archive(tmp_path, BERLIN).skipped == [(str(tmp_path / name), DERIVATIVE) for name in twins]
    assert scan_utc_times(tmp_path / "thumbnails") == ["2024-05-21 12:01:11"]


def test_zoneminder_event_is_dated_by_its_directories(tmp_path):
    names = "00001-capture.jpg", "00002-capture.jpg", "00002-analyse.jpg"
    write_images(tmp_path, *(f"events/12/24/05/06/07/08/09/{name}" for name in names))
    assert scan_utc_times(tmp_path / "events" / "12") == ["2024-05-06 05:08:09"]
