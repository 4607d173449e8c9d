"""The first, stateless half of the pipeline: capture an image and analyse it. It needs no database."""

import logging
import os
import threading
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from weathercam.monitor.capture import CapturedImage, CaptureError, capture_image
from weathercam.monitor.common.solar import compute_sun_elevation
from weathercam.monitor.config.schema import CameraConfig
from weathercam.monitor.tracking.auth_backoff import AuthBackoff
from weathercam.recognition.classes import Status
from weathercam.recognition.imaging.decoding import DecodedImage, encode_thumbnail
from weathercam.recognition.imaging.masking import apply_mask
from weathercam.recognition.inference import FrameAnalysis, analyze_frame
from weathercam.recognition.models.pretrained import PretrainedModel

MISSED_REASON_PREFIX = "missed: "
MAX_UPLOAD_AGE = timedelta(hours=1)
NIGHT_SAMPLE_STRIDE = 12  # one frame an hour at the default interval
MIN_GRACE_PERIOD, MAX_GRACE_PERIOD = timedelta(seconds=30), timedelta(minutes=5)

log = logging.getLogger(__name__)
_analysis_semaphore = threading.Semaphore(os.process_cpu_count() or 1)


@dataclass(frozen=True)
class NoImage:
    """The outcome of an attempt that left no image to classify."""

    reason: str | None
    status: Status = Status.ERROR

    def __post_init__(self) -> None:
        # A file name that is not UTF-8 has surrogates, which no database or JSON accepts. PostgreSQL rejects NUL.
        if self.reason:
            object.__setattr__(self, "reason", self.reason.encode(errors="replace").decode().replace("\0", "?"))


@dataclass(frozen=True)
class AcquisitionResult:
    """One attempt to capture from a camera."""

    camera: CameraConfig
    observed_at: datetime
    interval_s: int | None  # None for `once`, whose interval is estimated from the gaps between calls
    outcome: FrameAnalysis | NoImage
    jpeg: bytes | None = None
    new_auth_backoff: AuthBackoff | None = None  # set if the camera rejected the credentials in this attempt

    @property
    def is_missed(self) -> bool:
        """True if no capture was attempted. Any other result for the same slot takes precedence."""
        return isinstance(self.outcome, NoImage) and (self.outcome.reason or "").startswith(MISSED_REASON_PREFIX)

    def get_next_auth_backoff(self, previous: AuthBackoff | None) -> AuthBackoff | None:
        """A rejection starts a backoff, a successful capture clears it, and any other error leaves it unchanged."""
        is_error = isinstance(self.outcome, NoImage) and self.outcome.status == Status.ERROR
        return (self.new_auth_backoff or previous) if is_error else None


def acquire_frame(
    model: PretrainedModel, camera: CameraConfig, slot: datetime | None, auth_backoff: AuthBackoff | None
) -> AcquisitionResult:
    """Capture and analyse an image. The result's timestamp is `slot`, or the current time if `slot` is None."""
    now = datetime.now(UTC).replace(microsecond=0)
    observed_at = slot or now
    interval_s = int(camera.interval.total_seconds()) if slot else None
    if now - observed_at > get_grace_period(camera):
        return build_missed_result(camera, observed_at, "it was served too late to be true")
    if auth_backoff and auth_backoff.is_active(camera, observed_at):
        reason = "wrong credentials; waiting before the next try, so that the camera does not lock the account"
        return AcquisitionResult(camera, observed_at, interval_s, NoImage(reason))
    try:
        captured = capture_image(camera)
    except CaptureError as error:
        new_backoff = AuthBackoff.from_failure(auth_backoff, camera, observed_at) if error.is_auth_failure else None
        return AcquisitionResult(camera, observed_at, interval_s, NoImage(error.reason), new_auth_backoff=new_backoff)
    except Exception as error:
        log.exception("%s: the capture failed unexpectedly", camera.name)
        return AcquisitionResult(camera, observed_at, interval_s, NoImage(f"cannot capture: {type(error).__name__}"))
    is_outdated = is_upload_outdated(captured, camera, now)
    return analyze_image(model, camera, observed_at, interval_s, captured.image, is_outdated=is_outdated)


def analyze_image(
    model: PretrainedModel,
    camera: CameraConfig,
    observed_at: datetime,
    interval_s: int | None,
    image: DecodedImage,
    *,
    is_outdated: bool = False,
) -> AcquisitionResult:
    try:
        with _analysis_semaphore:
            sun_elevation = compute_sun_elevation(camera, observed_at)
            masked_image, is_sample = apply_mask(image, camera.mask), _is_night_sample(observed_at, interval_s)
            analysis = analyze_frame(
                masked_image, model, sun_elevation, is_outdated, analyze_night=is_sample, night_fog=camera.night_fog
            )
            jpeg = encode_thumbnail(masked_image) if analysis.frame_features else None
    except Exception as error:
        log.exception("%s: cannot analyse the image captured at %s", camera.name, observed_at)
        reason = f"cannot measure the picture: {type(error).__name__}"
        return AcquisitionResult(camera, observed_at, interval_s, NoImage(reason))
    return AcquisitionResult(camera, observed_at, interval_s, analysis, jpeg)


def _is_night_sample(observed_at: datetime, interval_s: int | None) -> bool:
    """Select the frames of the computed night that `SunCheck` tests: one in NIGHT_SAMPLE_STRIDE, and all of `once`."""
    return not interval_s or observed_at.timestamp() % min(NIGHT_SAMPLE_STRIDE * interval_s, 3600) < interval_s


def is_upload_outdated(captured: CapturedImage, camera: CameraConfig, now: datetime) -> bool:
    return bool(captured.modified_at and now - captured.modified_at > max(MAX_UPLOAD_AGE, 3 * camera.interval))


def get_grace_period(camera: CameraConfig) -> timedelta:
    """Return how long after its slot a capture may start."""
    return min(max(camera.interval, MIN_GRACE_PERIOD), MAX_GRACE_PERIOD)


def build_missed_result(camera: CameraConfig, slot: datetime, miss_reason: str) -> AcquisitionResult:
    outcome = NoImage(MISSED_REASON_PREFIX + miss_reason)
    return AcquisitionResult(camera, slot, int(camera.interval.total_seconds()), outcome)
