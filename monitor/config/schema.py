"""The typed schema of config.toml. Field names are the public config keys."""

import base64
import hashlib
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
    field_validator,
    model_validator,
)

from weathercam.monitor.config import validators
from weathercam.monitor.config.listen_address import ListenAddress, parse_listen_address
from weathercam.monitor.config.quiet_hours import QuietHours, parse_quiet_hours
from weathercam.monitor.config.sites import SiteConfig, build_site_configs, expand_site_names
from weathercam.recognition.classes import FOG, RAIN, SNOW

MAX_CAMERAS = 10_000
MESONET_URL = "https://mesonet.agron.iastate.edu/cgi-bin/request/asos.py"

Duration = Annotated[timedelta, BeforeValidator(validators.parse_duration)]
LocalPath = Annotated[
    Path, BeforeValidator(lambda path: str(path).replace("\\", "/")), AfterValidator(validators.resolve_path)
]
Box = Annotated[tuple[float, float, float, float], AfterValidator(validators.validate_box)]
LowercaseStr = Annotated[str, AfterValidator(lambda text: text.strip().lower())]
Name = Annotated[str, AfterValidator(validators.normalize_name)]
ClassName = Annotated[str, AfterValidator(validators.parse_class_name)]
AlertFilter = Annotated[LowercaseStr, AfterValidator(validators.validate_alert_filter)]
Headers = Annotated[tuple[tuple[str, str], ...], BeforeValidator(validators.parse_headers)]
_ONE_OR_MANY = BeforeValidator(validators.ensure_list)


class ConfigSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, coerce_numbers_to_str=True)


class CameraConfig(ConfigSection):
    name: Name
    source: Annotated[str, AfterValidator(validators.normalize_source)] = Field(repr=False)  # URL, file or directory
    username: str | None = None  # for Basic or Digest authentication
    password: str | None = Field(default=None, repr=False)
    headers: Headers = Field(default=(), repr=False)  # HTTP names and values, as pairs so that the config is hashable
    latitude: float | None = Field(default=None, ge=-90, le=90)
    longitude: float | None = Field(default=None, ge=-180, le=180)
    timezone: Annotated[ZoneInfo, BeforeValidator(validators.parse_timezone)] = ZoneInfo("UTC")
    interval: Duration = timedelta(minutes=5)  # defaults to Config.interval
    timeout: Duration = timedelta(seconds=30)  # for one capture, including retries
    ca_file: LocalPath | None = None
    verify_tls: bool = True
    mask: tuple[Box, ...] = ()  # regions of the frame that are never analysed, stored or sent
    night_fog: bool = False  # test lit night frames for fog
    airport: Annotated[str, AfterValidator(validators.normalize_airport_code)] | None = None  # its reports are labels
    site: Name | None = None  # cameras with the same value have one combined record and share their alerts

    @model_validator(mode="after")
    def _validate_combinations(self) -> Self:
        if self.headers and not self.source.startswith(("http://", "https://")):
            raise ValueError("`headers` requires an http:// or https:// `source`")
        if (self.latitude is None) != (self.longitude is None):
            raise ValueError("set both `latitude` and `longitude`, or neither")
        return self


class AlertTargetConfig(ConfigSection):
    url: Annotated[str, AfterValidator(validators.normalize_target_url)] = Field(repr=False)  # webhook or Apprise
    on: Annotated[tuple[AlertFilter, ...], _ONE_OR_MANY] = (FOG, RAIN, SNOW, "camera")
    cameras: Annotated[tuple[Name, ...], _ONE_OR_MANY] = ()  # empty selects all cameras
    secret: str | None = Field(default=None, repr=False)
    name: Name | None = None
    min_duration: Duration | None = None  # of a condition, before its start alert is sent
    quiet_hours: Annotated[QuietHours | None, PlainValidator(parse_quiet_hours)] = None  # in the camera's time zone

    @property
    def key(self) -> str:
        """The digest that identifies the target in the database, since its URL may be a secret."""
        return hashlib.sha256(self.url.encode()).hexdigest()[:16]

    @property
    def signing_key(self) -> bytes:
        """`secret`, decoded as the Standard Webhooks libraries decode it."""
        with suppress(ValueError):
            if key := base64.b64decode((self.secret or "").removeprefix("whsec_") + "=="):
                return key
        raise ValueError('`secret` must be base64: use "whsec_" and the output of `openssl rand -base64 32`')

    @model_validator(mode="after")
    def _validate_secret(self) -> Self:
        if self.secret is not None:
            _ = self.signing_key
        return self


