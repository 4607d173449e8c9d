import json

import numpy as np
from support.harness import NORTH, START
from support.models import write_modified_model
from support.web import create_client

from weathercam.monitor.status.cameras import list_camera_statuses
from weathercam.monitor.status.serialization import serialize_for_mqtt
from weathercam.recognition.datasets.synthetic import render_jpeg
from weathercam.recognition.models.camera_model import CameraModel
from weathercam.storage.repositories import cameras, models


def activate_empty_camera_model(station):
    camera_id = station.get_camera("north").id
    blob = CameraModel(np.array(station.model.classes)).to_bytes()
    with station.database.begin_write() as connection:
        row = models.ModelRow(1, START, station.model.feature_version, "report")
        models.insert_model(connection, camera_id, row, blob, [[], []])
        cameras.update_camera(connection, camera_id, model_version=1)


def get_reported_stages(harness, exit_code):
    """Return the stages that the CLI, the API and MQTT report."""
    [cli_status] = json.loads(harness.run_command("status", "--json", exit_code=exit_code).stdout)["cameras"]
    [api_status] = create_client(harness).get("/api/current").json["cameras"]
    [mqtt_status] = map(serialize_for_mqtt, list_camera_statuses(harness.station))
    assert api_status["provisional"] == (api_status["stage"] == "starter")
    return {cli_status["stage"], api_status["stage"], mqtt_status["stage"]}


def test_stage_is_trained_only_while_camera_model_matches_network(sqlite_harness, tmp_path, monkeypatch):
    harness = sqlite_harness
    activate_empty_camera_model(harness.station)
    assert get_reported_stages(harness, exit_code=1) == {"trained"}

    monkeypatch.setenv("WEATHERCAM_MODEL", str(write_modified_model(tmp_path / "model")))
    harness.close_station()
    (harness.directory / NORTH["source"]).write_bytes(render_jpeg("clear"))
    harness.run_command("once")
    assert [row["stage"] for row in harness.export_rows()] == ["starter"]
    assert get_reported_stages(harness, exit_code=0) == {"starter"}
