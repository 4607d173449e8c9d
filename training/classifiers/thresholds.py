"""Chooses the manifest's thresholds from the rates of false alarms that they allow on real frames."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from training.classifiers.samples import SIMULATED_SITE, Sample
from training.dataset import PHOTO_SITE
from weathercam.recognition.classes import DRY, FAIR_WEATHER, FOG, RAIN
from weathercam.recognition.features.layout import is_calibrated
from weathercam.recognition.models.pretrained import PretrainedClassifier
from weathercam.recognition.models.smoothing import DEFAULT_ENTRY_THRESHOLD

FALSE_ALARM_RATES = {RAIN: 0.045, FOG: 0.008}  # fractions of the dry frames
MIN_ENTRY_THRESHOLD = 0.25
FALSE_NIGHT_RATE = 0.03  # of daylight frames, before the camera's day and night prior corrects some
FALSE_NIGHT_FOG_RATE = 0.01
FALSE_FAULT_RATE = 0.0005  # of daylight frames taken for a placeholder image or a misted lens
MIN_MISTED_LENS_LOGIT = 4  # a simulated one has 5; dense fog that passed for a misted lens would send no alert


def choose_entry_thresholds(samples: Sequence[Sample], classifier: PretrainedClassifier) -> dict[str, float]:
    """Return the lowest probabilities, up to the default, that keep within FALSE_ALARM_RATES."""
    dry = [
        sample
        for sample in _select_real(samples)
        if sample.label in (DRY, *FAIR_WEATHER) and sample.frame.light == "day" and is_calibrated(sample.vector)
    ]
    probabilities = classifier.predict_probabilities(np.array([sample.vector for sample in dry]))
    thresholds = {}
    for weather, rate in FALSE_ALARM_RATES.items():
        threshold = _compute_upper_quantile(probabilities[:, classifier.starter.classes.index(weather)], dry, rate)
        thresholds[weather] = min(max(threshold, MIN_ENTRY_THRESHOLD), DEFAULT_ENTRY_THRESHOLD)
    return thresholds


def choose_flag_thresholds(samples: Sequence[Sample]) -> dict[str, float]:
    """Return a logit for each of the network's flags, from `samples` that were extracted with thresholds of 0."""
    real = _select_real(samples)
    days, nights = ([sample for sample in real if sample.frame.light == light] for light in ("day", "night"))
    fog_free_nights = [sample for sample in nights if FOG not in sample.frame.possible_classes]
    return {
        "night": _compute_upper_quantile([sample.flags.night for sample in days], days, FALSE_NIGHT_RATE),
        "night_fog": _compute_upper_quantile(
            [sample.flags.night_fog for sample in fog_free_nights], fog_free_nights, FALSE_NIGHT_FOG_RATE
        ),
        "placeholder": max(
            0, _compute_upper_quantile([sample.flags.placeholder for sample in real], real, FALSE_FAULT_RATE)
        ),
        "misted_lens": max(
            MIN_MISTED_LENS_LOGIT,
            _compute_upper_quantile([sample.flags.misted_lens for sample in days], days, FALSE_FAULT_RATE),
        ),
    }


def _select_real(samples: Sequence[Sample]) -> list[Sample]:
    return [sample for sample in samples if sample.site not in (SIMULATED_SITE, PHOTO_SITE)]


def _compute_upper_quantile(values: ArrayLike, samples: Sequence[Sample], rate: float) -> float:
    """Return the value that the fraction `rate` of `values` exceeds. A site weighs the square root of its size."""
    if not samples:
        return 0
    site_sizes = Counter(sample.site for sample in samples)
    weights = [site_sizes[sample.site] ** -0.5 for sample in samples]
    return round(float(np.quantile(np.asarray(values), 1 - rate, weights=weights, method="inverted_cdf")), 2)
