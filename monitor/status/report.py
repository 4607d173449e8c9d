"""The output of the `status` command, as text or JSON."""

from dataclasses import dataclass
from typing import Any

from tabulate import tabulate

from weathercam.monitor.alerts.outbox import list_backlogs
from weathercam.monitor.camera_models.upgrade import UpgradeNotice, list_upgrade_notices
from weathercam.monitor.labels.airport import list_fetch_errors
from weathercam.monitor.station import Station
from weathercam.monitor.status.cameras import CameraHealth, CameraStatus, list_camera_statuses
from weathercam.monitor.status.serialization import serialize_for_cli
from weathercam.storage.repositories import alerts
from weathercam.storage.repositories.airport_fetches import AirportFetch
from weathercam.storage.timestamps import format_timestamp

TABLE_HEADER = ("camera", "health", "stage", "observed at", "last observation")
POSITION_HINT = "check the signs of `longitude` and `latitude`, and the clock"


@dataclass(frozen=True)
class StatusReport:
    cameras: list[CameraStatus]
    undelivered: list[alerts.Backlog]
    upgrade_notices: list[UpgradeNotice]
    failed_fetches: dict[str, AirportFetch]  # by camera name; they are not `problems`, since observing continues

    @property
    def problems(self) -> list[str]:
        """Unhealthy or misplaced cameras that are not muted, and targets with at least one failed delivery attempt."""
        unmuted = [status for status in self.cameras if not status.muted]
        unhealthy = [status for status in unmuted if status.health not in (CameraHealth.OK, CameraHealth.RETIRED)]
        return [
            *(f"{status.name} is {status.health}" for status in unhealthy),
            *(
                f"{status.name} contradicts its position: {status.sun_contradiction} ({POSITION_HINT})"
                for status in unmuted
                if status.sun_contradiction
            ),
            *(f"{backlog.target_name} is failing" for backlog in self.undelivered if backlog.last_error),
        ]

    def to_json(self) -> dict[str, Any]:
        undelivered = [
            {"target_name": row.target_name, "state": row.state, "count": row.count, "last_error": row.last_error}
            for row in self.undelivered
        ]
        cameras = [serialize_for_cli(status) for status in self.cameras]
        retraining = [
            {"camera": row.camera, "state": row.state, "message": row.message} for row in self.upgrade_notices
        ]
        failed_fetches = [
            {
                "camera": name,
                "airport": row.airport,
                "attempted_at": format_timestamp(row.attempted_at),
                "error": row.error,
            }
            for name, row in self.failed_fetches.items()
        ]
        return {
            "problems": self.problems,
            "cameras": cameras,
            "undelivered": undelivered,
            "retraining": retraining,
            "failed_fetches": failed_fetches,
        }

    def __str__(self) -> str:
        # As a plain first row, the header gets no extra padding.
        table = tabulate([TABLE_HEADER, *map(_format_row, self.cameras)], tablefmt="plain", disable_numparse=True)
        backlog_lines = [
            f"{row.count} undelivered alerts ({row.state}) for {row.target_name}: {row.last_error or 'not yet tried'}"
            for row in self.undelivered
        ]
        upgrade_lines = [f"{notice.camera}: {notice.message}" for notice in self.upgrade_notices]
        fetch_lines = [
            f"{name}: cannot import the reports of {row.airport} ({format_timestamp(row.attempted_at)}): {row.error}"
            for name, row in self.failed_fetches.items()
        ]
        summary = f"Needs attention: {'; '.join(self.problems)}" if self.problems else "All is well"
        return "\n".join(
            [table, "", *upgrade_lines, *fetch_lines, *(backlog_lines or ["No undelivered alerts"]), summary]
        )


def build_status_report(station: Station) -> StatusReport:
    with station.database.begin_read() as connection:
        undelivered = list_backlogs(connection, station.config)
    return StatusReport(
        list_camera_statuses(station, check_positions=True),
        undelivered,
        list_upgrade_notices(station),
        list_fetch_errors(station),
    )


def _format_row(status: CameraStatus) -> tuple[str, ...]:
    health = f"{status.health}, muted" if status.muted else status.health
    latest = (format_timestamp(status.latest.observed_at), str(status.latest)) if status.latest else ("never", "")
    return status.name, health, status.stage, *latest
