"""The on-disk spool: one JSON file for each acquisition result that a database outage left unwritten."""

import logging
import secrets
import time
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from weathercam.monitor.config.schema import CameraConfig
from weathercam.monitor.pipeline.acquisition import AcquisitionResult, NoImage, analyze_image
from weathercam.monitor.tracking.auth_backoff import AuthBackoff
from weathercam.recognition.classes import Status
from weathercam.recognition.imaging.decoding import decode_image
from weathercam.recognition.models.pretrained import PretrainedModel

MAX_SPOOL_ENTRIES = 20_000  # a week of ten cameras at the default interval, at about 30 kB each
ENTRY_PATTERN, REJECTED_SUFFIX = "*Z-*.json", ".rejected"
INITIAL_DEFERRAL_S, MAX_DEFERRAL_S = 2.0, 3600.0

log = logging.getLogger(__name__)


class _SpoolModel(BaseModel):
    """The aliases are the file format: every field has one and no default, so a rename cannot lose data."""

    model_config = ConfigDict(extra="forbid", ser_json_bytes="base64", val_json_bytes="base64")


class SpooledFrame(_SpoolModel):
    """The thumbnail is analysed again when read: an analysis is five times as large, and valid for one model only."""

    jpeg: bytes = Field(alias="jpeg")
    original_size: tuple[int, int] = Field(alias="size")
    original_digest: bytes = Field(alias="digest")
    is_outdated: bool = Field(alias="outdated")


class SpoolEntry(_SpoolModel):
    camera_name: str = Field(alias="camera")
    observed_at: datetime = Field(alias="at")
    interval_s: int | None = Field(alias="spacing_s")
    new_auth_backoff: AuthBackoff | None = Field(alias="lockout")
    outcome: SpooledFrame | tuple[Status, str | None] = Field(alias="outcome")  # or a status and its reason


class _Deferral(NamedTuple):
    delay_s: float
    due_at: float  # on the monotonic clock


