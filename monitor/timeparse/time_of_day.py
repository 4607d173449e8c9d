"""Parses times of day and time ranges in table cells."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

MAX_CELL_LENGTH = 100
_TIME_SUFFIX = r"""
    (?: \ ?(?P<meridiem>[ap])(?:\.?m\.?)?(?![a-z]) )?
    (?: \ ?(?:hrs?|h|uhr|local|lt|l)(?![a-z]) )?
    (?: \ ?\(?(?P<zone> (?:utc|gmt)?[-+]\d\d?(?::?\d\d)?(?![\d:]) | z(?![a-z]) | (?:utc|[a-z]{1,3}t)$ | utc|gmt )\)? )?
"""
_TIME_WITH_DATE = re.compile(
    r"""(?:(?<=\d)t|\bat\ )? (?<![\d:.+]) (?P<hour>\d{1,2})
        (?: (?: [:h] | (?<=\d{4}\ \d\d)\.? | (?<=\d{4}\ \d)\. ) (?P<minute>[0-5]\d)(?!\.\d\d\.)
            (?: :(?P<second>[0-5]\d)(?:[.,]\d+)? )? (?!\d)
          | (?=\ ?[ap]\.?m) )"""
    + _TIME_SUFFIX,
    re.VERBOSE,
)
_TIME_ONLY = re.compile(
    r"(?P<hour>\d{1,2}?) (?: [:.h]?(?P<minute>[0-5]\d) (?:[:.](?P<second>[0-5]\d)(?:\.\d+)?)? )?" + _TIME_SUFFIX,
    re.VERBOSE,
)
_TIME_RANGE = re.compile(
    r"""(?P<start> (?P<date>.*\d,?\ )? (?P<from>\d\d?) (?P<minutes>(?P<sep>[:.h]?)\d\d)? (?P<meridiem>\ ?[ap]m)? )
        \ ?(?:-|\u2013|to)\ ?
        (?P<end> (?P<to>\d\d?) (?(minutes)(?P=sep)\d\d) (?(meridiem)\ ?[ap]m) )""",
    re.VERBOSE | re.IGNORECASE,
)
# The offset is sufficient in "+0200 CEST", "+0200 (Central European Summer Time)" and "+02:00[Europe/Paris]".
_NAME_AFTER_OFFSET = re.compile(r"(?:(?<=[-+]\d{4})|(?<=[-+]\d\d:\d\d))(?: (?:utc|[a-z]{2,4}t)| ?[(\[].*[)\]])$")
_NAMED_TIMES = {"noon": "12:00", "12 noon": "12:00", "midday": "12:00"}
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001


class TimeOfDay(NamedTuple):
    since_midnight: timedelta
    zone_name: str | None = None


class TimestampParts(NamedTuple):
    date_text: str = ""  # unparsed, because the date order depends on the whole column
    time: TimeOfDay | None = None


def split_date_and_time(text: str) -> TimestampParts:
    text = _expand_numeric_timestamp(_NAME_AFTER_OFFSET.sub("", text.lower()[:MAX_CELL_LENGTH]))
    if (match := _TIME_WITH_DATE.search(text)) and (time := _build_time_of_day(*match.groups())):
        return TimestampParts(f"{text[: match.start()]} {text[match.end() :]}".strip(" ,-_@"), time)
    return TimestampParts(text)


def parse_time_of_day(text: str) -> TimeOfDay | None:
    """Parse a time without a date. This also accepts "0730", "7.30" and a bare hour."""
    match = _TIME_ONLY.fullmatch(_NAMED_TIMES.get(text.lower(), text.lower()))
    return _build_time_of_day(*match.groups()) if match else None


def split_time_ranges(cells: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split `cells` such as "09:00-11:00" into starts and ends. The end is "" for a cell that is not a range."""
    matches = [_TIME_RANGE.fullmatch(cell[:MAX_CELL_LENGTH]) for cell in cells]
    # After a date, -07:00 may be a UTC offset. The column holds ranges only if most end at a later hour.
    is_ascending = [not match["date"] or int(match["to"]) >= int(match["from"]) for match in matches if match]
    if 2 * sum(is_ascending) <= len(is_ascending):
        return list(cells), [""] * len(cells)
    starts = [match["start"] if match else cell for match, cell in zip(matches, cells, strict=True)]
    return starts, [match["end"] if match else "" for match in matches]


def convert_to_24_hour(hour: int, meridiem: str | None) -> int:
    """Apply `meridiem` ("a" or "p", in either case) to an `hour` of at most 12."""
    if not meridiem or hour > 12:
        return hour
    return hour % 12 + (12 if meridiem.lower() == "p" else 0)


def _expand_numeric_timestamp(text: str) -> str:
    """Rewrite a spreadsheet serial date, a Unix time or a packed YYYYMMDDhh[mm] in ISO 8601 form."""
    if re.fullmatch(r"[2-7]\d{4}[.,]\d+", text):
        return str(_SPREADSHEET_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86400)))
    if re.fullmatch(r"[2-7]\d{4}", text):
        return str((_SPREADSHEET_EPOCH + timedelta(days=int(text))).date())
    if match := re.fullmatch(r"(1[0-8]\d{8}|[12]\d{9}(?=\d{3}$))(?:\d{3}|\.\d+)?", text):
        return datetime.fromtimestamp(int(match[1]), UTC).isoformat(" ")
    if match := re.fullmatch(r"((?:19|20)\d{6})[t _-]?([0-2]\d)(?::([0-5]\d))?(z?)", text):
        return f"{match[1]} {match[2]}:{match[3] or '00'}{match[4]}"
    return re.sub(r"^(\d{8}|\d{4}-\d\d-\d\d(?=\D))[t _-]?(\d\d)-?(\d\d)(?:-?\d\d)?(?=z?$)", r"\1 \2:\3", text)


@lru_cache(maxsize=4096)
def _build_time_of_day(
    hour: str, minute: str | None, second: str | None, meridiem: str | None, zone_name: str | None
) -> TimeOfDay | None:
    hours = convert_to_24_hour(int(hour), meridiem)
    since_midnight = timedelta(hours=hours, minutes=int(minute or 0), seconds=int(second or 0))
    is_valid = since_midnight <= timedelta(hours=24) and not (meridiem == "a" and hours > 12)
    return TimeOfDay(since_midnight, zone_name) if is_valid else None
