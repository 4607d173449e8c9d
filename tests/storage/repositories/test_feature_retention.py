from datetime import timedelta
from itertools import product

from support.harness import START

from weathercam.monitor.pipeline.acquisition import analyze_image
from weathercam.monitor.pipeline.ingestion import ingest_live_result
from weathercam.monitor.service.maintenance import run_maintenance
from weathercam.recognition.datasets.synthetic import render_jpeg
from weathercam.recognition.imaging.decoding import decode_image

DAY, INTERVAL = timedelta(days=1), timedelta(minutes=20)
FRAMES_PER_DAY = 6  # 10:00 to 11:40


def observe_days(harness, *day_offsets):
    """Store live frames through the real recognition, because `harness.observe` stores no feature vectors."""
    station = harness.station
    with station.database.begin_write() as connection:
        for day_offset, index in product(day_offsets, range(FRAMES_PER_DAY)):
            observed_at = START + day_offset * DAY + index * INTERVAL
            image = decode_image(render_jpeg("clear", day_offset * FRAMES_PER_DAY + index))
            result = analyze_image(station.model, station.camera_configs["north"], observed_at, INTERVAL.seconds, image)
            ingest_live_result(connection, station, result)


def list_ids_with_features(harness):
    return [row[0] for row in harness.query("SELECT observation_id FROM features ORDER BY 1")]


def test_old_days_keep_hourly_labelled_and_corrected_vectors(harness):
    harness.configure(features={"keep_days": 2})
    observe_days(harness, 0, 1, 2)
    harness.run_command("correct", "north", "fog", "--at", "2026-01-15 10:20")
    with harness.station.database.begin_write() as connection:
        connection.exec_driver_sql("UPDATE observations SET label = 'rain' WHERE id = 6")
    expected_rows = harness.export_rows()
    for _ in range(2):
        run_maintenance(harness.station)
        assert list_ids_with_features(harness) == [1, 2, 4, 6, *range(7, 19)]
    assert harness.export_rows() == expected_rows

    observe_days(harness, 3)
    run_maintenance(harness.station)
    assert list_ids_with_features(harness) == [1, 2, 4, 6, 7, 10, *range(13, 25)]


def test_days_without_observations_do_not_count(sqlite_harness):
    sqlite_harness.configure(features={"keep_days": 2})
    observe_days(sqlite_harness, 0, 300)
    run_maintenance(sqlite_harness.station)
    assert list_ids_with_features(sqlite_harness) == list(range(1, 13))


def test_replayed_frames_keep_their_vectors_and_are_reclassified(sqlite_harness):
    sqlite_harness.configure(features={"keep_days": 1})
    observe_days(sqlite_harness, 0, 1)
    sqlite_harness.run_command("replay", "north", sqlite_harness.write_archive("clear", "fog", start=START - 9 * DAY))
    run_maintenance(sqlite_harness.station)
    assert list_ids_with_features(sqlite_harness) == [1, 4, *range(7, 15)]
    assert "8 frames classified" in sqlite_harness.run_command("reclassify", "north").output


def test_reclassify_skips_and_reports_pruned_days(harness):
    harness.configure(features={"keep_days": 1})
    observe_days(harness, 0, 1)
    run_maintenance(harness.station)
    harness.configure(features={"keep_days": 100})
    expected_rows = harness.export_rows()[:FRAMES_PER_DAY]
    output = harness.run_command("reclassify", "north").output
    assert "6 frames classified" in output
    assert "6 more are left as they were: their features were pruned" in output
    assert harness.export_rows()[:FRAMES_PER_DAY] == expected_rows
