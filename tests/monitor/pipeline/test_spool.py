"""The spool's file format. The literal keys here are what released versions have written."""

import base64
import json

import pytest
from support.harness import NORTH, START

from weathercam.monitor.pipeline.acquisition import NoImage
from weathercam.monitor.pipeline.spool import Spool
from weathercam.recognition.classes import Status
from weathercam.recognition.datasets.synthetic import render_jpeg

NAME = "20260115T100000Z-0123456789abcdef.json"
BACKOFF = {"login": "ab12", "refusals": 3, "at": "2026-01-15T10:00:00Z"}
ENTRY = {"camera": "north", "at": "2026-01-15T10:00:00Z", "spacing_s": 300, "lockout": None, "outcome": ["night", None]}
AUTH_FAILURE_ENTRY = ENTRY | {"spacing_s": None, "lockout": BACKOFF, "outcome": ["error", "wrong credentials"]}
JPEG_BASE64 = base64.urlsafe_b64encode(render_jpeg("fog")).decode()
FRAME = {"jpeg": JPEG_BASE64, "size": [1920, 1080], "digest": "AAECAwQFBgc=", "outdated": True}


@pytest.fixture
def spool(sqlite_harness):
    station = sqlite_harness.station
    station.spool_directory.mkdir(parents=True)
    return Spool(station.spool_directory, station.camera_configs, station.model)


def read_text_as_entry(spool, text):
    (spool.directory / NAME).write_text(text)
    result = spool.read_entry(NAME)
    spool.delete_entries([NAME])
    return result


def write_result_as_json(spool, result):
    spool.write_entries([result])
    [path] = spool.directory.iterdir()
    return json.loads(path.read_text())


@pytest.mark.parametrize(
    ("entry", "expected_outcome"),
    [(ENTRY, NoImage(None, Status.NIGHT)), (AUTH_FAILURE_ENTRY, NoImage("wrong credentials"))],
)
def test_entry_without_image_round_trips(spool, entry, expected_outcome):
    result = read_text_as_entry(spool, json.dumps(entry))
    assert (result.observed_at, result.interval_s, result.outcome) == (START, entry["spacing_s"], expected_outcome)
    assert write_result_as_json(spool, result) == entry


def test_entry_with_image_round_trips(spool):
    result = read_text_as_entry(spool, json.dumps(ENTRY | {"outcome": FRAME}))
    written = write_result_as_json(spool, result)
    assert written == ENTRY | {"outcome": FRAME | {"jpeg": base64.urlsafe_b64encode(result.jpeg).decode()}}


@pytest.mark.parametrize(
    "text",
    [
        pytest.param('{"camera": ', id="truncated"),
        pytest.param(json.dumps(ENTRY | {"interval_s": 60}), id="unknown key"),
        pytest.param(json.dumps(ENTRY | {"outcome": FRAME | {"width": 1}}), id="unknown frame key"),
        pytest.param(json.dumps(ENTRY | {"lockout": BACKOFF | {"count": 1}}), id="unknown backoff key"),
        pytest.param(json.dumps({key: ENTRY[key] for key in ENTRY.keys() - {"lockout"}}), id="missing key"),
        pytest.param(json.dumps(ENTRY | {"camera": "south"}), id="camera not in the config"),
    ],
)
def test_unusable_entry_is_logged_and_retained_under_another_name(spool, caplog, text):
    assert read_text_as_entry(spool, text) is None
    assert NAME in caplog.text
    assert spool.list_names() == []
    assert (spool.directory / f"{NAME}.rejected").read_text() == text


@pytest.mark.parametrize("name", ["north", "harbour"])
def test_month_with_spooled_frames_cannot_be_closed(sqlite_harness, spool, name):
    sqlite_harness.configure(cameras=[NORTH | {"site": "harbour"}])
    for index, entry in enumerate([ENTRY | {"at": "2026-02-01T00:00:00Z"}, ENTRY | {"camera": "south"}]):
        (spool.directory / f"20260115T100000Z-{index}.json").write_text(json.dumps(entry))
    (spool.directory / NAME).write_text(json.dumps(ENTRY))
    assert "has 1 of its frames" in sqlite_harness.run_command("close", name, "--month", "2026-01", exit_code=1).output
    spool.delete_entries([NAME])
    assert "2026-01 is closed" in sqlite_harness.run_command("close", name, "--month", "2026-01").output
