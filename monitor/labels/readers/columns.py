"""Infers the role of a column from its name: time, weather, visibility and so on."""

import re
from dataclasses import dataclass, field

from weathercam.monitor.labels.readers.visibility import METRES_PER_UNIT

NULL_VALUES = {
    *("", "na", "n/a", "#n/a", "nan", "m", "nd", "null", "none", "nil", "no", "-", "--", "---", "\u2013", "\u2014"),
    *("-99", "-999", "-9999"),
}
TIME_ROLES = {"date", "time", "day"}
CODE_TABLE_ROLES = {"ww", "wawa", "wmo", "open-meteo", "meteostat"}  # keys of `code_tables.WEATHER_CODE_TABLES`
PRESENT_WEATHER_ROLES = CODE_TABLE_ROLES | {"metar", "codes", "cover"}
WEATHER_ROLES = PRESENT_WEATHER_ROLES | {"weather"}
VALUE_ROLES = WEATHER_ROLES | {"visibility", "precipitation", "flag", "cloud"}
REPEATABLE_ROLES = VALUE_ROLES - {"visibility", "metar", "cloud"}  # any other role uses only its first column

START_WORDS = {"from", "start", "started", "begin", "began", "begun", "onset"}
END_WORDS = {"to", "end", "ended", "until", "till", "finish", "stop", "stopped", "ceased", "cleared", "lifted"}
_DATE = {"date", "datum", "fecha", "yyyymmdd"}
_TIME = {"time", "datetime", "timestamp", "stamp", "ts", "when", "valid", "zeit", "uhrzeit", "heure", "hora"}
_TIME |= {"hhmm", "hrmn", "yyyymmddhh", "yyyymmddhhmm", "epoch", "unix"}
_OBSERVED = {"observed", "observation", "obs", "ob", "recorded", "logged", "reported", "report", "taken", "mess"}
_ZONE = {"utc", "gmt", "z", "zulu", "lst", "local"}
_STOP_WORDS = {"of", "the", "and", "at", "on", "for", "de", "present", "current", "description"}
_STOP_WORDS |= {"type", "dd", "mm", "yyyy", "hh"}
_WEATHER = {"weather", "wx", "conditions", "condition", "sky", "wetter", "météo", "temps"}
_VISIBILITY = {"visibility", "vis", "viz", "vsby", "vv", "mor", "sicht", "sichtweite", "visibilité", "visibilidad"}
_METADATA = {"flag", "indicateur", "quality", "q", "qc", "status", "unit", "units"}
_VISIBILITY_METADATA = _METADATA | {"vertical", "vert", "low", "high", "id"}
_PRECIPITATION = {"rain", "raining", "rainfall", "precip", "precipitation", "prcp", "showers", "drizzle", "snowfall"}
_PRECIPITATION |= {"précip", "précipitations", "pluie", "niederschlag", "regen", "rainrate"}
_PRECIPITATION_QUALIFIERS = {
    *("rate", "intensity", "amount", "hauteur", "gauge", "sum", "tot", "total", "avg", "high", "last", "since"),
    *("accum", "accumulated", "accumulation", "cumulative", "counter", "today", "midnight", "event", "interval"),
    *("hourly", "daily", "weekly", "monthly", "yearly", "hour", "hours", "hr", "h", "min", "in", "inch", "inches"),
}
_FLAGS = {"fog", "foggy", "snow", "snowing", "hail", "sleet", "sunny", "clear", "overcast", "cloudy", "brouillard"}
_CLOUD = {"cloud", "clouds", "cloudcover", "cloudiness", "okta", "oktas", "octas"}
_CODE = {"wmo", "synop", "code", "codes", "table"}
_ROLE_BY_NAME = {
    **{name: name for name in ("year", "month", "day", "hour", "minute", "metar", "station", "ww", "wawa")},
    **{"année": "year", "mois": "month", "jour": "day", "hh": "hour", "hr": "hour"},
    **dict.fromkeys(("station id", "station name", "stations id", "stn", "nom de la station"), "station"),
    **dict.fromkeys(("time zone", "timezone", "tz"), "zone"),
    **dict.fromkeys(("raw metar", "raw text"), "metar"),
    **dict.fromkeys(("wxcodes", "presentwx"), "codes"),
    **dict.fromkeys(("skyc1", "skyc2", "skyc3", "skyc4"), "cover"),
    **dict.fromkeys(("preciptype", "precip type", "precipitation type"), "weather"),
}
_TEMPERATURE = re.compile(r"(?:(?:out|outdoor|outside|air) )?temp(?:erature)?(?: out| 2m| ?[cf])?")
_WEATHER_TOPIC = re.compile(
    r"(?<![a-z])(?:rain|pr[eé]cip|prcp|drizzle|shower|snow|hail|sleet|fog|mist\b|cloud|sky|okta|weather|wx|ww|vis|vsby"
    r"|synop|wmo|nws|metar|remark|note|comment|regen|nebel|niederschlag|schnee|neerslag|pluie|neige|brouillard)"
)


