"""Benchmarks of the commands that process archives."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

from benchmarks.speed.command import measure_command, write_config
from benchmarks.speed.images import render_simulated_jpeg
from weathercam.recognition.datasets.synthetic import WEATHERS

START, INTERVAL = datetime(2025, 1, 1, tzinfo=UTC), timedelta(minutes=5)
FRAMES_PER_YEAR = 105_120
VARIANT_COUNT = 250  # simulated frames of each weather
LABEL_NOISE_FRACTION = 0.15  # as from an airport some way off; clean labels would make training too easy


def benchmark_replay(directory: Path, jpegs: list[bytes]) -> Iterator[str]:
    count = 2000
    files = _link_archive(directory, jpegs, [index % len(jpegs) for index in range(count)])
    write_config(directory, ["frames"])
    classify = measure_command(directory, "classify", *files)
    replay = measure_command(directory, "replay", "c0", "frames")
    yield (
        f"{count:,} frames at 1080p: classify {count / classify.seconds:.0f} a second, "
        f"replay {count / replay.seconds:.0f} ({classify.seconds / replay.seconds:.0%})"
    )


def benchmark_camera_year(directory: Path) -> Iterator[str]:
    random = Random(0)
    jpegs = [render_simulated_jpeg(weather, seed, (256, 192)) for weather in WEATHERS for seed in range(VARIANT_COUNT)]
    weathers = [weather for _ in range(FRAMES_PER_YEAR // 36) for weather in [random.randrange(4)] * 36]
    order = [weather * VARIANT_COUNT + index % VARIANT_COUNT for index, weather in enumerate(weathers)]
    _link_archive(directory, jpegs, order)
    write_config(directory, ["frames"], camera_settings="latitude = 0\nlongitude = 0")
    replay = measure_command(directory, "replay", "c0", "frames")
    early, late = (replay.megabytes[int(len(replay.megabytes) * fraction)] for fraction in (0.1, 0.9))
    yield (
        f"replay of {FRAMES_PER_YEAR:,} frames at 256 px: {replay}; "
        f"{early:.0f} MB a tenth through, {late:.0f} MB nine tenths"
    )

    daylight = [index for index in range(FRAMES_PER_YEAR) if 7 <= (START + index * INTERVAL).hour < 17]
    lines = []
    for index in random.sample(daylight, 4000):
        label = random.choice(WEATHERS) if random.random() < LABEL_NOISE_FRACTION else WEATHERS[weathers[index]]
        lines.append(f"{START + index * INTERVAL},{label}")
    (directory / "labels.csv").write_text("\n".join(["observed_at,weather", *lines]))
    for command in ("labels import c0 labels.csv", "train c0", "reclassify c0", "evaluate --camera c0", "backup copy"):
        yield f"{command}: {measure_command(directory, *command.split())}"


def _link_archive(directory: Path, jpegs: list[bytes], order: list[int]) -> list[str]:
    """Hard-link `jpegs` into an archive in `order`, INTERVAL apart, and return the relative paths."""
    (directory / "frames").mkdir()
    for index, jpeg in enumerate(jpegs):
        (directory / f"{index}.jpg").write_bytes(jpeg)
    files = [f"frames/{START + step * INTERVAL:%Y%m%dT%H%M%SZ}.jpg" for step in range(len(order))]
    for file, index in zip(files, order, strict=True):
        (directory / file).hardlink_to(directory / f"{index}.jpg")
    return files
