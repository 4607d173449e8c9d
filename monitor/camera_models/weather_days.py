"""The days with fog, rain or snow that a reclassification gains and loses."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from weathercam.monitor.station import Station
from weathercam.monitor.tracking.episodes import EpisodeTracker
from weathercam.monitor.tracking.rebuild import get_horizon
from weathercam.storage.database.connection import BULK_TIMEOUT_S
from weathercam.storage.database.views import COUNTED_WEATHER
from weathercam.storage.months import format_month
from weathercam.storage.repositories import episodes, observations, periods
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.episodes import Episode
from weathercam.storage.repositories.observations import Observation


class WeatherDay(NamedTuple):
    day: date
    weather: str


def load_weather_days(station: Station, camera: CameraRow) -> set[WeatherDay]:
    with station.database.begin_read() as connection:
        return _get_weather_days(camera, episodes.list_episodes(connection, camera.id))


def predict_weather_days(station: Station, camera: CameraRow, predictions: Iterator[Observation]) -> set[WeatherDay]:
    """Return the days that the record would have with `predictions`, which are in time order."""
    tracker, rebuilt, now = EpisodeTracker(), list[Episode](), datetime.now(UTC)
    pending = next(predictions, None)
    with station.database.begin_read(timeout_s=BULK_TIMEOUT_S) as connection:
        first, _ = observations.get_time_range(connection, camera.id) or (now, now)
        for observation, _, frame_at in periods.iter_record_in_pages(connection, camera.id, first, get_horizon(now)):
            while pending and frame_at and pending.observed_at < frame_at:
                pending = next(predictions, None)
            if pending and pending.observed_at == frame_at and not observation.corrected:
                columns = {name: getattr(pending, name) for name in ("weather", "confidence", "is_confirmed")}
                rebuilt += tracker.advance(observation._replace(**columns))
            else:
                rebuilt += tracker.advance(observation)
        rebuilt = episodes.exclude_closed_months(connection, camera.id, rebuilt + tracker.open_episodes)
        return _get_weather_days(camera, rebuilt + episodes.list_episodes(connection, camera.id, only_frozen=True))


def describe_changed_days(before: Set[WeatherDay], after: Set[WeatherDay]) -> list[str]:
    """Return a line for each month and weather whose days differ, such as "2026-10: fog days 3 -> 2 (lost 11)"."""
    days_before, days_after, lines = _group_days(before), _group_days(after), []
    for month, weather in sorted(_group_days(before ^ after)):
        old, new = days_before[month, weather], days_after[month, weather]
        changes = (("gained", new - old), ("lost", old - new))
        details = "; ".join(f"{verb} {', '.join(map(str, sorted(days)))}" for verb, days in changes if days)
        lines.append(f"{month}: {weather} days {len(old)} -> {len(new)} ({details})")
    return lines


def _group_days(weather_days: Iterable[WeatherDay]) -> defaultdict[tuple[str, str], set[int]]:
    """Return the days of the month by month and weather."""
    groups = defaultdict(set)
    for day, weather in weather_days:
        groups[format_month(day), weather].add(day.day)
    return groups


def _get_weather_days(camera: CameraRow, camera_episodes: Iterable[Episode]) -> set[WeatherDay]:
    weather_days = set()
    for episode in camera_episodes:
        if episode.weather in COUNTED_WEATHER:
            first, last = episode.started_at.astimezone(camera.zone).date(), episode.get_last_date(camera.zone)
            days = (first + timedelta(days=index) for index in range((last - first).days + 1))
            weather_days |= {WeatherDay(day, episode.weather) for day in days}
    return weather_days
