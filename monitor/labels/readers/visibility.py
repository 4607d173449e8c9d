"""Parses visibility cells into metres."""

import re
from collections.abc import Iterable

from weathercam.monitor.common.formatting import quote_value
from weathercam.monitor.errors import StationError
from weathercam.monitor.labels.readers.code_tables import VISIBILITY_M_BY_CODE
from weathercam.monitor.labels.records import ImportOptions
from weathercam.recognition.classes import FOG_BELOW_M, NOT_FOG_FROM_M

METRES_PER_UNIT = {
    **dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0),
    **dict.fromkeys(("dam", "decametre", "decametres", "decameter", "decameters"), 10.0),
    **dict.fromkeys(("hm", "hectometre", "hectometres", "hectometer", "hectometers"), 100.0),
    **dict.fromkeys(("km", "kms", "kilometre", "kilometres", "kilometer", "kilometers"), 1000.0),
    **dict.fromkeys(("mi", "sm", "mile", "miles", "vsby"), 1609.344),
    **dict.fromkeys(("nm", "nmi", "nautical"), 1852.0),
    **dict.fromkeys(("ft", "feet"), 0.3048),
    **dict.fromkeys(("yd", "yds", "yards"), 0.9144),
}
CODE_UNIT = "code"  # WMO table 4377
MAX_VISIBILITY_M = 200_000  # a larger value is a logger's missing-value code, or in another unit
_VISIBILITY = re.compile(
    r"""(?: (?P<above> >=?|≥|p|over|above|(?:more|greater)\ than) | (?P<below> <=?|≤|m|under|below|less\ than) )?\ ?
        (?: (?:(?P<integer>\d{1,2})\ )? (?P<numerator>\d{1,2}) [/\u2044] (?P<denominator>[1-9]\d?)
          | (?P<number> [.,]?\d[\d.,]{0,20} (?:[ ']\d{3})? (?:e[-+]?\d\d?)? ) )
        (?P<plus>\+)? \ ? (?P<unit>[a-z]+)? (?P<more>\ ?\+|\ or\ more)?""",
    re.VERBOSE,
)
_SCALE = re.compile(
    r"(?:^|[(\[,]|\b(?:in|of|x)) ?(?P<factor>0[.,]0?1|10{1,3}|tenths|tens|hundreds)(?:s| of)? ?(?P<unit>[a-z]+)\b"
)
_MISSING_VALUE = re.compile(r"9{3,}(?:[.,]\d+)?")
_SCALE_FACTORS = {"tenths": "0.1", "tens": "10", "hundreds": "100"}
_CODE = re.compile(r"\bcode[ds]?\b|4377|\b0?0 ?=.*\b0?1 ?=")  # the last is a legend that lists codes
_DECIMAL_MARKS = {"point": ".", "comma": ","}
_AMBIGUOUS_GROUPING = re.compile(r"(?:[1-9]\d?|1\d\d)[.,]\d{3}")  # either mark could be a thousands separator


def find_unit(column_name: str) -> str | None:
    """Return the unit in a column name such as "Visibility (km)"."""
    text = re.sub(r"\bat \d+ ?m\b", "", column_name.lower().replace("_", " "))  # the height of the sensor
    if _CODE.search(text):
        return CODE_UNIT
    if (match := _SCALE.search(text)) and match["unit"] in METRES_PER_UNIT:
        factor = float(_SCALE_FACTORS.get(match["factor"], match["factor"]).replace(",", "."))
        unit_m = factor * METRES_PER_UNIT[match["unit"]]
        if unit := next((name for name, metres in METRES_PER_UNIT.items() if metres == unit_m), None):
            return unit
        raise StationError(
            f"the visibility unit {quote_value(match[0])} is not supported. Convert the column to metres."
        )
    units = [word for word in re.findall(r"[a-z]+", text.replace("visibility", "")) if word in METRES_PER_UNIT]
    return "nautical" if "nautical" in units else next(reversed(units), None)


