"""Reads label records from CSV, workbook and raw METAR files."""

from collections.abc import Iterator
from datetime import tzinfo
from itertools import islice
from pathlib import Path

from weathercam.monitor.common.formatting import quote_value
from weathercam.monitor.errors import StationError
from weathercam.monitor.labels.readers import metar, spreadsheets
from weathercam.monitor.labels.readers.columns import Column
from weathercam.monitor.labels.readers.rows import RowParser
from weathercam.monitor.labels.readers.table import HEADER_SEARCH_ROWS, Table, find_header, read_table
from weathercam.monitor.labels.records import ImportOptions, LabelRecord, SkipCounter
from weathercam.monitor.labels.vocabulary import Vocabulary

MAX_FILE_BYTES = 200_000_000
FORMAT_SAMPLE_LENGTH = 100_000  # characters examined to detect the delimiter and the format
NOT_UTF8 = "It is not UTF-8, so accents and signs such as ½ are lost. If they matter, save it as CSV UTF-8 or xlsx."
NO_HEADER = (
    "no rows were found under a header that names both a time (such as observed_at, or Date and Time) and a "
    "weather, rain or visibility. Name the columns with --column, as in "
    '--column time="Seen" --column weather="Outside".'
)


class LabelReader:
    """Accumulates the records of one import, a summary line for each table, and the counts of skipped input."""

    def __init__(self, camera_zone: tzinfo, options: ImportOptions) -> None:
        self.records: list[LabelRecord] = []
        self.summary_lines: list[str] = []
        self.skipped = SkipCounter()
        self._camera_zone, self._options = camera_zone, options
        self._vocabulary = Vocabulary(options.phrase_classes)

    def read_file(self, path: Path) -> None:
        if path.is_dir():
            raise StationError(f"{path} is a directory. Specify the files in it, as in {path / '*.csv'}")
        try:
            with path.open("rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            raise StationError(f"{path} cannot be read: {error.strerror}.") from error
        self.read_bytes(str(path), data)

    def read_bytes(self, source_name: str, data: bytes) -> None:
        encoding_warning = ""
        try:
            if len(data) > MAX_FILE_BYTES:
                raise StationError(f"the file exceeds {MAX_FILE_BYTES // 10**6} MB. Split it.")
            if data.startswith(spreadsheets.WORKBOOK_SIGNATURES):
                tables = self._read_workbook_tables(data)
            else:
                text = data.decode("utf-8-sig", errors="replace")
                encoding_warning = f" {NOT_UTF8}" if "\ufffd" in text and "\0" not in text else ""
                tables = iter([("", self._read_text_table(text))])
            for name_suffix, table in tables:
                parser = RowParser(table, self._camera_zone, self._options, self._vocabulary, self.skipped)
                self.records += parser.parse_records()
                self.summary_lines.append(f"{source_name}{name_suffix}: {parser.describe_table()}")
            if encoding_warning:
                self.summary_lines.append(f"{source_name}:{encoding_warning}")
        except StationError as error:
            raise StationError(f"{source_name}: {error}{encoding_warning} Nothing was imported.") from error

    def _read_workbook_tables(self, data: bytes) -> Iterator[tuple[str, Table]]:
        has_table = False
        for sheet_name, rows in spreadsheets.read_workbook_sheets(data):
            if (table := read_table(rows, self._options, self._vocabulary, self.skipped)) and table.line_numbers:
                has_table = True
                yield f", sheet {quote_value(sheet_name)}", table
            else:
                self.skipped.add("sheets with no table of weather", quote_value(sheet_name))
        if not has_table:
            raise StationError(NO_HEADER)

    def _read_text_table(self, text: str) -> Table:
        sample = text[:FORMAT_SAMPLE_LENGTH]
        for delimiter in sorted(spreadsheets.DELIMITERS, key=sample.count, reverse=True):
            sample_rows = islice(spreadsheets.read_csv_rows(sample, delimiter, strict=False), HEADER_SEARCH_ROWS)
            if find_header([cells for _, cells in sample_rows], self._options, self._vocabulary):
                rows = spreadsheets.read_csv_rows(text, delimiter)
                if table := read_table(rows, self._options, self._vocabulary, self.skipped):
                    return table
        if metar.contains_metar(sample):
            reports = metar.extract_metar_reports(text, self._options.month)
            line_numbers, station_ids, dates, texts = map(list, zip(*reports, strict=True))
            cells_by_role = {"station": station_ids, "date": dates, "metar": texts}
            columns = {role: [Column("", cells=cells)] for role, cells in cells_by_role.items()}
            return Table(line_numbers, columns, zone_lines=["UTC"])
        if not sample.strip():
            raise StationError("the file is empty.")
        raise StationError("the file is not UTF-8 text. Save it as CSV UTF-8 or xlsx." if "\0" in sample else NO_HEADER)
