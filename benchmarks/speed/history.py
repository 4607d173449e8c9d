"""Views, pages and exports over a long history: ten years, a million rows, for each camera."""

import time
import timeit
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path
from random import Random
from statistics import median

import requests
import sqlalchemy as sa

from benchmarks.speed.command import measure_command_median, write_config
from weathercam.monitor.config.loader import load_config
from weathercam.monitor.station import Station, open_station
from weathercam.monitor.tracking.rebuild import modify_history
from weathercam.monitor.web.server import WebServer
from weathercam.storage.database import tables
from weathercam.storage.database.views import VIEWS
from weathercam.storage.repositories import cameras, observations
from weathercam.storage.repositories.observations import Observation

ROW_COUNT, BATCH_SIZE, INTERVAL = 1_000_000, 20_000, timedelta(minutes=5)
START = datetime(2016, 1, 1, tzinfo=UTC)
MONTH = (date(2020, 6, 1), date(2020, 6, 30))
PAGES = ["", "cameras/1", "cameras/1?day=2020-06-15", "review", "alerts", "api/current", "metrics"]
PAGES += [f"api/{view}?camera=c0&from={MONTH[0]}&to={MONTH[1]}" for view in VIEWS]
COPIED_TABLES = [tables.observations, tables.totals, tables.episodes]
COPIED_TABLES += [tables.calendar_months, tables.calendar_days, tables.daylight_profiles]


def benchmark_histories(directory: Path, postgres: str | None, millions: int) -> Iterator[str]:
    yield from (f"SQLite, {line}" for line in _benchmark_history(directory, None, millions))
    if postgres:
        with _create_temporary_database(postgres) as url:
            yield from (f"PostgreSQL, {line}" for line in _benchmark_history(directory, url, millions))


def _benchmark_history(directory: Path, url: str | None, millions: int) -> Iterator[str]:
    write_config(directory, ["frames"] * millions, f'database = "{url}"' if url else "")
    station = open_station(load_config(directory / "config.toml"))
    _insert_history(station)
    yield f"1 million rows: {_benchmark_reads(station)}"
    export_cost = measure_command_median(directory, "export", "observations")
    select = "SELECT * FROM weather_observations ORDER BY camera, observed_at"
    copy = f"COPY ({select}) TO STDOUT CSV HEADER"
    dump = ["psql", url, "-c", copy] if url else ["sqlite3", "-csv", "-header", "data/weathercam.db", select]
    dump_cost = measure_command_median(directory, *dump[1:], program=dump[0])
    yield (
        f"1 million rows: export {export_cost}; "
        f"own dump {dump_cost.seconds:.2f} s ({export_cost.seconds / dump_cost.seconds:.1f}x)"
    )
    if millions > 1:
        _copy_to_other_cameras(station)
        yield f"{millions} million rows: {_benchmark_reads(station)}"
    station.database.close()


def _insert_history(station: Station) -> None:
    random, camera = Random(0), station.get_camera("c0")
    weathers = random.choices(["clear", "overcast", "rain", "fog"], [4, 4, 2, 1], k=ROW_COUNT // 20)
    for first in range(0, ROW_COUNT, BATCH_SIZE):
        rows = []
        for index in range(first, first + BATCH_SIZE):
            row = Observation(START + index * INTERVAL, "live", 300, "night", model="starter-000000")
            confidence = round(random.uniform(0.5, 1), 3)
            daylight_row = replace(
                row, status="ok", weather=weathers[index // 20], confidence=confidence, stage="calibrated"
            )
            rows.append(daylight_row if 6 <= row.observed_at.hour < 18 else row)
        with station.database.begin_write() as connection:
            cameras.update_camera(connection, camera.id, last_observed_at=rows[-1].observed_at)
            with modify_history(connection, camera, rows[0].observed_at, rows[-1].observed_at):
                observations.insert_observations(connection, camera, rows)


def _copy_to_other_cameras(station: Station) -> None:
    for camera_id in list(station.camera_ids.values())[1:]:
        with station.database.begin_write() as connection:
            for table in COPIED_TABLES:
                copied_columns = [column for column in table.c if column.name not in ("id", "camera_id")]
                rows = sa.select(sa.literal(camera_id), *copied_columns).where(table.c.camera_id == 1)
                connection.execute(table.insert().from_select([table.c.camera_id, *copied_columns], rows))
            cameras.update_camera(connection, camera_id, last_observed_at=START + (ROW_COUNT - 1) * INTERVAL)


def _benchmark_reads(station: Station) -> str:
    """The slowest page, and the slowest month of a view, picked by local date and by UTC time."""
    if not station.database.file:
        with station.database.begin_write() as connection:
            connection.exec_driver_sql("ANALYZE")  # as autovacuum would have by now

    def fetch_rows(sql: str) -> None:
        with station.database.begin_read() as connection:
            connection.exec_driver_sql(sql).all()

    keys = [
        *((view, "local_date") for view in VIEWS if view != "monthly"),
        ("observations", "observed_at"),
        ("hourly", "hour"),
    ]
    sql = "SELECT * FROM weather_{} WHERE camera = 'c0' AND {} BETWEEN '{}' AND '{}'"
    views = {f"{view} by {key}": partial(fetch_rows, sql.format(view, key, *MONTH)) for view, key in keys}
    year_sql = sql.format("monthly", "local_month", f"{MONTH[0].year}-01", f"{MONTH[0].year}-12")
    views["monthly, a year"] = partial(fetch_rows, year_sql)
    return f"slowest view {_describe_slowest(views)}; slowest page {describe_slowest_page(station, PAGES)}"


def describe_slowest_page(station: Station, pages: list[str]) -> str:
    web = WebServer(station)
    web.start()

    def get_page(page: str) -> None:
        requests.get(f"{web.url}{page}", timeout=60).raise_for_status()

    try:
        return _describe_slowest({f"/{page}": partial(get_page, page) for page in pages})
    finally:
        web.stop()


def _describe_slowest(operations: Mapping[str, Callable[[], None]]) -> str:
    durations_ms = {name: 1000 * median(timeit.repeat(call, number=1, repeat=3)) for name, call in operations.items()}
    name = max(durations_ms, key=durations_ms.__getitem__)
    return f"{durations_ms[name]:.0f} ms ({name})"


@contextmanager
def _create_temporary_database(server: str) -> Iterator[str]:
    url, name = sa.make_url(server), f"benchmark_{time.time_ns()}"
    with sa.create_engine(url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT").connect() as admin:
        admin.exec_driver_sql(f"CREATE DATABASE {name}")
        try:
            yield url.set(database=name).render_as_string(hide_password=False)
        finally:
            admin.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
