from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.label_files import describe_skipped_rows, read_label_file, read_reports

from weathercam.monitor.errors import StationError
from weathercam.monitor.labels.records import ImportOptions
from weathercam.storage.timestamps import format_timestamp


def parse_timestamps(header, *rows, options=None):
    text = "\n".join([f"{header};weather", *(f"{row};fog" for row in rows)])
    return [timestamp for timestamp, _, _ in read_reports(text, options=options)]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-14T20:30:00Z", "2024-03-14 21:30:00.000+01:00", "2024-03-14T13:30-0700", "2024-03-14 13:30"),
        *("20240314T203000Z", "202403141330", "20240314133000", "2024-03-14-13-30", "2024/3/14 13:30:00"),
        *("14/03/2024 13:30", "3/14/24 1:30 PM", "14.03.2024 13.30", "14.3.2024, 13:30 Uhr", "14/03/2024 1330"),
        *("14 Mar 2024 13:30", "March 14th, 2024 at 1:30 p.m.", "14-Mar-24 13h30", "Thu 14/03/2024 13:30"),
        *("Thu Mar 14 13:30:00 2024", "13:30 14/03/2024", "2024-03-14 13:30 PDT", "2024-03-14 12:30 PST"),
        *("2024-03-14 20:30 UTC", "2024-03-14 21:30 GMT+1", "45365.5625", "1710448200", "1710448200000"),
        *("Thu, 14 Mar 2024 20:30:00 GMT", "2024年3月14日 13:30", "Thu Mar 14 20:30:00 UTC 2024", "2024-03-14 2030Z"),
    ],
)
def test_timestamp_formats_are_parsed(cell):
    assert parse_timestamps("When", cell) == ["2024-03-14T20:30:00Z"]


@pytest.mark.parametrize(
    ("cell", "utc"),
    [
        *[(cell, "14T14:30") for cell in ("7:30", "07:30:00", "0730", "730", "7.30", "7h30", "7:30am", "1430Z")],
        *[(cell, "14T19:00") for cell in ("12", "noon", "12 pm", "12:00 PM", "12h", "1200 hrs")],
        ("12:15 AM", "14T07:15"),
        ("24:00", "15T07:00"),
        ("2400", "15T07:00"),
    ],
)
def test_separate_time_column_is_parsed(cell, utc):
    assert parse_timestamps("Date;Time", f"2024-03-14 00:00:00;{cell}") == [f"2024-03-{utc}:00Z"]


@pytest.mark.parametrize(
    "row",
    ["2024-02-30;9:00", "14 March;9:00", "March 2024;9:00", "2024-03-14;25:00", "2024-03-14;morning", "2024-03-14;"],
)
def test_incomplete_timestamp_is_skipped_with_line_number(row):
    text = f"Date;Time;Weather\n2024-03-13;9:00;fog\n{row};fog"
    assert len(read_reports(text)) == 1
    assert "on line 3" in describe_skipped_rows(text)


@pytest.mark.parametrize("cell", ["2024-03-14 13:30 CET", "2024-03-14 25:00", "2024-03-14 13:30 AEDT", "2024-03-14 9"])
def test_unknown_abbreviation_or_invalid_time_is_skipped(cell):
    assert parse_timestamps("When", "2024-03-13 09:00", cell) == ["2024-03-13T16:00:00Z"]


def test_date_order_is_inferred_from_whole_column():
    assert parse_timestamps("Time (UTC)", "01/02/2024 9:00", "13/02/2024 9:00")[0] == "2024-02-01T09:00:00Z"
    assert parse_timestamps("Time (UTC)", "01/02/2024 9:00", "02/13/2024 9:00")[0] == "2024-01-02T09:00:00Z"


@pytest.mark.parametrize("rows", [["01/02/2024 9:00"], ["13/02/2024 9:00", "02/13/2024 9:00"]])
def test_ambiguous_date_order_error_names_option(rows):
    with pytest.raises(StationError, match="--date-order"):
        parse_timestamps("Time", *rows)


def test_date_order_option_is_applied():
    actual = [
        parse_timestamps("UTC", "01/02/03 9:00", options=ImportOptions(date_order=order))[0][:10]
        for order in ("dmy", "mdy", "ymd")
    ]
    assert actual == ["2003-02-01", "2003-01-02", "2001-02-03"]


