"""Clock steps, rows in the future and duplicate cron calls, alone and interleaved with outages and restarts."""

import tempfile
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pytest
import time_machine
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.harness import START, StationHarness

from weathercam.monitor.pipeline import classification
from weathercam.monitor.pipeline.acquisition import AcquisitionResult
from weathercam.monitor.pipeline.writer import ObservationWriter
from weathercam.monitor.service.scheduler import list_due_slots
from weathercam.monitor.service.timestamp_allocator import TimestampAllocator
from weathercam.monitor.tracking.rebuild import change_timezone
from weathercam.recognition.classes import Status
from weathercam.recognition.datasets.synthetic import render_jpeg
from weathercam.recognition.imaging.decoding import decode_image, encode_thumbnail
from weathercam.recognition.inference import RecognitionResult, analyze_frame
from weathercam.recognition.models.pretrained import PretrainedModel
from weathercam.storage.database.connection import Database, OutageError

SECOND, MINUTE, HOUR, DECADE = timedelta(seconds=1), timedelta(minutes=1), timedelta(hours=1), timedelta(days=3650)
load_model = cache(PretrainedModel.load)


@cache
def analyze_sample_frame():
    image = decode_image(render_jpeg("clear"))
    return analyze_frame(image, load_model()), encode_thumbnail(image)


def infer_from_digest(frames, *_):
    """Return the outcome that `SimulatedService` put in each digest, which survives the spool. `model` has its id."""
    results = []
    for _, analysis in frames:
        outcome, frame_id = analysis.quality_features.digest.decode().split()
        weather, is_confirmed = outcome.removesuffix("!"), outcome.endswith("!")
        result = RecognitionResult(Status.OK, None, weather, 0.9, model=frame_id, is_confirmed=is_confirmed)
        results.append(RecognitionResult(Status.NIGHT, model=frame_id) if outcome == "night" else result)
    return results


class SimulatedService:
    """The slot logic, writer, spool and ingestion of `run`, stepped synchronously under a fake clock."""

    def __init__(self, harness, clock, interval=5 * MINUTE):
        self.harness, self.clock, self.interval = harness, clock, interval
        self.frame_count, self.is_outage = 0, False
        self.restart()

    def restart(self):
        self.harness.close_station()
        self.harness.station.model = load_model()
        self.last_slot = None
        with self._simulate_outage("begin_read"):
            self.allocator = TimestampAllocator(self.harness.station, self.interval)

    def toggle_outage(self):
        self.is_outage = not self.is_outage

    def step_clock(self, offset):
        self.clock.shift(offset)

    def capture(self, *outcomes):
        """Capture one frame for each outcome. A trailing "!" marks a weather as confirmed by smoothing."""
        analysis, jpeg = analyze_sample_frame()
        for outcome in outcomes:
            while not (timestamp := self._allocate_next_slot()):
                pass
            self.frame_count += 1
            quality = replace(analysis.quality_features, digest=f"{outcome} {self.frame_count}".encode())
            result = AcquisitionResult(
                self.harness.station.camera_configs["north"],
                timestamp,
                self.interval // SECOND,
                replace(analysis, quality_features=quality),
                jpeg,
            )
            with patch.object(classification, "run_inference", infer_from_digest), self._simulate_outage("begin_write"):
                writer = ObservationWriter(self.harness.station)
                writer.enqueue(result)
                writer.close()

    def list_stored_frame_ids(self):
        return sorted(int(frame_id) for (frame_id,) in self.harness.query("SELECT model FROM observations"))

    def _allocate_next_slot(self):
        while not (slots := list_due_slots(self.last_slot, now := datetime.now(UTC), self.interval)):
            self.clock.shift(self.interval - (now - START) % self.interval)
        self.last_slot = slots[0]
        return self.allocator.allocate_timestamp(self.last_slot)

    def _simulate_outage(self, method_name):
        error = OutageError("simulated outage")
        return patch.object(Database, method_name, side_effect=error) if self.is_outage else nullcontext()


@pytest.fixture
def clock():
    with time_machine.travel(START, tick=False) as traveller:
        yield traveller


def assert_equal_to_rebuild(harness):
    """Compare the totals, and the episodes up to the present, with those computed from the rows alone."""

    def read_views():
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        episodes = [row for row in harness.export_rows("episodes") if row["started_at"] <= now]
        return harness.export_rows("hourly"), episodes

    incremental_views, camera = read_views(), harness.station.get_camera("north")
    with harness.station.database.begin_write() as connection:
        connection.exec_driver_sql("DELETE FROM episodes")
        change_timezone(connection, camera.id, camera.zone)
    assert incremental_views == read_views()


CLOCK_STEPS = [-DECADE, -HOUR, -10 * MINUTE, -121 * SECOND, -50 * SECOND, -SECOND, 50 * SECOND, HOUR, DECADE]
OUTCOMES = ["fog", "fog!", "rain", "clear", "clear!", "night"]
ACTIONS = st.one_of(
    st.builds(lambda outcome, count: ("capture", *[outcome] * count), st.sampled_from(OUTCOMES), st.integers(1, 4)),
    st.tuples(st.just("step_clock"), st.sampled_from(CLOCK_STEPS)),
    st.sampled_from([("restart",), ("toggle_outage",)]),
)


@settings(max_examples=10)
@given(st.lists(ACTIONS, min_size=6, max_size=14))
@example(
    [
        ("capture", "fog", "fog", "fog"),
        ("toggle_outage",),
        ("step_clock", -10 * MINUTE),
        ("restart",),
        ("capture", "clear", "clear", "clear"),
    ]
)
def test_any_interleaving_stores_each_frame_once_and_matches_a_rebuild(actions):
    with (
        tempfile.TemporaryDirectory() as directory,
        StationHarness(Path(directory)) as harness,
        time_machine.travel(START + 2 * DECADE, tick=False) as clock,
    ):
        service = SimulatedService(harness, clock)
        for method_name, *arguments in actions:
            getattr(service, method_name)(*arguments)
        service.is_outage = False
        service.capture("fog")
        assert service.list_stored_frame_ids() == list(range(1, service.frame_count + 1))
        assert_equal_to_rebuild(harness)


