import io
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
from support.label_files import describe_skipped_rows, read_label_file, read_reports

from weathercam.monitor.errors import StationError
from weathercam.monitor.labels.readers import files, spreadsheets, table
from weathercam.monitor.labels.records import ImportOptions

CLEAN_CSV = "Date,Time,Weather,Visibility (km)\n2024-01-14,07:30,Foggy,0.4\n2024-01-15,13:00,light rain,12.5\n"
EXPECTED = [("2024-01-14T15:30:00Z", "fog", 400), ("2024-01-15T21:00:00Z", "rain", 12500)]


def build_workbook(**sheets):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN_CSV,
        "\ufeff" + CLEAN_CSV.replace("\n", "\r\n\r\n").upper(),
        "sep=;\n" + CLEAN_CSV.replace(",", ";").replace(".", ","),
        CLEAN_CSV.replace(",", "\t").replace("\n", "\r"),
        CLEAN_CSV.replace(",", " | "),
        ("Aérodrome log, 2024\nDate:,2024-02-01\n\n" + CLEAN_CSV + ",,,\nTotal,,,12.9\n").encode("cp1252"),
        CLEAN_CSV.replace(" (km)\n", "\n,,,(km)\n"),
        CLEAN_CSV.replace("Date,Time,Weather,Visibility (km)", "Obs date,Local time,Sky conditions,vis_km"),
        CLEAN_CSV.replace(" (km)", "") + "\nVisibility is given in kilometres.",
        CLEAN_CSV.replace("(km)", "(km) at 10 m"),
        CLEAN_CSV.replace("Weather", "What I saw"),
        CLEAN_CSV.replace("Weather", "Sky,Precipitation").replace("Foggy", "fog,none").replace("light", "overcast,"),
        CLEAN_CSV.replace("Weather", "Sky,Precip (mm)").replace("Foggy", "fog,0.2").replace("light rain", "rain,3"),
        "Day,Date,Time,Sky,Weather,Road condition,Vis\nSun,2024-01-14,07:30,grey,fog,wet,400 m\n"
        'Mon,2024-01-15,13:00,dull,rain,wet,"12,500 m"',
        "observed_at,weather,visibility_m\n2024-01-14T15:30:00Z,fog,400\n2024-01-15T21:00:00Z,rain,12500\n",
    ],
)
def test_file_variants_give_identical_records(content):
    assert read_reports(content) == EXPECTED


def test_workbook_with_native_dates_and_monthly_sheets_is_read():
    header = ["Date", "Time", "Conditions", "Visibility (m)"]
    data = build_workbook(
        Notes=[["Kept by the tower"]],
        January=[["Weather log"], [], header, [date(2024, 1, 14), time(7, 30), "Foggy", 100.125]],
        February=[header, [date(2024, 2, 1), timedelta(hours=24), "sunny"], [None, 930, "rain", 1200]],
        March=[["When", "Weather"], [datetime.fromisoformat("2024-03-01 00:00"), "fog"], ["2024-03-01 09:00", "fog"]],
    )
    assert read_reports(data, "UTC") == [
        ("2024-01-14T07:30:00Z", "fog", 100),
        ("2024-02-02T00:00:00Z", "clear", None),
        ("2024-02-01T09:30:00Z", "rain", 1200),
        ("2024-03-01T00:00:00Z", "fog", None),
        ("2024-03-01T09:00:00Z", "fog", None),
    ]
    assert "'Notes'" in describe_skipped_rows(data)


@pytest.mark.parametrize(
    "header_prefix",
    [
        '"Station Name","SOMEWHERE A"\n'
        '"All times are specified in Local Standard Time (LST). Add 1 hour..."\n\n"Date/Time"',
        '"Date/Time"',
        '"Date/Time (LST)"',
    ],
)
def test_environment_canada_times_are_standard_time(header_prefix):
    text = f"""\ufeff{header_prefix},"Year","Month","Day","Time","Visibility (km)","Visibility Flag","Weather"
"2024-07-01 09:00","2024","07","01","09:00","32.2","","Mostly Cloudy"
"2024-07-01 10:00","2024","07","01","10:00","4.8","","Fog"
"2024-07-01 11:00","2024","07","01","11:00","0.6","","Rain,Fog"
"2024-07-01 12:00","2024","07","01","12:00","","M","NA"
"2024-07-01 13:00","2024","07","01","13:00"
"""
    assert read_reports(text) == [
        ("2024-07-01T17:00:00Z", "overcast", 32200),
        ("2024-07-01T18:00:00Z", None, 4800),
        ("2024-07-01T19:00:00Z", "rain", 600),
    ]


