"""CPU time from JPEG bytes to a classification on one core, compared with two baselines."""

import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import count
from statistics import median

import cv2
import numpy as np

from benchmarks.speed import mobilenet
from benchmarks.speed.images import decode_full_size, encode_resized
from weathercam.recognition._typing import Pixels
from weathercam.recognition.features import li2014
from weathercam.recognition.features.network import create_session
from weathercam.recognition.imaging.decoding import decode_image
from weathercam.recognition.inference import RecognitionState, analyze_frame, run_inference
from weathercam.recognition.models.pretrained import PretrainedModel
from weathercam.recognition.quality.gate import QualityState

ROUND_COUNT = 7


def benchmark_inference(jpegs: list[bytes]) -> Iterator[str]:
    model, baseline_session = PretrainedModel.load(), create_session(mobilenet.build_model())
    times = (datetime(2026, 1, 1, tzinfo=UTC) + step * timedelta(minutes=5) for step in count())

    def run_weathercam(jpeg: bytes) -> None:
        # Each frame is its own calibrated camera, whose gate has not seen it before.
        state = RecognitionState(QualityState(), states[jpeg].reference)
        run_inference([(next(times), analyze_frame(decode_image(jpeg), model, sun_elevation=30))], state, model)

    def run_mobilenet(jpeg: bytes) -> None:
        pixels = cv2.dnn.blobFromImage(decode_full_size(jpeg), 1 / 255, (224, 224), swapRB=True)
        baseline_session.run(None, {"pixels": pixels})

    def run_li2014(jpeg: bytes) -> None:
        _compute_naive_li_features(decode_full_size(jpeg))

    for name, size in (("1080p", None), ("4K", (3840, 2160)), ("256 px", (256, 192))):
        frames = [encode_resized(decode_full_size(jpeg), size) for jpeg in jpegs[::2]] if size else jpegs
        states = {jpeg: RecognitionState.from_bytes(b"", b"", model.feature_version) for jpeg in frames}
        for jpeg in frames * 5:
            run_weathercam(jpeg)
        rounds = [
            [_measure_ms_per_frame(operation, frames) for operation in (run_weathercam, run_mobilenet)]
            for _ in range(ROUND_COUNT)
        ]
        weathercam_ms, network_ms = map(median, zip(*rounds, strict=True))
        li_ms = _measure_ms_per_frame(run_li2014, frames)
        yield (
            f"{name}: {weathercam_ms:.1f} ms; "
            f"MobileNetV3-Large {network_ms:.1f} ms ({network_ms / weathercam_ms:.1f}x); "
            f"Li's features at full size {li_ms:.1f} ms ({li_ms / weathercam_ms:.1f}x)"
        )


def _compute_naive_li_features(pixels: Pixels) -> list[float]:
    """Li's 13 features as the paper states them, in plain NumPy; `features.li2014` is the optimised version."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY).astype(np.float64)
    power = np.abs(np.fft.fftshift(np.fft.fft2(grey))) ** 2 / grey.size
    rows, columns = np.indices(grey.shape)
    rings = np.hypot(rows - grey.shape[0] // 2, columns - grey.shape[1] // 2).astype(int).ravel()
    spectrum, frequencies = np.bincount(rings, power.ravel()) / np.bincount(rings), np.arange(8, min(grey.shape) // 2)
    slope = np.polyfit(np.log(frequencies), np.log(spectrum[frequencies]), 1)[0]
    noise = np.abs(cv2.filter2D(grey, -1, li2014.NOISE_KERNEL)).mean() / 6
    saturation = np.histogram(cv2.cvtColor(pixels, cv2.COLOR_BGR2HSV)[..., 1], 10, (0, 256))[0] / grey.size
    return [-slope, grey.std(), float(noise), *saturation]


def _measure_ms_per_frame(operation: Callable[[bytes], None], frames: list[bytes]) -> float:
    start = time.process_time()
    for jpeg in frames:
        operation(jpeg)
    return (time.process_time() - start) * 1000 / len(frames)
