import threading
from datetime import UTC, datetime

import sqlalchemy as sa
import time_machine
from support.harness import NORTH
from support.servers import wait_until
from support.web import create_client, extract_text

from weathercam.monitor.camera_models import retraining, trainer
from weathercam.storage.queries import observations


def get_queue(harness, camera_id=None, start=None):
    with harness.station.database.begin_read() as connection:
        return observations.list_review_candidates(connection, camera_id, start, 10)


def get_confidences(frames):
    return [frame.confidence for frame in frames]


def test_queue_has_unlabelled_frames_with_images_by_ascending_confidence(harness):
    harness.configure(cameras=[NORTH, {"name": "south", "source": "frame.jpg"}])
    for confidence in (0.9, 0.5, 0.7, 0.5, 0.31, 0.32):
        harness.observe("clear", confidence=confidence, jpeg=b"picture")
    harness.observe("clear", confidence=0.3)
    harness.observe("unusable", jpeg=b"picture")
    harness.observe("fog", camera="south", confidence=0.6, jpeg=b"picture")
    with harness.station.database.begin_write() as connection:
        connection.execute(sa.text("UPDATE observations SET label = 'fog' WHERE confidence = 0.31"))
    create_client(harness).post(f"/review?frame={get_queue(harness)[0].id}", data={"weather": "rain"})

    assert get_confidences(get_queue(harness)) == [0.5, 0.5, 0.6, 0.7, 0.9]
    assert get_confidences(get_queue(harness, harness.station.get_camera("south").id)) == [0.6]
    assert get_confidences(get_queue(harness, start=get_queue(harness)[1])) == [0.5, 0.6, 0.7, 0.9]


def test_queue_searches_only_recent_frames(harness, monkeypatch):
    monkeypatch.setattr(observations, "MAX_REVIEW_ROWS", 2)
    for confidence in (0.4, 0.8, 0.6):
        harness.observe("clear", confidence=confidence, jpeg=b"picture")
    assert get_confidences(get_queue(harness)) == get_confidences(get_queue(harness, camera_id=1)) == [0.6, 0.8]


def test_custom_class_gets_digit_shortcut(harness):
    harness.observe("hail", "clear", jpeg=b"picture")
    assert "Clear c Overcast o Fog f Rain r Snow s Hail 1 Skip n" in extract_text(create_client(harness).get("/review"))


def test_training_runs_in_background_for_one_camera_at_a_time(sqlite_harness, monkeypatch):
    finish = threading.Event()

    def train_until_finished(station, name):
        finish.wait(60)
        return trainer.train_camera_model(station, name)

    monkeypatch.setattr(retraining, "train_in_subprocess", train_until_finished)
    client = create_client(sqlite_harness)
    assert "Retraining north" in extract_text(client.post("/review/retrain?train=1", follow_redirects=True))
    second = client.post("/review/retrain?train=1")
    assert (second.status_code, "still being retrained" in second.text) == (400, True)
    finish.set()
    wait_until(lambda: "north: not trained" in extract_text(client.get("/review")))


def test_training_report_is_dated_persistent_and_shown_first_for_its_camera(sqlite_harness):
    sqlite_harness.configure(cameras=[NORTH, {"name": "south", "source": "frame.jpg"}])
    sqlite_harness.run_command("replay", "north", sqlite_harness.write_archive("clear", "clear"))
    sqlite_harness.run_command("correct", "north", "overcast", "--at", "2026-01-15 10:00")
    with time_machine.travel(datetime(2026, 3, 4, 12, tzinfo=UTC)):
        sqlite_harness.run_command("train", "north")
    client = create_client(sqlite_harness)
    text = extract_text(client.get("/review?camera=1"))
    positions = [text.index(part) for part in ("stays in service", "04 Mar 2026, 12:00", "Too few labels", "Clear c")]
    assert positions == sorted(positions)
    assert "stays in service" not in extract_text(client.get("/review?camera=2"))
