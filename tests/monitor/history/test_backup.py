import zipfile

import pytest
from filelock import FileLock
from support.harness import StationHarness

from weathercam.monitor.history import backup as history_backup
from weathercam.monitor.history.corrections import correct_observation
from weathercam.storage.database import backup
from weathercam.storage.database.tables import metadata

JPEG = b"\xff\xd8 a frame \xff\xd9"


def dump_tables(harness):
    with harness.station.database.begin_read() as connection:
        return {
            table.name: connection.execute(table.select().order_by(*table.primary_key)).all()
            for table in metadata.sorted_tables
        }


@pytest.fixture
def other_harness(tmp_path):
    (tmp_path / "other").mkdir()
    with StationHarness(tmp_path / "other") as harness:
        yield harness


def assert_round_trip(source, destination):
    source.configure(alerts=[{"url": "http://127.0.0.1:1/"}])
    source.run_command("replay", "north", source.write_archive("clear", "overcast"))
    source.now = labelled_at = source.now.replace(hour=12)
    source.observe("clear", "fog", "fog", "fog", "night", jpeg=JPEG)
    correct_observation(source.station, "north", labelled_at, "rain")
    destination.configure(
        cameras=[{"name": name, "source": "x.jpg"} for name in ("east", "north")]
    )  # would take other ids

    assert "7 observations and 6 pictures" in source.run_command("backup", source.directory / "saved.zip").stdout
    assert "7 observations and 6 pictures" in destination.run_command("restore", source.directory / "saved.zip").stdout

    destination.configure()
    assert dump_tables(destination) == dump_tables(source)
    assert destination.station.image_store.read_image(destination.station.get_camera("north").id, labelled_at) == JPEG
    destination.configure(cameras=[{"name": name, "source": "x.jpg"} for name in ("east", "north")])
    destination.observe("fog", *["clear"] * 10, start=source.now)
    assert destination.alert_types == ["fog.started", "fog.ended"]


def test_backup_from_either_database_restores_every_row(harness, other_harness):
    assert_round_trip(harness, other_harness)


def test_backup_restores_every_row_into_either_database(harness, other_harness):
    assert_round_trip(other_harness, harness)


def test_backup_is_a_consistent_snapshot_during_writes(harness, other_harness, monkeypatch):
    def copy_and_observe(source, target):
        for row_count in copy_tables(source, target):
            harness.observe("fog", jpeg=JPEG)
            yield row_count

    harness.observe("fog", jpeg=JPEG)
    before, copy_tables = dump_tables(harness), backup.copy_tables
    monkeypatch.setattr(history_backup, "copy_tables", copy_and_observe)
    with (
        harness.station.database.begin_write()
        if harness.station.database.file
        else harness.station.database.begin_read()
    ):
        harness.run_command("backup")  # SQLite is copied in one step, so its test is a writer that holds the lock
    monkeypatch.undo()
    [backup_path] = (harness.directory / "data/backups").iterdir()
    other_harness.run_command("restore", backup_path)
    assert dump_tables(other_harness) == before


def test_backup_and_restore_never_overwrite(harness):
    harness.observe("fog")
    backup_path = harness.directory / "saved.zip"
    harness.run_command("backup", backup_path)
    harness.observe("rain")
    saved_bytes, before = backup_path.read_bytes(), dump_tables(harness)
    assert "already exists" in harness.run_command("backup", backup_path, exit_code=1).stderr
    assert "already contains 2 observations" in harness.run_command("restore", backup_path, exit_code=1).stderr
    assert (backup_path.read_bytes(), dump_tables(harness)) == (saved_bytes, before)


@pytest.mark.parametrize("damage", ["truncated", "image changed", "other zip", "no database"])
def test_damaged_backup_is_rejected_and_a_valid_one_still_restores(sqlite_harness, other_harness, damage):
    sqlite_harness.observe("fog", jpeg=JPEG)
    valid_path, damaged_path = sqlite_harness.directory / "valid.zip", sqlite_harness.directory / "bad.zip"
    sqlite_harness.run_command("backup", valid_path)
    if damage in ("truncated", "image changed"):
        data = valid_path.read_bytes()
        damaged_path.write_bytes(data[:-100] if damage == "truncated" else data.replace(b"a frame", b"a flame"))
    else:
        with zipfile.ZipFile(damaged_path, "w") as archive:
            archive.writestr("notes.txt" if damage == "other zip" else "weathercam.db", "some text " * 100)
    assert "bad.zip" in other_harness.run_command("restore", damaged_path, exit_code=1).stderr
    assert "1 observations and 1 pictures" in other_harness.run_command("restore", valid_path).stdout


def test_backup_deletes_abandoned_temporary_directories_but_not_one_in_use(sqlite_harness):
    directory = sqlite_harness.directory / "backups"
    for name in (".weathercam-k1ll3d_x", ".weathercam-running1", ".weathercam-notes"):
        (directory / name).mkdir(parents=True)
        (directory / name / "backup.zip").touch()
    with FileLock(directory / ".weathercam-running1" / history_backup.LOCK_FILENAME):
        sqlite_harness.run_command("backup", directory)
    assert sorted(path.name for path in directory.glob(".*")) == [".weathercam-notes", ".weathercam-running1"]


def test_backup_warns_of_missing_images_and_fails_if_it_finds_none(sqlite_harness):
    sqlite_harness.observe("fog", "fog", jpeg=JPEG)
    first_path, second_path = sqlite_harness.station.image_store.directory.rglob("*.jpg")
    first_path.unlink()
    result = sqlite_harness.run_command("backup", sqlite_harness.directory / "some.zip")
    assert "1 recorded pictures are missing" in result.stderr
    second_path.unlink()
    result = sqlite_harness.run_command("backup", sqlite_harness.directory / "none.zip", exit_code=1)
    assert "2 recorded pictures are missing" in result.stderr
    assert (sqlite_harness.directory / "none.zip").exists()
