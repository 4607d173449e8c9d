"""What the files of weather services leave unstated: the meaning of short column names, units and the time zone."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

_UTC, _STANDARD_TIME = "UTC", "local standard time"


@dataclass(frozen=True)
class PublisherFormat:
    """Column names are in the form that `normalize_name` returns."""

    signatures: tuple[set[str], ...] = ()  # a header with all names of any one set has this format
    zone_statement: str = ""  # for a file that states no zone
    roles: Mapping[str, str] = field(default_factory=dict)  # "" removes the inferred role
    descriptions: Mapping[str, str] = field(default_factory=dict)
    requires_zone: bool = False  # its files may be in UTC or in local time, and do not say which
    has_quality_suffix: bool = False  # cells are "value,quality,..."
    reports_present_weather: bool = False  # in its "weather" column, so precipitation amounts are not needed


FORMATS = (
    PublisherFormat(  # NOAA Integrated Surface Database
        signatures=({"date", "wnd", "vis"}, {"date", "report type", "vis"}),
        zone_statement=_UTC,
        roles={"mw1": "ww", "mw2": "ww", "aw1": "wawa", "aw2": "wawa", "gf1": "cloud", "rem": "metar"},
        descriptions={"vis": "m", "gf1": "oktas", "aa1": "precipitation", "au1": "weather", "ga1": "cloud layer"},
        has_quality_suffix=True,
    ),
    PublisherFormat(  # NOAA Local Climatological Data. Its visibility is in miles or km, depending on the version.
        signatures=({"date", "hourly visibility"}, {"date", "hourly present weather type"}),
        zone_statement=_STANDARD_TIME,
        roles={"hourly present weather type": "codes", "hourly sky conditions": "cover", "rem": "metar"},
    ),
    PublisherFormat(  # Iowa Environmental Mesonet
        signatures=({"valid"},), zone_statement=_UTC, descriptions={"p01i": "precipitation", "p01m": "precipitation"}
    ),
    PublisherFormat(  # Environment and Climate Change Canada
        signatures=(
            {"date/time", "year", "visibility (km)"},
            {"date/time (lst)", "year"},
            {"date/heure (hnl)", "année"},
        ),
        zone_statement=_STANDARD_TIME,
        reports_present_weather=True,
    ),
    PublisherFormat(signatures=({"date/time (utc)", "climate id"},), reports_present_weather=True),
    PublisherFormat(  # KNMI hourly data. `ix` gives each row's code table.
        signatures=({"stn", "yyyymmdd", "hh"},),
        zone_statement=_UTC,
        roles={"ww": "wawa", "ix": "ix", "n": "cloud", "rh": "precipitation", "m": "flag", "r": "flag", "s": "flag"},
        descriptions={"vv": "code 4377", "n": "oktas", "rh": "0.1 mm", "m": "fog", "r": "rain", "s": "snow"},
    ),
    PublisherFormat(  # DWD Climate Data Center
        signatures=({"stations id", "mess datum"},),
        zone_statement=_UTC,
        roles={"v vv i": "", "v n": "cloud", "r1": "precipitation", "rws 10": "precipitation", "ww text": ""},
        descriptions={"v vv": "m", "v n": "oktas", "r1": "mm", "rws 10": "mm", "wrtr": "precipitation form"},
    ),
    PublisherFormat(  # Met Office MIDAS
        signatures=({"ob time", "met domain name"}, {"ob end time", "met domain name"}),
        zone_statement=_UTC,
        roles={"ob end time": "time", "prst wx id": "ww", "cld ttl amt id": "cloud", "prcp amt": "precipitation"},
        descriptions={"visibility": "decametres", "cld ttl amt id": "oktas", "prcp amt": "mm"},
    ),
    PublisherFormat(  # Met Éireann
        signatures=({"date", "ind", "rain"},),
        zone_statement=_UTC,
        roles={"clamt": "cloud"},
        descriptions={"vis": "m", "clamt": "oktas", "rain": "mm"},
    ),
    PublisherFormat(  # Open-Meteo
        signatures=({"time", "weather code (wmo code)"}, {"time", "weathercode (wmo code)"}),
        roles=dict.fromkeys(("weather code (wmo code)", "weathercode (wmo code)"), "open-meteo"),
    ),
    PublisherFormat(  # Meteostat. `snow` is a depth.
        signatures=({"coco"},),
        requires_zone=True,
        roles={"coco": "meteostat", "snow": "", "cldc": "cloud"},
        descriptions={"prcp": "mm", "cldc": "oktas", "vsby": "m"},
    ),
    PublisherFormat(  # OpenWeather History Bulk
        signatures=({"dt", "weather description"},),
        roles={"dt": "time", "clouds all": "cloud"},
        descriptions={"visibility": "m", "clouds all": "%"},
        reports_present_weather=True,
    ),
)


def find_publisher_format(names: Collection[str]) -> PublisherFormat:
    """Return the format of a header with the normalized `names`, or an empty one."""
    matches = (entry for entry in FORMATS if any(signature.issubset(names) for signature in entry.signatures))
    return next(matches, PublisherFormat())