class MqttConfig(ConfigSection):
    url: Annotated[str, AfterValidator(validators.normalize_mqtt_url)] = Field(repr=False)
    username: str | None = None
    password: str | None = Field(default=None, repr=False)
    ca_file: LocalPath | None = None
    topic: Annotated[str, AfterValidator(validators.normalize_topic)] = "weathercam"  # the prefix of every topic
    pictures: bool = True


class WebConfig(ConfigSection):
    listen: Annotated[ListenAddress | None, PlainValidator(parse_listen_address)] = parse_listen_address(8080)
    password: str | None = Field(default=None, repr=False)  # required unless `listen` is a loopback address
    hosts: Annotated[tuple[LowercaseStr, ...], _ONE_OR_MANY] = ()  # additional allowed Host headers

    @model_validator(mode="after")
    def _validate_password(self) -> Self:
        if self.listen and self.password is not None and not self.password.strip():
            raise ValueError("`password` is empty; set it or its environment variable, or remove the setting")
        return self


class PicturesConfig(ConfigSection):
    keep_days: int = Field(default=30, ge=0)  # 0 stores no images
    max_mb: int = Field(default=2000, ge=1)  # the total for all cameras


class FeaturesConfig(ConfigSection):
    keep_days: int = Field(default=210, ge=1, le=100_000)  # the default keeps a camera's first year under 60 MB


class WorkersConfig(ConfigSection):
    broker: Annotated[str, AfterValidator(validators.normalize_redis_url)] = Field(repr=False)


class Config(ConfigSection):
    data_dir: LocalPath = Field(default=Path("data"), validate_default=True)
    database: Annotated[str, AfterValidator(validators.normalize_database_url)] | None = Field(default=None, repr=False)
    interval: Duration = timedelta(minutes=5)
    heartbeat: Annotated[str, AfterValidator(validators.validate_url)] | None = Field(default=None, repr=False)
    retrain: Duration | None = None  # the interval at which `run` retrains cameras that have new labels
    airport_url: Annotated[str, AfterValidator(validators.validate_url)] = Field(default=MESONET_URL, repr=False)
    classes: Annotated[tuple[ClassName, ...], _ONE_OR_MANY] = ()  # weather classes in addition to the built-in ones
    cameras: tuple[CameraConfig, ...] = Field(default=(), max_length=MAX_CAMERAS)
    alerts: tuple[AlertTargetConfig, ...] = ()
    mqtt: MqttConfig | None = None
    web: WebConfig = WebConfig()
    pictures: PicturesConfig = PicturesConfig()
    features: FeaturesConfig = FeaturesConfig()
    workers: WorkersConfig | None = None

    @cached_property
    def sites(self) -> dict[str, SiteConfig]:
        return build_site_configs(self.cameras)

    @field_validator("alerts")
    @classmethod
    def _expand_site_names(
        cls, targets: tuple[AlertTargetConfig, ...], info: ValidationInfo
    ) -> tuple[AlertTargetConfig, ...]:
        """A camera's alerts may be raised under its site's name, and a site's under one camera's."""
        sites: dict[str, SiteConfig] = {}
        with suppress(ValueError):  # `_validate_references` reports it
            sites = build_site_configs(info.data.get("cameras", ()))
        return tuple(item.model_copy(update={"cameras": expand_site_names(item.cameras, sites)}) for item in targets)

    @model_validator(mode="before")
    @classmethod
    def _apply_default_interval(cls, data: Any) -> Any:
        if isinstance(data, dict) and "interval" in data and isinstance(cameras := data.get("cameras"), list):
            defaults = {"interval": data["interval"]}
            return data | {"cameras": [defaults | camera if isinstance(camera, dict) else camera for camera in cameras]}
        return data

    @model_validator(mode="after")
    def _validate_references(self) -> Self:
        names = Counter(camera.name for camera in self.cameras)
        target_names = Counter(target.name for target in self.alerts if target.name)
        for subject, counts in (("alert targets", target_names), ("cameras", names)):
            if duplicate := next((name for name, count in counts.items() if count > 1), None):
                raise ValueError(f'two {subject} are named "{duplicate}"; each `name` must be unique')
        if unknown_names := {name for target in self.alerts for name in target.cameras} - {*names, *self.sites}:
            raise ValueError(f'`alerts.cameras` lists "{min(unknown_names)}", but no camera or site has that name')
        if self.workers and not (self.database or "").startswith("postgres"):
            raise ValueError("[workers] requires `database` to be a postgresql:// URL")
        return self
