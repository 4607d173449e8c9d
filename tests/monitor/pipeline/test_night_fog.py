"""Night fog from the image to the record and the alerts. The network's flags are set by each simulated scene."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache

import cv2
import numpy as np
import pytest
from support.harness import NORTH
from support.images import add_noise, encode_jpeg, load_scene
from support.record import enter_weather, export_record, list_episodes, undo_span

from weathercam.monitor.pipeline.acquisition import analyze_image
from weathercam.monitor.pipeline.ingestion import ingest_live_result
from weathercam.monitor.pipeline.spool import Spool
from weathercam.recognition.classes import WEATHER_CLASSES
from weathercam.recognition.features.network import FlagMargins
from weathercam.recognition.imaging.decoding import decode_image
from weathercam.recognition.models.pretrained import PretrainedModel

INTERVAL = timedelta(minutes=5)
EVENING = datetime(2026, 1, 15, 20, tzinfo=UTC)
UNLOCATED = NORTH | {"night_fog": True}
LOCATED = UNLOCATED | {"latitude": 51.5, "longitude": 0}

# Upper case is daylight: Clear, Fog, Rain. At night: no fog, fog, ambiguous, unlit, misted lens, placeholder.
DAY_WEATHER = {"C": "clear", "F": "fog", "R": "rain"}
NIGHT = FlagMargins(night=9, night_fog=4, placeholder=-9, misted_lens=-9)
FLAGS = dict.fromkeys(DAY_WEATHER, NIGHT._replace(night=-9)) | {
    "n": NIGHT._replace(night_fog=-4),
    "f": NIGHT,
    "a": NIGHT._replace(night_fog=-0.2),
    "u": NIGHT,
    "m": NIGHT._replace(misted_lens=1),
    "p": NIGHT._replace(placeholder=1),
}
SCENES, BASE_WIDTH = list(FLAGS), 320


@cache
def render_frame(scene, seed):
    """The width encodes `scene`, because it survives the spool."""
    pixels = cv2.resize(load_scene(), (BASE_WIDTH + SCENES.index(scene), 200)) * (0.03 if scene == "u" else 0.8)
    return encode_jpeg(add_noise(pixels, seed))


@pytest.fixture
def scripted_network(monkeypatch):
    """Replace the network's flags and the classifier's result by those of the scene."""
    extract_frame_features = PretrainedModel.extract_frame_features
    build_feature_vector = PretrainedModel.build_feature_vector
    real_features = []

    def extract_scripted_features(model, image):
        real_features[:] = real_features or [extract_frame_features(model, image)]
        output = replace(real_features[0].network_output, flags=FLAGS[SCENES[image.width - BASE_WIDTH]])
        return replace(real_features[0], network_output=output, pixels=image.pixels, size=(image.width, image.height))

    def build_scripted_vector(model, frame, *arguments):
        vector = build_feature_vector(model, replace(frame, pixels=real_features[0].pixels), *arguments)
        vector[0] = WEATHER_CLASSES.index(DAY_WEATHER[SCENES[frame.size[0] - BASE_WIDTH]])
        return vector

    def predict_scripted_probabilities(model, vectors):
        return np.array([[float(name == WEATHER_CLASSES[int(row[0])]) for name in model.classes] for row in vectors])

    monkeypatch.setattr(PretrainedModel, "extract_frame_features", extract_scripted_features)
    monkeypatch.setattr(PretrainedModel, "build_feature_vector", build_scripted_vector)
    monkeypatch.setattr(PretrainedModel, "predict_probabilities", predict_scripted_probabilities)


def iter_frames(scenes, start):
    """Yield the time and the JPEG of each of `scenes`, in which "=" repeats the previous image."""
    jpeg = b""
    for index, scene in enumerate(scenes):
        jpeg = jpeg if scene == "=" else render_frame(scene, index)
        yield start + index * INTERVAL, jpeg


def observe_frames(harness, frames, *, through_spool=False):
    station = harness.station
    spool = Spool(station.spool_directory, station.camera_configs, station.model)
    for observed_at, jpeg in frames:
        result = analyze_image(station.model, station.camera_configs["north"], observed_at, 300, decode_image(jpeg))
        if through_spool:
            result = spool.read_entry(*spool.write_entries([result]))
        with station.database.begin_write() as connection:
            ingest_live_result(connection, station, result)


def observe_scenes(harness, scenes, camera=UNLOCATED, **options):
    harness.configure(cameras=[camera])
    observe_frames(harness, iter_frames(scenes, EVENING), **options)


def get_conditions(harness, *options):
    """Return the first letter of each row's weather in upper case, or "." for night."""
    rows = harness.export_rows("observations", *options)
    return "".join("." if row["status"] == "night" else row["weather"][0].upper() for row in rows)


