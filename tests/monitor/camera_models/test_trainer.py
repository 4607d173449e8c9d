"""`train`, `reclassify`, `models` and `evaluate` on a simulated camera whose overcast frames are labelled smoke."""

import json
from datetime import timedelta
from unittest.mock import Mock

import pytest
import sqlalchemy as sa
from support.harness import START
from support.models import write_modified_model
from support.webhook import Webhook

from weathercam.monitor.camera_models import datasets, retraining, trainer, upgrade
from weathercam.monitor.camera_models.retraining import retrain_due_cameras, train_in_subprocess
from weathercam.monitor.errors import StationError
from weathercam.monitor.service.runner import run_once
from weathercam.monitor.status.report import build_status_report
from weathercam.recognition.datasets.synthetic import render_jpeg
from weathercam.storage.repositories import models

DAY = ["clear"] * 4 + ["overcast"] * 4
LABELS = {"clear": "clear", "overcast": "smoke"}
INTERVAL = timedelta(minutes=5)


def replay_days(harness, frames=DAY, labels=LABELS, days=range(3), label_column="weather"):
    rows = [f"observed_at,{label_column}"]
    for day in days:
        start = START + timedelta(days=day)
        harness.write_archive(*frames, start=start)
        rows += [f"{start + n * INTERVAL:%Y-%m-%dT%H:%M:%SZ},{labels[x]}" for n, x in enumerate(frames) if x in labels]
    harness.run_command("replay", "north", harness.directory / "archive")
    (harness.directory / "labels.csv").write_text("\n".join(rows))
    harness.run_command("labels", "import", "north", harness.directory / "labels.csv", "--word", "smoke=smoke")


def execute_sql(harness, sql):
    with harness.station.database.begin_write() as connection:
        connection.execute(sa.text(sql))


def read_column(harness, name):
    return [value for (value,) in harness.query(f"SELECT {name} FROM observations ORDER BY observed_at")]


def get_active_version(harness):
    return harness.station.get_camera("north").model_version


def test_reclassify_applies_the_trained_model_and_keeps_first_reports_and_corrections(harness, monkeypatch):
    monkeypatch.setattr(datasets, "PAGE_ROWS", 6)
    replay_days(harness, [*DAY, "fog"])
    harness.run_command("correct", "north", "overcast", "--at", START.isoformat())
    first_weather = read_column(harness, "weather")
    assert "own-1 is now in service" in harness.run_command("train", "north").stdout
    assert "27 frames classified by own-1" in harness.run_command("reclassify", "north").stdout

    rows = harness.export_rows()
    assert [row["weather"] for row in rows[:9]] == ["overcast", *["clear"] * 3, *["smoke"] * 4, "fog"]
    assert {(row["stage"], row["visibility_m"]) for row in rows[1:]} == {("trained", "")}
    assert read_column(harness, "first_weather") == first_weather
    assert [row["weather"] for row in harness.export_rows("episodes")] == ["smoke"] * 3
    assert harness.query("SELECT sum(seconds) FROM totals WHERE weather = 'smoke'") == [(12 * 300,)]
    assert harness.alerts == []


def test_open_station_uses_a_promoted_model_and_alerts_on_its_added_class(sqlite_harness):
    harness = sqlite_harness
    with Webhook() as webhook:
        harness.configure(alerts=[{"url": webhook.url, "on": ["smoke"]}])
        replay_days(harness)
        station = harness.station
        assert train_in_subprocess(station, "north").promoted_model == "own-1"
        for seed in range(3):
            (harness.directory / "frame.jpg").write_bytes(render_jpeg("overcast", seed))
            run_once(station)
    assert read_column(harness, "model")[-3:] == ["own-1"] * 3
    assert webhook.types == ["smoke.started"]


def test_unchanged_labels_keep_the_active_model(sqlite_harness):
    replay_days(sqlite_harness)
    sqlite_harness.run_command("train", "north")
    assert "own-1 stays in service" in sqlite_harness.run_command("train", "north").stdout


def test_correction_overrides_the_label_and_models_roll_back(harness):
    replay_days(harness)
    original = read_column(harness, "stage"), read_column(harness, "weather")
    harness.run_command("train", "north")
    execute_sql(harness, "UPDATE observations SET correction = 'sleet' WHERE label = 'smoke'")
    assert "sleet" in harness.run_command("train", "north").stdout
    listing = harness.run_command("models", "north").stdout
    assert [line.split()[0] for line in listing.splitlines() if "(in service)" in line] == ["own-2"]

    harness.run_command("models", "north", "--rollback")
    harness.run_command("reclassify", "north")
    assert set(read_column(harness, "weather")) == {"clear", "smoke"}
    assert "starter" in harness.run_command("models", "north", "--rollback").stdout
    harness.run_command("reclassify", "north")
    assert (read_column(harness, "stage"), read_column(harness, "weather")) == original
    assert (
        "choose from starter, own-1, own-2" in harness.run_command("models", "north", "--use", "7", exit_code=1).stderr
    )
    harness.run_command("models", "north", "--use", "2")
    assert get_active_version(harness) == 2


