"""The Python API."""

import numpy as np
import pytest
from support.images import add_noise, encode_jpeg, write_labelled_directory

from weathercam.recognition import Method, compare, evaluate, train
from weathercam.recognition.evaluation import METHOD_NAMES


@pytest.fixture
def directory(tmp_path):
    return write_labelled_directory(tmp_path / "train")


@pytest.mark.parametrize("name", METHOD_NAMES)
def test_a_method_is_trained_saved_loaded_and_scored(name, directory, tmp_path):
    train(Method(name, region=(0, 0.5, 1, 1)), directory).save(tmp_path / "mine")
    method = Method.load(tmp_path / "mine")
    assert (method.name, method.region) == (name, (0, 0.5, 1, 1))
    assert method.classify(directory / "FOG/0.JPG").weather == "fog"
    assert evaluate(method, write_labelled_directory(tmp_path / "test", 3, seed=9)).scores.confusion == [[3, 0], [0, 3]]


def test_cross_validation_holds_out_neighbouring_files_together(tmp_path):
    rng = np.random.default_rng(0)
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        for run in range(5):
            view = rng.uniform(0, 255, 3) + rng.normal(0, rng.uniform(1, 40), (48, 48, 1))
            for number in range(4 * run, 4 * run + 4):
                (tmp_path / name / f"{number}.jpg").write_bytes(encode_jpeg(add_noise(view, number, sigma=0.5)))
    assert evaluate("li2014", tmp_path, train_on=tmp_path).scores.accuracy > 0.85
    assert evaluate("li2014", tmp_path).scores.accuracy < 0.7


def test_overlap_of_training_and_test_images_is_logged(directory, caplog):
    evaluate("li2014", directory, train_on=directory)
    assert "10 test images are also in" in caplog.text


def test_damaged_image_is_logged_and_skipped(directory, caplog):
    (directory / "FOG/broken.jpg").write_bytes(b"\xff\xd8")
    assert [result.scores.frames for result in compare(["default", "li2014"], directory)] == [10, 10]
    assert caplog.text.count("broken.jpg: the picture is cut off") == 1


def test_no_fog_label_accepts_any_other_class(tmp_path):
    scores = evaluate("default", write_labelled_directory(tmp_path, 2, classes=("no-fog", "fog"))).scores
    assert scores.predicted_classes == ["fog", "no_fog"]
    assert scores.contingency("no_fog").hits == 2


def test_errors_name_their_cause(directory, tmp_path):
    with pytest.raises(ValueError, match="choose from default, li2014"):
        Method("li")
    with pytest.raises(ValueError, match="trained first"):
        Method("li2014").classify(directory / "FOG/0.JPG")
    with pytest.raises(ValueError, match="has only fog"):
        train("li2014", write_labelled_directory(tmp_path / "one", classes=["fog"]))
    with pytest.raises(ValueError, match="not a saved method"):
        Method.load(directory / "FOG/0.JPG")


def test_method_saved_with_another_feature_version_is_rejected(directory, tmp_path):
    file = tmp_path / "mine.npz"
    train("default", directory).save(file)
    np.savez(file, **dict(np.load(file)) | {"feature_version": "other"})
    with pytest.raises(ValueError, match="train it again"):
        Method.load(file)
