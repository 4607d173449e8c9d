"""Exports and clears a camera's imported labels. `first_day` and `last_day` are inclusive local dates."""

import csv
from datetime import date
from typing import TextIO

from weathercam.storage.database.connection import Database
from weathercam.storage.repositories import cameras, labels
from weathercam.storage.timestamps import format_timestamp


def clear_labels(
    database: Database, camera_id: int, first_day: date | None, last_day: date | None, label_type: str | None
) -> int:
    """Clear `label_type` ("weather", "visibility", or None for both) and return the number of frames changed."""
    with database.begin_write() as connection:
        cameras.lock_camera(connection, camera_id)
        return labels.clear_labels(connection, camera_id, first_day, last_day, label_type)


def export_labels(
    database: Database, camera_id: int, first_day: date | None, last_day: date | None, file: TextIO
) -> None:
    """Write CSV that `labels import` reads. A class name starts with a letter, so no cell is a spreadsheet formula."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["observed_at", "weather", "visibility_m", "status"])
    with database.begin_read() as connection:
        for frame in labels.iter_labelled_observations(connection, camera_id, first_day, last_day):
            writer.writerow([format_timestamp(frame.observed_at), frame.weather, frame.visibility_m, frame.status])
