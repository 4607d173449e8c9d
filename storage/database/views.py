"""The views that users query. Each is defined once and compiled for the connection's dialect.

Migrations do not mention them: every upgrade calls `detach_views` before the migrations and `create_views` after.
To change a view, add a migration, even an empty one. PostgreSQL allows only appending columns.

PostgreSQL spends seconds on JIT compilation if it overestimates a query's rows. The daily and monthly views therefore
group by the calendar's keys and join by equality.
"""

from datetime import date
from typing import Any

import sqlalchemy as sa
from sqlalchemy import case, func

from weathercam.storage.database.completeness import (
    PROFILE_JOIN,
    Expression,
    aggregate_completeness,
    select_profile_daylight_ms,
)
from weathercam.storage.database.tables import (
    EFFECTIVE_CONFIDENCE,
    EFFECTIVE_STATUS,
    EFFECTIVE_WEATHER,
    IS_CORRECTED,
    IS_UNDONE,
    STATUS_NIGHT,
    STATUS_OK,
    calendar_days,
    calendar_months,
    cameras,
    closed_months,
    corrections,
    daylight_profiles,
    episodes,
    observations,
    totals,
)

NAMED_WEATHER = ("clear", "overcast", "fog", "rain", "snow")  # a site's other classes share `other_minutes`
WMO_4680 = {"clear": "00", "overcast": "00", "mist": "10", "fog": "30", "rain": "60", "snow": "70"}
METAR = {"mist": "BR", "fog": "FG", "rain": "RA", "snow": "SN"}
COUNTED_WEATHER = ("fog", "rain", "snow")  # the monthly view counts the days with an episode of each
# An onset is hidden by an outage if the previous frame is older than both of these.
MAX_ONSET_GAP_INTERVALS, MAX_ONSET_GAP_S = 3, 300


def _to_minutes(seconds: Expression) -> Expression:
    return _divide(seconds, 60, digits=2)


def _divide(dividend: Expression, divisor: Expression | int, digits: int) -> Expression:
    return sa.cast(func.round(dividend * sa.literal_column("1.0") / divisor, digits), sa.Double)


def _select_observations() -> sa.Select[Any]:
    row = observations.c
    return sa.select(
        cameras.c.name.label("camera"),
        row.observed_at,
        EFFECTIVE_STATUS.label("status"),
        EFFECTIVE_WEATHER.label("weather"),
        EFFECTIVE_CONFIDENCE.label("confidence"),
        row.stage,
        row.local_time,
        row.local_date,
        case(WMO_4680, value=EFFECTIVE_WEATHER).label("wmo_4680"),
        case(METAR, value=EFFECTIVE_WEATHER).label("metar"),
        row.visibility_m,
        row.visibility_low_m,
        row.visibility_high_m,
        case((IS_CORRECTED, 1), else_=0).label("corrected"),
        row.model,
        row.first_weather,
        row.first_confidence,
        row.first_model,
        row.reason,
    ).join_from(cameras, observations)


def _sum_seconds(condition: Expression) -> Expression:
    return func.sum(case((condition, totals.c.seconds), else_=0))


_OBSERVED_S, _NIGHT_S = _sum_seconds(totals.c.status == STATUS_OK), _sum_seconds(totals.c.status == STATUS_NIGHT)
_DAY_JOIN = (totals.c.camera_id == calendar_days.c.camera_id) & (totals.c.local_date == calendar_days.c.local_date)
_CORRECTED_MINUTES = _to_minutes(_sum_seconds(totals.c.corrected == 1)).label("corrected_minutes")


def _list_minutes_columns(length_s: Expression) -> list[Expression]:
    weather = totals.c.weather
    return [
        *(_to_minutes(_sum_seconds(weather == name)).label(f"{name}_minutes") for name in NAMED_WEATHER),
        _to_minutes(_sum_seconds(weather.not_in(("", *NAMED_WEATHER)))).label("other_minutes"),
        _to_minutes(_OBSERVED_S).label("observed_minutes"),
        _to_minutes(_NIGHT_S).label("night_minutes"),
        _to_minutes(length_s - _OBSERVED_S - _NIGHT_S).label("unobserved_minutes"),
    ]


