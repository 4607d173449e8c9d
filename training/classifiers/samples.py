"""Replays cameras through a network that did not learn from them, to get the samples that the trees learn from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from training.dataset import Camera, Frame
from training.image_ops import to_byte_image, to_float_image
from training.synthesis.sampler import DAY_EFFECTS, Effect
from training.synthesis.weather import add_rain_murk
from weathercam.recognition._typing import FloatArray
from weathercam.recognition.classes import FAIR_WEATHER, OVERCAST, RAIN
from weathercam.recognition.features.layout import assemble_vector
from weathercam.recognition.features.network import FlagMargins
from weathercam.recognition.features.reference import Reference
from weathercam.recognition.imaging.decoding import DecodedImage
from weathercam.recognition.models.extractor import FeatureExtractor
from weathercam.recognition.picture import read_picture

SIMULATED_SITE = "simulated"
SIMULATED_FRACTION = 0.35  # of the clear and overcast frames
# Only the trees see this effect, at twice the rate of the others. It teaches the fog node that murk can be rain.
RAIN_MURK = Effect(add_rain_murk, 0, frozenset({OVERCAST}), frozenset({RAIN}))
# Few real cameras show fog without a sky, a wet lens, snowflakes or a low sun, so the trees see these simulated too.
SIMULATED_EFFECTS = [RAIN_MURK, RAIN_MURK, *(effect for effect in DAY_EFFECTS if not effect.flag)]
PHOTO_STRIDE = 4


@dataclass(frozen=True)
class Sample:
    camera: str
    site: str
    frame: Frame
    label: str  # differs from the frame's where weather is simulated
    vector: FloatArray
    flags: FlagMargins


def extract_samples(camera: Camera, extractor: FeatureExtractor, rng: Generator) -> Iterator[Sample]:
    """Yield a sample for each frame, compared with the earlier daylight frames, and some with simulated weather."""
    reference = Reference(extractor.feature_version)
    frames: Sequence[Frame] = camera.frames if camera.is_fixed else camera.frames[::PHOTO_STRIDE]
    for frame in frames:
        image = read_picture(frame.path)
        features = extractor.extract_frame_features(image)
        if frame.observed_at is None or frame.light == "night":
            vector = assemble_vector(features, None, None)
        else:
            effects = [effect for effect in SIMULATED_EFFECTS if frame.label in effect.base_classes]
            if frame.label in FAIR_WEATHER and rng.random() < SIMULATED_FRACTION:
                effect = effects[rng.integers(len(effects))]
                pixels = to_byte_image(effect.apply(to_float_image(image.pixels), rng))
                simulated = extractor.extract_frame_features(DecodedImage(pixels, image.width, image.height, b""))
                vector = assemble_vector(simulated, reference.get_statistics(simulated), None)
                [label] = effect.result_classes or frame.possible_classes
                yield Sample(camera.name, SIMULATED_SITE, frame, label, vector, simulated.network_output.flags)
            vector = extractor.build_feature_vector(features, reference, frame.observed_at, None)
        yield Sample(
            camera.name, camera.site, frame, frame.label, vector.astype(np.float32), features.network_output.flags
        )
