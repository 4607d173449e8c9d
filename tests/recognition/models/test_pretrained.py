"""The packaged model on simulated frames, and on real images of a misted lens if they are available."""

import shutil
from datetime import UTC, datetime, timedelta
from functools import cache

import cv2
import numpy as np
import pytest
from support.models import write_modified_model

from weathercam.recognition.datasets import synthetic
from weathercam.recognition.features.layout import FEATURE_NAMES, GROUP_SLICES, is_calibrated
from weathercam.recognition.features.reference import Reference
from weathercam.recognition.imaging.decoding import DecodedImage, decode_image
from weathercam.recognition.imaging.masking import paint_mask
from weathercam.recognition.imaging.transforms import shrink_image
from weathercam.recognition.inference import PLACEHOLDER_TIME, SINGLE_IMAGE_STATE, classify_vectors
from weathercam.recognition.models.pretrained import (
    PACKAGED_MODEL_DIRECTORY,
    ModelError,
    PretrainedModel,
)
from weathercam.recognition.quality.lens import is_misted

model = PretrainedModel.load()


@cache
def render_frame(weather, seed=0):
    return shrink_image(synthetic.render_scene(weather, seed), 400)


def render_fair_frames(count):
    return [render_frame(("clear", "overcast")[number % 2], number % 6) for number in range(count)]


def blend_colour(pixels, colour, opacity):
    return (pixels + (np.float32(colour) - pixels) * opacity).clip(0, 255).astype(np.uint8)


def get_row_positions(pixels):
    return np.linspace(0, 1, len(pixels))[:, None, None]


class SimulatedCamera:
    """Its reference view is serialised between frames, as in the service."""

    def __init__(self, history=(), interval=timedelta(hours=1)):
        self.state, self.observed_at, self.interval = b"", datetime(2026, 3, 1, tzinfo=UTC), interval
        self.observe(*history)

    def observe(self, *frames):
        return [self._classify(pixels) for pixels in frames]

    def _classify(self, pixels):
        reference, self.observed_at = (
            Reference.from_bytes(self.state, model.feature_version),
            self.observed_at + self.interval,
        )
        image = DecodedImage(np.ascontiguousarray(pixels), pixels.shape[1], pixels.shape[0], b"")
        frame = model.extract_frame_features(image)
        statistics = reference.compute_statistics()
        if frame.network_output.flags.misted_lens > 0 or (statistics and is_misted(frame, statistics)):
            return "obscured"
        self.vector = model.build_feature_vector(frame, reference, self.observed_at, None)
        self.state = reference.to_bytes()
        [result], _ = classify_vectors([PLACEHOLDER_TIME], self.vector[None], SINGLE_IMAGE_STATE, model, None)
        return result.weather

    @property
    def contrast_loss(self):
        return abs(self.vector[GROUP_SLICES["evidence"]][:3].astype(float)).mean()


@pytest.mark.parametrize("history_count", [0, 8])
@pytest.mark.parametrize("weather", synthetic.WEATHERS)
def test_each_weather_is_recognised_with_or_without_history(weather, history_count):
    camera = SimulatedCamera(render_fair_frames(history_count))
    assert camera.observe(render_frame(weather, 9)) == [weather]
    assert is_calibrated(camera.vector) == bool(history_count)


# A grey veil over a blue sky is recognised only against a reference view: see the limits in the model card.
@pytest.mark.parametrize(("weather", "history_count"), [("overcast", 0), ("overcast", 8), ("clear", 8)])
@pytest.mark.parametrize("blur", [0.1, 3])
@pytest.mark.parametrize("near", [0.4, 0.85])
def test_plain_grey_fog_is_fog_and_no_misted_lens(near, blur, weather, history_count):
    soft = cv2.GaussianBlur(render_frame(weather), (0, 0), blur)
    camera = SimulatedCamera(render_fair_frames(history_count))
    assert camera.observe(blend_colour(soft, 205, 0.85 + (near - 0.85) * get_row_positions(soft))) == ["fog"]