def _select_totals(period: sa.Column[Any], length_s: Expression, *extra_keys: str) -> sa.Select[Any]:
    """Select the minutes of each weather class, grouped by `period`: a column of `totals`, or one joined to it."""
    row, other = totals.c, totals.alias("other").c
    prevailing = (
        sa.select(other.weather)
        .where(other.camera_id == cameras.c.id, other[period.name] == period, other.status == STATUS_OK)
        .group_by(other.weather)
        # A tie goes to the more significant weather.
        .order_by(func.sum(other.seconds).desc(), case({"clear": 2, "overcast": 1}, value=other.weather, else_=0))
        .order_by(other.weather.desc())
        .limit(1)
    )
    keys = [period, *(row[name] for name in extra_keys)]
    return (
        sa.select(
            cameras.c.name.label("camera"),
            *keys,
            prevailing.scalar_subquery().label("weather"),
            *_list_minutes_columns(length_s),
            _divide(_OBSERVED_S, length_s, digits=3).label("coverage"),
            func.max(row.corrected).label("corrected"),
            _CORRECTED_MINUTES,
        )
        .join_from(cameras, totals)
        .group_by(cameras.c.id, cameras.c.name, *keys)
    )


def _select_daily() -> sa.Select[Any]:
    day, length_s = calendar_days.c, func.max(totals.c.day_s)
    estimated_ms = select_profile_daylight_ms(day.camera_id, day.local_month)
    daylight_ms = func.coalesce(1000 * day.daylight_s, estimated_ms)
    completeness = aggregate_completeness(daylight_ms, length_s - _OBSERVED_S - _NIGHT_S)
    query = _select_totals(day.local_date, length_s).join(calendar_days, _DAY_JOIN).group_by(day.camera_id)
    return query.outerjoin(daylight_profiles, PROFILE_JOIN).add_columns(completeness.label("completeness"))


def _select_monthly() -> sa.Select[Any]:
    month = calendar_months.c
    estimated_ms = month.day_count * select_profile_daylight_ms(month.camera_id, month.local_month)
    daylight_ms = func.coalesce(1000 * sa.cast(month.daylight_s, sa.BigInteger), estimated_ms)
    is_closed = sa.exists().where(
        closed_months.c.camera_id == month.camera_id, closed_months.c.local_month == month.local_month
    )
    return (
        sa.select(
            cameras.c.name.label("camera"),
            month.local_month,
            *(_count_episode_days(weather).label(f"{weather}_days") for weather in COUNTED_WEATHER),
            *_list_minutes_columns(month.seconds),
            _CORRECTED_MINUTES,
            aggregate_completeness(daylight_ms, month.seconds - _OBSERVED_S - _NIGHT_S).label("completeness"),
            case((is_closed, 1), else_=0).label("closed"),
        )
        .join_from(cameras, calendar_months)
        .join(calendar_days, _match_month_days())
        .join(totals, _DAY_JOIN)
        .outerjoin(daylight_profiles, PROFILE_JOIN)
        .group_by(cameras.c.name, month.camera_id, month.local_month)
    )


def _match_month_days() -> Expression:
    """Match the days of a row of `calendar_months`. The range uses their key, and the equality informs the planner."""
    month, day = calendar_months.c, calendar_days.c
    is_in_range = day.local_date.between(month.first_date, month.last_date)
    # The concatenation stops SQLite from reading every day first and looking up its month.
    return sa.and_(day.camera_id == month.camera_id, day.local_month == month.local_month + "", is_in_range)


def _count_episode_days(weather: str) -> Expression:
    """Count the days of a row of `calendar_months` that an episode of `weather` touches."""
    month, day, episode = calendar_months.c, calendar_days.alias("episode_day").c, episodes.c
    # One range on the days' key for each episode, clipped to the month. It leaves the planner only that join order.
    first_date = case((episode.local_date > month.first_date, episode.local_date), else_=month.first_date)
    last_date = case((episode.last_date < month.last_date, episode.last_date), else_=month.last_date)
    # Episodes of one weather do not overlap, so the index scan can stop at the first that ends after the month.
    later = episodes.alias("later_episode").c
    next_end = sa.select(func.min(later.last_date)).correlate(calendar_months)
    next_end = next_end.where(later.camera_id == month.camera_id, later.weather == weather)
    max_last_date = func.coalesce(next_end.where(later.last_date > month.last_date).scalar_subquery(), date.max)
    query = sa.select(sa.cast(func.count(day.local_date.distinct()), sa.Integer)).where(
        episode.camera_id == month.camera_id,
        episode.weather == weather,
        episode.last_date.between(month.first_date, max_last_date),
        episode.local_date.between(date.min, month.last_date),  # a closed range gets a lower row estimate
        day.camera_id == episode.camera_id,
        day.local_date.between(first_date, last_date),
    )
    return query.scalar_subquery()


