from datetime import timedelta

import pytest
from support.harness import NORTH, START, StationHarness

from weathercam.storage.database.tables import observations, pictures


def list_image_times(harness):
    return sorted(path.name[9:13] for path in harness.station.image_store.directory.rglob("2026*.jpg"))


def store_images_on_days(harness, *days, size=10):
    """Store one image per day offset in `days`, observed five minutes apart."""
    harness.observe(*["clear"] * len(days), jpeg=b"x" * size)
    with harness.station.database.begin_write() as connection:
        for observation_id, day in enumerate(days, 1):
            statement = pictures.update().where(pictures.c.observation_id == observation_id)
            connection.execute(statement.values(kept_on=START.date() + timedelta(days=day)))


def test_pruning_retains_observations_labelled_images_and_unrelated_files(harness):
    harness.configure(pictures={"keep_days": 2})
    store_images_on_days(harness, 0, 0, 1, 2, 3)
    harness.run_command("correct", "north", "fog", "--at", "2026-01-15 10:05")
    unrelated_file = harness.station.image_store.get_path(1, START).with_name("mine.jpg")
    unrelated_file.write_bytes(b"mine")
    harness.station.prune_images()
    assert (list_image_times(harness), len(harness.export_rows()), unrelated_file.exists()) == (
        ["1005", "1015", "1020"],
        5,
        True,
    )


def store_expired_episode(harness, size):
    """Store an image every 20 minutes from 10:00, with fog from 10:40 until 12:40. The last three are a day newer."""
    harness.observe(*["clear"] * 2, *["fog"] * 6, *["clear"] * 5, interval=timedelta(minutes=20), jpeg=b"x" * size)
    with harness.station.database.begin_write() as connection:
        connection.execute(pictures.update().where(pictures.c.observation_id <= 10).values(kept_on=START.date()))


def test_first_last_and_hourly_images_of_episode_outlive_keep_days(harness):
    harness.configure(pictures={"keep_days": 1})
    store_expired_episode(harness, size=10)
    for _ in range(2):
        harness.station.prune_images()
        assert list_image_times(harness) == ["1040", "1100", "1200", "1220", "1320", "1340", "1400"]


@pytest.mark.parametrize(
    ("size", "expected_times"),
    [
        (160_000, ["1040", "1100", "1200", "1220", "1340", "1400"]),
        (200_000, ["1040", "1100", "1200", "1220", "1400"]),
        (400_000, ["1200", "1220"]),
    ],
)
def test_size_limit_deletes_evidence_last(sqlite_harness, size, expected_times):
    sqlite_harness.configure(pictures={"max_mb": 1})
    store_expired_episode(sqlite_harness, size)
    sqlite_harness.station.prune_images()
    assert list_image_times(sqlite_harness) == expected_times


def test_size_limit_includes_images_that_airport_reports_label(harness):
    harness.configure(cameras=[NORTH | {"airport": "CYVR"}], pictures={"max_mb": 1})
    store_images_on_days(harness, 0, 0, 0, 0, size=400_000)
    with harness.station.database.begin_write() as connection:
        connection.execute(observations.update().where(observations.c.id < 4).values(label="clear"))
    harness.station.prune_images()
    assert list_image_times(harness) == ["1005", "1010"]


def test_one_image_is_stored_for_each_hour_of_night(sqlite_harness):
    sqlite_harness.observe("clear", *["night"] * 7, interval=timedelta(minutes=20), jpeg=b"x")
    assert list_image_times(sqlite_harness) == ["1000", "1100", "1200"]


def test_size_limit_deletes_oldest_images(harness):
    harness.configure(pictures={"max_mb": 1})
    store_images_on_days(harness, 0, 0, 0, 0, size=400_000)
    harness.station.prune_images()
    assert list_image_times(harness) == ["1010", "1015"]


def test_a_clock_ten_years_ahead_prunes_nothing(sqlite_harness):
    store_images_on_days(sqlite_harness, 0, 1, 3650)
    sqlite_harness.station.prune_images()
    assert len(list_image_times(sqlite_harness)) == 3


def test_observation_is_stored_when_image_write_fails(sqlite_harness):
    sqlite_harness.station.image_store.directory.write_text("not a directory")
    sqlite_harness.observe("fog", jpeg=b"x")
    assert sqlite_harness.export_rows()[0]["weather"] == "fog"


def test_databases_sharing_data_directory_store_images_separately(sqlite_harness, postgres_url):
    sqlite_harness.observe("fog", jpeg=b"first")
    first = sqlite_harness.station.image_store
    with StationHarness(sqlite_harness.directory, postgres_url) as second:
        second.observe("fog", jpeg=b"second")
        assert (first.read_image(1, START), second.station.image_store.read_image(1, START)) == (b"first", b"second")
