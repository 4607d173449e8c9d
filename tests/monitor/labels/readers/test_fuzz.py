"""Arbitrary input gives records or a StationError, never another exception."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st
from support.label_files import read_label_file

from weathercam.monitor.errors import StationError
from weathercam.monitor.timeparse.filenames import parse_filename_timestamp

LOGBOOK = (
    "Times: UTC\nDate,From,To,Sky,Rain (mm),ww,Vis (m)\n14/03/2024,9:00,10:30,grey,0.4,61,900\n,23:00,1:00,fog,0,45,50"
)
TOKENS = st.sampled_from([*'0-+/.:,"_TZ \n(²٣', "24", "99", "2024", "20240229", "1e999", "pm", "may", "GMT+19"])


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 80), TOKENS | st.text(max_size=2)), max_size=5))
def test_mutated_logbook_gives_valid_records_or_station_error(edits):
    tokens = re.findall(r"\w+|\W", LOGBOOK)
    for index, token in edits:
        tokens[index % len(tokens)] = token
    with suppress(StationError):
        for record in read_label_file("".join(tokens)).records:
            assert record.observed_at.tzinfo == UTC
            assert record.ended_at is None or record.ended_at > record.observed_at


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(TOKENS, max_size=12).map("".join))
def test_arbitrary_filename_gives_plausible_timestamp_or_none(name):
    timestamp = parse_filename_timestamp(name, datetime(2030, 1, 1, tzinfo=UTC))
    assert timestamp is None or 1970 <= timestamp.first_candidate.year <= 2100
