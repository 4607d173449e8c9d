"""A site's live record and alerts."""

import itertools
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from support.cameras import HttpCamera, make_response
from support.harness import START
from support.servers import wait_until
from support.webhook import Webhook

from weathercam.monitor.alerts.message import format_alert
from weathercam.monitor.history.cameras import set_muted_until
from weathercam.monitor.sites.classification import SiteClassifier
from weathercam.monitor.sites.deadline import RoundDeadline
from weathercam.monitor.sites.rebuild import rebuild_site
from weathercam.monitor.sites.rounds import iter_rounds
from weathercam.monitor.tracking.episodes import EpisodeTracker
from weathercam.recognition.datasets.synthetic import render_jpeg
from weathercam.recognition.models.probability_codec import encode_probabilities
from weathercam.recognition.models.smoothing import SmoothingState
from weathercam.storage.repositories.observations import Observation
from weathercam.storage.repositories.sites import Frame

ALL = ["a", "b", "c", "d"]


def serve_weather(weather):
    """Each camera path gets its own sequence of frames, so that none is a duplicate."""
    frames, counters = [render_jpeg(weather, seed) for seed in range(13)], {}
    return lambda request: make_response(frames[next(counters.setdefault(request.path, itertools.count())) % 13])(
        request
    )


def mute(site, name, until):
    set_muted_until(site.harness.station.database, site.harness.station.camera_ids[name], until)


def read_alert_image(site, alert_index):
    query = (
        "SELECT a.camera_id, o.observed_at FROM alerts a JOIN observations o ON o.id = a.observation_id ORDER BY a.id"
    )
    camera_id, observed_at = site.harness.query(query)[alert_index]
    return site.harness.station.image_store.read_image(camera_id, datetime.fromisoformat(observed_at))


def count_cameras_down(harness):
    states = harness.query("SELECT CAST(state AS text) FROM cameras WHERE site_id IS NOT NULL")
    return sum(json.loads(state)["health"]["down"] for (state,) in states)


def test_six_cameras_send_three_alerts_across_a_kill(harness):
    names = [f"c{index}" for index in range(6)]
    fog, clear = serve_weather("fog"), serve_weather("clear")
    with HttpCamera(fog) as server, Webhook() as webhook:
        cameras = [{"name": name, "source": f"{server.url}?{name}", "site": "harbour"} for name in names]
        harness.configure(interval="1s", cameras=cameras, alerts=[{"url": webhook.url}])
        service = harness.start_process("run")
        wait_until(lambda: harness.query("SELECT 1 FROM deliveries WHERE state = 'delivered'"))
        service.kill()
        service.wait()
        server.responses, service = [clear], harness.start_process("run")
        wait_until(lambda: len(webhook.types) >= 2)
        server.responses = [404]
        wait_until(lambda: count_cameras_down(harness) == len(names))
        wait_until(lambda: len(webhook.types) >= 3)
        service.terminate()
        assert service.wait(30) == 0
    assert webhook.types == harness.alert_types == ["fog.started", "fog.ended", "camera.down"]
    assert {body["data"]["camera"] for body in webhook.bodies} == {"harbour"}
    assert webhook.bodies[2]["data"]["cameras"] == names
    assert [row["end_reason"] for row in harness.export_rows("episodes", "--camera", "harbour")] == ["cleared"]
    assert "Traceback" not in (harness.directory / "service.log").read_text()


def test_each_call_of_once_is_one_round(sqlite_harness):
    with HttpCamera(serve_weather("fog")) as server:
        cameras = [{"name": name, "source": f"{server.url}?{name}", "site": "harbour"} for name in "ab"]
        sqlite_harness.configure(cameras=[*cameras, {"name": "gone", "source": "nowhere.jpg", "site": "harbour"}])
        for _ in range(3):
            sqlite_harness.run_command("once")
    assert [row["weather"] for row in sqlite_harness.export_rows("observations", "--camera", "harbour")] == ["fog"] * 3
    assert [(alert["type"], alert["data"]["cameras"]) for alert in sqlite_harness.alerts] == [
        ("fog.started", ["a", "b"])
    ]


def test_alert_names_the_agreeing_cameras_and_has_one_of_their_images(site):
    site.observe("clear", 2)
    site.observe("fog", 4, a="clear")
    site.observe("clear", 4)
    assert site.alerts == [("fog.started", "harbour", ["b", "c", "d"]), ("fog.ended", "harbour", ["b", "c", "d"])]
    assert read_alert_image(site, 0) == b"b fog"
    assert format_alert("fog.started", site.harness.alerts[0]["data"], UTC).text.count("Seen by b, c, d.") == 1


def test_patchy_fog_alerts_but_is_not_recorded(site):
    site.observe("clear", 5, c="fog")
    assert site.alerts == []
    site.observe("clear", 3, c="fog")
    site.observe("clear")
    assert site.alerts == [("fog.started", "harbour", ["c"]), ("fog.ended", "harbour", ["c"])]
    assert site.harness.alerts[0]["data"].items() >= {"patchy": True, "since": "2026-01-15T10:00:00Z"}.items()
    assert read_alert_image(site, 0) == b"c fog"
    assert set(site.record) == {"clear"}


def test_patchy_fog_that_spreads_is_one_alert(site):
    site.observe("clear", 7, c="fog")
    site.observe("fog", 4)
    site.observe("clear", 4, d="fog")
    assert site.alerts == [("fog.started", "harbour", ["c"]), ("fog.ended", "harbour", ALL)]


def test_camera_that_always_reports_fog_does_not_hide_general_fog(site):
    site.observe("clear", 40, c="fog")
    site.observe("fog", 4)
    assert site.alerts == [("fog.started", "harbour", ["c"]), ("fog.started", "harbour", ALL)]


