"""`python -m training` on simulated cameras. It keeps the packaged network, because training one needs torch."""

import csv
from datetime import UTC, datetime, timedelta

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from training.__main__ import main
from training.dataset import assign_folds, read_dataset
from training.image_ops import HEIGHT, WIDTH, to_byte_image, to_float_image
from training.synthesis import weather
from training.synthesis.sampler import GROUP_SIZE, GroupSampler
from weathercam.recognition.classes import WEATHER_CLASSES
from weathercam.recognition.datasets.synthetic import render_jpeg, render_scene
from weathercam.recognition.features.network import FLAG_NAMES
from weathercam.recognition.imaging.decoding import decode_image
from weathercam.recognition.inference import classify_image
from weathercam.recognition.models.pretrained import NETWORK_FILE, PACKAGED_MODEL_DIRECTORY, PretrainedModel

CAMERAS = ("hill", "port-1", "port-2", "road", "yard")
SEQUENCE = ("clear", "overcast", "clear", "overcast", "night", *WEATHER_CLASSES, *WEATHER_CLASSES)
NETWORK_OPTION = ("--network", str(PACKAGED_MODEL_DIRECTORY / NETWORK_FILE))


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    directory, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    scenes = {name: to_float_image(render_scene(name)) for name in ("clear", "overcast", "fog", "rain", "night")}
    scenes["snow"] = weather.add_snowflakes(scenes["overcast"], rng)
    for camera in CAMERAS:
        (directory / "cameras" / camera / "frames").mkdir(parents=True)
        rows = [("file", "observed_at", "light", "weather", "split")]
        for index, name in enumerate(SEQUENCE):
            pixels = to_byte_image(scenes[name] * np.float32(rng.uniform(0.9, 1.1)))
            cv2.imwrite(directory / "cameras" / camera / "frames" / f"{index}.jpg", pixels)
            observed_at = datetime(2026, 3, 1, 12, tzinfo=UTC) + timedelta(days=index)
            light, label = ("night", "no_fog") if name == "night" else ("day", name)
            rows.append((f"{index}.jpg", observed_at.isoformat(), light, label, "train"))
        with (directory / "cameras" / camera / "truth.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    return directory


def test_trees_are_fitted_and_each_site_is_scored_by_a_model_without_it(data_directory, tmp_path):
    arguments = [
        str(data_directory),
        str(tmp_path / "model"),
        *NETWORK_OPTION,
        "--leave-one-out",
        str(tmp_path / "folds"),
    ]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert [line.split()[0] for line in result.stdout.splitlines()[-4:]] == ["hill", "port", "road", "yard"]
    models = {name: PretrainedModel.load(tmp_path / "folds" / name) for name in CAMERAS}
    assert models["port-1"].name == models["port-2"].name != models["hill"].name
    model = PretrainedModel.load(tmp_path / "model")
    weather_names = [classify_image(decode_image(render_jpeg(name, 5)), model).weather for name in ("overcast", "fog")]
    assert weather_names == ["overcast", "fog"]


def test_a_directory_without_cameras_is_refused(tmp_path):
    result = CliRunner().invoke(main, [str(tmp_path), str(tmp_path / "model"), *NETWORK_OPTION])
    assert (result.exit_code, "truth.csv" in result.stderr) == (2, True)


def test_a_site_is_never_split_between_folds(data_directory):
    folds = assign_folds(read_dataset(data_directory, []), 4)
    assert folds["port-1"] == folds["port-2"]
    assert set(folds.values()) == {0, 1, 2, 3}


def test_sampled_groups_are_seeded_and_only_daylight_scenes_have_weather(data_directory):
    sampler = GroupSampler(read_dataset(data_directory, []))
    groups = [sampler.draw_group(np.random.default_rng(seed)) for seed in range(24)]
    assert groups[0][0].shape == (GROUP_SIZE, HEIGHT, WIDTH, 3)
    assert np.array_equal(groups[0][0], sampler.draw_group(np.random.default_rng(0))[0])
    targets = np.concatenate([targets for _, targets in groups])
    is_flagged = targets["flags"] == 1
    assert (
        dict(zip(FLAG_NAMES, is_flagged.any(axis=0), strict=True)).items()
        >= {"night": True, "placeholder": True}.items()
    )
    assert np.array_equal(targets["possible_classes"].any(axis=1), ~is_flagged.any(axis=1))
