"""A station in a temporary directory, driven through the CLI or the ingestion pipeline."""

import csv
import io
import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from functools import cache
from unittest.mock import patch

import sqlalchemy as sa
from click.testing import CliRunner

from weathercam.monitor.cli.main import cli
from weathercam.monitor.config.loader import load_config
from weathercam.monitor.pipeline import classification
from weathercam.monitor.pipeline.acquisition import AcquisitionResult, NoImage
from weathercam.monitor.pipeline.ingestion import ingest_live_result
from weathercam.monitor.station import open_station
from weathercam.recognition.classes import Stage, Status
from weathercam.recognition.datasets.synthetic import render_jpeg
from weathercam.recognition.imaging.decoding import decode_image
from weathercam.recognition.inference import RecognitionResult, analyze_frame
from weathercam.recognition.models.pretrained import PretrainedModel

START = datetime(2026, 1, 15, 10, tzinfo=UTC)
NORTH = {"name": "north", "source": "frame.jpg"}
WEATHERCAM = [sys.executable, "-m", "weathercam.monitor"]


def format_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {format_toml(item)}" for key, item in value.items()) + "}"
    return (
        f"[{', '.join(map(format_toml, value))}]" if isinstance(value, list) else json.dumps(value, ensure_ascii=False)
    )


@cache
def _analyze_simulated_frame():
    return analyze_frame(decode_image(render_jpeg("clear")), PretrainedModel.load())


_render_cached_jpeg = cache(render_jpeg)  # rendering a frame takes longer than classifying it


def _make_result(outcome, confidence):
    if outcome in Status:
        return RecognitionResult(Status(outcome), None if outcome == Status.NIGHT else "made up")
    return RecognitionResult(Status.OK, weather=outcome, confidence=confidence, stage=Stage.CALIBRATED, model="made-up")


class StationHarness:
    def __init__(self, directory, database_url=None):
        self.directory, self.database_url = directory, database_url
        self.config_file = directory / "config.toml"
        self.now = START
        self._station, self._processes = None, []
        self.configure()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill()
            process.wait()
        self.close_station()

    def configure(self, **settings):
        """Rewrite the config from top-level settings, such as cameras=[{...}] or alerts=[{...}]."""
        database = {"database": self.database_url} if self.database_url else {}
        settings = {"cameras": [NORTH], "web": {"listen": False}} | database | settings
        self.config_file.write_text("".join(f"{key} = {format_toml(value)}\n" for key, value in settings.items()))
        self.close_station()

    def close_station(self):
        if self._station:
            self._station.database.close()
        self._station = None

    @property
    def station(self):
        self._station = self._station or open_station(load_config(self.config_file))
        return self._station

    def run_command(self, *arguments, exit_code=0):
        """Run a command in this process. The result has .stdout, .stderr and .output."""
        arguments = ["--config", self.config_file, *arguments]
        result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result

    def start_process(self, *arguments):
        """Run a command in a subprocess, which logs to `service.log` and is killed after the test."""
        with (self.directory / "service.log").open("a") as log:
            self._processes.append(
                subprocess.Popen([*WEATHERCAM, *arguments], cwd=self.directory, stdout=log, stderr=log)
            )
        return self._processes[-1]

    def observe(self, *outcomes, camera="north", start=None, interval=timedelta(minutes=5), confidence=0.9, jpeg=None):
        """Ingest one frame for each weather or status in `outcomes`, from `start` or where the last call ended.

        Frames take the production path, including the classification step. Only `run_inference` is stubbed.
        """
        self.now = (start or self.now).replace(microsecond=0)
        config, interval_s = self.station.camera_configs[camera], int(interval.total_seconds())
        with self.station.database.begin_write() as connection:
            for outcome in outcomes:
                analysis = NoImage("made up") if outcome == Status.ERROR else _analyze_simulated_frame()
                result = AcquisitionResult(config, self.now, interval_s, analysis, jpeg)
                with patch.object(classification, "run_inference", return_value=[_make_result(outcome, confidence)]):
                    ingest_live_result(connection, self.station, result)
                self.now += interval

    def write_archive(self, *weathers, start=START, interval=timedelta(minutes=5), name="archive"):
        """Write simulated frames named by their UTC timestamps, and return their directory."""
        directory = self.directory / name
        directory.mkdir(exist_ok=True)
        for index, weather in enumerate(weathers):
            time = start + index * interval
            (directory / f"{time:%Y%m%dT%H%M%SZ}.jpg").write_bytes(_render_cached_jpeg(weather, int(time.timestamp())))
        return directory

    def export_rows(self, view="observations", *options):
        return list(csv.DictReader(io.StringIO(self.run_command("export", view, *options).stdout)))

    def query(self, sql):
        with self.station.database.begin_read() as connection:
            return [tuple(row) for row in connection.execute(sa.text(sql))]

    @property
    def alerts(self):
        """The bodies of the alerts raised so far."""
        return [json.loads(body) for (body,) in self.query("SELECT body FROM alerts ORDER BY id")]

    @property
    def alert_types(self):
        return [alert["type"] for alert in self.alerts]
