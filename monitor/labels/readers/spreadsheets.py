"""Reads workbooks and delimited text as rows of strings."""

import csv
import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from xml.parsers import expat

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from weathercam.monitor.errors import StationError

DELIMITERS = ",;\t|"
MAX_UNPACKED_BYTES = 500_000_000
MAX_CELLS = 8_000_000  # from A1 to the last filled row and column; calamine allocates 32 bytes for each
_CELL_REFERENCE = re.compile(r"([A-Z]{1,9})(\d{1,12})")
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx and ods; xls

type NumberedRows = Iterator[tuple[int, list[str]]]  # (1-based line number, cells)


def read_workbook_sheets(data: bytes) -> Iterator[tuple[str, NumberedRows]]:
    """Yield the name and the rows of each visible sheet."""
    try:
        if data.startswith(b"PK"):
            _check_archive_size(zipfile.ZipFile(io.BytesIO(data)))
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for sheet in workbook.sheets_metadata:
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible:
                cells = workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
                last_row_index, last_column_index = cells.end or (0, 0)
                _check_cell_count(last_row_index + 1, last_column_index + 1)
                rows = cells.iter_rows()
                yield sheet.name, enumerate(([_format_cell(cell) for cell in row] for row in rows), start=1)
    except (CalamineError, zipfile.BadZipFile, zlib.error, expat.ExpatError, NotImplementedError) as error:
        raise StationError(f"the file cannot be read as a workbook ({error}). Save it again as xlsx or CSV.") from error


def _check_archive_size(archive: zipfile.ZipFile) -> None:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise StationError(f"the uncompressed workbook exceeds {MAX_UNPACKED_BYTES // 10**6} MB. Split it.")
    for name in archive.namelist():
        if name.lower().endswith(".xml"):
            parser = expat.ParserCreate()
            parser.StartElementHandler = _SheetExtent().handle_element
            with archive.open(name) as file:
                parser.ParseFile(file)


def _check_cell_count(row_count: int, column_count: int) -> None:
    if row_count * column_count > MAX_CELLS:
        raise StationError(
            f"a sheet extends to row {row_count:,} and column {column_count:,}, which exceeds {MAX_CELLS:,} cells. "
            "Split it, or clear stray cells."
        )


class _SheetExtent:
    """Checks the extent of the filled cells in xlsx or ods XML, before calamine allocates a dense array for it."""

    def __init__(self) -> None:
        self._row = self._column = self._row_count = self._column_count = 0

    def handle_element(self, tag: str, attributes: dict[str, str]) -> None:
        match tag.rpartition(":")[2]:
            case "c":
                self._column += 1
                if reference := _CELL_REFERENCE.fullmatch(attributes.get("r", "").upper()):
                    self._row, self._column = int(reference[2]), _parse_column_letters(reference[1])
            case "v" | "is":
                self._add_cell()
            case "row":
                self._row, self._column = _parse_count(attributes.get("r"), default=self._row + 1), 0
            case "table-cell" | "covered-table-cell":
                self._column += _parse_count(attributes.get("table:number-columns-repeated"), default=1)
                if "office:value-type" in attributes:
                    self._add_cell()
            case "table-row":
                self._row += _parse_count(attributes.get("table:number-rows-repeated"), default=1)
                self._column = 0
            case "table":
                self._row = self._row_count = self._column_count = 0

    def _add_cell(self) -> None:
        self._row_count, self._column_count = max(self._row_count, self._row), max(self._column_count, self._column)
        _check_cell_count(self._row_count, self._column_count)


def _parse_count(text: str | None, *, default: int) -> int:
    return int(text[:20]) if text and text.isdecimal() else default


def _parse_column_letters(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


def read_csv_rows(text: str, delimiter: str, *, strict: bool = True) -> NumberedRows:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line_number = 1
    try:
        for row in reader:
            yield line_number, row
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise StationError(f"line {line_number} cannot be read as CSV ({error}). Look for a stray quote.") from error


def normalize_cell(cell: str) -> str:
    """Apply NFKC normalization to `cell` and strip it."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", re.sub("(?=[¼-¾⅐-⅞])", " ", cell))  # else 1½ would become 11/2
    return cell.strip(" \t\n\0")


def _format_cell(cell: object) -> str:
    if isinstance(cell, float):
        # Six decimals, because exactly three could be parsed as a thousands group.
        return str(int(cell)) if cell.is_integer() else f"{cell:.6f}"
    if isinstance(cell, timedelta):
        return "{}:{:02}".format(*divmod(round(cell.total_seconds() / 60), 60))
    if isinstance(cell, date) and not isinstance(cell, datetime):
        return "24:00" if cell.year <= 1900 else str(cell)  # spreadsheets store 24:00 as serial date 1
    return str(cell)