def find_column_unit(name: str, description: str, default_unit: str | None) -> str | None:
    """Return the unit that a column's `name` or `description` states, else `default_unit`. VV is a SYNOP code."""
    units = [find_unit(name), find_unit(description)]
    stated_units = [unit for unit in units if unit and unit != "vsby"]  # "vsby" only implies miles
    return next(iter(stated_units), units[0] or default_unit or (CODE_UNIT if name.lower() == "vv" else None))


def parse_visibility_column(cells: Iterable[str], unit: str | None, options: ImportOptions) -> dict[str, int | None]:
    """Map each of `cells` that is a visibility to metres, or to None if it is an inconclusive bound."""
    matches = {cell: match for cell in dict.fromkeys(cells) if (match := _VISIBILITY.fullmatch(cell.lower()))}
    default_mark = _DECIMAL_MARKS.get(options.decimal_mark or "")
    decimal_mark = _infer_decimal_mark(match["number"] or "" for match in matches.values()) or default_mark
    metres_by_cell: dict[str, int | None] = {}
    excessive_cells = []
    for cell, match in matches.items():
        if not (cell_unit := match["unit"] or unit or options.unit):
            raise StationError(f"the visibility {quote_value(cell)} has no unit. Specify --unit m, km or mi.")
        if cell_unit == CODE_UNIT:
            metres_by_cell[cell] = _decode_visibility_code(cell)
            continue
        try:
            distance_m = _parse_number(match, METRES_PER_UNIT[cell_unit], decimal_mark) * METRES_PER_UNIT[cell_unit]
        except KeyError, ValueError:
            continue
        if distance_m <= MAX_VISIBILITY_M and match["number"] != "99999":
            metres_by_cell[cell] = _apply_bound(round(distance_m), match)
        elif not _MISSING_VALUE.fullmatch(cell):
            excessive_cells.append(cell)
    if len(excessive_cells) > max(len(metres_by_cell), 1):
        raise StationError(
            f"most visibilities, such as {quote_value(excessive_cells[0])}, exceed {MAX_VISIBILITY_M // 1000} km. "
            "Check the unit."
        )
    return metres_by_cell


def _decode_visibility_code(cell: str) -> int | None:
    if not (match := re.fullmatch(r"(\d\d?)(?:[.,]0+)?", cell)):
        raise StationError(f"the visibility {quote_value(cell)} is not a code of WMO table 4377. State its unit.")
    return VISIBILITY_M_BY_CODE.get(int(match[1]))


def _infer_decimal_mark(numbers: Iterable[str]) -> str | None:
    marks = {
        marks[-1] for text in numbers if not _AMBIGUOUS_GROUPING.fullmatch(text) and (marks := re.findall("[.,]", text))
    }
    return marks.pop() if len(marks) == 1 else None


def _parse_number(match: re.Match[str], unit_m: float, decimal_mark: str | None) -> float:
    if match["numerator"]:
        return int(match["integer"] or 0) + int(match["numerator"]) / int(match["denominator"])
    text = re.sub("[ ']", "", match["number"])
    if _AMBIGUOUS_GROUPING.fullmatch(text) and unit_m <= 1:
        if "." in text and not decimal_mark:
            raise StationError(
                f"the point in the visibility {quote_value(text)} could be a decimal mark or a thousands separator. "
                "Specify the decimal mark with --decimal point or --decimal comma."
            )
        if (decimal_mark or ".") not in text:
            return float(re.sub("[.,]", "", text))
    return float(re.sub(r"[.,](?=\d{3}[.,])", "", text).replace(",", "."))


def _apply_bound(metres: int, match: re.Match[str]) -> int | None:
    """Accept a bound such as "<1 km" as a value only if its entire range is fog, or its entire range is not fog."""
    if match["above"] or match["plus"] or match["more"]:
        return metres if metres >= NOT_FOG_FROM_M else None
    if match["below"]:
        return min(metres, FOG_BELOW_M - 1) if metres <= FOG_BELOW_M else None
    return metres
