"""Reads what a table states outside its cells: the legend of its columns, the time zone and the date order."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, timedelta, timezone, tzinfo
from itertools import pairwise
from typing import NamedTuple

from weathercam.monitor.labels.readers.columns import normalize_name
from weathercam.monitor.timeparse.timezones import find_timezone

MAX_LINE_LENGTH = 1000
# "vis: - Visibility (m)", "# VV = zicht", and "long_name,visibility,visibility,decametres" in BADC-CSV
_LEGEND_ENTRY = re.compile(r"[#\s]*+(?:long_name,)?(?P<name>[^:=,]{1,40}?)\s*(?:[:=,]| - )[-\s]*+(?P<description>.+)")
_TIMESTAMP = re.compile(r"(?i)(?<![-+\u2212\d])\d\d?:\d\d|\d{4}-\d\d-\d\d|\b\d{4}(?:z| utc)\b")
_VISIBILITY_NOTE = re.compile(
    r"(?i)\bvisibilit\w+(?: \w+){0,3}?(?: in | units?\W+| ?[(\[])(?P<unit>(?:[\w ]|\.\d){1,30})"
)
_SPELLED_OFFSET = re.compile(r"(?i)(?:utc|gmt)(?:[ _]offset[^\d+-]{0,20}(?P<sign>[-+]?)| ?(?P<operator>[-+])) ?(?=\d)")
_SPELLED_ZONE = re.compile(r"\b(?:[A-Z][a-z]{1,12} ){1,3}Time\b")
_ZONE_TOPIC = re.compile(r"(?i)\b(?:times|time[ _]?zone|standard time)\b")
_TIME_TOPIC = re.compile(r"(?i)time|date|hour|zeit|heure|tijd|\btz\b|\b(?:utc|gmt)\b")
_STANDARD_TIME = re.compile(r"(?i)(?<![a-z])(?:lst|hnl)\b|local standard time|heure normale locale")
_LOCAL_TIME = re.compile(r"(?i)\blocal|ortszeit")
_UNIVERSAL_TIME = re.compile(r"\bUT\b|(?i:universal time|greenwich mean time)")
_ABBREVIATION = re.compile(
    r"(?<![A-Za-z])(?:(?:[ACEHMNP]|AK|A[CEW]|NZ)[SD]T|[CEW]ES?T|(?:[BIJK]|SA)ST|HKT|MSK|MES?Z)(?![A-Za-z])"
)
_ABBREVIATION_SYNONYMS = {"MEZ": "CET", "MESZ": "CEST"}
_DATE_ORDERS = {"dmy": r"dd\W?mm\W?yy", "mdy": r"mm\W?dd\W?yy", "ymd": r"yy\W?mm\W?dd"}


class ZoneStatement(NamedTuple):
    """With no field set, this states local time."""

    zone: tzinfo | None = None
    abbreviation: str = ""
    is_standard_time: bool = False


def parse_legend_entry(cells: Sequence[str]) -> dict[str, str]:
    """Return {normalized column name: description} if the row `cells` has the form of a legend entry."""
    match = _LEGEND_ENTRY.match(_join_row(cells))
    return {normalize_name(match["name"]): match["description"]} if match else {}


def list_zone_lines(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return the lines of `rows` that may state the zone of the table's times, the most explicit first."""
    lines = [_join_row(cells) for cells in rows]
    for names, values in pairwise(rows):  # a row of keys above a row of values
        settings = dict(zip(map(normalize_name, names), values, strict=False))
        if re.fullmatch(r"-?\d{1,5}", seconds := settings.get("utc offset seconds", "")) and abs(int(seconds)) < 86400:
            # Open-Meteo applies this one offset to all rows, even across a DST transition of the zone that it names.
            return [str(timezone(timedelta(seconds=int(seconds))))]
        lines += [f"time zone {settings[key]}" for key in ("timezone", "time zone") if key in settings]
    explicit_lines = [line for line in lines if _ZONE_TOPIC.search(line)]
    return explicit_lines + [line for line in lines if _TIME_TOPIC.search(line) and not contains_timestamp(line)]


def find_visibility_note(rows: Iterable[Sequence[str]]) -> str:
    """Return the words that a line such as "Visibility is in km" gives as the unit, or ""."""
    return next((match["unit"] for cells in rows if (match := _VISIBILITY_NOTE.search(_join_row(cells)))), "")


def contains_timestamp(text: str) -> bool:
    """The zone after a timestamp, as in "Exported 10:00 UTC", applies only to that timestamp."""
    return bool(_TIMESTAMP.search(text))


def find_zone_statement(texts: Iterable[str]) -> ZoneStatement | None:
    """Return the first statement in `texts`. After one of local time, later ones count unless they are UTC."""
    local_statement = None
    for text in map(_abbreviate_zone, texts):
        zone = find_timezone(text) or (UTC if _UNIVERSAL_TIME.search(text) else None)
        is_standard_time = bool(_STANDARD_TIME.search(text))
        if is_standard_time and (not zone or not zone.utcoffset(None)):
            return ZoneStatement(None if zone == UTC else zone, is_standard_time=True)
        if _LOCAL_TIME.search(text):
            local_statement = ZoneStatement()
        if zone and not (zone == UTC and local_statement is not None and not re.search(r"(?i)zone\W+(utc|gmt)", text)):
            return ZoneStatement(zone)
        if abbreviations := set(_ABBREVIATION.findall(text)):
            name = abbreviations.pop()
            # Two abbreviations, as in "PST/PDT", mean local time.
            return ZoneStatement(abbreviation="" if abbreviations else _ABBREVIATION_SYNONYMS.get(name, name))
    return local_statement


def find_date_order(caption: str) -> str | None:
    """Return the order that a caption such as "date (dd/mm/yyyy)" states."""
    return next((order for order, pattern in _DATE_ORDERS.items() if re.search(pattern, caption)), None)


def _abbreviate_zone(text: str) -> str:
    """Rewrite "UTC offset: 2" as "UTC+2", and append "EST" to "Eastern Standard Time"."""
    text = _SPELLED_OFFSET.sub(lambda match: f"UTC{match['sign'] or match['operator'] or '+'}", text)
    text = re.sub(r"(?<=UTC[-+]\d)\.5\b", ":30", text)
    initials = ("".join(word[0] for word in name.split()) for name in _SPELLED_ZONE.findall(text))
    return " ".join([text, *filter(_ABBREVIATION.fullmatch, initials)])


def _join_row(cells: Sequence[str]) -> str:
    return ",".join(cells).strip(", ")[:MAX_LINE_LENGTH]
