import re
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

import pytest
import sqlalchemy as sa
from support.alerting import drain_alerts
from support.harness import NORTH, START
from support.web import SPECIAL_CHARACTER_NAME, create_client, extract_text, get_time_minutes_ago
from support.webhook import Webhook

from weathercam.monitor.web.routes import alerts, dashboard
from weathercam.monitor.web.timeline import MAX_SAMPLES, MAX_THUMBNAILS, build_timeline
from weathercam.storage.database.tables import pictures
from weathercam.storage.repositories import cameras, models, observations
from weathercam.storage.repositories.observations import Observation

HOUR = timedelta(hours=1)


def get_timeline(harness, day):
    with harness.station.database.begin_read() as connection:
        return build_timeline(connection, harness.station.get_camera("north"), day)


def test_every_page_renders_without_data(harness):
    client = create_client(harness)
    assert "No observation yet Waiting Starter: provisional" in extract_text(client.get("/"))
    assert "No observations on this day" in extract_text(client.get("/cameras/1"))
    assert "Nothing to review" in extract_text(client.get("/review"))
    assert "No alerts yet One is raised when fog, rain or snow" in extract_text(client.get("/alerts"))


def test_dashboard_shows_weather_confidence_age_episode_health_and_stage(harness):
    harness.observe("fog", "fog", "fog", start=get_time_minutes_ago(13), confidence=0.87)
    assert re.search(
        r"north Fog 87% sure \d+ min ago Fog since .* Working Calibrated", extract_text(create_client(harness).get("/"))
    )


def test_dashboard_marks_outdated_observation(sqlite_harness):
    sqlite_harness.observe("fog", "fog", "fog", start=get_time_minutes_ago(3 * 24 * 60 + 60))
    assert "Last: Fog 90% sure 3 days ago Not being observed" in extract_text(create_client(sqlite_harness).get("/"))


def test_dashboard_shows_last_daylight_image_at_night(harness):
    harness.observe("clear", start=get_time_minutes_ago(185), jpeg=b"noon")
    harness.observe("clear", jpeg=b"dusk")
    harness.observe("night", "night", "night", interval=HOUR, start=get_time_minutes_ago(121))
    client = create_client(harness)
    assert "Last picture: 3 h ago north Night" in extract_text(page := client.get("/"))
    assert client.get(re.search(r'src="(/cameras[^"]+)"', page.text)[1]).data == b"dusk"


def test_camera_that_is_down_at_night_shows_the_reason_and_since_when(sqlite_harness):
    sqlite_harness.observe(*["unusable"] * 6, "night", "night", start=(since := get_time_minutes_ago(36)))
    for path in ("/", "/cameras/1"):
        text = extract_text(create_client(sqlite_harness).get(path))
        assert re.search(rf"Night \d+ s ago made up Down since {since:%a %H:%M}", text)


def test_dashboard_query_count_does_not_grow_with_cameras(harness):
    def count_queries(camera_count):
        harness.configure(cameras=[NORTH | {"name": f"{camera_count} {index}"} for index in range(camera_count)])
        for name in harness.station.camera_configs:
            harness.observe("fog", "night", camera=name, start=get_time_minutes_ago(6), jpeg=b"dusk")
        with harness.station.database.begin_write() as connection:
            for camera in cameras.list_cameras(connection)[-camera_count:]:
                row = models.ModelRow(1, harness.now, harness.station.model.feature_version, "report")
                models.insert_model(connection, camera.id, row, b"", [[], []])
                cameras.update_camera(connection, camera.id, model_version=1, state=camera.state | {"stage": "trained"})
        statements = []
        sa.event.listen(connection.engine, "after_execute", lambda *arguments: statements.append(arguments[1]))
        text = extract_text(create_client(harness).get("/"))
        assert text.count("Last picture") == text.count("Trained") >= camera_count
        return len(statements)

    assert 0 < count_queries(1) == count_queries(4)