def test_date_is_forward_filled_and_hhmm_is_zero_padded():
    actual = parse_timestamps("Date;Time UTC", "2024-03-14;10", ";930", "2024-03-15;1200")
    assert actual == ["2024-03-14T00:10:00Z", "2024-03-14T09:30:00Z", "2024-03-15T12:00:00Z"]


def test_serial_date_without_fraction_is_midnight():
    assert parse_timestamps("Time UTC;Date", "45365;x", "45365.5;x") == ["2024-03-14T00:00:00Z", "2024-03-14T12:00:00Z"]


def test_separate_year_month_day_hour_columns_are_combined():
    assert parse_timestamps("Year;Month;Day;Hour;Minute", "2024;3;4;7;5") == ["2024-03-04T15:05:00Z"]


def test_dates_without_times_are_rejected():
    with pytest.raises(StationError, match="no time of day"):
        parse_timestamps("Date", "2024-03-14", "2024-03-15")


def test_zone_precedence_is_file_then_option_then_camera():
    paris = ImportOptions(zone=ZoneInfo("Europe/Paris"))
    assert parse_timestamps("Time", "2024-01-14 09:00", options=paris) == ["2024-01-14T08:00:00Z"]
    assert parse_timestamps("Time (UTC+8)", "2024-01-14 09:00", options=paris) == ["2024-01-14T01:00:00Z"]
    assert parse_timestamps("All times are GMT\nTime", "2024-01-14 09:00") == ["2024-01-14T09:00:00Z"]
    assert parse_timestamps("Export time: 2024-02-01 10:00 UTC\nTime", "2024-01-14 09:00") == ["2024-01-14T17:00:00Z"]


@pytest.mark.parametrize("step", [1, -1])
def test_repeated_hour_is_resolved_by_row_order(step):
    rows = [f"2024-11-03 {time_text}" for time_text in ("00:30", "01:00", "01:30", "01:00", "01:30", "02:00")]
    expected = [f"2024-11-03T{time_text}:00Z" for time_text in ("07:30", "08:00", "08:30", "09:00", "09:30", "10:00")]
    assert parse_timestamps("Time", *rows[::step]) == expected[::step]


def test_single_time_in_dst_transition_is_skipped():
    text = "Time,Weather\n2024-03-10 02:30,fog\n2024-06-01 09:00,fog\n2024-11-03 01:30,fog"
    assert len(read_reports(text)) == 1
    assert "2  a time that the clock change skipped or repeated" in describe_skipped_rows(text)


def test_span_may_cross_midnight_or_have_no_end():
    rows = ["2024-01-14,09:00,11:30", "2024-01-14,22:00,02:00", "2024-01-15,09:00,", "2024-01-16,09:00,soon"]
    rows += ["2024-01-17,11:00,1:00"]
    actual = read_label_file("Date,From,To,Weather\n" + "\n".join(f"{row},fog" for row in rows), "UTC").records
    assert [
        (format_timestamp(record.observed_at)[8:16], record.ended_at and format_timestamp(record.ended_at)[8:16])
        for record in actual
    ] == [
        ("14T09:00", "14T11:30"),
        ("14T22:00", "15T02:00"),
        ("15T09:00", None),
    ]


@pytest.mark.parametrize(
    "cells",
    [f"2024-01-14;{cell}" for cell in ("09:00-11:00", "9.00 \u2013 11.00", "0900-1100", "9-11", "9am to 11am")]
    + [";2024-01-14 09:00-11:00"],
)
def test_time_range_in_one_cell_is_parsed_as_span(cells):
    (record,) = read_label_file(f"Date;Time;Weather\n{cells};fog", "UTC").records
    assert (format_timestamp(record.observed_at), format_timestamp(record.ended_at)) == (
        "2024-01-14T09:00:00Z",
        "2024-01-14T11:00:00Z",
    )


def test_utc_offset_is_not_parsed_as_range():
    actual = parse_timestamps("Time", *(f"2024-01-14 {hour}:00-05:00" for hour in ("04", "10", "16")))
    assert actual == [f"2024-01-14T{hour}:00:00Z" for hour in ("09", "15", "21")]


