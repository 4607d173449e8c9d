from dataclasses import replace

import numpy as np
import pytest
from support.samples import PRETRAINED_CLASSES, make_samples

from weathercam.recognition.features.layout import GROUP_SLICES
from weathercam.recognition.models.camera_classifier import CameraClassifier
from weathercam.recognition.models.camera_model import CameraModel
from weathercam.recognition.models.pca import Projection
from weathercam.recognition.models.pretrained import ModelError
from weathercam.recognition.models.visibility import VisibilityRegressor
from weathercam.recognition.serialization import decode_npz, encode_npz

VISIBILITY_M = {"fog": 300, "mist": 2500, "clear": 20_000}


def train_model(clusters, **options):
    model = CameraModel(PRETRAINED_CLASSES, CameraClassifier.fit(make_samples(clusters, **options), PRETRAINED_CLASSES))
    return CameraModel.from_bytes(model.to_bytes())


def predict_classes(model, cluster, pretrained_class):
    samples = make_samples([cluster], pretrained_predictions={cluster: pretrained_class}, first_day=100, day_count=3)
    probabilities = model.predict_probabilities(samples.vectors, samples.pretrained_probabilities)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    return {model.classes[index] for index in probabilities.argmax(axis=1)}


def test_labels_override_the_pretrained_prediction():
    model = train_model(["clear", "overcast", "rain"], pretrained_predictions={"rain": "overcast"})
    assert predict_classes(model, "rain", pretrained_class="overcast") == {"rain"}
    assert predict_classes(model, "overcast", pretrained_class="overcast") == {"overcast"}


def test_unlabelled_class_keeps_the_pretrained_probabilities():
    model, fog = train_model(["clear", "overcast"]), make_samples(["fog"], first_day=100)
    assert model.classifier.missing_classes == ["fog", "rain"]
    assert np.array_equal(
        model.predict_probabilities(fog.vectors, fog.pretrained_probabilities), fog.pretrained_probabilities
    )


@pytest.mark.parametrize("clusters", [["clear", "overcast", "snow"], ["snow"]])
def test_added_class_is_learned_when_pretrained_predicts_an_unlabelled_class(clusters):
    model = train_model(clusters, pretrained_predictions={"snow": "fog"})
    assert predict_classes(model, "snow", pretrained_class="fog") == {"snow"}
    assert predict_classes(model, "fog", pretrained_class="fog") == {"fog"}


def test_not_fog_labels_alone_suppress_false_fog():
    model = train_model(["haze"], labels={"haze": "not fog"}, pretrained_predictions={"haze": "fog"}, day_count=12)
    haze = make_samples(["haze"], pretrained_predictions={"haze": "fog"}, first_day=100, day_count=10)
    assert np.mean(model.predict_probabilities(haze.vectors, haze.pretrained_probabilities)[:, 1] < 0.1) > 0.3
    assert predict_classes(model, "fog", pretrained_class="fog") == {"fog"}


def test_not_fog_leaf_is_divided_by_the_pretrained_probabilities():
    model = train_model(["fog", "haze"], labels={"haze": "not fog"}, pretrained_predictions={"haze": "fog"})
    assert model.classes == ("clear", "fog", "overcast", "rain")
    assert [predict_classes(model, "haze", pretrained_class=name) for name in ("clear", "rain")] == [
        {"clear"},
        {"rain"},
    ]
    assert "fog" not in predict_classes(model, "haze", pretrained_class="fog")
    assert predict_classes(model, "fog", pretrained_class="clear") == {"fog"}


def test_not_fog_labels_train_the_root_beside_weather_labels():
    model = train_model(
        ["fog", "clear", "rain", "haze"], labels={"haze": "not fog"}, pretrained_predictions={"haze": "fog"}
    )
    assert "fog" not in predict_classes(model, "haze", pretrained_class="fog")
    assert predict_classes(model, "rain", pretrained_class="clear") == {"rain"}


def test_rain_and_dry_labels_teach_rain_and_leave_the_other_classes_to_the_pretrained_model():
    labels = {"clear": "dry", "haze": "dry", "fog": "dry"}
    predictions = {"rain": "overcast", "haze": "rain"}
    model = train_model(["rain", "clear", "haze", "fog"], labels=labels, pretrained_predictions=predictions)
    assert model.classes == ("clear", "fog", "overcast", "rain")
    assert predict_classes(model, "rain", pretrained_class="overcast") == {"rain"}
    assert predict_classes(model, "haze", pretrained_class="rain") <= {"clear", "overcast"}
    for name in ("clear", "overcast", "fog"):
        assert predict_classes(model, "fog" if name == "fog" else "clear", pretrained_class=name) == {name}


