"""Draws groups of training samples, balanced by site and class. A group is frames of one virtual camera."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from training.dataset import ALL_CLASSES, CLASSES_BY_LABEL, Camera, Frame, list_daylight_frames
from training.image_ops import HEIGHT, WIDTH, ByteImage, FloatImage, blend_images, to_float32, to_float_image
from training.synthesis import lens, text, weather
from training.synthesis.virtual_camera import VirtualCamera
from weathercam.recognition.classes import CLEAR, FAIR_WEATHER, FOG, OVERCAST, RAIN, SNOW, WEATHER_CLASSES
from weathercam.recognition.features.network import FLAG_NAMES
from weathercam.recognition.picture import read_picture

GROUP_SIZE = 16
TARGET_DTYPE = np.dtype(
    [
        ("camera_index", "i4"),
        ("frame_index", "i4"),  # in `list_daylight_frames`; -1 at twilight and at night
        ("is_simulated", "?"),  # the weather differs from that frame's
        ("possible_classes", "?", len(WEATHER_CLASSES)),  # all false where the image shows no daylight scene
        ("flags", "f4", len(FLAG_NAMES)),  # NaN where unknown
    ]
)
PHOTO_FRACTION = 0.36
UNIFORM_GROUP_FRACTION = 0.08  # one kind of weather throughout, as in a wet or foggy first week
TWILIGHT_WEIGHT = 0.4  # few twilight frames have a label, and the teacher skips them
OCCLUSION_FRACTION = 0.12  # a patch of another image stands for a parked vehicle, which says nothing of the weather
SKY_CROP_FRACTION = 0.4  # of the fair-weather photos whose top third is sky
GROUND_CROP_FRACTION = 0.3  # of the photos without fog; a surveillance camera mostly looks down
MIN_BLUE_SKY_SATURATION = 70  # of 255
MIN_CONTRAST_TO_MIST = 0.1  # standard deviation; a flatter image would look like fog once it is smeared
MIN_LIT_NIGHT_LEVEL = 0.06  # mean brightness; fog cannot be seen in a darker scene


@dataclass(frozen=True)
class Effect:
    """A simulation, the frames that it may be drawn over, and the targets of the result."""

    apply: Callable[[FloatImage, Generator], FloatImage]
    probability: float
    base_classes: frozenset[str] = ALL_CLASSES  # the frame must possibly be one of these
    result_classes: frozenset[str] | None = None  # None leaves the label as it is
    flag: str | None = None


def _add_snowfall(image: FloatImage, rng: Generator) -> FloatImage:
    return weather.add_snowflakes(weather.add_haze(weather.add_haze(image, rng), rng), rng)


def _add_shower(image: FloatImage, rng: Generator) -> FloatImage:
    if rng.random() < 0.4:
        image = weather.add_wet_ground(image, rng)
    return lens.add_water(weather.add_haze(image, rng) if rng.random() < 0.5 else image, rng)


_DULL = frozenset({OVERCAST, RAIN})
PLACEHOLDER = Effect(text.add_placeholder_message, 0.025, result_classes=frozenset(), flag="placeholder")
DAY_EFFECTS = (
    Effect(weather.add_fog, 0.06, frozenset({CLEAR, OVERCAST, FOG}), frozenset({FOG})),
    Effect(weather.add_haze, 0.04, frozenset(FAIR_WEATHER)),
    Effect(_add_shower, 0.07, _DULL, frozenset({RAIN})),
    Effect(weather.add_rain_streaks, 0.03, _DULL, frozenset({RAIN})),
    Effect(weather.add_wet_ground, 0.03, _DULL, frozenset({RAIN})),
    Effect(_add_snowfall, 0.04, frozenset({OVERCAST, SNOW}), frozenset({SNOW})),
    Effect(weather.add_low_sun, 0.04, frozenset({CLEAR}), frozenset({CLEAR})),
    Effect(weather.add_high_sun, 0.025, frozenset({CLEAR}), frozenset({CLEAR})),
    Effect(lens.add_condensation, 0.03, frozenset(FAIR_WEATHER), frozenset(), "misted_lens"),
    Effect(weather.convert_to_lit_night, 0.03, frozenset(FAIR_WEATHER), frozenset(), "night"),
    PLACEHOLDER,
)
NIGHT_EFFECTS = (
    Effect(weather.add_night_fog, 0.18, flag="night_fog"),
    Effect(weather.add_snowflakes, 0.04),
    Effect(lens.add_water, 0.04),
    PLACEHOLDER,
)


class GroupSampler:
    def __init__(self, cameras: Sequence[Camera]) -> None:
        self._cameras = cameras
        self._strata = [_stratify_frames(camera) for camera in cameras]
        self._photos = [frame for camera in cameras if not camera.is_fixed for frame in camera.frames]
        self._frame_indices = {frame.path: index for index, frame in enumerate(list_daylight_frames(cameras))}
        self._camera_probabilities = _compute_camera_probabilities(cameras)

    def draw_group(self, rng: Generator) -> tuple[ByteImage, NDArray[Any]]:
        """Return GROUP_SIZE images and their targets, as TARGET_DTYPE."""
        camera_index = int(rng.choice(len(self._cameras), p=self._camera_probabilities))
        is_fixed, strata = self._cameras[camera_index].is_fixed, self._strata[camera_index]
        is_uniform = is_fixed and rng.random() < UNIFORM_GROUP_FRACTION
        # The fourth root keeps a class of a few frames from being repeated until it is memorised.
        weights = np.array([len(frames) for frames in strata]) ** 0.25
        weights *= [TWILIGHT_WEIGHT if frames[0].light == "twilight" else 1 for frames in strata]
        if is_fixed:
            weights *= rng.dirichlet(np.full(len(strata), 1.5))
        stratum_indices = rng.choice(len(strata), 1 if is_uniform else GROUP_SIZE, p=weights / weights.sum())
        is_foggy_week = is_uniform and rng.random() < 0.3
        virtual_camera, has_infrared = VirtualCamera(rng), rng.random() < 0.3
        images, targets = np.empty((GROUP_SIZE, HEIGHT, WIDTH, 3), np.uint8), np.zeros(GROUP_SIZE, TARGET_DTYPE)
        for index, stratum_index in enumerate(np.resize(stratum_indices, GROUP_SIZE)):
            frame = strata[stratum_index][rng.integers(len(strata[stratum_index]))]
            if is_fixed:
                image = self._add_occlusion(virtual_camera.crop_frame(read_picture(frame.path).pixels), rng)
            else:
                virtual_camera = VirtualCamera(rng)
                image, frame = _draw_photo(frame, virtual_camera, rng)
            if frame.light == "night" and has_infrared:
                image = weather.convert_to_infrared(image, rng)
            effect = _choose_effect(frame, image, rng, is_foggy_week=is_foggy_week)
            if effect is PLACEHOLDER and virtual_camera.is_masked:  # the mask might hide the message
                effect = None
            images[index] = virtual_camera.record_frame(effect.apply(image, rng) if effect else image)
            is_simulated = frame.light == "sky" or (effect is not None and effect.result_classes is not None)
            frame_index = self._frame_indices.get(frame.path, -1)
            targets[index] = camera_index, frame_index, is_simulated, *_encode_targets(frame, effect)
        return images, targets

    def _add_occlusion(self, image: FloatImage, rng: Generator) -> FloatImage:
        if not self._photos or rng.random() > OCCLUSION_FRACTION:
            return image
        patch = to_float_image(read_picture(self._photos[rng.integers(len(self._photos))].path).pixels)
        width, height = rng.integers(20, (80, 65))
        left, top = rng.integers((0, HEIGHT // 3), (WIDTH - width, HEIGHT - height))
        alpha = np.zeros((HEIGHT, WIDTH), np.float32)
        alpha[top : top + height, left : left + width] = 1
        return blend_images(image, patch * min(1.5, float(image.mean() / (patch.mean() + 1e-3))), alpha)


def _stratify_frames(camera: Camera) -> list[list[Frame]]:
    frames_by_stratum = defaultdict(list)
    for frame in camera.frames:
        label = {"day": frame.label, "twilight": "", "night": frame.label == FOG}[frame.light]
        frames_by_stratum[frame.light, label].append(frame)
    return list(frames_by_stratum.values())


def _compute_camera_probabilities(cameras: Sequence[Camera]) -> FloatImage:
    """Weight a site by its number of distinct labels and by the cube root of its number of cameras."""
    camera_counts = Counter(camera.site for camera in cameras)
    labels_by_site: dict[str, set[str]] = defaultdict(set)
    for camera in cameras:
        labels_by_site[camera.site] |= {frame.label for frame in camera.frames} | {""}
    weights = np.array(
        [len(labels_by_site[camera.site]) * camera_counts[camera.site] ** (-2 / 3) for camera in cameras]
    )
    is_fixed = np.array([camera.is_fixed for camera in cameras])
    for members, fraction in ((is_fixed, 1 - PHOTO_FRACTION), (~is_fixed, PHOTO_FRACTION)):
        weights[members] *= fraction / (weights[members].sum() or 1)
    return np.asarray(weights / weights.sum())


def _draw_photo(photo: Frame, virtual_camera: VirtualCamera, rng: Generator) -> tuple[FloatImage, Frame]:
    """Return a crop of `photo`, at times of its sky or its ground alone, and the photo with the label of that crop."""
    pixels = read_picture(photo.path).pixels
    sky = pixels[: len(pixels) // 3]
    hue, saturation, _ = cv2.split(cv2.cvtColor(sky, cv2.COLOR_BGR2HSV))
    blue_fraction = np.mean((abs(hue - 105.0) < 15) & (saturation > MIN_BLUE_SKY_SATURATION))
    if photo.label == OVERCAST and blue_fraction > 0.25:  # photo sets call a partly cloudy sky overcast
        photo = replace(photo, possible_classes=CLASSES_BY_LABEL[CLEAR if blue_fraction > 0.5 else "dry"])
    if photo.label != FOG and rng.random() < GROUND_CROP_FRACTION:
        return virtual_camera.crop_frame(pixels[int(len(pixels) * rng.uniform(0.3, 0.5)) :]), photo
    is_smooth = np.mean(cv2.Canny(sky, 40, 100) > 0) < 0.01
    if photo.label not in FAIR_WEATHER or not is_smooth or rng.random() > SKY_CROP_FRACTION:
        return virtual_camera.crop_frame(pixels), photo
    image = virtual_camera.crop_frame(sky)
    if blue_fraction > 0.5 and rng.random() < 0.6:
        is_covered = rng.random() < 0.25
        image = weather.add_clouds(image, rng.uniform(0.85, 1) if is_covered else rng.uniform(0.02, 0.5), rng)
        if not is_covered and rng.random() < 0.6:
            image = weather.add_high_sun(image, rng)
        photo = replace(photo, possible_classes=CLASSES_BY_LABEL[OVERCAST if is_covered else CLEAR])
    elif photo.label == OVERCAST:  # the photos have few heavy skies
        image = blend_images(image, image.mean(), -rng.uniform(0, 2)) * rng.uniform(0.55, 1)
    return image, replace(photo, light="sky")


def _choose_effect(frame: Frame, image: FloatImage, rng: Generator, *, is_foggy_week: bool) -> Effect | None:
    if frame.light == "sky" or (frame.light == "night" and image.mean() < MIN_LIT_NIGHT_LEVEL):
        return None
    effects = NIGHT_EFFECTS if frame.light == "night" else DAY_EFFECTS
    threshold = 0 if is_foggy_week else rng.random()
    for effect, cumulative in zip(effects, np.cumsum([effect.probability for effect in effects]), strict=True):
        if threshold < cumulative:
            # A frame that may be sunny gets no simulated rain or fog, and one that may be dull no simulated sun.
            is_ambiguous = CLEAR in frame.possible_classes and len(frame.possible_classes) > 1
            is_excluded = is_ambiguous and bool(effect.result_classes) and effect is not effects[0]
            is_excluded |= effect.flag == "misted_lens" and float(image[::4, ::4].std()) < MIN_CONTRAST_TO_MIST
            return effect if effect.base_classes & frame.possible_classes and not is_excluded else None
    return None


def _encode_targets(frame: Frame, effect: Effect | None) -> tuple[list[bool], FloatImage]:
    """Return the fields `possible_classes` and `flags` of TARGET_DTYPE."""
    classes = effect.result_classes if effect and effect.result_classes is not None else frame.possible_classes
    flags = {
        "night": np.nan if frame.light == "twilight" else 0,
        "night_fog": np.nan,
        "placeholder": 0,
        "misted_lens": 0,
    }
    if frame.light == "night":
        is_fog_known = FOG not in classes or len(classes) == 1
        flags |= {"night": 1, "night_fog": FOG in classes if is_fog_known else np.nan}
        classes = frozenset()
    if effect and effect.flag:
        flags[effect.flag] = 1
    if effect is PLACEHOLDER:
        flags |= {"night": np.nan, "night_fog": np.nan, "misted_lens": np.nan}
    return [name in classes for name in WEATHER_CLASSES], to_float32([flags[name] for name in FLAG_NAMES])
