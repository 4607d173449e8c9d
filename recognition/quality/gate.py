"""Decides whether a frame shows the live scene by daylight, before it is classified."""

import struct
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

import cv2
import numpy as np

from weathercam.recognition.classes import Status
from weathercam.recognition.features.frame import FrameFeatures
from weathercam.recognition.features.grid import HALF_ANALYSIS_SIZE
from weathercam.recognition.features.network import FlagMargins
from weathercam.recognition.imaging.decoding import DecodedImage
from weathercam.recognition.imaging.transforms import convert_to_grey, resize_image
from weathercam.recognition.quality import faults, frozen_frame, night

NIGHT_SUN_ELEVATION, DAY_SUN_ELEVATION = -6, 6  # degrees; between them the image decides
DARK_LEVEL = 35  # a lower mean grey level always counts as night; 5 of 9,400 real daytime frames are lower
PRIOR_WEIGHT = 5  # the most log odds of night that a camera's history adds to those from the image
DAY_BIAS = 1.0  # log odds; a doubtful image is night only with the prior's support, as dark days have the weather
CONFIDENT_DAY_PRIOR = -0.8  # the prior of a half hour that was daylight on four consecutive days
MAX_NIGHT_S = 24 * 3600  # outside the polar circles, where a camera needs its position
MAX_STEP_S = 3 * 3600
FROZEN_TIMEOUT_S = 600  # daylight changes a live image within this time, even without motion
MIN_EDGE_FRACTION = 0.1  # of pixels on an edge; with fewer, compression may hide a live camera's noise
PLACEHOLDER_REASON = "the camera sends a placeholder card"
MISTED_REASON = "the lens is misted or wet"
NIGHT_FLAGS = FlagMargins(night=np.inf, night_fog=-np.inf, placeholder=-np.inf, misted_lens=-np.inf)


@dataclass(frozen=True)
class QualityFeatures:
    digest: bytes
    fingerprint: frozen_frame.Fingerprint
    is_detailed: bool
    night_log_odds: float  # from this image alone
    fault: str | None  # the reason for rejecting the image at any hour
    daytime_fault: str | None  # the reason for rejecting it unless it is night


@dataclass(frozen=True)
class QualityResult:
    status: Status
    reason: str | None = None
    is_repeat: bool = False  # the status is `NIGHT`, and by day it would be `STALE`