def test_pruning_keeps_the_previous_version(sqlite_harness, monkeypatch):
    monkeypatch.setattr(models, "MAX_RETAINED_VERSIONS", 1)
    replay_days(sqlite_harness)
    for name in ("smoke", "sleet", "hail"):
        execute_sql(sqlite_harness, f"UPDATE observations SET label = '{name}' WHERE label <> 'clear'")
        sqlite_harness.run_command("train", "north")
    assert sqlite_harness.query("SELECT version FROM models ORDER BY version") == [(2,), (3,)]


def test_too_few_labels_are_explained(sqlite_harness):
    assert "labels import" in sqlite_harness.run_command("train", "north", exit_code=1).stderr
    replay_days(sqlite_harness, [*DAY, "fog"], LABELS | {"fog": "fog"}, days=[0])
    output = sqlite_harness.run_command("train", "north").stdout
    assert (
        "8 are usable, and it takes 15" in output and "fog, with 1 of the 4" in output and "stays in service" in output
    )


def test_single_day_of_labels_trains_with_a_bias_warning(sqlite_harness):
    replay_days(sqlite_harness, DAY * 3, days=[0])
    assert "optimistically biased: clear, smoke" in sqlite_harness.run_command("train", "north").stdout
    assert get_active_version(sqlite_harness) == 1


def test_visibility_labels_give_metres_that_agree_with_the_weather(harness):
    frames = ["clear", "overcast", "fog"] * 3
    replay_days(harness, frames, {"clear": 20_000, "overcast": 3000, "fog": 300}, label_column="visibility_m")
    harness.run_command("train", "north")
    harness.run_command("reclassify", "north")
    assert read_column(harness, "visibility_m") == pytest.approx([20_000, 3000, 300] * 9, rel=0.3)
    assert [name == "fog" for name in read_column(harness, "weather")] == [False, False, True] * 9
    result = json.loads(harness.run_command("evaluate", "north", "--json").stdout)
    assert result["confusion"] == {"fog": {"fog": 9, "not fog": 0}, "not fog": {"fog": 0, "not fog": 9}}
    assert result["visibility"] == {"frames": 27, "factor": 1.5, "within": 1}


def replace_network(harness, monkeypatch):
    monkeypatch.setenv("WEATHERCAM_MODEL", str(write_modified_model(harness.directory / "model")))
    harness.close_station()
    (harness.directory / "frame.jpg").write_bytes(render_jpeg("clear"))


def read_upgrade_notices(harness):
    report = build_status_report(harness.station)
    notices = [(notice["state"], notice["message"]) for notice in report.to_json()["retraining"]]
    assert all(f"north: {message}" in str(report) for _, message in notices)
    return notices


def test_once_retrains_for_a_new_network_without_changing_observations(harness, monkeypatch):
    monkeypatch.setattr(retraining, "train_in_subprocess", trainer.train_camera_model)  # avoids starting a process
    replay_days(harness)
    harness.run_command("train", "north")
    select_history = "SELECT * FROM observations WHERE origin <> 'live' ORDER BY id"
    history, episodes = harness.query(select_history), harness.export_rows("episodes")
    vectors = set(harness.query("SELECT vector FROM features"))
    replace_network(harness, monkeypatch)
    execute_sql(harness, "UPDATE memories SET reference = substr(reference, 1, 100)")  # as if its arrays were smaller
    harness.station.image_store.get_path(harness.station.get_camera("north").id, START).unlink()
    assert "another network" in harness.run_command("models", "north", "--use", "own-1", exit_code=1).stderr
    assert [state for state, _ in read_upgrade_notices(harness)] == ["pending"]

    run_once(harness.station)
    assert harness.query("SELECT reason, stage FROM observations WHERE origin = 'live'") == [(None, "starter")]
    assert read_upgrade_notices(harness) == [("finished", "retrained for the new network: own-2 is now in service")]
    assert len(vectors & set(harness.query("SELECT vector FROM features"))) == 1  # the frame without an image
    harness.run_command("evaluate", "north")
    assert (harness.query(select_history), harness.export_rows("episodes")) == (history, episodes)
    assert "1 more are left as they were" in harness.run_command("reclassify", "north").stdout
    assert read_column(harness, "model")[1:] == ["own-2"] * 24


@pytest.mark.parametrize(
    ("sql", "expected_attempt_count", "expected_state", "expected_text"),
    [
        ("UPDATE observations SET label = 'clear'", 1, "finished", "the starter stays in service"),
        ("DELETE FROM pictures", 3, "failed", "now needs `weathercam train north`"),
    ],
    ids=["not promoted", "no images"],
)
def test_unsuccessful_upgrade_retraining_stops_and_is_reported(
    sqlite_harness, monkeypatch, sql, expected_attempt_count, expected_state, expected_text
):
    harness, train = sqlite_harness, Mock(wraps=trainer.train_camera_model)
    replay_days(harness)
    harness.run_command("train", "north")
    replace_network(harness, monkeypatch)
    execute_sql(harness, sql)
    monkeypatch.setattr(retraining, "train_in_subprocess", train)
    for _ in range(2):
        upgrade.retrain_outdated_cameras(harness.station)
    assert train.call_count == 1
    monkeypatch.setattr(upgrade, "RETRY_DELAY", timedelta(0))
    for _ in range(5):
        upgrade.retrain_outdated_cameras(harness.station)
    [(state, message)] = read_upgrade_notices(harness)
    assert (train.call_count, state) == (expected_attempt_count, expected_state)
    assert expected_text in message


