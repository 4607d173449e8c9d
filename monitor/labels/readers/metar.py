"""Decodes METAR aerodrome weather reports."""

import re
import warnings
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from dateutil.relativedelta import relativedelta
from metar.Metar import Metar

from weathercam.monitor.errors import StationError

MAX_REPORT_LENGTH = 1000
_HEADER = re.compile(r"\b(?P<station>[A-Z][A-Z0-9]{3}) (?P<day>[0-3]\d)(?P<hour>[01]\d|2[0-3])(?P<minute>[0-5]\d)Z")
_FORECAST = re.compile(r"\bTAF\b|\dZ \d{4}/\d{4} ")
_FULL_DATE = re.compile(r"\b((?:19|20)\d\d)[-/,]?(\d\d)[-/,]?(\d\d)(?:\d{4}|\b|T)")
# The groups from the temperature on (trends, remarks) do not describe the present weather at the station.
_TRAILING_GROUPS = re.compile(r" (?:M?\d\d/(?:M?\d\d)?|RMK|TEMPO|BECMG|NOSIG|INTER|FM\d{4,6})(?: .*|$)")
_MISSING_VISIBILITY = re.compile(r" ////(?:SM|NDV)?(?= |$)")  # python-metar would parse this as 10 km
_SKY_COVERS = ("VV", "OVC", "BKN", "SCT", "FEW", "CLR", "NCD", "NSC")  # in descending order of cover
_SKY_OBSCURATIONS = ("FU", "HZ", "DU", "SA", "VA")  # smoke, haze, dust, sand, volcanic ash
_UNKNOWN_LAYER = re.compile(r" ///(?:\d{3}|///|(?= |$|CB|TCU))")
_NUMERIC_CODES = re.compile(r":\d+s?|(?<!\S)[\d.]+s?(?!\S)")
_IGNORED_DESCRIPTORS = ("MI", "BC", "PR", "DR", "BL")  # shallow, patches, partial, drifting, blowing


class Conditions(NamedTuple):
    weather: str  # such as "RA BR OVC"
    visibility: str  # such as "800 meters"


class RawReport(NamedTuple):
    line_number: int
    station_id: str
    date_text: str  # YYYY-MM-DD, or "" if unknown
    text: str


def contains_metar(text: str) -> bool:
    return bool(_HEADER.search(text.upper()))


def normalize_station_id(name: str) -> str:
    """Return the Mesonet's ID, which omits the K of airports in the contiguous United States: KSEA is SEA."""
    name = name.strip().upper()
    return name[1:] if len(name) == 4 and name.startswith("K") else name


@lru_cache(maxsize=4096)
def parse_conditions(groups: str) -> Conditions:
    """Extract the present weather and the visibility from the `groups` that follow a report's time."""
    groups = " " + " ".join(groups[:MAX_REPORT_LENGTH].rstrip("= ").split())
    groups = _MISSING_VISIBILITY.sub("", _TRAILING_GROUPS.sub("", groups))
    with warnings.catch_warnings(action="ignore"):  # python-metar warns of each national group that it skips
        report = Metar(f"XXXX 010000Z{groups}", month=1, year=2000, strict=False)
    codes = ["CAVOK"] if "CAVOK" in groups else []
    is_sky_hidden = False
    for intensity, descriptor, precipitation, obscuration, other in report.weather:
        precipitation = precipitation or ""
        # In VCTSRA only the thunder is in the vicinity.
        is_nearby = "VC" in (intensity or "") and not (descriptor == "TS" and precipitation)
        is_sky_hidden |= not is_nearby and (descriptor == "BL" or obscuration in _SKY_OBSCURATIONS)
        if not is_nearby and descriptor not in _IGNORED_DESCRIPTORS:
            if "RA" in precipitation or descriptor == "TS":
                precipitation = precipitation.replace("GS", "GR")  # small hail, not snow pellets
            # An automatic station reports "//" if it cannot detect precipitation. UP is "unknown precipitation".
            precipitation = "UP" if precipitation == "//" else precipitation.replace("/", "")
            codes += re.findall("..", precipitation + (obscuration or "") + (other if other in ("SS", "DS") else ""))
    cover = next((cover for cover in _SKY_COVERS if cover in {layer[0] for layer in report.sky}), "")
    # A layer of unknown cover could be broken, and VV in smoke or dust says nothing about cloud.
    is_unknown = is_sky_hidden if cover == "VV" else cover not in ("OVC", "BKN") and _UNKNOWN_LAYER.search(groups)
    codes += [cover] if cover and not is_unknown else []
    return Conditions(" ".join(codes), report.vis.string("M") if report.vis else "")


def parse_weather_groups(cells: Iterable[str]) -> str:
    """Return `Conditions.weather` for `cells` that hold only the weather and cloud groups of a report."""
    # Local Climatological Data adds numbers, and repeats the weather for each sensor: "-RA:02 BR:1 |RA BR |RA".
    blocks = (next(filter(str.strip, cell.upper().split("|")), "") for cell in cells)
    return parse_conditions(_NUMERIC_CODES.sub("", " ".join(blocks))).weather


def decode_metar(text: str, approximate_time: datetime) -> tuple[datetime, Conditions] | None:
    """Return the report's time and conditions, or None unless it is within a day of `approximate_time`."""
    if not (header := _HEADER.search(text)) or _FORECAST.search(text):
        return None
    for day_offset in (0, -1, 1):
        if (day := approximate_time + timedelta(days=day_offset)).day == int(header["day"]):
            observed_at = day.replace(hour=int(header["hour"]), minute=int(header["minute"]), second=0)
            return observed_at, parse_conditions(text[header.end() :])
    return None


def extract_metar_reports(text: str, first_month: date | None) -> list[RawReport]:
    """Return the reports in `text`, dated by their line or the previous one (NOAA, Ogimet), or from `first_month`."""
    reports: list[RawReport] = []
    previous_line = ""
    for line_number, line in enumerate(text.upper().splitlines(), start=1):
        if header := _HEADER.search(line):
            match = _FULL_DATE.search(line[: header.start()]) or _FULL_DATE.search(previous_line)
            date_text = "-".join(match.groups()) if match else ""
            reports.append(RawReport(line_number, header["station"], date_text, line.strip()))
        elif reports and line.startswith((" ", "\t")) and len(reports[-1].text) < MAX_REPORT_LENGTH:
            reports[-1] = reports[-1]._replace(text=f"{reports[-1].text} {line.strip()}")
        previous_line = "" if header else line.strip() or previous_line
    if all(report.date_text for report in reports):
        return reports
    if not first_month:
        raise StationError("a METAR has no month. Specify that of the oldest report, as in --month 2026-01.")
    return _assign_dates(reports, first_month)


def _assign_dates(reports: list[RawReport], month: date) -> list[RawReport]:
    """Return `reports` oldest first and dated, advancing `month` whenever the day of the month wraps around."""
    times = [header.group("day", "hour", "minute") for report in reports if (header := _HEADER.search(report.text))]
    if sum((current < previous) - (current > previous) for previous, current in pairwise(times)) > 0:
        reports, times = reports[::-1], times[::-1]
    dated_reports, previous_day = [], 0
    for report, (day, _, _) in zip(reports, times, strict=True):
        if int(day) < previous_day - 15:
            month += relativedelta(months=1)
        previous_day = int(day)
        dated_reports.append(report._replace(date_text=report.date_text or f"{month:%Y-%m}-{day}"))
    return dated_reports
