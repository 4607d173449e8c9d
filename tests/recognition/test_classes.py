import pytest

from weathercam.recognition.classes import infer_label_from_visibility, is_correct_prediction


@pytest.mark.parametrize(
    ("visibility_m", "expected"), [(0, "fog"), (999, "fog"), (1000, None), (4999, None), (5000, "not fog")]
)
def test_visibility_implies_fog_below_1_km_and_not_fog_from_5_km(visibility_m, expected):
    assert infer_label_from_visibility(visibility_m) == expected


@pytest.mark.parametrize("label", ["not fog", "no_fog"])
def test_not_fog_accepts_any_other_class_but_no_status(label):
    predictions = ["clear", "smoke", label, "fog", "unusable"]
    assert [name for name in predictions if is_correct_prediction(label, name)] == ["clear", "smoke", label]
