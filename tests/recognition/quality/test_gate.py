"""The quality gate on simulated frames, and on real frames if they are available."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import cv2
import numpy as np
import pytest
from support.images import add_fog, add_noise, draw_text, encode_jpeg, load_scene, to_uint8

from weathercam.recognition.imaging.decoding import decode_image
from weathercam.recognition.inference import analyze_frame
from weathercam.recognition.models.pretrained import PretrainedModel
from weathercam.recognition.picture import read_picture
from weathercam.recognition.quality import gate

START = datetime(2026, 3, 1, tzinfo=UTC)
HOUR, DAY = 3600, 86400


model = PretrainedModel.load()


def extract_features(image):
    return analyze_frame(image, model).quality_features


class SimulatedCamera:
    """Serialises its state between frames, as the service does."""

    def __init__(self, sun_elevation=None):
        self.sun_elevation, self.state = sun_elevation, b""

    def check_frame(self, frame, offset_s=0, quality=85):
        features = (
            frame
            if isinstance(frame, gate.QualityFeatures)
            else extract_features(decode_image(encode_jpeg(frame, quality)))
        )
        state = gate.QualityState.from_bytes(self.state)
        result = gate.check_quality(features, state, START + timedelta(seconds=offset_s), self.sun_elevation)
        self.state = state.to_bytes()
        assert (result.reason is None) == (result.status in ("ok", "night"))
        return result.status


def make_uniform(colour):
    return np.full((360, 640, 3), colour, float)


def make_grey(pixels):
    return pixels.mean(axis=2, keepdims=True).repeat(3, axis=2)


def make_floodlit():
    pixels = to_uint8(load_scene() * 3.0 * np.linspace(0.1, 1, len(load_scene()))[:, None, None] ** 3 * (0.5, 0.8, 1))
    for x in range(30, 640, 55):
        cv2.circle(pixels, (x, 150 + x % 90), 7, (255, 255, 255), -1)
    return pixels


def make_features(night_log_odds, seed):
    return replace(
        extract_features(decode_image(encode_jpeg(add_noise(load_scene()[::4, ::4], seed)))),
        night_log_odds=night_log_odds,
    )


@pytest.mark.parametrize(
    ("sun_elevation", "day", "dark"), [(-7, "night", "night"), (-5, "ok", "night"), (20, "ok", "ok")]
)
def test_sun_elevation_decides_except_in_twilight(sun_elevation, day, dark):
    assert (
        SimulatedCamera(sun_elevation).check_frame(load_scene()),
        SimulatedCamera(sun_elevation).check_frame(load_scene() * 0.15),
    ) == (day, dark)


def test_bright_nights_are_night():
    assert make_floodlit().mean() > 50
    camera = SimulatedCamera()
    assert camera.check_frame(make_floodlit()) == camera.check_frame(make_grey(make_floodlit()), 300) == "night"


def test_fog_gloom_and_a_monochrome_camera_are_day():
    for frame in (
        add_fog(load_scene()),
        make_grey(add_fog(load_scene(), 0.06)),
        load_scene() * 0.4,
        make_grey(load_scene()),
    ):
        assert SimulatedCamera().check_frame(frame) == "ok"


def test_ambiguous_frame_follows_the_prior_of_its_half_hour():
    camera = SimulatedCamera()
    for day in range(5):
        camera.check_frame(make_features(9, day), day * DAY)
        camera.check_frame(make_features(-9, day + 10), day * DAY + 12 * HOUR)
    assert camera.check_frame(make_features(-2, 20), 5 * DAY) == "night"
    assert camera.check_frame(make_features(2, 21), 5 * DAY + 12 * HOUR) == "ok"
    assert camera.check_frame(make_uniform(0), 5 * DAY + 12 * HOUR + 300) == "unusable"
    assert camera.check_frame(make_features(-2, 22), 3650 * DAY) == "ok"


def test_night_hides_a_fault_for_at_most_24_hours():
    assert SimulatedCamera(sun_elevation=-20).check_frame(make_uniform(128)) == "night"
    for frame, fault in ((make_uniform(0), "unusable"), (make_floodlit(), "stale")):
        camera, features = SimulatedCamera(), extract_features(decode_image(encode_jpeg(frame)))
        assert [camera.check_frame(features, hour * HOUR) for hour in range(0, 30, 3)][6::3] == ["night", fault]


def test_identical_bytes_are_stale_until_the_image_changes():
    camera = SimulatedCamera()
    assert [camera.check_frame(frame) for frame in (load_scene(), load_scene(), add_noise(load_scene(), 0))] == [
        "ok",
        "stale",
        "ok",
    ]


@pytest.mark.parametrize("position", [(0.01, 0.06), (0.5, 0.98)])
def test_a_frozen_scene_under_a_running_clock_is_stale(position):
    camera = SimulatedCamera()
    statuses = [
        camera.check_frame(draw_text(load_scene(), f"2026-03-01 12:00:0{offset_s}", position), offset_s)
        for offset_s in range(3)
    ]
    assert statuses == ["ok", "stale", "stale"]


@pytest.mark.parametrize(("transmission", "position"), [(1, (0.4, 0.5)), (0.05, (0.01, 0.06))])
def test_a_freeze_that_could_be_a_still_scene_is_stale_after_ten_minutes(transmission, position):
    camera, frame = SimulatedCamera(), add_fog(load_scene(), transmission)
    statuses = [camera.check_frame(draw_text(frame, f"12:{minute:02}", position), 60 * minute) for minute in (0, 5, 10)]
    assert statuses == ["ok", "ok", "stale"]


@pytest.mark.parametrize("interval_s", [1, HOUR])
@pytest.mark.parametrize("transmission", [1, 0.08])
def test_a_live_still_scene_with_little_noise_and_heavy_compression_is_not_stale(transmission, interval_s):
    camera = SimulatedCamera()
    frames = [draw_text(add_noise(add_fog(load_scene(), transmission), n, sigma=0.5), f"12:00:0{n}") for n in range(3)]
    assert [camera.check_frame(frame, n * interval_s, quality=30) for n, frame in enumerate(frames)] == ["ok"] * 3


def make_truncated(fill):
    return np.concatenate([load_scene()[:280], make_uniform(fill)[:147]])


FAULTS = {
    "grey with a clock": lambda: draw_text(add_noise(make_uniform(128), 0, sigma=5), "12:00:00"),
    "white": lambda: make_uniform(255),
    "grey decoder output": lambda: 128 + 0.3 * np.diff(make_grey(load_scene()), axis=1),
    "grey from a row down": lambda: make_truncated(128),
    "green from a row down": lambda: make_truncated((0, 135, 0)),
    "words on black": lambda: draw_text(make_uniform(0), "Camera unavailable", (0.25, 0.5), 1),
    "words on blue": lambda: draw_text(make_uniform((200, 0, 0)), "NO SIGNAL", (0.2, 0.55), 2),
    "words on a gradient": lambda: draw_text(
        make_uniform(1) * np.linspace(60, 160, 360)[:, None, None], "Back soon", (0.3, 0.5), 1.5
    ),
    "words on a photograph": lambda: draw_text(load_scene() * 0.6, "CAMERA OFFLINE", (0.12, 0.5), 2),
    "a misted lens": lambda: 0.65 * cv2.GaussianBlur(load_scene(), (0, 0), 13) + 45,
    "an icon on white": lambda: cv2.circle(to_uint8(make_uniform(250)), (320, 180), 70, (60, 60, 200), 12),
    "an icon on black": lambda: cv2.circle(to_uint8(make_uniform(0)), (320, 180), 70, (255, 255, 255), 12),
}
DAYTIME_FAULTS = {
    "black": lambda: draw_text(add_noise(make_uniform(6), 0), "12:00:00"),
    "a cloth": lambda: cv2.GaussianBlur(load_scene() * 0.25, (0, 0), 50),
}


@pytest.mark.parametrize("sun_elevation", [None, 40])
@pytest.mark.parametrize("fault", FAULTS)
def test_faulty_image_is_unusable(fault, sun_elevation):
    assert SimulatedCamera(sun_elevation).check_frame(FAULTS[fault]()) == "unusable"


@pytest.mark.parametrize("fault", DAYTIME_FAULTS)
def test_dark_image_is_a_fault_only_when_the_sun_is_known_to_be_up(fault):
    frame = DAYTIME_FAULTS[fault]()
    assert (SimulatedCamera(sun_elevation=40).check_frame(frame), SimulatedCamera().check_frame(frame)) == (
        "unusable",
        "night",
    )


@pytest.mark.parametrize("shape", [(1, 1), (2, 500), (500, 3)])
def test_degenerate_image_is_unusable(shape):
    assert SimulatedCamera().check_frame(np.full((*shape, 3), 90)) == "unusable"


def test_state_in_another_layout_is_reset():
    assert gate.QualityState.from_bytes(b"older").to_bytes() == gate.QualityState().to_bytes()


def test_real_fog_is_ok_and_a_real_placeholder_is_unusable(real_data_directory):
    camera, frames = SimulatedCamera(), sorted(real_data_directory.glob("cameras/highway/frames/*.jpg"))[::3]
    assert {camera.check_frame(extract_features(read_picture(file)), 180 * n) for n, file in enumerate(frames)} == {
        "ok"
    }
    assert (
        SimulatedCamera().check_frame(extract_features(read_picture(real_data_directory / "faults/placeholder.jpg")))
        == "unusable"
    )