def list_endings(harness):
    return [(row["onset"], row["end_reason"]) for row in harness.export_rows("episodes")]


@pytest.mark.usefixtures("scripted_network")
class TestScriptedNetwork:
    @pytest.mark.parametrize("camera", [LOCATED, UNLOCATED], ids=["located", "unlocated"])
    def test_fog_starts_and_clears_at_night(self, harness, camera):
        observe_scenes(harness, "nnffffnnn", camera)
        assert get_conditions(harness) == "..FFFF..."
        assert list_episodes(harness) == [("fog", "15T20:10", "15T20:30")]
        assert list_endings(harness) == [("observed", "cleared")]
        assert harness.alert_types == ["fog.started", "fog.ended"]
        assert harness.query("SELECT count(*) FROM alerts JOIN pictures USING (observation_id)") == [(1,)]
        assert harness.query("SELECT count(*) FROM features") == [(0,)]

    def test_night_is_skipped_by_default(self, sqlite_harness):
        observe_scenes(sqlite_harness, "ffff", NORTH)
        assert (get_conditions(sqlite_harness), sqlite_harness.alert_types) == ("....", [])

    def test_isolated_fog_frames_raise_no_alert(self, sqlite_harness):
        observe_scenes(sqlite_harness, "nfnfnfn")
        assert (get_conditions(sqlite_harness), sqlite_harness.alert_types) == (".F.F.F.", [])

    @pytest.mark.parametrize("scene", "ump=")
    def test_unlit_faulty_or_stale_frames_are_no_evidence(self, sqlite_harness, scene):
        observe_scenes(sqlite_harness, "fff" + 3 * scene + "fn" + 6 * scene, LOCATED)
        assert get_conditions(sqlite_harness) == "FFF...F......."
        assert list_endings(sqlite_harness) == [("hidden by outage", "no longer observed")]

    def test_episode_continues_through_dusk_and_dawn(self, sqlite_harness):
        observe_scenes(sqlite_harness, "CFFFffaffFFCCC")
        assert get_conditions(sqlite_harness) == "CFFFFFFFFFFCCC"
        assert list_episodes(sqlite_harness) == [("fog", "15T20:05", "15T20:55")]
        assert sqlite_harness.alert_types == ["fog.started", "fog.ended"]

    def test_night_without_fog_does_not_clear_rain(self, sqlite_harness):
        observe_scenes(sqlite_harness, "CRRR" + 7 * "n")
        assert list_endings(sqlite_harness) == [("observed", "no longer observed")]

    def test_night_frames_change_neither_the_reference_nor_the_stage(self, sqlite_harness):
        observe_scenes(sqlite_harness, "C")
        state = sqlite_harness.query("SELECT state FROM cameras")[0][0].replace('"starter"', '"calibrated"')
        with sqlite_harness.station.database.begin_write() as connection:
            connection.exec_driver_sql("UPDATE cameras SET state = ?", (state,))
        reference = sqlite_harness.query("SELECT reference FROM memories")
        observe_frames(sqlite_harness, iter_frames("nff", EVENING + timedelta(hours=2)))
        assert sqlite_harness.query("SELECT reference FROM memories") == reference
        assert "calibrated" in sqlite_harness.run_command("status", exit_code=1).output

    def test_spool_replay_reclassification_and_undo_agree_with_live_frames(self, harness, tmp_path):
        scenes = "CFFFfafnnnuffnfffaFFCCC"
        cameras = [UNLOCATED, UNLOCATED | {"name": "replayed"}]
        harness.configure(cameras=cameras)
        observe_frames(harness, iter_frames(scenes, EVENING), through_spool=True)
        assert get_conditions(harness, "--camera", "north") == "CFFFFFF....FF.FFFFFFCCC"
        expected = export_record(harness)

        (tmp_path / "archive").mkdir()
        for observed_at, jpeg in iter_frames(scenes, EVENING):
            (tmp_path / "archive" / f"{observed_at:%Y%m%dT%H%M%SZ}.jpg").write_bytes(jpeg)
        harness.run_command("replay", "replayed", tmp_path / "archive")
        for view in ("observations", "daily", "episodes"):
            replayed = [row | {"camera": "north"} for row in harness.export_rows(view, "--camera", "replayed")]
            assert replayed == harness.export_rows(view, "--camera", "north")

        harness.run_command("reclassify", "north")
        assert export_record(harness) == expected
        span = "2026-01-15 20:20", "2026-01-15 21:20"
        enter_weather(harness, "rain", *span)
        assert export_record(harness) != expected
        undo_span(harness, *span)
        assert export_record(harness) == expected
        assert harness.query("SELECT DISTINCT ok_s + night_s FROM daylight_profiles WHERE clock_hour = '20'") == [
            (3600,)
        ]

    def test_reclassification_smooths_night_frames_again(self, sqlite_harness, monkeypatch):
        observe_scenes(sqlite_harness, "CFFFaaafff")
        monkeypatch.setattr(
            PretrainedModel, "predict_probabilities", lambda model, rows: np.eye(len(model.classes))[[0] * len(rows)]
        )
        sqlite_harness.run_command("reclassify", "north")
        assert get_conditions(sqlite_harness) == "CCCC...FFF"
        assert [episode[:2] for episode in list_episodes(sqlite_harness)] == [("fog", "15T20:35")]

    @pytest.mark.parametrize("camera", [LOCATED, UNLOCATED], ids=["located", "unlocated"])
    def test_night_fog_is_not_daylight(self, sqlite_harness, camera):
        observe_scenes(sqlite_harness, "ffff", camera)
        [day] = sqlite_harness.export_rows("daily")
        assert (float(day["fog_minutes"]), float(day["completeness"])) == (20, 0)


