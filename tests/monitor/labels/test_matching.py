from datetime import UTC, datetime, timedelta
from operator import attrgetter

from hypothesis import given
from hypothesis import strategies as st

from weathercam.monitor.labels.matching import CONTRADICTED, NO_FRAME, NO_IMAGE, SUPERSEDED, FrameMatcher
from weathercam.monitor.labels.records import LabelRecord
from weathercam.storage.repositories.labels import ObservationLabels


def make_timestamp(minute):
    return datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=minute)


def match_labels(statuses, *records):
    """`statuses` is {minute: status}. Each of `records` is (minute, weather) or (minute, weather, end minute)."""
    frames = [
        ObservationLabels(minute, make_timestamp(minute), status, None, None)
        for minute, status in sorted(statuses.items())
    ]
    label_records = [
        LabelRecord(make_timestamp(minute), weather, None, make_timestamp(*end) if end else None)
        for minute, weather, *end in records
    ]
    matched, skip_reasons = FrameMatcher(frames, timedelta(minutes=15)).match_records(
        label_records, attrgetter("weather")
    )
    return {frame.id: weather for frame, weather in matched.items()}, [
        skip_reasons.get(record) for record in label_records
    ]


def test_record_labels_only_nearest_frame():
    assert match_labels(dict.fromkeys([0, 5, 10], "ok"), (6, "fog")) == ({5: "fog"}, [None])


def test_frame_gets_nearest_record():
    result = match_labels({60: "ok"}, (45, "fog"), (53, "rain"), (76, "clear"))
    assert result == ({60: "rain"}, [SUPERSEDED, None, NO_FRAME])


def test_classified_frame_is_preferred_and_error_frame_is_excluded():
    frames = {0: "stale", 5: "ok", 60: "night", 120: "error"}
    assert match_labels(frames, (0, "fog"), (60, "rain"), (120, "fog")) == (
        {5: "fog", 60: "rain"},
        [None, None, NO_IMAGE],
    )


def test_contradictory_records_are_skipped_and_duplicates_are_not():
    result = match_labels({0: "ok", 60: "ok"}, (0, "fog"), (0, "rain"), (60, "fog"), (60, "fog"))
    assert result == ({60: "fog"}, [CONTRADICTED, CONTRADICTED, None, None])


def test_span_excludes_its_end_and_more_precise_record_overrides_it():
    frames = dict.fromkeys(range(0, 70, 10), "ok")
    labels, _ = match_labels(frames, (20, "rain", 30), (10, "overcast", 60), (40, "fog"), (52, "clear"))
    assert labels == {10: "overcast", 20: "rain", 30: "overcast", 40: "fog", 50: "overcast"}


@given(st.sets(st.integers(0, 99)), st.lists(st.tuples(st.integers(0, 99), st.sampled_from(["fog", "rain"]))))
def test_labels_are_within_tolerance_and_independent_of_order(minutes, records):
    frames = dict.fromkeys(minutes, "ok")
    labels, _ = match_labels(frames, *records)
    assert labels == match_labels(frames, *reversed(records))[0]
    assert all(
        any(abs(minute - record_minute) <= 15 for record_minute, weather in records if weather == labels[minute])
        for minute in labels
    )
