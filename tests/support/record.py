"""Corrections and exports of the camera "north"."""

from datetime import timedelta

from weathercam.storage.database.views import VIEWS
from weathercam.storage.queries.csv_export import stream_csv

MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)


def enter_weather(harness, weather, start, end, *options, exit_code=0):
    arguments = ["correct", "north", weather, "--from", start, "--to", end, *options]
    return harness.run_command(*arguments, exit_code=exit_code).output


def undo_span(harness, start, end, exit_code=0):
    return enter_weather(harness, "--undo", start, end, exit_code=exit_code)


def export_record(harness, first=None, last=None, include_log=False):
    """Return the lines of each export, for the local dates `first` to `last`."""
    views = [view for view in VIEWS if include_log or view != "corrections"]
    database = harness.station.database
    return {view: b"".join(stream_csv(database, view, "north", first, last)).splitlines(True) for view in views}


def list_episodes(harness):
    """Return each episode's weather, start and end, with times such as "15T08:50"."""
    return [(row["weather"], row["started_at"][8:16], row["ended_at"][8:16]) for row in harness.export_rows("episodes")]