def test_patchy_fog_ends_as_unobserved_at_night(site):
    site.observe("clear", 6, c="fog")
    site.observe("night", 7)
    assert [alert["data"].get("reason") for alert in site.harness.alerts] == [None, "no longer observed"]


def test_one_camera_that_mistakes_night_for_day_is_outvoted(site):
    site.observe("night", 2, a="rain")
    assert site.record == ["night"] * 2


def test_round_waits_only_once_for_a_silent_camera(site):
    site.observe("clear")
    site.observe("clear", d=None)
    assert len(site.record) == 1
    deadline = RoundDeadline(site.harness.station, lambda has_alerts: None)
    deadline.check_rounds()
    deadline.check_rounds()
    assert len(site.record) == 2
    site.observe("clear", d=None)
    assert len(site.record) == 3
    site.observe_camera("d", "fog", site.now - timedelta(minutes=5))
    assert site.record == ["clear"] * 3


def test_round_does_not_wait_for_a_failing_camera_or_a_slower_one(site):
    site.configure(overrides={"c": {"interval": "15m"}})
    site.observe("clear", d="error")
    site.observe("clear", c=None, d=None)
    assert [row["model"] for row in site.harness.export_rows("observations", "--camera", "harbour")] == [
        "site-of-3"
    ] * 2


def test_muted_cameras_have_no_effect_live_or_in_a_rebuild(site):
    for name in "abc":
        mute(site, name, START + timedelta(hours=1))
    site.observe("fog", 8, d="clear")
    for name in "abc":
        mute(site, name, None)
    assert rebuild_site(site.harness.station, "harbour") == 0
    assert site.record == ["clear"] * 8
    assert site.alerts == []


def test_muted_site_defers_its_alerts(site):
    mute(site, "harbour", START + timedelta(hours=1))
    site.observe("fog", 12, a="error")
    assert site.alerts == []
    site.observe("fog", a="error")
    assert sorted(site.alerts) == [("camera.down", "a", ["a"]), ("fog.started", "harbour", ["b", "c", "d"])]


def test_cameras_that_fail_together_share_one_alert_and_a_single_failure_has_its_own(site):
    site.observe("clear", 8, a="error")
    site.observe("error", c="clear", d="clear")
    site.observe("error", 8)
    site.observe("clear", 4, a="error", b="error")
    site.observe("clear", 4)
    assert site.alerts == [
        ("camera.down", "a", ["a"]),
        ("camera.down", "harbour", ["b", "c", "d"]),
        ("camera.recovered", "harbour", ["c", "d"]),
        ("camera.down", "b", ["b"]),
        ("camera.recovered", "a", ["a"]),
        ("camera.recovered", "b", ["b"]),
    ]
    assert format_alert("camera.down", site.harness.alerts[1]["data"], UTC).title == "3 cameras at harbour are down"


def test_camera_that_joins_a_site_resolves_its_own_alert(site):
    site.harness.configure(cameras=[{"name": name, "source": "frame.jpg"} for name in ALL])
    site.harness.observe("fog", "fog", "fog", camera="a", start=START - timedelta(hours=1, minutes=15))
    site.configure()
    site.observe("clear")
    assert site.alerts == [("fog.started", "a", None), ("fog.ended", "a", None)]


def test_rounds_continue_after_the_clock_is_set_back(site):
    now = datetime.now(UTC).replace(microsecond=0)
    site.now = now + timedelta(days=400)
    site.observe("clear", 2)
    site.now = now - timedelta(minutes=20)
    site.observe("fog", 4)
    assert site.record == ["fog"] * 4 + ["clear"] * 2
    assert [alert[:2] for alert in site.alerts] == [("fog.started", "harbour")]


@pytest.mark.parametrize("selected", ["harbour", "a"])
def test_target_selects_a_site_by_its_name_or_by_one_of_its_cameras(site, selected):
    site.configure(alerts=[{"url": "http://127.0.0.1:9/unused", "cameras": [selected]}])
    site.observe("fog", 7, a="error")
    assert len(site.harness.query("SELECT 1 FROM deliveries")) == len(site.alerts) == 2


def test_night_fog_is_decided_by_the_cameras_that_were_tested_for_it():
    def make_frame(camera_id, index, fog_probability):
        observation = Observation(START + index * timedelta(minutes=5), "live", 300, "night")
        if fog_probability is not None:
            probabilities = encode_probabilities({"fog": fog_probability, "overcast": 1 - fog_probability})
            fog = {"status": "ok", "weather": "fog", "stage": "starter"} if fog_probability > 0.5 else {}
            observation = replace(observation, probabilities=probabilities, has_night_verdict=True, **fog)
        return Frame(10 * index + camera_id, camera_id, observation)

    rounds = [(0.95, 0.9, None, None, None)] * 3 + [(0.02, 0.02, None, None, None)] * 3 + [(None,) * 5]
    frames = [
        make_frame(camera, index, value) for index, values in enumerate(rounds) for camera, value in enumerate(values)
    ]
    classifier, tracker, ended = SiteClassifier({}, SmoothingState(), "live"), EpisodeTracker(), []
    observations = [classifier.classify_round(site_round).observation for site_round in iter_rounds(frames, START)]
    for observation in observations:
        ended += tracker.advance(observation.to_effective())
    assert [observation.weather or observation.status for observation in observations] == ["fog"] * 3 + ["night"] * 4
    assert [observation.has_night_verdict for observation in observations] == [True] * 6 + [False]
    assert [(episode.weather, episode.end_reason) for episode in ended] == [("fog", "cleared")]
