"""A station with no pipeline, whose alerts are enqueued directly."""

from contextlib import ExitStack
from datetime import UTC, datetime

from weathercam.monitor.alerts.dispatcher import AlertDispatcher
from weathercam.monitor.alerts.outbox import enqueue_alert, list_target_keys
from weathercam.monitor.config.schema import Config
from weathercam.monitor.station import open_station
from weathercam.storage.repositories import alerts

FOG_PAYLOAD = {"weather": "fog", "since": "2026-01-31T15:05:00Z", "confidence": 0.93, "provisional": False}


def create_dispatcher(station):
    return AlertDispatcher(station.database, station.image_store, station.config.alerts)


def drain_alerts(station):
    create_dispatcher(station).drain()


class AlertHarness(ExitStack):
    def __init__(self, directory, database_url=None):
        super().__init__()
        self.directory, self.database_url = directory, database_url

    def configure(self, *targets, **settings):
        """Reopen the station. Each target is a URL or a dict of settings."""
        targets = [{"url": target} if isinstance(target, str) else target for target in targets]
        cameras = [{"name": name, "source": "x.jpg", "timezone": "America/Vancouver"} for name in ("north", "south")]
        defaults = {"data_dir": self.directory, "database": self.database_url, "cameras": cameras, "alerts": targets}
        self.station = open_station(Config(**defaults | settings))
        self.callback(self.station.database.close)
        return self.station

    def enqueue_alerts(self, *alert_types, camera="north", observed_at=None):
        row, observed_at = self.station.get_camera(camera), observed_at or datetime.now(UTC)
        with self.station.database.begin_write() as connection:
            for alert_type in alert_types:
                enqueue_alert(
                    connection,
                    self.station.config,
                    row,
                    alert_type,
                    observed_at,
                    FOG_PAYLOAD | {"camera": camera},
                    None,
                )

    def start_dispatcher(self):
        dispatcher = create_dispatcher(self.station)
        dispatcher.start()
        self.callback(dispatcher.stop)
        return dispatcher

    def drain(self):
        drain_alerts(self.station)

    @property
    def deliveries(self):
        with self.station.database.begin_read() as connection:
            return [
                item for alert in reversed(alerts.list_recent_alerts(connection, 1000)) for item in alert.deliveries
            ]

    @property
    def states(self):
        return [delivery.state for delivery in self.deliveries]

    @property
    def backlog(self):
        with self.station.database.begin_read() as connection:
            return [
                (item.state, item.count)
                for item in alerts.list_backlogs(connection, list_target_keys(self.station.config))
            ]
