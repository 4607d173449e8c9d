"""Parsers and validators for config values. They raise ValueError, and never quote a value that may be a secret."""

import os
import re
from datetime import timedelta
from difflib import get_close_matches
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit, urlunsplit
from zoneinfo import ZoneInfo, available_timezones

from pydantic import ValidationInfo

from weathercam.recognition.classes import FOG, RAIN, SNOW, is_valid_class_name, normalize_class_name

REDIS_TLS_OPTIONS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_cert_reqs", "ssl_check_hostname")
SECONDS_PER_UNIT = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
SECONDS_PER_UNIT |= {"h": 3600, "hr": 3600, "hour": 3600, "d": 86400, "day": 86400}
CAMERA_SCHEMES = ("http", "https", "rtsp", "rtsps")
# Credentials or a query without a scheme. Treated as a path, it would be stored in error reasons with its password.
SCHEMELESS_URL = re.compile(r"[^/\\:]{2,}:.*@|[^/\\?][^?]*\?\w+=")


def parse_duration(value: object) -> timedelta:
    """Parse "90s", "5m" or "2 hours". A number without a unit is rejected as ambiguous."""
    if isinstance(value, timedelta):
        return value
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?)\s*([a-z]+?)(?:(?<=[a-z]{2})s)?", str(value).strip().lower())
    if not match or match[2] not in SECONDS_PER_UNIT:
        raise ValueError('expected a number and a unit, such as "30s", "5m" or "2h"')
    seconds = float(match[1]) * SECONDS_PER_UNIT[match[2]]
    if seconds < 1 or seconds % 1:
        raise ValueError('expected a whole number of seconds, at least "1s"')
    return timedelta(seconds=seconds)


def parse_timezone(name: object) -> ZoneInfo:
    if isinstance(name, ZoneInfo):
        return name
    try:
        return ZoneInfo(str(name))
    except KeyError, ValueError, OSError:
        for key in available_timezones():
            if key.lower() == str(name).strip().replace(" ", "_").lower():
                return ZoneInfo(key)
    raise ValueError(f'unknown time zone "{name}"; use a name such as "America/Vancouver" or "UTC"')


def resolve_path(path: Path, info: ValidationInfo) -> Path:
    """Return `path` as an absolute path, relative to the directory of the config file."""
    if re.search(r"[\b\t\n\f\r]", str(path)):
        raise ValueError("in double quotes, a backslash starts an escape sequence; put the path in 'single quotes'")
    if os.name != "nt" and re.match(r"[A-Za-z]:/", str(path)):
        raise ValueError("a drive letter is valid only on Windows; use the mounted path, such as /mnt/d/cam")
    expanded_path = os.path.expanduser(path)  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    return Path((info.context or {}).get("config_directory", ""), expanded_path).absolute()


def normalize_airport_code(text: str) -> str:
    if not re.fullmatch(r"[A-Z0-9]{3,4}", code := text.strip().upper()):
        raise ValueError("is not an airport code, such as CYVR, EGLL or KSEA")
    return code


def validate_url(url: str) -> str:
    """Reject a `url` that is malformed, or that an unescaped password causes to be split incorrectly."""
    message = "invalid URL. If it contains a password with # / ? or @, percent-encode it"
    message += ", or use the camera's `username` and `password` keys"
    try:
        parts = urlsplit(url)
        has_address = bool(parts.hostname) and parts.port != 0
    except ValueError:
        has_address = False
    if not has_address or "@" in parts.fragment or parts.netloc.count("@") > 1:
        raise ValueError(message)
    if ":" in parts.netloc and "@" not in parts.netloc and re.search(r"@[\w.-]+(:\d+)?/", parts.path):
        raise ValueError(message)
    return url


def normalize_source(text: str, info: ValidationInfo) -> str:
    scheme, separator, remainder = text.strip().partition("://")
    if not separator:
        if not text.strip():
            raise ValueError("the value is empty; expected a URL, or the path of an image or a directory")
        if SCHEMELESS_URL.match(text.strip()):
            raise ValueError("a URL must start with http://, https://, rtsp:// or rtsps://")
        return str(resolve_path(Path(text.replace("\\", "/")), info))
    if scheme.lower() not in CAMERA_SCHEMES:
        raise ValueError("use an http://, https://, rtsp:// or rtsps:// URL, or the path of an image or a directory")
    return validate_url(f"{scheme.lower()}://{remainder}")