def test_dashboard_paginates_filters_and_sorts_episodes_and_faults_first(sqlite_harness, monkeypatch):
    monkeypatch.setattr(dashboard, "CARDS_PER_PAGE", 3)
    sqlite_harness.configure(cameras=[{"name": f"Road {index}", "source": "frame.jpg"} for index in range(10)])
    sqlite_harness.observe("error", camera="Road 5", start=get_time_minutes_ago(1))
    sqlite_harness.observe("fog", "fog", "fog", camera="Road 8", start=get_time_minutes_ago(11))
    client = create_client(sqlite_harness)
    camera_numbers = {
        query: "".join(re.findall(r"Road (\d)", extract_text(client.get(f"/?{query}"))))
        for query in ("", "page=2", "page=99", "show=failing", "q=ROAD+3")
    }
    assert camera_numbers == {"": "850", "page=2": "123", "page=99": "9", "show=failing": "5", "q=ROAD+3": "3"}


def test_camera_name_is_escaped_on_every_page(sqlite_harness):
    sqlite_harness.configure(cameras=[{"name": SPECIAL_CHARACTER_NAME, "source": "frame.jpg"}])
    sqlite_harness.observe("fog", "fog", "fog", camera=SPECIAL_CHARACTER_NAME, jpeg=b"picture")
    client = create_client(sqlite_harness)
    for path in ("/", "/cameras/1", "/review", "/alerts"):
        assert SPECIAL_CHARACTER_NAME in extract_text(page := client.get(path))
        assert '<b>"nord"' not in page.text


def test_camera_page_shows_day_year_totals_and_episodes(harness):
    harness.observe(*["fog"] * 3, *["clear"] * 4, "night", "error", interval=HOUR)
    harness.observe("snow", start=datetime(2026, 3, 2, 12, tzinfo=UTC), interval=HOUR)
    text = extract_text(create_client(harness).get("/cameras/1?day=2026-01-15"))
    assert "Fog, 10:00 to 13:00 Clear, 13:00 to 17:00 Night, 17:00 to 18:00 No picture, 18:00 to 19:00" in text
    assert "Clear 4 h Fog 3 h Night 1 h Camera fault" in text
    assert "2026-01-15: mostly clear, 7 h observed; episodes of fog 15 2026-01-16: not observed" in text
    assert "Daylight totals" in text
    assert "Jan 7.0 4.0 0 3.0 0 0 1 of 31 Feb" + " \N{EN DASH}" * 6 + " 0 of 28 Mar 1.0 0 0 0 0 1.0 1 of 31" in text
    assert "Fog 15 Jan 2026, 10:00 3 h 90% Cleared" in text


def test_timeline_of_25_hour_day_starts_with_frame_before_midnight(harness):
    harness.configure(cameras=[NORTH | {"timezone": "Europe/London"}])
    harness.observe("fog", *["night"] * 26, start=datetime(2025, 10, 25, 22, 30, tzinfo=UTC), interval=HOUR)
    timeline = get_timeline(harness, date(2025, 10, 26))
    segments = [
        (segment.first_frame.condition, timeline.to_percent(segment.start), timeline.to_percent(segment.end))
        for segment in timeline.segments
    ]
    assert segments == [("fog", 0, 2), ("night", 2, 100)]
    assert len(timeline.frames) == len(timeline.ticks) == 25


def test_timeline_samples_frames_above_limit(harness):
    camera, classes = harness.station.get_camera("north"), ("fog", "clear", "rain")
    rows = [
        Observation(START + timedelta(seconds=index), "live", 1, "ok", None, classes[index % 3], 0.9)
        for index in range(5000)
    ]
    with harness.station.database.begin_write() as connection:
        ids = observations.insert_observations(connection, camera, rows)
        connection.execute(
            pictures.insert().values(camera_id=camera.id, kept_on=START.date(), size=1),
            [{"observation_id": observation_id} for observation_id in ids],
        )
    timeline = get_timeline(harness, START.date())
    assert 0.9 * MAX_SAMPLES < len(timeline.segments) <= MAX_SAMPLES + 1
    assert 0.9 * MAX_THUMBNAILS < len(timeline.thumbnails) <= MAX_THUMBNAILS
    assert all(segment.end == following.start for segment, following in pairwise(timeline.segments))


