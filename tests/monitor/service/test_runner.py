"""`run`, `once` and `demo` against cameras and receivers on loopback."""

import json
import os
import subprocess
from itertools import count

import psycopg
from support.cameras import HttpCamera, make_response, never_respond
from support.harness import NORTH, WEATHERCAM, StationHarness
from support.servers import wait_until
from support.web import create_client
from support.webhook import Webhook

from weathercam.recognition.datasets.synthetic import render_jpeg


def serve_weather(weather, seeds=count()):  # noqa: B008 (one counter, so that no two frames are the same)
    return lambda request: make_response(render_jpeg(weather, next(seeds)))(request)


def count_ok_observations(harness, camera="north"):
    return harness.query(f"SELECT count(*) FROM weather_observations WHERE camera = '{camera}' AND status = 'ok'")[0][0]


def test_fog_alert_is_sent_once_across_a_kill(harness):
    with HttpCamera(serve_weather("clear"), serve_weather("fog")) as camera, Webhook() as webhook:
        harness.configure(interval="1s", cameras=[NORTH | {"source": camera.url}], alerts=[{"url": webhook.url}])
        service = harness.start_process("run")
        wait_until(lambda: harness.query("SELECT 1 FROM deliveries WHERE state = 'delivered'"))
        service.kill()
        service.wait()
        before, service = count_ok_observations(harness), harness.start_process("run")
        wait_until(lambda: count_ok_observations(harness) > before)
        camera.responses = [serve_weather("clear")]
        wait_until(lambda: len(webhook.types) == 2)
        service.terminate()
        assert service.wait(30) == 0
    assert webhook.types == ["fog.started", "fog.ended"]
    assert [row["end_reason"] for row in harness.export_rows("episodes")] == ["cleared"]


def test_two_services_share_slots_and_a_silent_camera_blocks_neither_captures_nor_sigterm(harness):
    with HttpCamera(serve_weather("clear")) as camera, HttpCamera(never_respond) as silent:
        cameras = [NORTH | {"source": camera.url}, {"name": "silent", "source": silent.url, "timeout": "10m"}]
        harness.configure(interval="1s", cameras=cameras)
        services = [harness.start_process("run"), harness.start_process("run")]
        wait_until(lambda: len(silent.paths) == 2 and count_ok_observations(harness) >= 4)
        for service in services:
            service.terminate()
        assert [service.wait(30) for service in services] == [0, 0]
    assert len(harness.export_rows()) < len(camera.paths)
    assert "Traceback" not in (harness.directory / "service.log").read_text()


def test_once_persists_state_between_calls_and_tolerates_a_failing_camera(harness):
    with HttpCamera(serve_weather("fog")) as camera, Webhook() as webhook:
        cameras = [NORTH | {"source": camera.url}, {"name": "gone", "source": "nowhere.jpg"}]
        harness.configure(cameras=cameras, alerts=[{"url": webhook.url}])
        for _ in range(3):
            harness.run_command("once")
    assert webhook.types == ["fog.started"]
    assert webhook.bodies[0]["data"]["provisional"] is True
    assert [row["status"] for row in harness.export_rows()] == ["error"] * 3 + ["ok"] * 3
    assert json.loads(harness.run_command("status", "--json", exit_code=1).stdout)["problems"] == ["gone is failing"]


def test_once_and_run_spool_when_database_is_unavailable_at_start(tmp_path, postgres_url):
    server, _, name = postgres_url.rpartition("/")

    def allow_connections(is_allowed):
        with psycopg.connect(f"{server}/postgres", autocommit=True) as admin:
            admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS {is_allowed}")

    with (
        HttpCamera(serve_weather("fog")) as camera,
        Webhook() as webhook,
        StationHarness(tmp_path, postgres_url) as harness,
    ):
        harness.configure(interval="1s", cameras=[NORTH | {"source": camera.url}], alerts=[{"url": webhook.url}])
        harness.run_command("once")
        allow_connections(False)
        assert "are spooled in" in harness.run_command("once", exit_code=1).stderr
        service = harness.start_process("run")
        wait_until(lambda: len(list((tmp_path / "data/held").rglob("*.json"))) >= 3)
        allow_connections(True)
        wait_until(lambda: webhook.types == ["fog.started"] and count_ok_observations(harness) >= 4)
        service.terminate()
        assert service.wait(30) == 0
        assert not list((tmp_path / "data/held").rglob("*.json"))
    assert "Traceback" not in (tmp_path / "service.log").read_text()


def test_auth_failure_backs_off_until_credentials_change(sqlite_harness):
    with HttpCamera(serve_weather("clear"), credentials=("viewer", "right one")) as camera:
        camera_config = NORTH | {"source": camera.url, "username": "viewer"}
        sqlite_harness.configure(cameras=[camera_config | {"password": "wrong one"}])
        request_counts = []
        for _ in range(3):
            sqlite_harness.run_command("once")
            request_counts.append(len(camera.paths))
        assert request_counts[1] == request_counts[2]
        sqlite_harness.configure(cameras=[camera_config | {"password": "right one"}])
        sqlite_harness.run_command("once")
    assert [row["reason"].startswith("wrong credentials") for row in sqlite_harness.export_rows()] == [True] * 3 + [
        False
    ]


def test_no_credential_reaches_a_log_row_alert_export_or_page(sqlite_harness):
    malformed_headers = {"not a header": "urllib3 logs this with the URL"}
    with (
        HttpCamera(make_response(status=404, headers=malformed_headers)) as camera,
        Webhook((200, malformed_headers)) as webhook,
    ):
        source = f"http://viewer:s3cr3t%231@127.0.0.1:{camera.server_port}/?pw=s3cr3t2"
        sqlite_harness.configure(cameras=[NORTH | {"source": source}], alerts=[{"url": f"{webhook.url}/s3cr3t3"}])
        sqlite_harness.observe(*["error"] * 5)
        log = sqlite_harness.run_command("once").stderr
    assert webhook.types == ["camera.down"]
    pages = [create_client(sqlite_harness).get(path).text for path in ("/", "/cameras/1", "/alerts", "/api/current")]
    rows = [file.read_text("latin-1") for file in (sqlite_harness.directory / "data").glob("weathercam.db*")]
    assert all("HTTP 404" in text for text in (log, *pages))
    assert "s3cr3t" not in str([log, pages, rows, webhook.bodies, sqlite_harness.export_rows()])
    assert "Traceback" not in log


def test_outdated_file_is_stale_on_first_capture(sqlite_harness):
    (sqlite_harness.directory / "frame.jpg").write_bytes(render_jpeg("fog"))
    os.utime(sqlite_harness.directory / "frame.jpg", (0, 1e9))
    sqlite_harness.run_command("once")
    assert sqlite_harness.export_rows()[0]["status"] == "stale"


def test_demo_prints_an_alert_and_removes_its_files(tmp_path):
    command = [*WEATHERCAM, "demo", "--listen", "127.0.0.1:0", "--seconds", "60"]
    with subprocess.Popen(
        command, cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)}, stdout=subprocess.PIPE
    ) as demo:
        assert any(b"fog.started" in line for line in demo.stdout)
        demo.terminate()
        assert demo.wait(30) == 0
    assert list(tmp_path.iterdir()) == []
