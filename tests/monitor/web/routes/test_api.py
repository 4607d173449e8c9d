import csv
import io
import re
from datetime import UTC, datetime, timedelta

from prometheus_client.parser import text_string_to_metric_families
from support.harness import NORTH
from support.web import SPECIAL_CHARACTER_NAME, create_client, get_time_minutes_ago


def fetch_all_rows(client, path):
    rows = []
    while path:
        page = client.get(path).json
        rows += page["rows"]
        path = page["next"]
    return rows


def get_metric_samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def test_current_returns_latest_conditions(harness):
    harness.configure(cameras=[NORTH, {"name": "south", "source": "frame.jpg"}])
    start = get_time_minutes_ago(11)
    harness.observe("fog", "fog", "fog", start=start)
    north, south = create_client(harness).get("/api/current").json["cameras"]
    assert north.pop("age_s") >= 60
    assert north == {
        "site": None,
        "cameras": [],
        "camera": "north",
        "observed_at": f"{start + timedelta(minutes=10):%Y-%m-%dT%H:%M:%SZ}",
        "status": "ok",
        "reason": None,
        "weather": "fog",
        "confidence": 0.9,
        "visibility_m": None,
        "stage": "calibrated",
        "provisional": False,
        "health": "ok",
        "muted": False,
        "episodes": [{"weather": "fog", "started_at": f"{start:%Y-%m-%dT%H:%M:%SZ}"}],
    }
    assert (south["health"], south["weather"], south["provisional"]) == ("waiting", None, True)
    assert create_client(harness).get("/api/current?camera=south").json == {"cameras": [south]}


def test_paginated_rows_equal_export(harness):
    harness.configure(cameras=[NORTH | {"timezone": "Asia/Kolkata"}, {"name": "south", "source": "frame.jpg"}])
    harness.observe("rain", camera="south")
    harness.observe(*(["fog"] * 3 + ["clear"] * 3 + ["night"]) * 13, interval=timedelta(hours=1))
    client = create_client(harness)
    for view in ("observations", "hourly", "daily", "episodes"):
        exported = harness.export_rows(view, "--camera", "north", "--from", "2026-01-16", "--to", "2026-01-18")
        rows = fetch_all_rows(
            client, f"/api/{view}?camera=north&from=2026-01-16&to=2026-01-18&limit={len(exported) // 3 + 1}"
        )
        assert len(rows) >= 3
        assert [{key: "" if value is None else str(value) for key, value in row.items()} for row in rows] == exported


def test_csv_download_supports_special_camera_name(harness):
    harness.configure(cameras=[NORTH, {"name": SPECIAL_CHARACTER_NAME, "source": "frame.jpg"}])
    harness.observe("rain")
    harness.observe("fog", "clear", camera=SPECIAL_CHARACTER_NAME)
    response = create_client(harness).get(
        "/api/observations.csv", query_string={"camera": SPECIAL_CHARACTER_NAME, "from": "", "to": ""}
    )
    rows = list(csv.DictReader(io.StringIO(response.data.decode("utf-8-sig"))))
    assert [(row["camera"], row["weather"]) for row in rows] == [
        (f"'{SPECIAL_CHARACTER_NAME}", weather) for weather in ("fog", "clear")
    ]
    assert re.fullmatch(
        r"attachment; filename=Cote[\w.]+-observations.csv; filename\*=UTF-8''[\w%.-]+",
        response.headers["Content-Disposition"],
    )


def test_camera_name_may_contain_unicode_spaces(sqlite_harness):
    name = "北\u3000門\xa01"
    sqlite_harness.configure(cameras=[NORTH | {"name": name}])
    assert create_client(sqlite_harness).get("/api/daily.csv", query_string={"camera": name}).status_code == 200


def test_invalid_request_error_names_cause(harness):
    client = create_client(harness)
    for path, status, cause in [
        ("daily", 400, "?camera="),
        ("daily?camera=nroth", 404, "Try: north"),
        ("daily?camera=%00", 400, "printable"),
        ("daily?camera=north&from=31/01/2026", 400, "`from` must be a date"),
        ("hourly?camera=north&to=9999-12-31", 400, "`to` must be a date"),
        ("daily.csv?from=2026-02-01&to=2026-01-01", 400, "later than"),
        ("observations?camera=north&limit=1001", 400, "from 1 to 1000"),
        ("observations?camera=north&after=soon", 400, "`after` must be a time"),
        ("weekly", 404, "not found"),
    ]:
        response = client.get(f"/api/{path}")
        assert (response.status_code, cause in response.json["error"]) == (status, True), path


def test_metrics_report_cameras_and_undelivered_alerts(sqlite_harness):
    cameras = [NORTH, {"name": SPECIAL_CHARACTER_NAME, "source": "frame.jpg"}]
    sqlite_harness.configure(cameras=cameras, alerts=[{"url": "http://hooks.example/"}])
    start = get_time_minutes_ago(11)
    sqlite_harness.observe("fog", "fog", "fog", start=start)
    sqlite_harness.observe("rain", camera=SPECIAL_CHARACTER_NAME, start=datetime(2026, 1, 1, tzinfo=UTC))
    samples = get_metric_samples(create_client(sqlite_harness))
    assert samples["weathercam_camera_up", "north"] == samples["weathercam_weather", "north", "fog"] == 1
    assert samples["weathercam_confidence", "north"] == 0.9
    assert samples["weathercam_episode_start_timestamp_seconds", "north", "fog"] == start.timestamp()
    assert [count for (name, *_), count in samples.items() if name == "weathercam_alerts_undelivered"] == [1]
    assert samples["weathercam_camera_up", SPECIAL_CHARACTER_NAME] == 0
    assert samples["weathercam_last_observation_timestamp_seconds", SPECIAL_CHARACTER_NAME] == 1767225600
    assert ("weathercam_weather", SPECIAL_CHARACTER_NAME, "rain") not in samples


def test_healthz_fails_when_observation_stops_but_not_when_camera_is_down(sqlite_harness):
    client = create_client(sqlite_harness)
    assert client.get("/healthz").status_code == 200
    sqlite_harness.observe("clear", start=get_time_minutes_ago(120))
    assert (client.get("/healthz").status_code, client.get("/healthz").json) == (503, {"status": "not observing"})
    sqlite_harness.observe(*["error"] * 8, start=get_time_minutes_ago(36))
    assert client.get("/healthz").status_code == 200


def test_unavailable_database_returns_503_without_its_path(sqlite_harness):
    client = create_client(sqlite_harness)
    sqlite_harness.station.database.close()
    (sqlite_harness.directory / "data").rename(sqlite_harness.directory / "unmounted")
    for path in ("/", "/healthz", "/metrics", "/api/daily.csv"):
        response = client.get(path)
        assert response.status_code == 503
        assert "database is not available" in response.text
        assert str(sqlite_harness.directory) not in response.text
