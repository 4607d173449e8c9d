"""SQL expressions for `completeness`, the fraction of a period's daylight that was observed.

With a position, daylight is the time from sunrise to sunset. Without one, each clock hour counts as daylight in the
proportion in which the camera's frames of that hour and month were `ok` and not `night`. Daylight is in integer
milliseconds, so that both databases give the same digits.
"""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import case, func
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from weathercam.storage.database.tables import STATUS_NIGHT, STATUS_OK, daylight_profiles, totals

ASSUMED_DAYLIGHT_HOURS = ("08", "15")  # inclusive; a mid-latitude winter day, for clock hours with no frame all month

Expression = sa.ColumnElement[Any]

_total, _profile = totals.c, daylight_profiles.c
PROFILE_JOIN = sa.and_(
    _profile.camera_id == _total.camera_id,
    _profile.local_month == func.substr(_total.local_hour, 1, 7),
    _profile.clock_hour == func.substr(_total.local_hour, 12, 2),
)


class _Least(FunctionElement[int]):
    inherit_cache = True


@compiles(_Least)
def _compile_least(element: _Least, compiler: SQLCompiler, **options: Any) -> str:
    return f"{'min' if compiler.dialect.name == 'sqlite' else 'least'}({compiler.process(element.clauses, **options)})"


def select_profile_daylight_ms(camera_id: Expression, local_month: Expression) -> Expression:
    """Select the daylight of one day of `local_month`, for a camera without a position."""
    row = daylight_profiles.alias("profile").c
    query = sa.select(3600 * func.sum(_get_daylight_permille(row)))
    return query.where(row.camera_id == camera_id, row.local_month == local_month).scalar_subquery()


def aggregate_completeness(daylight_ms: Expression, unobserved_s: Expression) -> Expression:
    """Aggregate `totals`, outer-joined on PROFILE_JOIN, over a period with `daylight_ms` of daylight.

    Time that the camera recorded as night is not daylight. A period without daylight is complete.
    """
    estimated_ms = _total.seconds * _get_daylight_permille(_profile)
    row_ms = case((_profile.camera_id.is_(None), 1000 * _total.daylight_s), else_=estimated_ms)
    observed_ms = func.sum(case((_total.status == STATUS_OK, row_ms), else_=0))
    observable_ms = sa.cast(
        daylight_ms - func.sum(case((_total.status == STATUS_NIGHT, row_ms), else_=0)), sa.BigInteger
    )
    # `daylight_ms` has a subquery, so it appears only once. The addition rounds to the nearest integer.
    rounded = (2000 * observed_ms // func.nullif(observable_ms, 0, type_=sa.BigInteger) + 1) // 2
    permille = case((unobserved_s == 0, 1000), else_=_Least(func.coalesce(rounded, 1000), 1000))
    return sa.cast(sa.cast(permille, sa.Double).op("/")(1000), sa.Double)


def _get_daylight_permille(row: sa.ColumnCollection[str, Any]) -> Expression:
    return case(
        (row.ok_s + row.night_s > 0, 1000 * row.ok_s // (row.ok_s + row.night_s)),
        (row.clock_hour.between(*ASSUMED_DAYLIGHT_HOURS), 1000),
        else_=0,
    )
