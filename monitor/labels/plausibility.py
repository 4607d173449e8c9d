"""Detects labels that are implausible for their frames, as after a wrong unit or column."""

from collections import Counter
from collections.abc import Mapping, Sequence

from weathercam.monitor.labels.records import LabelRecord
from weathercam.recognition.classes import FOG, RAIN, SNOW, Status, infer_label_from_visibility
from weathercam.storage.repositories.labels import ObservationLabels

MIN_REPORT_COUNT = 12  # fewer reports of one class are an ordinary list of events
MIN_CLASS_FRACTION = 0.9
MIN_FOG_AGREEMENT = 0.25  # low, because a list of real fog events also says fog on every row
# The model misses most rain on some cameras, so rain and snow are implausible only if reported on nearly every day.
MIN_DAILY_AGREEMENT = 0.5
MIN_DAY_COUNT = 5
MAX_MISREAD_VISIBILITY_M = 100  # kilometres, miles and two-digit codes are all below this if read as metres
MIN_MISREAD_COUNT = 3
MIN_DENSE_FOG_AGREEMENT = 0.9  # dense fog is rarely missed, and a hazy camera is often classified as fog without it


def describe_implausible_labels(
    records: Sequence[LabelRecord],
    weather: Mapping[ObservationLabels, str],
    visibility: Mapping[ObservationLabels, int],
) -> str | None:
    """Return a warning if nearly all `records` report one adverse class that their frames were not classified as."""
    distances_m = [record.visibility_m for record in records if record.visibility_m is not None]
    if len(distances_m) >= MIN_MISREAD_COUNT and max(distances_m) < MAX_MISREAD_VISIBILITY_M:
        agreement = _compute_agreement(list(visibility), FOG)
        if agreement < MIN_DENSE_FOG_AGREEMENT:
            return (
                f"All {len(distances_m):,} visibilities are under {MAX_MISREAD_VISIBILITY_M} m, which is dense fog, "
                f"but {agreement:.0%} of their frames were classified as fog. Check the unit (--unit)."
            )
    counts = Counter(_get_label(record.weather, record.visibility_m) for record in records)
    for name in (FOG, RAIN, SNOW):
        if counts[name] >= max(MIN_REPORT_COUNT, MIN_CLASS_FRACTION * len(records)):
            frames = [
                frame
                for frame in {*weather, *visibility}
                if _get_label(weather.get(frame), visibility.get(frame)) == name
            ]
            agreement = _compute_agreement(frames, name)
            if (name == FOG and agreement < MIN_FOG_AGREEMENT) or (
                agreement < MIN_DAILY_AGREEMENT and _is_reported_daily(records)
            ):
                return (
                    f"{counts[name]:,} of {len(records):,} reports say {name}, but {agreement:.0%} of their frames "
                    f"were classified as {name}. Check the columns, the unit and the time zone."
                )
    return None


def _get_label(weather: str | None, visibility_m: int | None) -> str | None:
    return weather or (None if visibility_m is None else infer_label_from_visibility(visibility_m))


def _compute_agreement(frames: Sequence[ObservationLabels], name: str) -> float:
    """Return the fraction of the classified `frames` that were classified as `name`, or 1 if none was classified."""
    predictions = [frame.predicted_weather for frame in frames if frame.status == Status.OK]
    return predictions.count(name) / len(predictions) if predictions else 1


def _is_reported_daily(records: Sequence[LabelRecord]) -> bool:
    days = {record.observed_at.date() for record in records}
    return len(days) >= max(MIN_DAY_COUNT, MIN_CLASS_FRACTION * ((max(days) - min(days)).days + 1))
