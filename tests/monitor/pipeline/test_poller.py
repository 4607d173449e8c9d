from support.harness import NORTH

from weathercam.monitor.pipeline import poller
from weathercam.monitor.pipeline.poller import Poller


def test_failing_cameras_start_first_up_to_the_limit(sqlite_harness, monkeypatch):
    monkeypatch.setattr(poller, "MAX_CONCURRENT_CAPTURES", 1)
    monkeypatch.setattr(poller, "MAX_EARLY_CAPTURES", 2)
    sqlite_harness.configure(cameras=[NORTH | {"name": name, "source": "missing.jpg"} for name in "abcde"])
    for name, outcome in zip("abcde", ["clear", "error", "unusable", "error", "error"], strict=True):
        sqlite_harness.observe(outcome, camera=name)
    station, results = sqlite_harness.station, []
    camera_poller = Poller(station.model, results.append)
    camera_poller.load_auth_backoffs(station.list_cameras_if_available())
    camera_poller.poll(station.config.cameras, slot=None)
    camera_poller.wait_for_captures()
    assert [result.camera.name for result in results] == list("bdace")