@pytest.mark.parametrize(("label", "missing"), [("fog", "clear or overcast or dry"), ("dry", "fog or rain or snow")])
def test_one_sided_labels_give_no_promotion_and_no_false_alarm_ratio(sqlite_harness, label, missing):
    replay_days(sqlite_harness, ["fog"] * 6, {"fog": "fog"})
    execute_sql(sqlite_harness, f"UPDATE observations SET label = '{label}'")
    assert f"labels of {missing}." in sqlite_harness.run_command("train", "north").stdout
    assert get_active_version(sqlite_harness) is None
    assert (
        f"ratio of {label} is not measurable: no labels with" in sqlite_harness.run_command("evaluate", "north").stdout
    )
    result = json.loads(sqlite_harness.run_command("evaluate", "north", "--json").stdout)
    assert result["classes"][label]["far"] is None
    assert result["episodes"]["fog"]["far"] == (None if label == "fog" else 1)


def test_rain_gauge_alone_trains_a_model(sqlite_harness):
    harness = sqlite_harness
    replay_days(harness, ["clear"] * 3 + ["overcast"] * 5 + ["fog"], {"clear": "clear", "overcast": "rain"})
    execute_sql(harness, "UPDATE observations SET label = 'dry' WHERE label = 'clear'")
    assert "own-1 is now in service" in harness.run_command("train", "north").stdout
    harness.run_command("reclassify", "north")
    assert [read_column(harness, "weather")[index] for index in (0, 7, 8)] == ["clear", "rain", "fog"]
    result = json.loads(harness.run_command("evaluate", "north", "--json").stdout)
    assert result["confusion"]["dry"] == {"dry": 9, "rain": 0}
    assert list(result["episodes"]) == ["rain"]


def test_scheduled_retraining_waits_for_its_period_and_for_changed_labels(harness, monkeypatch):
    monkeypatch.setattr(retraining, "train_in_subprocess", trainer.train_camera_model)  # avoids starting a process
    harness.configure(retrain="1d")
    retrain_due_cameras(harness.station)
    replay_days(harness)
    retrain_due_cameras(harness.station)
    assert get_active_version(harness) == 1
    harness.run_command("models", "north", "--rollback")
    execute_sql(harness, "UPDATE trainings SET attempted_at = '2020-01-01T00:00:00Z'")
    retrain_due_cameras(harness.station)
    assert get_active_version(harness) is None
    for name in ("sleet", "hail"):
        execute_sql(harness, f"UPDATE observations SET label = '{name}' WHERE label <> 'clear'")
        retrain_due_cameras(harness.station)
        assert get_active_version(harness) == 2


def test_training_subprocess_propagates_its_error(sqlite_harness):
    with pytest.raises(StationError, match="has no labels"):
        train_in_subprocess(sqlite_harness.station, "north")


def test_evaluate_verifies_by_class_month_and_episode(sqlite_harness):
    # `dry` covers overcast too, so no frame falls back to the pretrained model for lack of a label.
    harness, labels = sqlite_harness, LABELS | {"clear": "dry"}
    replay_days(harness, labels=labels, days=range(5))
    harness.run_command("train", "north")
    replay_days(harness, labels=labels, days=[30])
    result = json.loads(harness.run_command("evaluate", "--camera", "north", "--json").stdout)
    assert result["protocol"].startswith("on 1 day that it did not learn from and 5 days held out in turn")
    assert {month: scores["classes"]["smoke"]["hits"] for month, scores in result["months"].items()} == {
        "2026-01": 20,
        "2026-02": 4,
    }
    assert [result["episodes"]["smoke"][name] for name in ("hits", "pod", "far", "median_delay_min")] == [6, 1, 0, 10]
    text = harness.run_command(
        "evaluate", "north", "--from", "2026-02-01", "--plot", harness.directory / "scores.svg"
    ).stdout
    assert "2026-01" not in text and "By episode" in text and (harness.directory / "scores.svg").exists()


def test_evaluate_holds_out_the_training_days(sqlite_harness):
    """Overcast frames are labelled smoke and rain on alternate days, which cannot be predicted for a held-out day."""
    harness = sqlite_harness
    replay_days(harness, days=[0, 2])
    replay_days(harness, labels={"clear": "clear", "overcast": "rain"}, days=[1, 3])
    harness.run_command("train", "north")
    assert json.loads(harness.run_command("evaluate", "north", "--json").stdout)["balanced_accuracy"] < 0.85
