from support.harness import START
from support.record import HOUR, enter_weather, export_record, list_episodes, undo_span

LOGBOOK = """Date,From,To,Weather,Observer
2026-01-13,01:15,04:45,Fog,AB
2026-01-14,21:00,02:00,Foggy,AB
2026-01-15,10:30,12:00,Rain,CD
2026-01-15,12:00,13:00,Dry,CD
"""


def import_logbook(harness, text, *options, exit_code=0):
    (path := harness.directory / "logbook.csv").write_text(text)
    return harness.run_command("labels", "import", "north", path, "--record", *options, exit_code=exit_code).output


def test_spans_enter_the_record_once_as_a_batch_that_is_undone_together(harness):
    harness.observe(*["clear"] * 4, start=START, interval=HOUR)
    enter_weather(harness, "snow", "2026-01-13 01:00", "2026-01-13 02:00")
    before = export_record(harness)
    assert "3 spans would be entered" in import_logbook(harness, LOGBOOK, "--dry-run")
    assert export_record(harness) == before

    output = import_logbook(harness, LOGBOOK, "--author", "AB")
    assert "Record: 3 spans entered: 2 fog, 1 rain" in output
    assert "Not entered: 1 spans that name no weather class" in output
    assert "Skipped" not in output
    assert list_episodes(harness) == [
        ("snow", "13T01:00", "13T01:15"),
        ("fog", "13T01:15", "13T04:45"),
        ("fog", "14T21:00", "15T02:00"),
        ("rain", "15T10:30", "15T12:00"),
    ]
    log = {(row["batch"], row["author"], row["note"]) for row in harness.export_rows("corrections")[1:]}
    assert log == {("2", "AB", "imported from logbook.csv")}
    assert "3 spans that are already in the record" in import_logbook(harness, LOGBOOK)

    assert "undid 3 entries" in undo_span(harness, "2026-01-01 00:00", "2026-02-01 00:00")
    assert export_record(harness) == before


def test_logbook_needs_no_frames_and_its_batch_can_be_undone_by_number(sqlite_harness):
    assert "--undo --batch 1" in import_logbook(sqlite_harness, LOGBOOK)
    assert "undid entry 1," in undo_span(sqlite_harness, "2026-01-13 00:00", "2026-01-14 00:00")
    assert "undid 2 entries" in sqlite_harness.run_command("correct", "north", "--undo", "--batch", 1).stdout
    assert sqlite_harness.export_rows() == []


def test_only_declared_classes_and_spans_with_an_end_are_entered(sqlite_harness):
    text = "Date,From,To,Weather\n2026-01-13,01:00,03:00,Smoke\n2026-01-13,05:00,,Fog\n"
    assert "is not a weather class" in import_logbook(sqlite_harness, text, "--word", "smoke=smkoe", exit_code=1)
    sqlite_harness.configure(classes=["smoke"])
    import_logbook(sqlite_harness, text)
    assert list_episodes(sqlite_harness) == [("smoke", "13T01:00", "13T03:00")]
