"""Parses the timestamps that cameras write into file and directory names."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta, timezone

from weathercam.monitor.timeparse.dates import MONTH_NAMES, DateOrder, build_date
from weathercam.monitor.timeparse.time_of_day import convert_to_24_hour
from weathercam.monitor.timeparse.timezones import parse_utc_offset

MIN_YEAR = 1970

_YEAR = r"(?:19|20)\d\d"
_SEP = r"[-_./ ]"
_MONTH_NAME = rf"(?:{'|'.join(MONTH_NAMES)})[a-z]{{0,6}}"
_DAY_OR_MONTH = rf"(?:\d\d?|{_MONTH_NAME})"
_TIME_LOOKAHEAD = r"(?:\D{0,4}\d\d){3}|[ _T]\d\d\D?\d\d(?!\d)"  # else a time and two counters could match
_DATES = (
    rf"(?P<a>{_YEAR}){_SEP}?(?P<b>\d\d){_SEP}?(?P<c>\d\d)",
    rf"(?P<a>{_YEAR}){_SEP}(?P<b>{_DAY_OR_MONTH}){_SEP}(?P<c>\d\d?)(?!\d)",
    rf"(?P<a>{_DAY_OR_MONTH}){_SEP}(?P<b>{_DAY_OR_MONTH}),?{_SEP}(?P<c>{_YEAR})",
    rf"(?P<a>\d\d)(?P<b>\d\d|{_MONTH_NAME})(?P<c>{_YEAR})",
    rf"(?P<a>\d\d)(?P<sep>{_SEP}?)(?P<b>\d\d)(?P=sep)(?P<c>\d\d)(?={_TIME_LOOKAHEAD})",
)
_SEPARATED_TIME = (
    r"(?!\d\d?_\d\d[-.:]\d\d[-.:]\d\d)"  # skips a channel number that precedes the time
    r"(?P<hour>\d\d?)[-_.:h ](?P<minute>\d\d)(?:[-_.:m ](?P<second>\d\d)s?(?:[.,]\d+)?)?(?!\d)"
)
_PACKED_TIME = r"(?P<hour>\d\d)(?P<minute>\d\d)(?:(?P<second>\d\d)(?:[.,]?\d{1,6})?)?(?!\d)"
_ZONE = (
    r"(?:[\s_-]?(?P<meridiem>[ap])m(?![a-z]))?"
    r"(?:[ _-]?(?:utc|gmt)?(?P<offset>\+\d\d?(?:[:_-]?\d\d)?|-\d\d[:_-]?\d\d|(?<=[ct])-\d\d?|(?<=:\d\d)-\d\d)(?!\d)"
    r"|(?P<utc>z|[ _-]?(?:utc|gmt))(?![a-z])"
    r"|[ _-]?(?P<abbreviation>(?-i:[A-Z]{2,3}T))(?![a-z]))?"
)
_DATE_TIME_SEP = r"(?:[-_. ,T]{0,3}| at )"
# Lookaheads, so that matches may overlap: the first may be a serial number that runs into the date.
_NAME_PATTERNS = [
    re.compile(rf"(?<!\d)(?={date_pattern}{_DATE_TIME_SEP}{time_pattern}{_ZONE})", re.IGNORECASE)
    for date_pattern in _DATES
    for time_pattern in (_SEPARATED_TIME, _PACKED_TIME)
]
_LONG_YEAR_PATTERNS, _SHORT_YEAR_PATTERNS = _NAME_PATTERNS[:-2], _NAME_PATTERNS[-2:]
# The date is in the deepest directories that have one. The time may start in directories too (Dahua: 14/30/45[R]).
_FULL_TIME = r"(?P<hour>\d\d?)(?P<sep>[-_.: ]|h)(?P<minute>\d\d)(?:(?P=sep)|m)(?P<second>\d\d)(?!\d)"
_NOT_AFTER_HOUR = r"(?<![\W_T]\d\d[-.:])(?!(?<=[\W_T]\d\d_)\d\d?_)"  # else the invalid 24-10-00 would match as 10-00
_PATH_PATTERNS = [
    re.compile(rf"^.*(?<!\d){date_pattern}(?!\d){time_pattern}{_ZONE}[^/]*$", re.IGNORECASE)
    for time_pattern in (
        rf".*/{_FULL_TIME}",
        rf".*(?<!\d){_FULL_TIME}",
        rf".*(?<!\d)(?=\d{{6}}){_PACKED_TIME}",
        r".*/(?P<hour>\d\d)/(?P<minute>\d\d)[-_./](?P<second>\d\d)(?!\d)",
        rf".*(?<!\d){_NOT_AFTER_HOUR}(?P<hour>\d\d?)[-_.:h](?P<minute>\d\d)(?P<second>)(?!\d)",
        r".*/(?P<hour>\d\d)/?(?P<minute>\d\d)(?P<second>)(?!\d)",
    )
    for date_pattern in _DATES[:-1]
]
_FULL_TIMESTAMP = re.compile(rf"(?<!\d){_YEAR}(?:{_SEP}[0-3]\d){{2}}[-_ T]\d\d(?:[-_.:]\d\d){{2}}(?!\d)")
_UNIX_TIME = re.compile(r"(?<!\d)(1\d{9}|2[01]\d{8})(?:\d{3}){0,3}(?!\d)")
_IP_ADDRESS = re.compile(r"(?<![\d.])(?:10|172|192)(?:\.\d{1,3}){3}(?![\d.])")
_ESCAPED_COLON = re.compile(r"%3[Aa]|[\uf022\uf03a]")  # percent-encoded, or remapped by Samba or WSL
_DIRECTORY_MONTH_NAME = re.compile(rf"(?<=/\d\d){_SEP}+{_MONTH_NAME}(?=/)", re.IGNORECASE)  # 2024/05 May/21
# ZoneMinder's deep storage: YY/MM/DD/HH/MM/SS/00001-capture
_NESTED_DIRECTORY_TIME = re.compile(r"(?<!\d)(\d\d|\d{4})((?:/\d\d){5})/(?:\d+-[a-z]+|snapshot|alarm)$")
_KNOWN_YEAR_FIRST = re.compile(r"image\d\d-\d\d-\d\d_\d\d-\d\d-\d\d|^[AP]\d{14}$")  # Axis; HiSilicon boards


@dataclass(frozen=True, slots=True)
class FilenameTimestamp:
    candidates: dict[DateOrder, datetime]  # the naive time under each order that gives a valid date
    offset_text: str = ""  # such as "Z", "+02:00" or "-0700"; the last could also be a sequence number
    is_certain: bool = True  # False if the digits could also be a sequence or serial number
    zone_abbreviation: str = ""  # capitals after the time, such as "CEST"

    @property
    def first_candidate(self) -> datetime:
        return next(iter(self.candidates.values()))

    @property
    def fixed_zone(self) -> timezone | None:
        """The zone of `offset_text`, or None if no real time zone has that offset."""
        if not (zone := parse_utc_offset(self.offset_text)):
            return None
        hours = zone.utcoffset(None) / timedelta(hours=1)
        return zone if -13 < hours < 15 and abs(hours) % 1 in (0, 0.5, 0.75) else None


def parse_filename_timestamp(path: str, latest: datetime) -> FilenameTimestamp | None:
    """Parse `path`, which has no suffix. Two-digit years and Unix times after `latest` are rejected."""
    path = path.replace("\\", "/")  # a zip file from Windows may unpack with backslashes in its file names
    path = _DIRECTORY_MONTH_NAME.sub("", _ESCAPED_COLON.sub(":", _IP_ADDRESS.sub("", path)))
    if nested := _NESTED_DIRECTORY_TIME.search(path):
        path = f"20{nested[1][-2:]}{nested[2].replace('/', '-')}"
    name = path.rpartition("/")[2]
    if timestamp := _find_timestamp(_LONG_YEAR_PATTERNS, name, latest):
        return timestamp
    if _FULL_TIMESTAMP.search(name):  # it has an invalid field, and a part of it must not match as another timestamp
        return None
    for digits in reversed(_UNIX_TIME.findall(name)):
        if (utc_time := datetime.fromtimestamp(int(digits), UTC)) <= latest:
            candidates = {DateOrder.YEAR_FIRST: utc_time.replace(tzinfo=None)}
            return FilenameTimestamp(candidates, offset_text="Z", is_certain=name.isdecimal())
    if (timestamp := _find_timestamp(_SHORT_YEAR_PATTERNS, name, latest)) and _KNOWN_YEAR_FIRST.search(name):
        return FilenameTimestamp({next(iter(timestamp.candidates)): timestamp.first_candidate})
    return replace(timestamp, is_certain=False) if timestamp else _find_timestamp(_PATH_PATTERNS, path, latest)


def _find_timestamp(patterns: list[re.Pattern[str]], text: str, latest: datetime) -> FilenameTimestamp | None:
    for pattern in patterns:
        for match in pattern.finditer(text):
            if candidates := _parse_candidates(match, latest):
                offset_text = "Z" if match["utc"] else match["offset"] or ""
                has_separator = match.end("hour") < match.start("minute")
                is_certain = bool(has_separator or offset_text or (match["second"] and "/" not in text))
                return FilenameTimestamp(candidates, offset_text, is_certain, match["abbreviation"] or "")
    return None


def _parse_candidates(match: re.Match[str], latest: datetime) -> dict[DateOrder, datetime]:
    fields = match["a"], match["b"], match["c"]
    year_length = max(len(field) for field in fields if field.isdecimal())
    hour = convert_to_24_hour(int(match["hour"]), match["meridiem"])
    minute, second = int(match["minute"]), int(match["second"] or 0)
    extra_days, hour = (1, 0) if (hour, minute, second) == (24, 0, 0) else (0, hour)
    candidates = {}
    for order in DateOrder:
        if len(fields[order.index("y")]) == year_length:
            with suppress(ValueError):
                day = build_date(fields, order)
                local_time = datetime.combine(day + timedelta(days=extra_days), time(hour, minute, second))
                is_recent = day.year >= 2000 and local_time.date() <= latest.date()
                if is_recent or (year_length == 4 and local_time.year >= MIN_YEAR):
                    candidates[order] = local_time
    return candidates
