"""Everything that is measured on one frame alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weathercam.recognition._typing import Float32Array, Pixels
from weathercam.recognition.classes import WEATHER_CLASSES
from weathercam.recognition.features import li2014
from weathercam.recognition.features.grid import ANALYSIS_SIZE, HALF_ANALYSIS_SIZE, GridFeatures
from weathercam.recognition.features.network import Network, NetworkOutput
from weathercam.recognition.imaging.decoding import DecodedImage
from weathercam.recognition.imaging.transforms import resize_image


@dataclass(frozen=True)
class FrameFeatures:
    network_output: NetworkOutput
    grid: GridFeatures
    li2014: Float32Array
    pixels: Pixels  # at ANALYSIS_SIZE
    size: tuple[int, int]  # the original's width and height

    @classmethod
    def from_image(cls, image: DecodedImage, network: Network) -> Self:
        pixels = resize_image(image.pixels, *ANALYSIS_SIZE)
        return cls(
            network_output=network.run(image.pixels, pixels),
            grid=GridFeatures.from_pixels(pixels),
            li2014=np.asarray(li2014.extract_features(resize_image(pixels, *HALF_ANALYSIS_SIZE)), np.float32),
            pixels=pixels,
            size=(image.width, image.height),
        )

    def get_log_odds(self, weather: str) -> float:
        return float(self.network_output.log_odds[WEATHER_CLASSES.index(weather)])
