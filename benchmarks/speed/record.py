"""The size of a camera-year, and a site's month. One simulated frame of each weather is stored repeatedly."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

from benchmarks.speed.archive import INTERVAL, START
from benchmarks.speed.command import measure_command, write_config
from benchmarks.speed.history import describe_slowest_page
from benchmarks.speed.images import render_simulated_jpeg
from weathercam.monitor.config.loader import load_config
from weathercam.monitor.station import Station, open_station
from weathercam.monitor.tracking.rebuild import modify_history
from weathercam.recognition.datasets.synthetic import WEATHERS
from weathercam.recognition.features.layout import encode_vector
from weathercam.recognition.imaging.decoding import decode_image
from weathercam.recognition.inference import RecognitionResult, RecognitionState, analyze_frame, run_inference
from weathercam.storage.database.tables import ORIGIN_LIVE
from weathercam.storage.repositories import cameras, features, observations
from weathercam.storage.repositories.feature_retention import prune_features
from weathercam.storage.repositories.observations import Observation

DAY, WEATHER_DURATION = timedelta(days=1), timedelta(hours=3)
SITE_CAMERA_COUNT = 3


def benchmark_database_size(directory: Path) -> Iterator[str]:
    write_config(directory, ["frames"], camera_settings="latitude = 0\nlongitude = 0")
    station = open_station(load_config(directory / "config.toml"))
    recognitions, camera_id = _recognize_weathers(station), station.camera_ids["c0"]
    for year in (1, 2):
        for day in range((year - 1) * 365, year * 365):
            _insert_day(station, "c0", START + day * DAY, INTERVAL, recognitions)
            prune_features(station.database, camera_id, station.config.features.keep_days)
        station.database.close()  # checkpoints the write-ahead log
        yield f"after year {year}: {(directory / 'data/weathercam.db').stat().st_size / 1e6:.0f} MB"


def benchmark_site_month(directory: Path) -> Iterator[str]:
    for interval in (INTERVAL, INTERVAL / 10):
        station_directory = directory / str(interval.seconds)
        station_directory.mkdir()
        settings = f'interval = "{interval.seconds}s"'
        write_config(station_directory, ["frames"] * SITE_CAMERA_COUNT, settings, site_count=1)
        station = open_station(load_config(station_directory / "config.toml"))
        recognitions = [replace(recognition, vector=None) for recognition in _recognize_weathers(station)]
        for day in range(31):
            for name in station.camera_configs:
                _insert_day(station, name, START + day * DAY, interval, recognitions)
        for command in ("reclassify s0", f"report s0 --month {START:%Y-%m}"):
            yield f"every {interval.seconds} s, {command}: {measure_command(station_directory, *command.split())}"
        site_url = f"cameras/{station.camera_ids['s0']}"
        pages = [f"{site_url}?day={START:%Y-%m-%d}", f"{site_url}/report.html?month={START:%Y-%m}"]
        yield f"every {interval.seconds} s, slowest page {describe_slowest_page(station, pages)}"
        station.database.close()


def _recognize_weathers(station: Station) -> list[RecognitionResult]:
    recognitions = []
    for weather in WEATHERS:
        frame = analyze_frame(decode_image(render_simulated_jpeg(weather, 0, (256, 192))), station.model, 30)
        state = RecognitionState.from_bytes(b"", b"", station.model.feature_version)
        recognitions += run_inference([(START, frame)], state, station.model)
    return recognitions


def _insert_day(
    station: Station, name: str, start: datetime, interval: timedelta, recognitions: list[RecognitionResult]
) -> None:
    """Insert a live day with daylight from 06:00 to 18:00. All cameras have the same weather."""
    choices = Random(start.toordinal()).choices(recognitions, k=DAY // WEATHER_DURATION)
    rows, vectors = [], []
    for index in range(DAY // interval):
        row = Observation(start + index * interval, ORIGIN_LIVE, interval.seconds, "night", model=station.model.name)
        result, vector = choices[index * interval // WEATHER_DURATION], None
        if 6 <= row.observed_at.hour < 18:
            row = replace(row, status=result.status, weather=result.weather, confidence=result.confidence)
            row = replace(row, stage=result.stage, probabilities=result.encode_probabilities(), is_confirmed=True)
            vector = result.vector
        rows.append(row)
        vectors.append(vector)
    with station.database.begin_write() as connection:
        camera = cameras.lock_camera(connection, station.camera_ids[name])
        cameras.update_camera(connection, camera.id, last_observed_at=rows[-1].observed_at)
        with modify_history(connection, camera, start, rows[-1].observed_at):
            row_ids = observations.insert_observations(connection, camera, rows)
        blobs = {key: encode_vector(vector) for key, vector in zip(row_ids, vectors, strict=True) if vector is not None}
        features.save_features(connection, station.model.feature_version, blobs)