def render_lit_night(seed, *, has_fog):
    """A dark scene under sodium lamps. Fog hides its detail, and scatters the lamps' light into halos."""
    scene = load_scene() * np.linspace(0.03, 0.45, len(load_scene()))[:, None, None] * (0.5, 0.8, 1)
    lamps = np.zeros_like(scene)
    for x in range(60, 640, 130):
        cv2.circle(lamps, (x, 170 + x % 90), 6, (200, 235, 255), -1)
    if has_fog:
        halos = 14 * cv2.GaussianBlur(lamps, None, 18) + 45 * cv2.GaussianBlur(lamps, None, 60)
        scene = 0.15 * cv2.GaussianBlur(scene, None, 3) + halos + (22, 30, 36)
    return encode_jpeg(add_noise(np.maximum(scene, lamps), seed))


def test_packaged_network_detects_simulated_night_fog(sqlite_harness):
    sqlite_harness.configure(cameras=[LOCATED])
    jpegs = [render_lit_night(index, has_fog=scene == "f") for index, scene in enumerate("nnfffnnn")]
    observe_frames(sqlite_harness, [(EVENING + index * INTERVAL, jpeg) for index, jpeg in enumerate(jpegs)])
    assert get_conditions(sqlite_harness) == "..FFF..."
    assert list_endings(sqlite_harness) == [("observed", "cleared")]
    assert sqlite_harness.alert_types == ["fog.started", "fog.ended"]