def test_timeline_zooms_in_on_short_range(sqlite_harness):
    sqlite_harness.observe(*["clear"] * 6, *["fog"] * 5, interval=timedelta(seconds=10))
    timeline = get_timeline(sqlite_harness, START.date())
    assert [(segment.first_frame.condition, timeline.to_percent(segment.start)) for segment in timeline.segments] == [
        ("clear", 0),
        ("fog", 50),
    ]


def test_manual_observation_uses_camera_timezone_and_can_be_undone(harness):
    harness.configure(cameras=[NORTH | {"timezone": "America/Vancouver"}])
    client, time_range = create_client(harness), {"from": "2026-01-15T22:00", "to": "2026-01-16T06:00"}
    page = client.post("/cameras/1/entries", data=time_range | {"weather": " Fog "}, follow_redirects=True)
    assert "Fog 2 h Corrected 2 h" in extract_text(page)
    assert [row["fog_minutes"] for row in harness.export_rows("daily")] == ["120.0", "360.0"]
    client.post("/cameras/1/undo?number=1")
    assert harness.export_rows("observations") == []


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"to": ""}, "needs a `to` time"),
        ({"to": "tonight"}, "`to` must be a time"),
        ({"to": "2025-10-25T21:00"}, "must end after it starts"),
        ({"to": "2025-10-26T01:30"}, "clocks changed over 01:30"),
        ({"weather": ""}, "is not a weather class"),
        ({"weather": "<script>"}, "is not a weather class"),
    ],
)
def test_invalid_manual_observation_names_cause_and_changes_nothing(sqlite_harness, overrides, cause):
    sqlite_harness.configure(cameras=[NORTH | {"timezone": "Europe/London"}])
    form = {"from": "2025-10-25T22:00", "to": "2025-10-26T06:00", "weather": "fog"} | overrides
    response = create_client(sqlite_harness).post("/cameras/1/entries", data=form)
    assert (response.status_code, cause in response.text) == (400, True)
    assert sqlite_harness.export_rows("observations") == []


def test_invalid_urls_return_expected_status(harness):
    harness.observe("clear")
    client, huge_id = create_client(harness), 10**30
    expected = {
        f"/cameras/{huge_id}": 404,
        f"/cameras/{huge_id}/reference.png": 404,
        "/cameras/1/reference.png": 404,
        "/cameras/1/frame.jpg?at=2026-01-15T10:00:00Z": 404,
        "/cameras/1/frame.jpg?at=../../weathercam.db": 400,
        "/cameras/1?day=0001-01-01": 400,
        "/cameras/1?at=2020-01-01T00:00:00Z": 200,
        f"/review?start={huge_id}": 400,
        f"/review?camera={2**40}": 404,
        f"/review?start={2**40}&done={2**40}&done={huge_id}&done=x": 200,
        f"/alerts?before={2**40}": 200,
    }
    assert {path: client.get(path).status_code for path in expected} == expected


def test_alerts_page_shows_delivery_states_and_paginates(harness, monkeypatch):
    monkeypatch.setattr(alerts, "ALERTS_PER_PAGE", 1)
    with Webhook(200, 503) as webhook:
        harness.configure(alerts=[{"url": f"{webhook.url}?key=hidden"}])
        harness.observe(*["fog"] * 3, *["clear"] * 12, start=get_time_minutes_ago(75))
        drain_alerts(harness.station)
    client = create_client(harness)
    newest = client.get("/alerts")
    older = client.get(re.search(r'href="([^"]+)">Older', newest.text)[1])
    assert re.search(r"1 pending.* Fog has cleared at north .* Pending .* Attempt \d: .*503", extract_text(newest))
    assert re.search(r"Fog at north since .* Delivered", extract_text(older))
    assert "Older" not in extract_text(older)
    assert "hidden" not in extract_text(newest)
    harness.configure()
    assert "Target removed" in extract_text(create_client(harness).get("/alerts"))