@pytest.mark.parametrize(("interval", "step"), [(SECOND, 50 * SECOND), (5 * MINUTE, 50 * SECOND), (5 * MINUTE, HOUR)])
def test_fog_after_backward_step_raises_one_alert_and_loses_no_frame(sqlite_harness, clock, interval, step):
    service = SimulatedService(sqlite_harness, clock, interval)
    service.capture(*["clear"] * 8)
    service.step_clock(-step)
    service.capture(*["fog"] * 18)
    assert (sqlite_harness.alert_types, len(service.list_stored_frame_ids())) == (["fog.started"], 26)
    sqlite_harness.run_command("status", exit_code=0)


def test_long_backward_step_at_1_s_interval_loses_no_frame_and_the_clock_catches_up(sqlite_harness, clock):
    service = SimulatedService(sqlite_harness, clock, SECOND)
    sqlite_harness.observe(*["clear"] * 150, interval=SECOND)
    for index in range(150):
        service.allocator.allocate_timestamp(START + index * SECOND)
    clock.move_to(START + 10 * SECOND)  # 140 s back
    service.capture(*["fog"] * 4)
    service.restart()
    sqlite_harness.run_command("correct", "north", "overcast", "--at", START.isoformat())
    service.capture("fog")
    assert sqlite_harness.alert_types == ["fog.started"]
    assert [row["weather"] for row in sqlite_harness.export_rows()[149:]] == ["clear"] + ["fog"] * 5
    slots = [service.last_slot + index * SECOND for index in range(1, 300)]
    timestamps = list(filter(None, map(service.allocator.allocate_timestamp, slots)))
    assert timestamps == [START + index * SECOND for index in range(155, 155 + len(timestamps))]
    assert timestamps[-1] == slots[-1]


def test_frames_without_a_free_second_or_a_journal_still_raise_the_alert(sqlite_harness, clock):
    sqlite_harness.observe(*["clear"] * 130, interval=SECOND)
    sqlite_harness.observe(*["fog"] * 3, start=START, interval=SECOND)
    assert (sqlite_harness.alert_types, len(sqlite_harness.export_rows())) == (["fog.started"], 130)


@pytest.mark.parametrize("step", [HOUR, DECADE])
def test_backward_step_during_fog_neither_ends_nor_repeats_the_alert(harness, clock, step):
    service = SimulatedService(harness, clock)
    service.capture(*["fog"] * 4)
    service.step_clock(-step)
    service.capture(*["fog"] * 18, *["clear"] * 3)
    assert harness.alert_types == ["fog.started", "fog.ended"]
    assert_equal_to_rebuild(harness)


def test_correction_with_a_row_in_the_future_sends_no_all_clear(harness, clock):
    harness.observe("clear", start=START + DECADE)
    harness.observe(*["fog"] * 4, start=START - 20 * MINUTE)
    harness.run_command("correct", "north", "fog", "--at", (START - 20 * MINUTE).isoformat())
    harness.observe("fog")
    assert harness.alert_types == ["fog.started"]
    assert [row["ended_at"] for row in harness.export_rows("episodes")] == [""]


def test_replay_skips_frames_in_the_future(sqlite_harness, clock):
    sqlite_harness.observe(*["fog"] * 3, start=START - 15 * MINUTE)
    directory = sqlite_harness.write_archive("clear", "clear", start=START + 5 * HOUR)
    result = sqlite_harness.run_command("replay", "north", directory, exit_code=1)
    assert "Skipped 2: its time is in the future" in result.stderr
    sqlite_harness.observe("fog")
    assert (sqlite_harness.alert_types, len(sqlite_harness.export_rows())) == (["fog.started"], 4)


def run_once_at(harness, clock, timestamp):
    clock.move_to(timestamp)
    (harness.directory / "frame.jpg").write_bytes(render_jpeg("fog", int(timestamp.timestamp())))
    harness.run_command("once")


@pytest.mark.parametrize("offsets_s", [(0, 10), (0, 10, 20)])
def test_duplicate_cron_calls_leave_no_unobserved_time(sqlite_harness, clock, offsets_s):
    for slot_index in range(3):
        for offset_s in offsets_s:
            run_once_at(sqlite_harness, clock, START + slot_index * 5 * MINUTE + offset_s * SECOND)
    assert float(sqlite_harness.export_rows("daily")[0]["observed_minutes"]) == pytest.approx(15, abs=0.5)


def test_once_after_small_backward_step_keeps_frames_in_order(sqlite_harness, clock):
    for offset_s in (0, -50, -45):
        run_once_at(sqlite_harness, clock, START + offset_s * SECOND)
    assert [row["observed_at"][11:19] for row in sqlite_harness.export_rows()] == ["10:00:00", "10:00:01", "10:00:02"]


def test_images_stored_under_a_future_clock_do_not_displace_current_ones(sqlite_harness, clock):
    sqlite_harness.configure(pictures={"keep_days": 1})
    for timestamp in (START + DECADE, START, START + 24 * HOUR):
        clock.move_to(timestamp)
        sqlite_harness.observe("fog", start=timestamp, jpeg=b"x")
        sqlite_harness.station.prune_images()
    assert [path.name for path in sqlite_harness.directory.rglob("*.jpg")] == ["20260116T100000Z.jpg"]
