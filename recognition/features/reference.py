"""A camera's reference view: samples of its own earlier frames, which later frames are compared with."""

import struct
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from weathercam.recognition._typing import BoolArray, Float32Array, Pixels
from weathercam.recognition.classes import FOG, RAIN, SNOW, WEATHER_CLASSES
from weathercam.recognition.features.frame import FrameFeatures
from weathercam.recognition.features.grid import GRADIENT_SHAPE
from weathercam.recognition.features.reference_statistics import SAMPLE_DTYPE, ReferenceStatistics, create_sample
from weathercam.recognition.imaging.transforms import resize_image

SAMPLE_INTERVAL_S = 50 * 60  # so that an hourly archive and a camera polled every second learn alike
MAX_SAMPLES = 100  # a week or two of daylight
MIN_FAIR_FRACTION = 0.25  # of the samples; a long fog or rain does not displace these
DAY_S = 86_400
FALLBACK_AFTER_S, FALLBACK_AFTER_SAMPLES = 2 * DAY_S, 8
DENSE_FOG_LOG_ODDS = 2.0  # a pale lens or a hazy view stays below this
# Water and dark paving make some views look wet in any weather, so only unmistakable precipitation is left out.
HEAVY_PRECIPITATION_LOG_ODDS = 2.5
FOG_LOG_ODDS_MARGIN = 1.5  # above the camera's median, fog explains a view that does not match
GRADIENT_WINDOW = 24  # samples
MISMATCHES_BEFORE_RESET = 5  # consecutive samples, about 4 h; glare from a low sun lasts less
MIN_VIEW_SIMILARITY = 0.25
PREVIEW_WIDTH, PREVIEW_QUALITY = 160, 70
MAX_PREVIEW_BYTES = 8000
VERSION_BYTES = 16  # every layout starts with the feature version, which determines the rest
HEADER = struct.Struct(f"<{VERSION_BYTES}s2d5I")
FOG_INDEX = WEATHER_CLASSES.index(FOG)
PRECIPITATION_INDICES = [WEATHER_CLASSES.index(RAIN), WEATHER_CLASSES.index(SNOW)]