def test_span_over_maximum_duration_is_skipped():
    text = "Start,End,Weather\n2024-01-14 09:00,2024-01-15 09:00,fog\n2024-01-16 09:00,2025-01-16 10:00,fog"
    assert len(read_reports(text)) == 1
    assert "over 31 days" in describe_skipped_rows(text)


@given(
    st.integers(0, 30 * 365 * 1440),
    st.sampled_from(["%d/%m/%Y", "%d.%m.%y", "%Y-%m-%d", "%d %B %Y", "%a %b %d, %Y", "%Y%m%d"]),
    st.sampled_from([" %H:%M", " %I:%M %p", ";%H%M", ";%H:%M:%S", ";%I.%M%p"]),
)
def test_formatted_timestamp_round_trips(minutes, day, time_text):
    timestamp = datetime(2001, 1, 1, tzinfo=UTC) + timedelta(minutes=minutes)
    header = "Date;Time UTC" if ";" in time_text else "Date UTC"
    assert parse_timestamps(header, timestamp.strftime(day + time_text), options=ImportOptions(date_order="dmy")) == [
        format_timestamp(timestamp)
    ]


@pytest.mark.parametrize(
    "cell",
    [
        "2024031413",
        "2024031413:00",
        "20240314T20Z",
        "2024-03-14 20:00:00 +0000 UTC",
        "2024-03-14 21:00 +01:00[Europe/Rome]",
    ],
)
def test_packed_hour_and_offset_with_zone_name_are_parsed(cell):
    assert parse_timestamps("When", cell) == ["2024-03-14T20:00:00Z"]


@pytest.mark.parametrize(
    ("text", "utc_hour"),
    [
        ("Dates in UTC\nTime", 9),
        ("Zeitzone;Europe/Berlin\nLocal time", 7),
        ("Station;Time zone\nMast;Asia/Tokyo\nTime", 0),
        ("Time: - hour of the observation (GMT+2)\nTime", 7),
        ("Times are local, not UTC\nTime", 16),
        ("Salt Lake City, UT\nTime", 16),
        ("UTC offset (hours);-3\nTime", 12),
        ("All times are UTC + 4\nTime", 5),
        ("Times in Pacific Standard Time\nTime", 17),
        ("Issued 3 August, 1015 UTC\nTime", 16),
        ("Time (PST)", 17),
        ("Time (PST/PDT)", 16),
    ],
)
def test_zone_is_read_from_preamble_or_column_name(text, utc_hour):
    assert parse_timestamps(text, "2024-07-14 09:00") == [f"2024-07-14T{utc_hour:02}:00:00Z"]


def test_zone_is_read_from_footnote():
    assert read_reports("Time,Weather\n2024-07-14 09:00,fog\n\nAll times are UTC")[0][0] == "2024-07-14T09:00:00Z"


@pytest.mark.parametrize("zone", [ZoneInfo("Europe/Paris"), timezone(timedelta(hours=1))])
def test_foreign_abbreviation_in_header_requires_timezone_option(zone):
    with pytest.raises(StationError, match=r"CET.*--timezone"):
        parse_timestamps("Time (CET)", "2024-07-14 09:00")
    assert parse_timestamps("Time (CET)", "2024-07-14 09:00", options=ImportOptions(zone=zone)) == [
        "2024-07-14T08:00:00Z"
    ]


def test_date_order_is_read_from_column_name():
    assert parse_timestamps("Date (MM/DD/YYYY);Time UTC", "01/02/2024;9:00") == ["2024-01-02T09:00:00Z"]


def test_standard_time_is_continuous_in_year_that_zone_changed_it():
    assert parse_timestamps("Time (LST)", "2026-12-31 23:00", "2027-01-01 00:00") == [
        "2027-01-01T06:00:00Z",
        "2027-01-01T07:00:00Z",
    ]
    with pytest.raises(StationError, match=r"ambiguous.*UTC-08:00 and UTC-07:00.*--timezone"):
        parse_timestamps("Time (LST)", "2026-10-31 12:00", "2026-11-02 12:00")


def test_irish_standard_time_is_winter_time():
    assert read_reports("Time (LST),Weather\n2024-07-14 09:00,fog", "Europe/Dublin")[0][0] == "2024-07-14T09:00:00Z"
