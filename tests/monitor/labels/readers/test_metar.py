from datetime import date

import pytest
from support.label_files import read_reports

from weathercam.monitor.errors import StationError
from weathercam.monitor.labels.records import ImportOptions

MARCH = ImportOptions(month=date(2024, 3, 1))


@pytest.mark.parametrize(
    ("groups", "weather", "metres"),
    [
        ("20SM FEW030 SCT200", "clear", 32187),
        ("10SM CLR", "clear", 16093),
        ("9999 FEW010 BKN250", "overcast", 10000),
        ("1/4SM R08R/1200FT FG VV002", "fog", 402),
        ("M1/4SM FZFG VV001", "fog", 402),
        ("0600 -DZ FG OVC001", "rain", 600),
        ("1 1/2SM -RASN BR OVC008", "snow", 2414),
        ("3000 BR OVC004", "overcast", 3000),
        ("0800 FU OVC004", None, 800),
        ("8000 VCSH VCFG SCT020", "clear", 8000),
        ("6000 BCFG MIFG FEW001", "clear", 6000),
        ("5SM BLSN BKN020", "overcast", 8047),
        ("5SM UP OVC020", None, 8047),
        ("9999 // OVC020///", None, 10000),
        ("//// BKN020", "overcast", None),
        ("0300 FG //////", "fog", 300),
        ("0300 FZFG VV///", "fog", 300),
        ("3000 SHRAGS BKN015CB", "rain", 3000),
        ("3000 TSGS BKN015CB", None, 3000),
        ("3000 -SHGS BKN015", "snow", 3000),
        ("4SM +VCTSRA FEW030", "rain", 6437),
        ("9999 SCT015 ///040", None, 10000),
        ("9999 FEW015 //////TCU", None, 10000),
        ("9999 BKN015 //////CB", "overcast", 10000),
        ("9999 FEW015///", "clear", 10000),
        ("3000 HZ VV015", None, 3000),
        ("1500 DS FEW040", None, 1500),
        ("8000 VCSS FEW040", "clear", 8000),
        ("CAVOK", None, 10000),
        ("9999 TS SCT030CB", "clear", 10000),
    ],
)
def test_present_weather_and_visibility_are_decoded(groups, weather, metres):
    report = f"METAR CYVR 141500Z 09005KT {groups} 08/M01 Q1013 RERA TEMPO 0300 +RA FG RMK SN="
    assert read_reports(report, options=MARCH) == [("2024-03-14T15:00:00Z", weather, metres)]


def test_trend_is_ignored_without_temperature_group():
    assert read_reports("EGLL 141520Z AUTO 24010KT 9999 NCD BECMG 4000 RA", options=MARCH)[0][1:] == ("clear", 10000)


@pytest.mark.parametrize(
    "text",
    [
        "2024/03/31 23:55\nCYVR 312355Z 00000KT 0200 FG\n   VV001 05/05\n\n"
        "2024/03/31 23:59\nCYVR 010000Z 00000KT 9999 FEW100",
        "# Ogimet\n202403312355 METAR CYVR 312355Z 00000KT 0200 FG VV001=\n"
        "202404010000 SPECI CYVR 010000Z 00000KT 9999 FEW100=\n"
        "202404010040 TAF CYVR 010040Z 0101/0206 00000KT 0100 FG=",
        "CYVR,2024,03,31,23,55,METAR CYVR 312355Z 00000KT 0200 FG=\n"
        "CYVR,2024,04,01,00,00,METAR CYVR 010000Z 00000KT 9999 FEW100=",
    ],
)
def test_raw_report_is_dated_by_preceding_date(text):
    assert read_reports(text) == [("2024-03-31T23:55:00Z", "fog", 200), ("2024-04-01T00:00:00Z", "clear", 10000)]


@pytest.mark.parametrize("step", [1, -1])
def test_undated_reports_require_month_and_roll_over(step):
    text = "\n".join(
        [f"CYVR {timestamp}Z 00000KT 0200 FG" for timestamp in ("021200", "301200", "311200", "011200")][::step]
    )
    with pytest.raises(StationError, match="--month"):
        read_reports(text)
    assert [timestamp[5:10] for timestamp, _, _ in read_reports(text, options=MARCH)] == [
        "03-02",
        "03-30",
        "03-31",
        "04-01",
    ]


def test_multiple_stations_require_station_option():
    text = "KSEA 141453Z 00000KT 10SM CLR\nKBFI 141455Z 00000KT 1/4SM FG"
    with pytest.raises(StationError, match="--station"):
        read_reports(text, options=MARCH)
    assert read_reports(text, options=ImportOptions(month=MARCH.month, station_id="kbfi")) == [
        ("2024-03-14T14:55:00Z", "fog", 402)
    ]


def test_mesonet_defaults_to_utc_and_miles_and_ignores_accumulation():
    text = """#DEBUG: Format Typ    -> comma
#DEBUG: Time Period   -> 2024-03-14 00:00:00+00:00 2024-03-15 00:00:00+00:00
station,valid,p01i,vsby,skyc1,skyc2,skyc3,skyc4,wxcodes
SEA,2024-03-14 14:53,0.12,10.00,FEW,BKN,M,M,M
SEA,2024-03-14 15:53,T,0.25,///,null,null,null,FG
SEA,2024-03-14 16:53,0.00,,SCT,,,,-RA BR
SEA,2024-03-14 17:53,M,M,M,M,M,M,M
Total,,0.12
"""
    assert read_reports(text) == [
        ("2024-03-14T14:53:00Z", "overcast", 16093),
        ("2024-03-14T15:53:00Z", "fog", 402),
        ("2024-03-14T16:53:00Z", "rain", None),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "#DEBUG: Time Zone     -> America/Chicago\nstation\tvalid\tvsby\twxcodes\nDSM\t2024-03-31 20:54\t0.25\tFG",
        "station,valid,vsby,metar\nDSM,2024-03-31 20:54,0.25,KDSM 010154Z 00000KT 1/4SM FG VV001 05/05 A2992",
    ],
)
def test_mesonet_file_in_local_time_is_converted(text):
    assert read_reports(text) == [("2024-04-01T01:54:00Z", "fog", 402)]
