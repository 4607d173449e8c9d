import shutil

from support.harness import START
from support.record import MINUTE, enter_weather, export_record, list_episodes


def list_image_files(harness):
    return sorted(harness.station.image_store.directory.rglob("*.jpg"))


def test_removal_deletes_only_what_that_replay_stored(harness):
    harness.run_command("replay", "north", harness.write_archive(*["clear"] * 4, name="right"))
    before, image_files = export_record(harness), list_image_files(harness)
    wrong_archive = harness.write_archive(*["fog"] * 6, start=START + 10 * MINUTE, name="wrong")
    assert "4 frames stored, 2 already there" in harness.run_command("replay", "north", wrong_archive).stdout
    harness.run_command("correct", "north", "rain", "--at", "2026-01-15 10:30")

    unconfirmed = harness.run_command("replay", "north", wrong_archive, "--remove", exit_code=1)
    assert 'Delete 4 observations of "north", 2026-01-15 10:20 to 2026-01-15 10:35' in unconfirmed.output
    assert len(harness.export_rows()) == 8

    assert "4 observations removed" in harness.run_command("replay", "north", wrong_archive, "--remove", "--yes").stdout
    assert (export_record(harness), list_image_files(harness)) == (before, image_files)
    assert [row["action"] for row in harness.export_rows("corrections")] == ["frame", "undo", "remove"]
    assert harness.query("SELECT sum(length(reference)) FROM memories") == [(0,)]
    assert (
        "no observation from a replay"
        in harness.run_command("replay", "north", wrong_archive, "--remove", exit_code=1).stderr
    )


def test_removal_keeps_entries_and_the_live_reference_and_needs_no_files(sqlite_harness):
    sqlite_harness.run_command("replay", "north", sqlite_harness.write_archive("clear", start=START + 600 * MINUTE))
    enter_weather(sqlite_harness, "snow", "2026-01-15 10:05", "2026-01-15 11:00")
    live_state_query = "SELECT gate, reference FROM memories WHERE lane = 'live'"
    before, live_state = export_record(sqlite_harness), sqlite_harness.query(live_state_query)
    wrong_archive = sqlite_harness.write_archive(*["fog"] * 3, name="wrong")
    sqlite_harness.run_command("replay", "north", wrong_archive)
    shutil.rmtree(wrong_archive)
    sqlite_harness.run_command("replay", "north", wrong_archive, "--remove", "--yes")
    assert (export_record(sqlite_harness), sqlite_harness.query(live_state_query)) == (before, live_state)
    assert list_episodes(sqlite_harness)[0] == ("snow", "15T10:05", "15T11:00")


def test_removal_keeps_an_earlier_archive_that_had_the_same_path(sqlite_harness):
    sqlite_harness.run_command("replay", "north", directory := sqlite_harness.write_archive("clear"))
    shutil.rmtree(directory)
    sqlite_harness.run_command("replay", "north", sqlite_harness.write_archive("fog", start=START + 60 * MINUTE))
    sqlite_harness.run_command("replay", "north", directory, "--remove", "--yes")
    assert [row["observed_at"] for row in sqlite_harness.export_rows()] == ["2026-01-15T10:00:00Z"]