def select_onset() -> Expression:
    """Select whether the frame before an episode shows when it began. A person's entry states its own onset."""
    episode, first, previous = episodes.c, observations.alias("first_row").c, observations.alias("previous").c
    is_entered = sa.exists().where(
        first.camera_id == episode.camera_id,
        first.observed_at == episode.started_at,
        first.correction.is_not(None),
        first.status != STATUS_OK,
    )
    has_weather = (previous.status == STATUS_OK) | previous.correction.is_not(None)
    is_observed = has_weather | (previous.has_night_verdict & (episode.weather == "fog"))
    gap_s = sa.extract("epoch", episode.started_at) - sa.extract("epoch", previous.observed_at)
    is_outage = (gap_s > MAX_ONSET_GAP_INTERVALS * previous.spacing_s) & (gap_s > MAX_ONSET_GAP_S)
    from_previous = (
        sa.select(case((is_outage, sa.null()), (is_observed, "observed"), else_="hidden by darkness"))
        .where(previous.camera_id == episode.camera_id, previous.observed_at < episode.started_at)
        .where(has_weather | (previous.status == STATUS_NIGHT))
        .order_by(previous.observed_at.desc())
        .limit(1)
    )
    onset = case((is_entered, "observed"), else_=func.coalesce(from_previous.scalar_subquery(), "hidden by outage"))
    return sa.type_coerce(onset, sa.Text)


def _select_episodes() -> sa.Select[Any]:
    row = episodes.c
    return sa.select(
        cameras.c.name.label("camera"),
        row.weather,
        row.started_at,
        row.ended_at,
        row.local_date,
        _to_minutes(row.seconds).label("minutes"),
        row.end_reason,
        row.confidence,
        row.corrected,
        func.coalesce(row.frozen_onset, select_onset()).label("onset"),
    ).join_from(cameras, episodes)


def _select_corrections() -> sa.Select[Any]:
    row = corrections.c
    return sa.select(
        cameras.c.name.label("camera"),
        *row["number", "logged_at", "author", "action", "started_at", "ended_at", "local_date", "weather", "note"],
        *row["batch", "undoes"],
        case((IS_UNDONE, 1), else_=0).label("undone"),
    ).join_from(cameras, corrections)


QUERIES = {
    "observations": _select_observations(),
    "hourly": _select_totals(totals.c.hour, sa.literal(3600), "local_hour", "local_date"),
    "daily": _select_daily(),
    "monthly": _select_monthly(),
    "episodes": _select_episodes(),
    "corrections": _select_corrections(),
}
VIEWS = {
    name: sa.table(f"weather_{name}", *(sa.column(column.name, column.type) for column in query.subquery().c))
    for name, query in QUERIES.items()
}
weather_daily, weather_episodes = VIEWS["daily"], VIEWS["episodes"]


def create_views(connection: sa.Connection) -> None:
    for name, query in QUERIES.items():
        _replace_view(connection, VIEWS[name].name, query)


def detach_views(connection: sa.Connection) -> None:
    """Replace each existing view by one with the same columns that reads no table, so that migrations can alter any.

    Dropping it would revoke its grants, and would fail if a user's own view depends on it.
    """
    inspector, is_sqlite = sa.inspect(connection), connection.dialect.name == "sqlite"
    for name in {view.name for view in VIEWS.values()}.intersection(inspector.get_view_names()):
        nulls = [
            (sa.null() if is_sqlite else sa.cast(sa.null(), column["type"])).label(column["name"])
            for column in inspector.get_columns(name)
        ]
        _replace_view(connection, name, sa.select(*nulls))


def _replace_view(connection: sa.Connection, name: str, query: sa.Select[Any]) -> None:
    definition = query.compile(connection, compile_kwargs={"literal_binds": True})
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(f"DROP VIEW IF EXISTS {name}")
        connection.exec_driver_sql(f"CREATE VIEW {name} AS {definition}")
    else:
        connection.exec_driver_sql(f"CREATE OR REPLACE VIEW {name} AS {definition}")
