"""Label files, read as `labels import` reads them."""

from zoneinfo import ZoneInfo

from weathercam.monitor.labels.readers.files import LabelReader
from weathercam.monitor.labels.records import ImportOptions
from weathercam.storage.timestamps import format_timestamp


def read_label_file(content, zone="America/Vancouver", options=None):
    reader = LabelReader(ZoneInfo(zone), options or ImportOptions())
    reader.read_bytes("log.csv", content.encode() if isinstance(content, str) else content)
    return reader


def read_reports(content, zone="America/Vancouver", options=None):
    """Return each record as (timestamp, weather, visibility_m)."""
    return [
        (format_timestamp(record.observed_at), record.weather, record.visibility_m)
        for record in read_label_file(content, zone, options).records
    ]


def describe_skipped_rows(content, options=None):
    return "\n".join(read_label_file(content, options=options).skipped.format_lines())