class Spool:
    """Several processes may share `directory`. Ingestion is idempotent, so any of them may store any entry."""

    def __init__(self, directory: Path, camera_configs: Mapping[str, CameraConfig], model: PretrainedModel) -> None:
        self.directory = directory
        self._camera_configs = camera_configs
        self._model = model
        self._unsaved: dict[str, str] = {}  # JSON by file name, while the directory is not writable
        self._deferrals: dict[str, _Deferral] = {}  # by file name

    @property
    def unsaved_count(self) -> int:
        return len(self._unsaved)

    def list_names(self) -> list[str]:
        """Return the entries' file names, oldest first."""
        return sorted([*self._unsaved, *(path.name for path in self.directory.glob(ENTRY_PATTERN))])

    def list_due_names(self) -> list[str]:
        """Like `list_names`, without the entries that are deferred."""
        now = time.monotonic()
        return [name for name in self.list_names() if name not in self._deferrals or self._deferrals[name].due_at < now]

    def write_entries(self, results: Sequence[AcquisitionResult]) -> list[str | None]:
        """Return the file name for each of `results`, or None for one that is lost because the spool is full."""
        names: list[str | None] = []
        entry_count = len(self.list_names()) if results else 0
        for result in results:
            # Missed slots may fill only half of the spool, and sort after a real frame of the same slot.
            if entry_count < (MAX_SPOOL_ENTRIES // 2 if result.is_missed else MAX_SPOOL_ENTRIES):
                infix = "missed-" if result.is_missed else ""
                name = f"{result.observed_at:%Y%m%dT%H%M%SZ}-{infix}{secrets.token_hex(8)}.json"
                self._unsaved[name] = _build_entry(result).model_dump_json(by_alias=True)
                names.append(name)
                entry_count += 1
            else:
                log.error("%s: observation lost: the spool is full (%d entries)", result.camera.name, entry_count)
                names.append(None)
        with suppress(OSError):
            for name, text in list(self._unsaved.items()):
                self.directory.mkdir(parents=True, exist_ok=True)
                _write_atomically(self.directory / name, text)
                self._unsaved.pop(name, None)
        return names

    def defer_entry(self, name: str, cause: object) -> None:
        """Omit the entry from `list_due_names` for a delay that doubles each time, so that it blocks no other."""
        previous = self._deferrals.get(name)
        if not previous:
            log.error("Spool entry %s will be retried: %s", self.directory / name, cause)
        delay_s = min(2 * previous.delay_s, MAX_DEFERRAL_S) if previous else INITIAL_DEFERRAL_S
        self._deferrals[name] = _Deferral(delay_s, time.monotonic() + delay_s)

    def restore_rejected_entries(self) -> None:
        """Return to the spool each rejected entry that the current config and release can read."""
        for path in self.directory.glob(ENTRY_PATTERN + REJECTED_SUFFIX):
            with suppress(OSError, ValidationError):
                if SpoolEntry.model_validate_json(path.read_bytes()).camera_name in self._camera_configs:
                    path.replace(path.with_suffix(""))

    def read_entry(self, name: str) -> AcquisitionResult | None:
        """Return None if the entry is gone or unusable. An unusable file is renamed, so that it is not deleted."""
        path = self.directory / name
        try:
            return self._build_result(SpoolEntry.model_validate_json(self._unsaved.get(name) or path.read_bytes()))
        except FileNotFoundError:  # another process has stored it
            return None
        except KeyError as error:
            cause = f"camera {error} is not in the config"
        except OSError as error:
            self.defer_entry(name, error.strerror)
            return None
        except Exception:  # whatever a file contains, it must not stop the writer
            cause = "it is corrupt, or has an unknown format"
        try:
            path.replace(f"{path}{REJECTED_SUFFIX}")
            log.error("Spool entry %s is skipped and renamed to *%s: %s", path, REJECTED_SUFFIX, cause)
        except OSError:
            self.defer_entry(name, cause)
        return None

    def delete_entries(self, names: Iterable[str]) -> None:
        for name in names:
            try:
                if self._unsaved.pop(name, None) is None:
                    (self.directory / name).unlink(missing_ok=True)
                self._deferrals.pop(name, None)
            except OSError as error:
                self.defer_entry(name, f"it is stored, but cannot be deleted: {error.strerror}")

    def _build_result(self, entry: SpoolEntry) -> AcquisitionResult:
        camera, observed_at, frame = self._camera_configs[entry.camera_name], entry.observed_at, entry.outcome
        if not isinstance(frame, SpooledFrame):
            status, reason = frame
            outcome, backoff = NoImage(reason, status), entry.new_auth_backoff
            return AcquisitionResult(camera, observed_at, entry.interval_s, outcome, new_auth_backoff=backoff)
        width, height = frame.original_size
        image = replace(decode_image(frame.jpeg), width=width, height=height, digest=frame.original_digest)
        return analyze_image(self._model, camera, observed_at, entry.interval_s, image, is_outdated=frame.is_outdated)


def rename_spooled_camera(directory: Path, old_name: str, new_name: str) -> None:
    """Assign the entries of the camera `old_name`, rejected ones included, to `new_name`."""
    for path in [*directory.glob(ENTRY_PATTERN), *directory.glob(ENTRY_PATTERN + REJECTED_SUFFIX)]:
        with suppress(FileNotFoundError, ValidationError):
            entry = SpoolEntry.model_validate_json(path.read_bytes())
            if entry.camera_name == old_name:
                entry.camera_name = new_name
                _write_atomically(path, entry.model_dump_json(by_alias=True))


def count_spooled_frames(directory: Path, camera_names: Container[str], start: datetime, end: datetime) -> int:
    """Count the readable entries of `camera_names` that were observed from `start` until before `end`."""
    frame_count = 0
    for path in directory.glob(ENTRY_PATTERN):
        with suppress(FileNotFoundError, ValidationError):
            entry = SpoolEntry.model_validate_json(path.read_bytes())
            frame_count += entry.camera_name in camera_names and start <= entry.observed_at < end
    return frame_count


def _write_atomically(path: Path, text: str) -> None:
    temporary_path = path.with_name(f"{path.name}.partial")
    temporary_path.write_text(text, encoding="utf-8")
    temporary_path.replace(path)


def _build_entry(result: AcquisitionResult) -> SpoolEntry:
    source = result.outcome
    outcome: SpooledFrame | tuple[Status, str | None]
    if isinstance(source, NoImage):
        outcome = (source.status, source.reason)
    elif source.frame_features and result.jpeg:
        size, digest = source.frame_features.size, source.quality_features.digest
        outcome = SpooledFrame(jpeg=result.jpeg, size=size, digest=digest, outdated=source.is_outdated)
    else:  # no features are extracted while the sun is down
        outcome = (Status.NIGHT, None)
    return SpoolEntry(
        camera=result.camera.name,
        at=result.observed_at,
        spacing_s=result.interval_s,
        lockout=result.new_auth_backoff,
        outcome=outcome,
    )