@pytest.mark.parametrize("fair_clusters", [["clear", "overcast"], ["overcast"]])
def test_dry_labels_train_beside_fair_weather_labels(fair_clusters):
    clusters = [*fair_clusters, "rain", "haze"]
    model = train_model(clusters, labels={"haze": "dry"}, pretrained_predictions={"haze": "rain"})
    assert predict_classes(model, "haze", pretrained_class="rain") <= {"clear", "overcast"}
    for name in ("overcast", "rain"):
        assert predict_classes(model, name, pretrained_class=name) == {name}


def test_fair_weather_labels_suppress_false_rain_without_any_rain_label():
    model = train_model(["overcast", "fog"], pretrained_predictions={"overcast": "rain"})
    assert predict_classes(model, "overcast", pretrained_class="rain") == {"overcast"}
    assert predict_classes(model, "rain", pretrained_class="rain") == {"rain"}


def test_false_fog_does_not_become_the_only_other_labelled_class():
    model = train_model(["fog", "rain", "haze"], labels={"haze": "not fog"}, pretrained_predictions={"haze": "fog"})
    assert predict_classes(model, "haze", pretrained_class="fog") <= {"clear", "overcast"}


def test_pretrained_snow_is_kept_when_the_labels_lack_it():
    classes = np.array([*PRETRAINED_CLASSES, "snow"])
    samples, snow = make_samples(["clear", "rain"], labels={"clear": "dry"}), make_samples(["snow"], first_day=100)
    samples = replace(samples, pretrained_probabilities=np.pad(samples.pretrained_probabilities, ((0, 0), (0, 1))))
    classifier = CameraClassifier.fit(samples, classes)
    probabilities = np.tile([0.05, 0.05, 0.05, 0.05, 0.8], (len(snow), 1))
    assert classifier.missing_classes == ["fog", "snow"]
    assert np.array_equal(classifier.predict_probabilities(snow.vectors, probabilities), probabilities)


@pytest.fixture(scope="module")
def visibility_model():
    model = CameraModel(
        PRETRAINED_CLASSES, regressor=VisibilityRegressor.fit(make_samples(list(VISIBILITY_M), labels=VISIBILITY_M))
    )
    return CameraModel.from_bytes(model.to_bytes())


@pytest.mark.parametrize("cluster", VISIBILITY_M)
def test_visibility_interval_contains_the_label(visibility_model, cluster):
    samples = make_samples([cluster], first_day=100)
    metres, low, high = visibility_model.estimate_visibility(samples.vectors, ["rain"] * len(samples)).T
    assert np.median(metres) == pytest.approx(VISIBILITY_M[cluster], rel=0.4)
    assert ((low < metres) & (metres < high)).all()
    assert np.median(low) < VISIBILITY_M[cluster] < np.median(high)


def test_visibility_never_contradicts_the_weather(visibility_model):
    samples = make_samples(["clear", "fog"], first_day=100, day_count=1, rows_per_day=1)
    (fog_m, _, fog_high_m), (clear_m, clear_low_m, _) = visibility_model.estimate_visibility(
        samples.vectors, ["fog", "clear"]
    )
    assert (fog_m, clear_m) == (700, 1000)
    assert fog_high_m > 10_000 and clear_low_m < 500


def test_regressor_fits_constant_zero_labels():
    samples = make_samples(["fog"], day_count=1, rows_per_day=20)
    regressor = VisibilityRegressor.fit(replace(samples, labels=np.zeros(20, int)))
    assert regressor.predict_metres(samples.vectors) == pytest.approx(10)


def test_visibility_is_none_without_a_regressor():
    assert train_model(["clear", "fog"]).estimate_visibility(make_samples(["fog"]).vectors, ["fog"] * 24) is None


@pytest.mark.parametrize(
    ("stored", "renamed", "message"),
    [("gauge/", "regressor/", "unknown arrays: regressor/bands"), ("gauge/limits", "gauge/range", "gauge/limits")],
)
def test_renamed_stored_key_is_an_error(visibility_model, stored, renamed, message):
    arrays = {key.replace(stored, renamed): array for key, array in decode_npz(visibility_model.to_bytes()).items()}
    with pytest.raises(ModelError, match=message):
        CameraModel.from_bytes(encode_npz(arrays))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("row_count", [1, 5])
def test_regressor_fits_identical_vectors(row_count):
    samples = make_samples(["fog"], labels=VISIBILITY_M)[np.zeros(row_count, int)]
    assert VisibilityRegressor.fit_without_intervals(samples).predict_metres(samples.vectors) == pytest.approx(300)


def test_projection_fitted_before_calibration_ignores_the_relative_scores():
    vectors = make_samples(["clear", "fog"]).vectors
    vectors[:, GROUP_SLICES["calibrated"]] = vectors[:, GROUP_SLICES["relative_scores"]] = 0
    calibrated_vectors = vectors.copy()
    calibrated_vectors[:, GROUP_SLICES["relative_scores"]] += 3
    projection = Projection.fit(vectors)
    assert np.array_equal(projection.transform(calibrated_vectors), projection.transform(vectors))
