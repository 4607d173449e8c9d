import pytest
from support.label_files import read_label_file, read_reports

from weathercam.storage.timestamps import format_timestamp


def read_spans(text):
    return [
        (format_timestamp(record.observed_at)[8:16], format_timestamp(record.ended_at)[8:16], record.weather)
        for record in read_label_file(text, "UTC").records
    ]


def test_start_and_end_columns_per_event_are_read_as_spans():
    text = "Date;Rain from;Rain to;Start of fog;End of fog;Initials\n"
    text += "2025-11-03;14:00;15:30;06:10;08:00;AB\n2025-11-04;;;;;AB\n;-;-;23:00;04:00;CD\n"
    assert read_spans(text) == [
        ("03T14:00", "03T15:30", "rain"),
        ("03T06:10", "03T08:00", "fog"),
        ("04T23:00", "05T04:00", "fog"),
    ]


def test_zone_in_unpivoted_column_name_is_applied():
    for text in ("Date,Fog began (UTC),Fog ended (UTC)\n2025-11-03,6:00,7:00", "Date,06:00 (UTC)\n2025-11-03,fog"):
        assert read_reports(text) == [("2025-11-03T06:00:00Z", "fog", None)]


def test_night_spans_are_read():
    text = "Date,From,To,Weather\n2025-11-03,01:00,04:45,fog\n2025-11-04,21:30,02:00,fog\n"
    assert read_spans(text) == [("03T01:00", "03T04:45", "fog"), ("04T21:30", "05T02:00", "fog")]


@pytest.mark.parametrize(
    "names", ["Weather 08:00,Weather 16:00", "8am,4pm", "0800 sky,1600 sky", "Wx (8.00),Wx (16.00)"]
)
def test_columns_per_time_of_day_are_read_as_reports(names):
    text = f"Date,{names},Rain (mm)\n2025-11-03,fog,sunny,4.5\n2025-11-04,,drizzle,0\n"
    assert read_reports(text, "UTC") == [
        ("2025-11-03T08:00:00Z", "fog", None),
        ("2025-11-03T16:00:00Z", "clear", None),
        ("2025-11-04T16:00:00Z", "rain", None),
    ]
    assert read_label_file(text).summary_lines[0].endswith("'Rain (mm)'")


def test_columns_of_one_time_form_one_report():
    text = "Date,Weather 06Z,Vis 06Z (km),Weather 12Z,Vis 12Z (km)\n2025-11-03,fog,0.3,cloudy,12\n"
    assert read_reports(text) == [("2025-11-03T06:00:00Z", "fog", 300), ("2025-11-03T12:00:00Z", "overcast", 12000)]
