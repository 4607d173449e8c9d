import pytest

from weathercam.monitor.errors import StationError
from weathercam.monitor.labels.readers.visibility import METRES_PER_UNIT, find_unit, parse_visibility_column
from weathercam.monitor.labels.records import ImportOptions


@pytest.mark.parametrize(
    ("unit", "cells", "expected_m"),
    [
        ("m", ["848", "0", "1,200", "12 000", "8.5e2", "9999"], [848, 0, 1200, 12000, 850, 9999]),
        ("m", ["848.000", "50.000"], [848, 50]),
        ("m", ["848,5", "1.200", "12.000,5"], [848, 1200, 12000]),
        ("m", ["12,000.5", "1,200"], [12000, 1200]),
        ("km", ["0,4", "1,200", "12"], [400, 1200, 12000]),
        ("km", ["1.200", ".5"], [1200, 500]),
        ("mi", ["10.00", "1/4", "1 1/2", "M1/4SM", "P6SM", "10+"], [16093, 402, 2414, 402, 9656, 16093]),
        (None, ["400 m", "2km", "3 Miles", ">10 km", "10km+", "<1 km"], [400, 2000, 4828, 10000, 10000, 999]),
        ("m", [">2000", "<3000", "2000 or more"], [None, None, None]),
    ],
)
def test_visibility_is_converted_to_metres(unit, cells, expected_m):
    assert list(parse_visibility_column(cells, unit, ImportOptions()).values()) == expected_m


def test_missing_value_codes_and_words_are_ignored():
    assert (
        parse_visibility_column(["-9999", "99999", "1e9", "inf", "good", "5 furlongs", "1.2.3"], "m", ImportOptions())
        == {}
    )


def test_unit_is_required_and_file_overrides_option():
    with pytest.raises(StationError, match="--unit"):
        parse_visibility_column(["5"], None, ImportOptions())
    assert parse_visibility_column(["5", "400 m"], None, ImportOptions(unit="km")) == {"5": 5000, "400 m": 400}
    assert parse_visibility_column(["5"], "m", ImportOptions(unit="km")) == {"5": 5}


def test_ambiguous_point_requires_decimal_option():
    with pytest.raises(StationError, match="--decimal"):
        parse_visibility_column(["1.200", "800"], "m", ImportOptions())
    assert parse_visibility_column(["1.200"], "m", ImportOptions(decimal_mark="comma")) == {"1.200": 1200}


def test_unit_is_found_in_column_name():
    names = ["visibility_m", "Vis [KM]", "Visibility (nautical miles)", "vsby", "Visibility"]
    assert [find_unit(name) for name in names] == ["m", "km", "nautical", "vsby", None]


@pytest.mark.parametrize(
    ("name", "unit"),
    [("Vis (100 m)", "hm"), ("Vis (tens of metres)", "dam"), ("Vis code", "code"), ("MOR 10 min (m)", "m")],
)
def test_scale_or_code_is_found_in_column_name(name, unit):
    assert METRES_PER_UNIT.get(find_unit(name), "code") == METRES_PER_UNIT.get(unit, "code")


def test_visibility_codes_are_decoded():
    cells = ["00", "9", "50", "53", "80", "84", "94"]
    actual = parse_visibility_column(cells, "code", ImportOptions())
    assert list(actual.values()) == [50, 900, 5000, None, 30_000, 50_000, 1000]
    with pytest.raises(StationError, match="not a code"):
        parse_visibility_column(["2500"], "code", ImportOptions())


def test_metres_read_as_kilometres_are_rejected():
    with pytest.raises(StationError, match="Check the unit"):
        parse_visibility_column(["150", "900", "20000"], "km", ImportOptions())