@dataclass(frozen=True)
class Column:
    name: str
    description: str = ""  # from the legend, a row of units or the publisher's format
    cells: list[str] = field(default_factory=list)

    @property
    def caption(self) -> str:
        """The normalized name and description, either of which may state a unit."""
        return normalize_name(f"{self.name} {self.description}")


def normalize_name(name: str) -> str:
    """Lowercase `name`, and separate its words by spaces: "rainRate" and "Rain_Rate" both become "rain rate"."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|_", " ", name).casefold().strip("# ").split())


def split_name_words(name: str) -> set[str]:
    """Return the words of `name` outside brackets, without stop words."""
    return set(re.findall(r"[^\W\d_]+", _remove_brackets(normalize_name(name)))) - _STOP_WORDS


def infer_role(name: str) -> str | None:
    name = normalize_name(name)
    if role := _ROLE_BY_NAME.get(_remove_brackets(name)):
        return role
    all_words = split_name_words(name)
    words = all_words - _OBSERVED - _ZONE
    if role := _infer_value_role(name, words):
        return role
    if len(words) == 1 and (role := _ROLE_BY_NAME.get(min(words))):
        return role
    if _TEMPERATURE.fullmatch(_remove_brackets(name)):
        return "temperature"
    if not words:
        is_time = name.endswith(" at") or all_words & _ZONE
        return "time" if is_time and not name[0].isdigit() else None
    if not words <= _DATE | _TIME | START_WORDS | END_WORDS | {"day"}:
        return None
    if words & _DATE and not words & _TIME:
        return "end-date" if words & END_WORDS else "date"
    if words & END_WORDS:
        return "end"
    return "start" if words & START_WORDS else "time"


def may_describe_weather(column: Column) -> bool:
    """Return True if the name or the description of `column` suggests that it could change a row's class."""
    return bool(_WEATHER_TOPIC.search(column.caption)) and not split_name_words(column.name) & _METADATA


def _infer_value_role(name: str, words: set[str]) -> str | None:
    if words & _VISIBILITY or any(f"visibility{unit}" in words for unit in METRES_PER_UNIT):
        return None if words & _VISIBILITY_METADATA else "visibility"
    if words - _CODE <= _WEATHER | {"ww", "wawa"} and re.search(r"\b(?:wmo|synop|ww|wawa|4677|4680)\b", name):
        if "wawa" in name or "4680" in name:
            return "wawa"
        return "ww" if "ww" in words or "4677" in name else "wmo" if words & {"code", "synop", *_WEATHER} else None
    if words <= _CLOUD | {"n", "sky", "total", "cover", "amount"} and (
        words & _CLOUD or words >= {"sky", "cover"} or "okta" in name
    ):
        return "cloud"
    if words & _WEATHER and words <= _WEATHER | {"code"}:
        return "weather"
    if words & _PRECIPITATION and words <= _PRECIPITATION | _PRECIPITATION_QUALIFIERS:
        return "precipitation"
    return "flag" if len(words) == 1 and words <= _FLAGS else None


def _remove_brackets(name: str) -> str:
    return " ".join(re.sub(r"[(\[][^)\]]*[)\]]", " ", name).split())