@dataclass
class QualityState:
    """A summary of a camera's earlier frames. The `last_` fields are Unix times."""

    digest: bytes = b""
    last_change_s: float = 0
    last_frame_s: float = 0
    failing_s: float = 0  # the duration of the current run of faulty or repeated frames
    fingerprint: frozen_frame.Fingerprint = field(
        default_factory=lambda: np.zeros((frozen_frame.ROWS, frozen_frame.COLUMNS), np.uint16)
    )
    night_prior: night.DayNightPrior = field(default_factory=night.DayNightPrior.create_empty)

    # Released states have an unused field at the position of the padding.
    _LAYOUT = struct.Struct(f"<16sd8x2d{2 * frozen_frame.ROWS * frozen_frame.COLUMNS}s{12 * night.SLOTS_PER_DAY}s")

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Return the initial state for `data` in any other layout: the state is rebuilt within days."""
        if len(data) != cls._LAYOUT.size:
            return cls()
        digest, last_change_s, last_frame_s, failing_s, cells, slots = cls._LAYOUT.unpack(data)
        fingerprint = np.frombuffer(cells, np.uint16).reshape(frozen_frame.ROWS, -1)
        prior = night.DayNightPrior(np.frombuffer(slots, np.float32).reshape(-1, 3).copy())
        return cls(digest, last_change_s, last_frame_s, failing_s, fingerprint, prior)

    def to_bytes(self) -> bytes:
        times = self.last_change_s, self.last_frame_s, self.failing_s
        return self._LAYOUT.pack(self.digest, *times, self.fingerprint.tobytes(), self.night_prior.slots.tobytes())


def extract_quality_features(image: DecodedImage, frame: FrameFeatures | None) -> QualityFeatures:
    """Measure `image`. `frame` has the network's output, and is None if the sun's elevation alone implies night."""
    small = resize_image(frame.pixels if frame else image.pixels, *HALF_ANALYSIS_SIZE)
    flags = frame.network_output.flags if frame else NIGHT_FLAGS
    grey = convert_to_grey(small)
    edges = faults.compute_edges(grey)
    is_dim, is_featureless = faults.is_dim(small), faults.is_featureless(edges)
    is_dark = cv2.mean(grey)[0] < DARK_LEVEL or (is_dim and is_featureless)

    fault = daytime_fault = None
    if flags.placeholder > 0:
        fault = PLACEHOLDER_REASON
    elif faults.is_drawing(grey, edges):
        if is_dim:  # bright shapes on a dark background may be lamps
            daytime_fault = PLACEHOLDER_REASON
        else:
            fault = PLACEHOLDER_REASON
    elif is_featureless and (is_dim or faults.is_red(small)):
        daytime_fault = "the picture is black, or the lens is covered"
    elif faults.is_blank(grey):
        fault = "the picture is blank"
    elif faults.is_decoder_fill(small):
        fault = "the picture was not fully decoded"
    elif flags.misted_lens > 0:
        daytime_fault = MISTED_REASON
    return QualityFeatures(
        digest=image.digest,
        fingerprint=frozen_frame.compute_fingerprint(image.pixels),
        is_detailed=bool(np.count_nonzero(edges > faults.SOFT_EDGE * 4) > MIN_EDGE_FRACTION * edges.size),
        night_log_odds=np.inf if is_dark else flags.night,
        fault=fault,
        daytime_fault=daytime_fault,
    )


def check_quality(
    features: QualityFeatures, state: QualityState, observed_at: datetime, sun_elevation: float | None
) -> QualityResult:
    """Return the frame's status and update `state`. `sun_elevation` is in degrees, or None if it is unknown."""
    now_s = observed_at.timestamp()
    repeat_reason = _detect_repeat(features, state, now_s)
    looks_like_night = features.fault is None and _detect_night(features, state, observed_at)
    fault = features.fault or features.daytime_fault
    # A gap between frames, or a step of the clock, adds at most MAX_STEP_S to failing_s.
    elapsed_s = min(max(now_s - state.last_frame_s, 0), MAX_STEP_S)
    state.failing_s = state.failing_s + elapsed_s if fault or repeat_reason else 0
    state.last_frame_s = now_s

    if sun_elevation is None:
        is_night = looks_like_night and state.failing_s < MAX_NIGHT_S
    else:
        is_night = sun_elevation < NIGHT_SUN_ELEVATION or (sun_elevation <= DAY_SUN_ELEVATION and looks_like_night)
    if is_night:
        return QualityResult(Status.NIGHT, is_repeat=repeat_reason is not None)
    if fault:
        return QualityResult(Status.UNUSABLE, fault)
    return QualityResult(Status.STALE, repeat_reason) if repeat_reason else QualityResult(Status.OK)


def _detect_night(features: QualityFeatures, state: QualityState, observed_at: datetime) -> bool:
    log_odds = features.night_log_odds
    prior = state.night_prior.get_and_update(observed_at, log_odds > 0)
    is_black_by_day = features.daytime_fault is not None and prior < CONFIDENT_DAY_PRIOR
    return log_odds + PRIOR_WEIGHT * prior > DAY_BIAS and not is_black_by_day


def _detect_repeat(features: QualityFeatures, state: QualityState, now_s: float) -> str | None:
    """Return the reason why the frame is stale, or None."""
    if features.digest == state.digest:
        return "the camera repeats the same picture"
    state.digest = features.digest
    if not (state.last_change_s and frozen_frame.has_only_text_changed(features.fingerprint, state.fingerprint)):
        state.fingerprint, state.last_change_s = features.fingerprint, now_s
        return None
    # A change in the middle may be one moving object in a live scene, so it needs FROZEN_TIMEOUT_S.
    is_conclusive = features.is_detailed and not frozen_frame.has_middle_changed(
        features.fingerprint, state.fingerprint
    )
    if is_conclusive or abs(now_s - state.last_change_s) >= FROZEN_TIMEOUT_S:
        return "the picture is frozen, apart from any burnt-in text"
    return None