@dataclass
class Reference:
    """Under 40 kB, however long the camera runs."""

    feature_version: str
    last_sample_s: float = 0  # Unix time
    age_s: float = 0  # the time that the samples span, with no gap counted as more than a day
    size: tuple[int, int] = (0, 0)
    gradient_sample_count: int = 0
    mismatch_count: int = 0  # consecutive samples that showed another view
    samples: NDArray[Any] = field(default_factory=lambda: np.zeros(0, SAMPLE_DTYPE))
    mean_gradient: NDArray[np.float16] = field(default_factory=lambda: np.zeros(GRADIENT_SHAPE, np.float16))
    preview: bytes = b""
    _statistics: ReferenceStatistics | None = None

    @classmethod
    def from_bytes(cls, data: bytes, feature_version: str) -> Self:
        """Return an empty reference if `data` is empty or has another feature version, whose shapes may differ."""
        empty = cls(feature_version)
        if not data or data[:VERSION_BYTES].rstrip(b"\0") != feature_version.encode():
            return empty
        _, last_sample_s, age_s, width, height, gradient_count, mismatch_count, sample_count = HEADER.unpack_from(data)
        samples = np.frombuffer(data, SAMPLE_DTYPE, sample_count, HEADER.size)
        gradient = np.frombuffer(data, np.float16, empty.mean_gradient.size, HEADER.size + samples.nbytes)
        header = feature_version, last_sample_s, age_s, (width, height), gradient_count, mismatch_count
        preview = data[HEADER.size + samples.nbytes + gradient.nbytes :]
        return cls(*header, samples, gradient.reshape(GRADIENT_SHAPE), preview)

    def to_bytes(self) -> bytes:
        counts = self.gradient_sample_count, self.mismatch_count, len(self.samples)
        header = HEADER.pack(self.feature_version.encode(), self.last_sample_s, self.age_s, *self.size, *counts)
        return header + self.samples.tobytes() + self.mean_gradient.tobytes() + self.preview

    def decode_preview(self) -> Pixels | None:
        """Return a small image of a recent frame that was among the sharpest."""
        if not self.preview:
            return None
        return np.asarray(cv2.imdecode(np.frombuffer(self.preview, np.uint8), cv2.IMREAD_COLOR), np.uint8)

    def reset(self) -> None:
        vars(self).update(vars(Reference(self.feature_version)))

    def get_statistics(self, frame: FrameFeatures) -> ReferenceStatistics | None:
        """Return what to compare `frame` with, or None until the camera is calibrated or if it shows another view."""
        statistics = self.compute_statistics()
        return statistics if statistics and statistics.is_calibrated and not self._is_view_mismatch(frame) else None

    def update(self, frame: FrameFeatures, observed_at: datetime) -> None:
        """Add `frame` to the reference, unless the last sample is less than SAMPLE_INTERVAL_S from `observed_at`."""
        elapsed_s = abs(observed_at.timestamp() - self.last_sample_s)
        if elapsed_s < SAMPLE_INTERVAL_S:
            return
        if self._is_view_mismatch(frame):
            self.mismatch_count += 1
            if self.mismatch_count < MISMATCHES_BEFORE_RESET:
                self.last_sample_s = observed_at.timestamp()
                return
            self.reset()
        self.age_s += min(elapsed_s, DAY_S) if len(self.samples) else 0
        self.last_sample_s, self.size, self.mismatch_count = observed_at.timestamp(), frame.size, 0
        self._statistics = None
        self._append_sample(frame)
        if (is_fair := self._select_fair_samples())[-1]:
            self.gradient_sample_count = min(self.gradient_sample_count + 1, GRADIENT_WINDOW)
            mean_gradient = self.mean_gradient.astype(np.float32)
            mean_gradient += (frame.grid.gradient - mean_gradient) / self.gradient_sample_count
            self.mean_gradient = mean_gradient.astype(np.float16)
            sharpness = self._compute_sharpness()[is_fair]
            if np.mean(sharpness > sharpness[-1]) <= 0.1:
                self.preview = _encode_preview(frame)

    def compute_statistics(self) -> ReferenceStatistics | None:
        """Return the statistics of the samples, or None if none shows fair weather."""
        if self._statistics is None and self.gradient_sample_count:
            is_fair = self._select_fair_samples()
            if is_fair.any():
                mean_gradient = self.mean_gradient.astype(np.float32)
                self._statistics = ReferenceStatistics.from_samples(self.samples, is_fair, mean_gradient)
        return self._statistics

    def _select_fair_samples(self) -> BoolArray:
        """Return a mask of the samples without fog or heavy precipitation.

        Some cameras always look foggy, so after FALLBACK_AFTER_S the sharper half of the doubtful ones counts.
        """
        log_odds = self.samples["log_odds"]
        may_be_dry = log_odds[:, PRECIPITATION_INDICES].max(axis=1) < HEAVY_PRECIPITATION_LOG_ODDS
        is_fair, is_doubtful = (may_be_dry & (log_odds[:, FOG_INDEX] < limit) for limit in (0, DENSE_FOG_LOG_ODDS))
        if self.age_s >= FALLBACK_AFTER_S and len(self.samples) >= FALLBACK_AFTER_SAMPLES and is_doubtful.any():
            sharpness = self._compute_sharpness()
            is_fair |= is_doubtful & (sharpness >= np.median(sharpness[is_doubtful]))
        return np.asarray(is_fair)

    def _compute_sharpness(self) -> Float32Array:
        return np.asarray(self.samples["edges"].mean(axis=(1, 2)))

    def _append_sample(self, frame: FrameFeatures) -> None:
        if len(self.samples) == MAX_SAMPLES:
            is_fair = self._select_fair_samples()
            oldest_index = is_fair.argmin() if is_fair.mean() < MIN_FAIR_FRACTION else 0
            self.samples = np.delete(self.samples, oldest_index)
        self.samples = np.append(self.samples, create_sample(frame))

    def _is_view_mismatch(self, frame: FrameFeatures) -> bool:
        """Return whether `frame` has another size, or shows another view with no fog to explain the difference."""
        if self.gradient_sample_count and frame.size != self.size:
            return True
        statistics = self.compute_statistics()
        if statistics is None:
            return False
        is_foggy = frame.get_log_odds(FOG) > max(0, statistics.median_log_odds[FOG_INDEX] + FOG_LOG_ODDS_MARGIN)
        return not is_foggy and statistics.compute_similarity(frame) < MIN_VIEW_SIMILARITY


def _encode_preview(frame: FrameFeatures) -> bytes:
    width, height = frame.size
    preview_height = int(np.clip(PREVIEW_WIDTH * height / width, 40, PREVIEW_WIDTH))
    pixels = resize_image(frame.pixels, PREVIEW_WIDTH, preview_height)
    jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, PREVIEW_QUALITY])[1].tobytes()
    return jpeg if len(jpeg) <= MAX_PREVIEW_BYTES else b""
