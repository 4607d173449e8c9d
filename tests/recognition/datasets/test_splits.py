import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from weathercam.recognition.datasets.samples import LabelledSamples, Samples
from weathercam.recognition.datasets.splits import NO_FOLD, Folds

LABEL_DAYS = st.text("abc", min_size=1, max_size=5)


def make_samples(*labels_by_day):
    """Each argument is one day, with a letter for each frame's class."""
    rows = [(day, index, label) for day, labels in enumerate(labels_by_day) for index, label in enumerate(labels)]
    days, indices, labels = map(np.array, zip(*rows, strict=True))
    return LabelledSamples(days * 86_400 + indices * 600, days, days[:, None], days[:, None], labels)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(LABEL_DAYS, max_size=12))
def test_no_frame_is_predicted_by_a_model_trained_on_its_day(labels_by_day):
    samples = make_samples("abc", "abc", *labels_by_day)
    folds = Folds.split_by_day(samples)
    models = folds.fit_fold_models(lambda training_set: training_set.days, samples)
    predictions = folds.predict_held_out(
        models, lambda training_days, test: np.where(np.isin(test.days, training_days), -1, test.timestamps_s), samples
    )
    assert predictions.tolist() == samples.timestamps_s.tolist()


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(LABEL_DAYS, min_size=1, max_size=12))
def test_a_repeated_label_gives_at_least_two_folds(labels_by_day):
    samples = make_samples(labels_by_day[0] * 2, *labels_by_day[1:])
    assert len(set(Folds.split_by_day(samples).fold_indices)) >= 2


def test_days_of_a_rare_class_are_in_different_folds():
    samples = make_samples("cf", "cc", "cc", "cc", "cf", "cc", "cc", "cc", "cf")
    assert len(set(Folds.split_by_day(samples).fold_indices[samples.labels == "f"])) == 3


def test_single_day_class_is_split_into_consecutive_runs():
    samples = make_samples("cccc", "ssssssss", "cccc")
    assert samples.single_day_strata == ["s"]
    runs = Folds.split_by_day(samples).fold_indices[4:12].reshape(4, 2)
    assert sorted(runs.tolist()) == [[0, 0], [1, 1], [2, 2], [3, 3]]


def test_unlabelled_frame_has_the_fold_of_its_day():
    folds = Folds.split_by_day(make_samples("cc", "cc"))
    timestamps_s = np.array([86_399, 86_400 + 40_000, 2 * 86_400])
    samples = Samples(timestamps_s, timestamps_s // 86_400, timestamps_s, timestamps_s)
    assert folds.assign_folds(samples).tolist() == [0, 1, NO_FOLD]
