from datetime import timedelta

import pytest
from support.harness import START
from support.label_files import describe_skipped_rows, read_label_file

from weathercam.monitor.labels.records import ImportOptions


def make_csv(header, rows, step_minutes=60):
    lines = (f"{(START + timedelta(minutes=index * step_minutes)).isoformat()},{row}" for index, row in enumerate(rows))
    return "\n".join([f"Time,{header}", *lines])


def read_weather(header, rows, step_minutes=60, options=None):
    """Return the weather label of each of `rows`, or None."""
    records = read_label_file(make_csv(header, rows, step_minutes), options=options).records
    weather = {(record.observed_at - START) // timedelta(minutes=step_minutes): record.weather for record in records}
    return [weather.get(index) for index in range(len(rows))]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("Sky,Rain,Fog", {"cloudy,Y,N": "rain", "cloudy,N,Y": "fog", "sunny,N,N": "clear", "cloudy,maybe,N": None}),
        ("Rain?,Fog?,Snow?", {"1,1,0": "rain", "0,1,0": "fog", "1,0,1": "snow", "0,0,0": "dry", ",0,0": None}),
        ("Fog,Rain,Hail", {"x,,": "fog", ",✓,": "rain", ",,": "dry", "x,,x": None}),
        ("Fog", {"TRUE": "fog", "FALSE": None, "dense": "fog"}),
        ("Precipitation", {"light": "rain", "snow": "snow", "none": "dry"}),
        ("Conditions,Rainfall [mm]", {"dull,1.6": "rain", "dull,0": "overcast", "fog,0.2": "fog", "fog,3": "rain"}),
        ("Conditions,Rain (in)", {"sunny,0.04": None, "hail,0.1": None, ",0.02": "rain", "fog,0.05": "rain"}),
        ("ww,N (oktas)", {"63,8": "rain", "47,9": "fog", "03,4": "clear", "21,5": "overcast", "02,": "dry"}),
        ("ww,Cloud (oktas)", {"31,2": None, "41,1": "clear", "73,8": "snow", "89,8": None, "02,9": None}),
        ("Sky,Rain (mm)", {"dull,1.5e+00": "rain", "dull,about 2": None, "dull,n/a": "overcast"}),
        ("Fog,Snow (cm)", {"1.0,1": "fog", "0.0,0": None}),
        ("wawa", {"32": "fog", "45": None, "80": None, "67": "snow", "0": "dry"}),
        ("Present weather (WMO code)", {"61": "rain", "45": None, "33": None}),
        ("weather_code (wmo code)", {"0": "clear", "2": "dry", "3": "overcast", "48": "fog", "85": "snow"}),
        ("Cloud cover", {"20": "clear", "90": "overcast", "3/8": "clear"}),
        ("Weather,Cloud cover (%)", {'"Rain, Partially cloudy",60': "rain", "Partially cloudy,85": None}),
        ("rain,rainRate", {"0.6,2.4": "rain", "0.0,1.0": "rain", "0.0,0.0": "dry", "None,": "dry", "-9999,NULL": None}),
        ("Precip (mm),Visibility (m)", {"0,9000": "dry", "0,300": None, "T,9000": "rain", "9999,9000": None}),
        ("precipitation (mm),Temp (°F)", {"1,50": "rain", "1,30": None, "0,30": "dry"}),
        ("precipitation (mm),snowfall (cm)", {"1,0": "rain", "1,0.7": "snow", "0,0": "dry"}),
    ],
)
def test_columns_are_combined_into_one_class(header, expected):
    assert read_weather(header, list(expected)) == list(expected.values())


@pytest.mark.parametrize("header", ["Daily Rain (mm)", "Rain (mm)"])
def test_running_total_is_differenced(header):
    actual = read_weather(header, [0.4, 1.2, 1.2, 1.2, 1.2, 2.0, 0])
    assert actual == [None, "rain", "dry", "dry", "dry", "rain", "dry"]


@pytest.mark.parametrize("header", ["Daily Rain (mm)", "Rain (mm)"])
@pytest.mark.parametrize("code", [-9999, 999.9, 7999, 9999])
def test_missing_value_code_in_running_total_is_not_rain(header, code):
    actual = read_weather(header, [100.4, 101.2, code, 101.2, 101.2, code, 101.2, 101.2])
    assert actual == [None, "rain", None, "dry", "dry", None, "dry", "dry"]


def test_running_total_may_exceed_the_maximum_amount():
    assert read_weather("Yearly Rain (mm)", [1200.4, 1201.2, 1201.2]) == [None, "rain", "dry"]


def test_rate_is_preferred_to_totals():
    assert read_weather("Hourly Rain (mm),Weekly Rain (mm),Rain Rate (mm/hr)", ["2,9,3", "2,11,0"]) == ["rain", "dry"]


def test_pause_between_bucket_tips_is_not_dry():
    assert read_weather("Rain_mm_Tot", [0, 0.2, 0, 0, 0.2, 0], step_minutes=5) == [
        "dry",
        "rain",
        None,
        None,
        "rain",
        "dry",
    ]


def test_daily_amount_does_not_label_rain():
    assert read_weather("Rain (mm)", [4, 0, 12, 1, 0], step_minutes=1440) == [None, "dry", None, None, "dry"]


def test_ambiguous_code_is_skipped_until_its_table_is_named():
    assert "--column ww=NAME" in describe_skipped_rows(make_csv("SYNOP code", [33]))
    assert read_weather("SYNOP code", [33], options=ImportOptions(column_names={"wawa": "synop code"})) == ["fog"]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("Rain 24h (mm)", "3.5"),
        ("Cloud", "7"),
        ("Clouds", "Cu 3"),
        ("Weather code", "4"),
        ("Fog (minutes)", "20"),
        ("Remarks", "ok"),
        ("Extra", "rain at times"),
    ],
)
def test_unread_column_that_could_change_class_is_named(name, cell):
    reader = read_label_file(make_csv(f"Sky,Pressure,{name}", [f"sunny,1013,{cell}"]))
    assert reader.records[0].weather == "clear"
    assert reader.summary_lines[0].endswith(f"Not read, but may describe the weather (see --column): {name!r}")
