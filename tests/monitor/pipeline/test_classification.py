"""Temporal smoothing through the pipeline. Scripted probabilities replace the pretrained trees."""

import json
from datetime import timedelta

import numpy as np
import pytest
from support.harness import NORTH, START

from weathercam.monitor.camera_models import datasets
from weathercam.monitor.history import replay
from weathercam.monitor.pipeline.acquisition import analyze_image
from weathercam.monitor.pipeline.ingestion import ingest_live_result
from weathercam.recognition import inference
from weathercam.recognition.models.pretrained import PretrainedModel
from weathercam.recognition.models.probability_codec import decode_probabilities
from weathercam.recognition.picture import read_picture

FRAME_COUNT = 24


def script_probabilities(monkeypatch, fog_probabilities):
    """Give the n-th distinct feature vector the n-th of `fog_probabilities`."""
    indices = {}

    def predict_probabilities(model, vectors):
        keys = [np.asarray(vector, np.float16).tobytes() for vector in vectors]
        fog = np.array([fog_probabilities[indices.setdefault(key, len(indices))] for key in keys])[:, None]
        classes = np.array(model.classes)
        return fog * (classes == "fog") + (1 - fog) * (classes == "overcast")

    monkeypatch.setattr(PretrainedModel, "predict_probabilities", predict_probabilities)


def observe_live(harness, directory, interval):
    station = harness.station
    for index, path in enumerate(sorted(directory.iterdir())):
        config, observed_at = station.camera_configs["north"], START + index * interval
        result = analyze_image(station.model, config, observed_at, int(interval.total_seconds()), read_picture(path))
        with station.database.begin_write() as connection:
            ingest_live_result(connection, station, result)


def read_record(harness, camera):
    observations = [
        (row["weather"], row["confidence"]) for row in harness.export_rows("observations", "--camera", camera)
    ]
    episodes = [(row["started_at"], row["minutes"]) for row in harness.export_rows("episodes", "--camera", camera)]
    return observations, episodes


@pytest.mark.parametrize(("seed", "interval_min"), [(0, 5), (1, 15)])
def test_live_replay_reclassify_and_evaluate_agree_and_are_causal(harness, monkeypatch, seed, interval_min):
    rng, interval = np.random.default_rng(seed), timedelta(minutes=interval_min)
    levels = np.tile([0.2, 0.75], FRAME_COUNT // 8).repeat(4)
    script_probabilities(monkeypatch, (levels + rng.uniform(-0.2, 0.2, FRAME_COUNT)).tolist())
    monkeypatch.setattr(replay, "REPLAY_BATCH_SIZE", 7)
    monkeypatch.setattr(datasets, "PAGE_ROWS", 5)
    harness.configure(cameras=[NORTH, NORTH | {"name": "replayed"}])
    directory = harness.write_archive(*["clear"] * FRAME_COUNT, interval=interval)

    observe_live(harness, directory, interval)  # one frame at a time, so no result can depend on a later frame
    observations, episodes = expected = read_record(harness, "north")
    assert len(observations) == FRAME_COUNT and episodes
    harness.run_command("replay", "replayed", directory)
    assert read_record(harness, "replayed") == expected
    with harness.station.database.begin_write() as connection:
        connection.exec_driver_sql("UPDATE observations SET weather = 'rain', confidence = 1, is_confirmed = NULL")
        connection.exec_driver_sql("DELETE FROM episodes")
    harness.run_command("reclassify", "north")
    assert read_record(harness, "north") == expected

    with harness.station.database.begin_write() as connection:
        connection.exec_driver_sql("UPDATE observations SET label = weather")
    rows = harness.query("SELECT * FROM observations ORDER BY id")
    assert json.loads(harness.run_command("evaluate", "north", "--json").stdout)["accuracy"] == 1
    assert harness.query("SELECT * FROM observations ORDER BY id") == rows


@pytest.mark.parametrize(
    ("interval_min", "fog_probabilities", "expected_alert_frames"),
    [(5, [0, 1, 0, 0.7, 0.7, 0.7, 0.2, 0.2, 0.1], [5, 8]), (60, [0, 0.55, 0.3], [1, 2])],
)
def test_alert_follows_the_decision_without_further_delay(
    sqlite_harness, monkeypatch, interval_min, fog_probabilities, expected_alert_frames
):
    harness, interval = sqlite_harness, timedelta(minutes=interval_min)
    script_probabilities(monkeypatch, fog_probabilities)
    monkeypatch.setattr(inference, "get_entry_thresholds", lambda *_: {"fog": 0.5})  # the shipped one is fitted
    observe_live(harness, harness.write_archive(*["clear"] * len(fog_probabilities), interval=interval), interval)
    assert harness.alert_types == ["fog.started", "fog.ended"]
    expected_times = [f"{START + index * interval:%Y-%m-%dT%H:%M:%SZ}" for index in expected_alert_frames]
    assert [alert["timestamp"] for alert in harness.alerts] == expected_times
    blobs = harness.query("SELECT probabilities FROM observations ORDER BY observed_at")
    assert [decode_probabilities(blob)["fog"] for (blob,) in blobs] == fog_probabilities
