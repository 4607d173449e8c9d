"""Loads config.toml, expands environment variables, and formats validation errors."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic import ValidationError

from weathercam.monitor.config import schema
from weathercam.monitor.config.redaction import register_secrets
from weathercam.monitor.config.schema import Config
from weathercam.monitor.errors import StationError

MAX_CONFIG_BYTES = 10_000_000
MAX_ERRORS_SHOWN = 10
SECTIONS: dict[str, type[schema.ConfigSection]] = {
    "cameras": schema.CameraConfig,
    "alerts": schema.AlertTargetConfig,
    "mqtt": schema.MqttConfig,
    "web": schema.WebConfig,
    "pictures": schema.PicturesConfig,
    "features": schema.FeaturesConfig,
    "workers": schema.WorkersConfig,
}
KEY_SYNONYMS = {"url": "source", "user": "username", "tz": "timezone", "lat": "latitude", "lon": "longitude"}
KEY_SYNONYMS |= {"lng": "longitude", "db": "database", "port": "listen", "host": "listen", "events": "on"}
_VARIABLE = re.compile(r"\$(\$?)\{(\w+)\}")


def load_config(path: Path) -> Config:
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise StationError(f"{path} exceeds the limit of {MAX_CONFIG_BYTES // 1_000_000} MB for a config")
        return parse_config(path.read_text(encoding="utf-8-sig"), path)
    except FileNotFoundError:
        raise StationError(f"{path} does not exist. Create it with `weathercam init`, or use --config") from None
    except UnicodeDecodeError:
        raise StationError(f"{path} is not UTF-8 text; save it again as UTF-8") from None


def parse_config(text: str, path: Path) -> Config:
    try:
        data = tomllib.loads(text, parse_float=str)  # else a password of 1.10 would become "1.1"
        config = Config.model_validate(_expand_variables(data), context={"config_directory": path.absolute().parent})
    except tomllib.TOMLDecodeError as error:
        hint = "Text goes in straight quotes, a Windows path in 'single quotes', each camera under [[cameras]]"
        hint += ". Write true and false in lower case, and 49.28 with a point"
        raise StationError(f"{path} is not valid TOML: {error}. {hint}") from None
    except ValidationError as error:
        messages = list(dict.fromkeys(map(_format_validation_error, error.errors())))[:MAX_ERRORS_SHOWN]
        raise StationError(f"{path}: " + "\n  ".join(messages)) from None
    except RecursionError:
        raise StationError(f"{path} is nested too deeply to be a config") from None
    register_secrets(config)
    return config


def _expand_variables(value: Any) -> Any:
    """Replace ${NAME} by that environment variable in every string of `value`. $${NAME} is a literal ${NAME}."""
    if isinstance(value, dict):
        return {key: _expand_variables(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand_variables(item) for item in value]
    return _VARIABLE.sub(_substitute_variable, value) if isinstance(value, str) else value


def _substitute_variable(match: re.Match[str]) -> str:
    if match[1]:
        return match[0][1:]
    if (value := os.environ.get(match[2])) is None:
        raise StationError(f"the config uses ${{{match[2]}}}, but that environment variable is not set")
    prefix, suffix = match.string[: match.start()], match.string[match.end() :]
    is_in_userinfo = re.fullmatch(r"[\w+]+://[^/@]*", prefix) and re.match(r"[^/]*@", suffix)
    is_in_query = re.fullmatch(r"[\w+]+://[^?]*\?.*=", prefix)
    # Inside a URL, an unescaped # / ? or & in a password would be parsed as a delimiter.
    return quote(value, safe="") if is_in_userinfo or is_in_query else value


def _format_validation_error(error: Mapping[str, Any]) -> str:
    location = list(error["loc"])
    key_path = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
    if error["type"] == "extra_forbidden":
        return (
            f"`{key_path}` is not a setting. {_suggest_key(location[-1], location[0] if len(location) > 1 else None)}"
        )
    if error["type"] == "missing":
        return f"`{key_path}` is missing"
    if error["type"] in ("tuple_type", "model_type") and len(location) == 1:
        heading = f"[[{key_path}]]" if error["type"] == "tuple_type" else f"[{key_path}]"
        return f"`{key_path}` must be written under the heading {heading}"
    message = str(error["msg"]).removeprefix("Value error, ")
    return f"`{key_path}`: {message}" if key_path else message


def _suggest_key(key: str, section: str | None) -> str:
    valid_keys = list(SECTIONS.get(section or "", Config).model_fields)
    if section and key in Config.model_fields:
        return "It belongs at the top of the file, above the first [heading]"
    if KEY_SYNONYMS.get(key.lower()) in valid_keys:
        return f"Did you mean `{KEY_SYNONYMS[key.lower()]}`?"
    if matches := difflib.get_close_matches(key.lower(), valid_keys, n=1):
        return f"Did you mean `{matches[0]}`?"
    if sections := [name for name, model in SECTIONS.items() if key in model.model_fields]:
        return f"It belongs in the section `{sections[0]}`"
    return f"The settings here are: {', '.join(valid_keys)}"
