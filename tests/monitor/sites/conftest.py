from datetime import timedelta

import pytest
from support.harness import START

from weathercam.monitor.sites.live import advance_site

NAMES = ("a", "b", "c", "d")
INTERVAL = timedelta(minutes=5)


class SiteHarness:
    """The site "harbour", whose cameras' frames are ingested one transaction at a time."""

    def __init__(self, harness):
        self.harness, self.now = harness, START
        self.configure()

    def configure(self, names=NAMES, site="harbour", overrides=None, **settings):
        cameras = [
            {"name": name, "source": "frame.jpg", "site": site} | (overrides or {}).get(name, {}) for name in names
        ]
        self.harness.configure(cameras=cameras, **settings)
        self.names, self.name = names, site

    def observe(self, outcome, count=1, **exceptions):
        """Ingest `count` rounds. A camera in `exceptions` has that outcome, or no frame if it is None."""
        for _ in range(count):
            for name in self.names:
                if own_outcome := exceptions.get(name, outcome):
                    self.observe_camera(name, own_outcome, self.now)
            self.now += INTERVAL

    def observe_camera(self, name, outcome, observed_at):
        interval = self.harness.station.camera_configs[name].interval
        jpeg = f"{name} {outcome}".encode()
        self.harness.observe(outcome, camera=name, start=observed_at, interval=interval, confidence=0.95, jpeg=jpeg)
        advance_site(self.harness.station, self.name, observed_at)

    @property
    def record(self):
        return [
            row["weather"] or row["status"] for row in self.harness.export_rows("observations", "--camera", self.name)
        ]

    @property
    def alerts(self):
        return [(item["type"], item["data"]["camera"], item["data"].get("cameras")) for item in self.harness.alerts]


@pytest.fixture
def site(sqlite_harness):
    return SiteHarness(sqlite_harness)