def test_unknown_words_are_listed_with_word_option():
    text = "Time,Weather\n" + "2024-01-14 09:00,pea soup\n" * 2 + "2024-01-14 10:00,\x1b[1mmurky"
    assert not read_reports(text)
    assert """--word "WORDS=CLASS"): 'pea soup' (2), '\\x1b[1mmurky'""" in describe_skipped_rows(text)


def test_columns_can_be_selected_and_ignored():
    text = "Seen,Outside,Forecast,Vis\n2024-01-14 07:30,fog,rain,3"
    options = ImportOptions(column_names={"time": "seen", "weather": "Outside", "visibility": ""})
    assert read_reports(text, options=options) == [("2024-01-14T15:30:00Z", "fog", None)]


def test_row_split_by_decimal_comma_is_skipped():
    text = CLEAN_CSV.replace("0.4", "0,4")
    assert read_reports(text) == EXPECTED[1:]
    assert "more cells than the header" in describe_skipped_rows(text)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "the file is empty"),
        ("Time,Weather\n", "no rows"),
        ("a,b\n1,2", "--column"),
        (CLEAN_CSV.encode("utf-16"), "not UTF-8"),
        ("Date;Heure;Météo\n13/06/2016;07h30;brume".encode("cp1252"), "--column.*not UTF-8"),
        (CLEAN_CSV.replace("Foggy", '"'), "line 2 .* stray quote"),
        (CLEAN_CSV.replace(" (km)", ""), "--unit"),
        (build_workbook(Log=[["Time", "Weather"]])[:900], "cannot be read as a workbook"),
        (build_workbook(Log=[["a", "b"]]), "--column"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_invalid_file_error_names_file_and_cause(content, cause):
    with pytest.raises(StationError, match=f"log.csv: .*{cause}.* Nothing was imported"):
        read_label_file(content)


def test_non_utf8_file_gets_encoding_warning():
    content = CLEAN_CSV.replace("12.5", "1½")
    assert "not UTF-8" in read_label_file(content.encode("cp1252")).summary_lines[-1]
    assert "not UTF-8" not in read_label_file(content).summary_lines[-1]


def test_directory_is_rejected_with_glob_hint(tmp_path):
    with pytest.raises(StationError, match=r"is a directory.*/\*\.csv"):
        read_label_file(CLEAN_CSV).read_file(tmp_path)


@pytest.mark.parametrize(("module", "limit"), [(files, "MAX_FILE_BYTES"), (table, "MAX_ROWS")])
def test_file_over_size_limit_is_rejected(monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(StationError, match="Split it"):
        read_label_file(CLEAN_CSV)


def test_workbook_with_distant_cell_is_rejected_before_loading(monkeypatch):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    workbook.active.append(["Time", "Weather"])
    workbook.active["CA900000"] = 1
    workbook.save(file)
    monkeypatch.delattr(spreadsheets, "CalamineWorkbook")
    with pytest.raises(StationError, match="row 900,000 and column 79"):
        read_label_file(file.getvalue())


def test_ods_with_repeated_cells_is_rejected_before_loading(monkeypatch):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        row = '<table:table-cell table:number-columns-repeated="90" office:value-type="float"/>'
        archive.writestr("content.xml", f'<table:table-row table:number-rows-repeated="99999">{row}</table:table-row>')
    monkeypatch.delattr(spreadsheets, "CalamineWorkbook")
    with pytest.raises(StationError, match="row 99,999 and column 90"):
        read_label_file(file.getvalue())