def parse_headers(table: object) -> tuple[tuple[str, str], ...]:
    if not isinstance(table, dict) or not all(isinstance(value, str | int) for value in table.values()):
        raise ValueError('expected a table of names and values, such as { Referer = "https://example.org/" }')
    headers = tuple((name, str(value).strip()) for name, value in table.items())
    for name, value in headers:
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise ValueError("a header's name must be a single word without a colon, such as X-API-Key")
        if not re.fullmatch(r"[ -~]+", value):
            raise ValueError(f"the value of {name} must be one non-empty line of ASCII text")
    return headers


def normalize_target_url(text: str) -> str:
    scheme, separator, remainder = text.strip().partition("://")
    if not separator:
        raise ValueError("expected a URL, such as https://hooks.example/weather")
    url = f"{scheme.lower()}://{remainder}"
    return validate_url(url) if scheme.lower() in ("http", "https") else url


def validate_alert_filter(text: str) -> str:
    """Reject only evident mistakes, because labels can define any weather class."""
    category, separator, event = text.partition(".")
    events = ("down", "recovered") if category == "camera" else ("started", "ended")
    if category in ("all", "*", "") or "," in category:
        raise ValueError('list each category separately, as in ["fog", "rain", "camera"]')
    matches = get_close_matches(category, (FOG, RAIN, SNOW, "camera"), n=1, cutoff=0.75)
    if matches and matches != [category]:
        raise ValueError(f'unknown alert category "{category}"; did you mean "{matches[0]}"?')
    if separator and event not in events:
        raise ValueError(f'unknown alert type "{text}"; use "{category}.{events[0]}" or "{category}.{events[1]}"')
    return text


def normalize_mqtt_url(text: str) -> str:
    if not text.strip().lower().startswith(("mqtt://", "mqtts://")):
        raise ValueError("invalid MQTT URL; write it as mqtt://host, or mqtts://host for TLS")
    return validate_url(text.strip())


def normalize_redis_url(text: str) -> str:
    """Return a URL that Celery and the Redis client read alike. No message quotes it, as it may hold a password."""
    message = "invalid Redis or Valkey URL; write it as redis://host/0, or rediss://host/0 for TLS"
    if not text.strip().lower().startswith(("redis://", "rediss://")):
        raise ValueError(message)
    parts = urlsplit(validate_url(text.strip()))
    userinfo, separator, address = parts.netloc.rpartition("@")
    options = dict(parse_qsl(parts.query, keep_blank_values=True))
    path = "/" + options.pop("db", parts.path.removeprefix("/"))  # as in the Redis client, `db` overrides the path
    if not re.fullmatch(r"/\d*", path) or ";" in address:
        raise ValueError(message)
    if options.keys() - (REDIS_TLS_OPTIONS if parts.scheme == "rediss" else ()):
        raise ValueError(
            "unsupported option after ? in the Redis URL; remove it. Timeouts are fixed, and a password goes before "
            f"the host. The options are db and, for rediss://, {', '.join(REDIS_TLS_OPTIONS)}"
        )
    # Celery splits a URL at ";" into a list of brokers.
    return urlunsplit((parts.scheme, quote(userinfo, safe="%:") + separator + address, path, urlencode(options), ""))


def normalize_database_url(text: str, info: ValidationInfo) -> str:
    scheme, separator, path = text.strip().partition(":///")
    return f"sqlite:///{resolve_path(Path(path), info)}" if separator and scheme == "sqlite" else text.strip()


def normalize_topic(text: str) -> str:
    if not re.fullmatch(r"[^#+$\0]+", topic := text.strip("/ ")):
        raise ValueError('expected a topic without # + or $, such as "weathercam"')
    return topic


def validate_box(box: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    left, top, right, bottom = box
    if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        raise ValueError("expected [left, top, right, bottom] in fractions of the frame, such as [0, 0, 0.4, 0.08]")
    return box


def parse_class_name(text: str) -> str:
    if not is_valid_class_name(name := normalize_class_name(text)):
        raise ValueError('expected a class name of up to 30 characters, such as "smoke", that is not a status or "dry"')
    return name


def normalize_name(text: str) -> str:
    if re.search(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", text) or not 0 < len(text.strip()) <= 100:
        raise ValueError("expected a name of 1 to 100 characters, on one line")
    return text.strip()


def ensure_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value