@pytest.mark.parametrize("minutes", [5, 60])
def test_calibration_takes_hours_of_daylight_whatever_the_frame_rate(minutes):
    camera = SimulatedCamera(render_fair_frames(120 // minutes), timedelta(minutes=minutes))
    assert not is_calibrated(camera.vector)
    camera.observe(*render_fair_frames(180 // minutes))
    assert is_calibrated(camera.vector)


def test_a_camera_installed_in_a_foggy_week_reports_fog_and_then_learns_its_view():
    camera = SimulatedCamera()
    assert set(camera.observe(*[render_frame("fog", hour % 3) for hour in range(7 * 12)])) == {"fog"}
    assert not is_calibrated(camera.vector)
    assert "fog" not in camera.observe(*render_fair_frames(6))
    assert camera.observe(render_frame("fog")) == ["fog"]
    assert is_calibrated(camera.vector)


def test_weeks_of_fog_do_not_become_the_reference_and_the_state_stays_small():
    camera = SimulatedCamera(render_fair_frames(8))
    assert set(camera.observe(*[render_frame("fog", hour % 3) for hour in range(130)])) == {"fog"}
    assert len(camera.state) <= 40_000
    assert (
        Reference.from_bytes(camera.state, model.feature_version).decode_preview().std() > 2 * render_frame("fog").std()
    )


def shift_view(pixels):
    return np.roll(pixels, (20, 45), (0, 1))


def re_aim_view(pixels):
    return cv2.resize(pixels[:160, 160:][:, ::-1], pixels.shape[1::-1])


def reduce_size(pixels):
    return shrink_image(pixels, 240)


def add_snow_cover(pixels):
    return blend_colour(
        pixels, 235, 0.85 * (pixels.mean(axis=2, keepdims=True) > 45) * (get_row_positions(pixels) > 0.5)
    )


def desaturate_ground(pixels):
    return blend_colour(
        pixels, pixels.mean(axis=2, keepdims=True) * (0.8, 0.9, 1), 0.8 * (get_row_positions(pixels) > 0.5)
    )


@pytest.mark.parametrize("change", [shift_view, re_aim_view, reduce_size, add_snow_cover, desaturate_ground])
def test_a_changed_view_brings_no_fog_and_fog_is_still_seen_afterwards(change):
    camera = SimulatedCamera(render_fair_frames(12))
    assert set(camera.observe(*map(change, render_fair_frames(14)))) <= {"clear", "overcast"}
    assert camera.observe(blend_colour(change(render_frame("overcast")), 200, 0.85)) == ["fog"]
    assert is_calibrated(camera.vector)


def test_a_re_aimed_camera_is_compared_with_its_new_view_within_a_day():
    camera, new = SimulatedCamera(render_fair_frames(30)), SimulatedCamera(map(re_aim_view, render_fair_frames(12)))
    camera.observe(*map(re_aim_view, render_fair_frames(12)))
    assert camera.contrast_loss < new.contrast_loss + 0.05


def test_a_low_sun_is_no_fog_and_does_not_reset_the_reference():
    down, across = np.mgrid[: render_frame("clear").shape[0], :400]
    glare = 1 / (1 + np.hypot(down - 60, across - 300)[..., None] / 35)
    dazzled = blend_colour(render_frame("clear") * 0.5, (220, 245, 255), (1.6 * glare).clip(0, 1))
    camera = SimulatedCamera(render_fair_frames(8))
    assert camera.observe(dazzled, dazzled, dazzled, render_frame("clear")) == ["clear"] * 4
    assert is_calibrated(camera.vector)


@pytest.mark.parametrize("history_count", [0, 8])
@pytest.mark.parametrize("box", [(0, 0.5, 0.5, 1), (0.5, 0.5, 1, 1), (0, 0.6, 1, 1), (0.3, 0.3, 0.7, 0.7)])
@pytest.mark.parametrize("weather", ["clear", "overcast"])
def test_a_mask_creates_no_weather(weather, box, history_count):
    camera = SimulatedCamera(paint_mask(pixels, [box]) for pixels in render_fair_frames(history_count))
    assert camera.observe(paint_mask(render_frame(weather, 9), [box])) == [weather]


def test_a_camera_that_always_looks_pale_calibrates_and_reports_no_fog():
    camera = SimulatedCamera(blend_colour(pixels, 190, 0.5) for pixels in render_fair_frames(56))
    assert is_calibrated(camera.vector)
    assert camera.observe(blend_colour(render_frame("overcast", 9), 190, 0.5)) == ["overcast"]


def test_a_camera_installed_in_a_wet_week_reports_rain_and_then_fair_weather():
    camera = SimulatedCamera()
    assert set(camera.observe(*[render_frame("rain", hour % 5) for hour in range(40)])) == {"rain"}
    assert camera.observe(*render_fair_frames(2)) == ["clear", "overcast"]


def test_a_real_misted_or_wet_lens_is_unusable_or_rain_and_never_fog(real_data_directory):
    files = sorted((real_data_directory / "faults" / "lens").glob("*.jpg"))
    predicted = dict(
        zip(files, SimulatedCamera().observe(*(decode_image(file.read_bytes()).pixels for file in files)), strict=True)
    )
    assert "fog" not in predicted.values()
    assert {file.name[5:13] for file in files if predicted[file] == "obscured"} == {"20150628"}
    assert {predicted[file] for file in files if "20151006" in file.name} == {"rain"}


@pytest.mark.parametrize("years", [-10, 10])
def test_calibration_continues_after_the_clock_jumps(years):
    camera = SimulatedCamera(render_fair_frames(2))
    camera.observed_at += timedelta(days=365 * years)
    camera.observe(*render_fair_frames(4))
    assert is_calibrated(camera.vector)


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (500, 3)])
@pytest.mark.parametrize("level", [0, 255])
def test_degenerate_images_give_finite_features(shape, level):
    camera = SimulatedCamera(render_fair_frames(6))
    camera.observe(np.full((*shape, 3), level, np.uint8))
    assert np.isfinite(camera.vector).all()


def test_the_explanation_ends_at_the_predicted_class_and_names_features():
    camera = SimulatedCamera([*render_fair_frames(8), render_frame("fog")])
    last = model.explain(camera.vector, "fog").splitlines()[-1]
    assert last.startswith("fog, not ")
    assert any(name in last for name in FEATURE_NAMES)


@pytest.mark.parametrize("file", ["network.onnx", "trees.npz", "manifest.json"])
def test_a_damaged_or_missing_model_file_is_a_clear_error(tmp_path, file):
    directory = shutil.copytree(PACKAGED_MODEL_DIRECTORY, tmp_path / "model")
    assert PretrainedModel.load(directory).name == model.name
    (directory / file).write_bytes((PACKAGED_MODEL_DIRECTORY / file).read_bytes()[:100])
    with pytest.raises(ModelError, match="damaged"):
        PretrainedModel.load(directory)
    (directory / file).unlink()
    with pytest.raises(ModelError, match=file):
        PretrainedModel.load(directory)


def test_trees_that_were_fitted_to_another_network_are_refused(tmp_path):
    directory = write_modified_model(tmp_path / "model")
    assert PretrainedModel.load(directory).feature_version != model.feature_version
    shutil.copy(PACKAGED_MODEL_DIRECTORY / "trees.npz", directory)
    with pytest.raises(ModelError, match="another network"):
        PretrainedModel.load(directory)
