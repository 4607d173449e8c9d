"""The tables. Users read the views instead, so these may change from one release to the next."""

from datetime import UTC, date, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Column, ForeignKey, Index, Table, Text

from weathercam.storage.timestamps import format_timestamp

# The stored values that queries depend on.
STATUS_OK, STATUS_NIGHT, STATUS_ERROR = "ok", "night", "error"
ORIGIN_LIVE, ORIGIN_MANUAL = "live", "entry"
ORIGIN_REBUILD = "rebuild"  # a site's row that a replay or `reclassify` derived
SCOPE_LIVE, SCOPE_ARCHIVE = "live", "archive"  # recognition state for the newest frames, and for out-of-order ones


class UtcDateTime(sa.TypeDecorator[datetime]):
    """An aware datetime in whole seconds. SQLite stores ISO 8601 text, which sorts and suits its date functions."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def load_dialect_impl(self, dialect: sa.Dialect) -> sa.types.TypeEngine[Any]:
        return Text() if dialect.name == "sqlite" else sa.DateTime(timezone=True)

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | str | None:
        if value is None:
            return None
        return format_timestamp(value) if dialect.name == "sqlite" else value.replace(microsecond=0)

    def process_result_value(self, value: datetime | str | None, dialect: sa.Dialect) -> datetime | None:
        if isinstance(value, str):
            return datetime.fromisoformat(value)
        return value and value.astimezone(UTC)


metadata = sa.MetaData()
_BigId = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _make_camera_id_column(primary_key: bool = False) -> Column[int]:
    return Column("camera_id", sa.Integer, ForeignKey("cameras.id"), nullable=False, primary_key=primary_key)


def _make_cascading_camera_key() -> Column[int]:
    """For a table whose rows may exist for a camera without observations, which can be deleted."""
    return Column("camera_id", sa.Integer, ForeignKey("cameras.id", ondelete="CASCADE"), primary_key=True)


def _make_local_date_column() -> Column[date]:
    return Column("local_date", sa.Date, nullable=False)


cameras = Table(
    "cameras",
    metadata,
    Column("id", sa.Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("timezone", Text, nullable=False),
    Column("muted_until", UtcDateTime),
    Column("model_version", sa.Integer),  # the active camera model; NULL for the pretrained model
    Column("last_observed_at", UtcDateTime),
    Column("state", sa.JSON, nullable=False),  # open episodes, health and active alerts
    Column("latitude", sa.Double),  # as of the last registration
    Column("longitude", sa.Double),
    Column("is_site", sa.Boolean),  # a site is stored like a camera
    Column("site_id", sa.Integer),  # the row of the camera's site, as of the last registration
    Column("features_pruned_before", sa.Date),  # live frames of earlier local dates keep one vector an hour
)

memories = Table(
    "memories",
    metadata,
    _make_camera_id_column(primary_key=True),
    Column("lane", Text, primary_key=True),  # a SCOPE_ constant
    Column("gate", sa.LargeBinary, nullable=False),
    Column("reference", sa.LargeBinary, nullable=False),
    Column("smoothing", sa.LargeBinary),
)

HAS_LABEL = sa.text("(label IS NOT NULL OR label_visibility_m IS NOT NULL OR correction IS NOT NULL)")
HAS_LABEL_COLUMN = sa.literal_column(HAS_LABEL.text, sa.Boolean)  # a text clause cannot be selected or negated

observations = Table(
    "observations",
    metadata,
    Column("id", _BigId, primary_key=True),
    _make_camera_id_column(),
    Column("observed_at", UtcDateTime, nullable=False),
    _make_local_date_column(),
    Column("local_time", Text, nullable=False),
    Column("origin", Text, nullable=False),  # an ORIGIN_ constant, or "replay" and the file names' time zone
    Column("spacing_s", sa.Integer, nullable=False),  # the camera's frame interval at the time
    Column("status", Text, nullable=False),
    Column("reason", Text),
    Column("weather", Text),
    Column("confidence", sa.Double),
    Column("stage", Text),
    Column("model", Text),
    Column("visibility_m", sa.Integer),
    Column("visibility_low_m", sa.Integer),
    Column("visibility_high_m", sa.Integer),
    Column("first_weather", Text),  # the `first_` columns hold the original prediction and are never updated
    Column("first_confidence", sa.Double),
    Column("first_model", Text),
    Column("label", Text),  # imported
    Column("label_visibility_m", sa.Integer),  # imported
    Column("correction", Text),  # derived from `corrections`; overrides both `weather` and `label`
    Column("probabilities", sa.LargeBinary),  # by class, before smoothing; NULL in rows of release 0.1.0
    Column("is_confirmed", sa.Boolean),  # smoothing has confirmed `weather`, which starts or ends an episode at once
    Column("archive_id", sa.BigInteger),  # a checksum of the replayed path; NULL in rows of release 0.1.0
    # The night fog test classified the frame: `status` is "ok" for fog, and "night" for evidence against it.
    Column("has_night_verdict", sa.Boolean),
    Column("is_muted", sa.Boolean),  # the camera was muted at the time, so its site ignores the row
    Index("observations_by_time", "camera_id", "observed_at", unique=True),
    Index("observations_by_date", "camera_id", "local_date"),
    Index("observations_labelled", "camera_id", "observed_at", sqlite_where=HAS_LABEL, postgresql_where=HAS_LABEL),
)

# A correction overrides the prediction. The views and every query use these expressions.
IS_CORRECTED = observations.c.correction.is_not(None)
EFFECTIVE_STATUS = sa.case((IS_CORRECTED, STATUS_OK), else_=observations.c.status)
EFFECTIVE_WEATHER = sa.func.coalesce(observations.c.correction, observations.c.weather)
EFFECTIVE_CONFIDENCE = sa.case((IS_CORRECTED, None), else_=observations.c.confidence)

features = Table(
    "features",
    metadata,
    Column("observation_id", _BigId, ForeignKey("observations.id"), primary_key=True, autoincrement=False),
    Column("version", Text, nullable=False),
    Column("vector", sa.LargeBinary, nullable=False),  # little-endian float16
)

pictures = Table(
    "pictures",
    metadata,
    Column("observation_id", _BigId, ForeignKey("observations.id"), primary_key=True, autoincrement=False),
    _make_camera_id_column(),
    Column("kept_on", sa.Date, nullable=False),
    Column("size", sa.Integer, nullable=False),
    Column("is_evidence", sa.Integer, nullable=False, server_default="0"),  # 1 once pruning has exempted it
    Column("source_camera_id", sa.Integer),  # for a site's image: the camera that took it, whose mask applies
    Index("pictures_by_age", "is_evidence", "kept_on", "observation_id"),
)

totals = Table(
    "totals",
    metadata,
    _make_camera_id_column(primary_key=True),
    Column("hour", UtcDateTime, primary_key=True),  # when the local clock hour began
    Column("status", Text, primary_key=True),
    Column("weather", Text, primary_key=True),  # empty unless the status is "ok"
    Column("corrected", sa.Integer, primary_key=True),
    _make_local_date_column(),
    Column("local_hour", Text, nullable=False),
    Column("day_s", sa.Integer, nullable=False),  # the length of that local day
    Column("seconds", sa.Integer, nullable=False),
    Column("daylight_s", sa.Integer, nullable=False, server_default="0"),  # of `seconds`; 0 without a position
    Column("night_fog_s", sa.Integer, nullable=False, server_default="0"),  # of `seconds`; 0 with a position
    Index("totals_by_date", "camera_id", "local_date"),
)

# Each local month that has had totals, and all of its days. `daylight_s` is NULL without a position.
calendar_months = Table(
    "calendar_months",
    metadata,
    _make_cascading_camera_key(),
    Column("local_month", Text, primary_key=True),  # YYYY-MM
    Column("first_date", sa.Date, nullable=False),
    Column("last_date", sa.Date, nullable=False),
    Column("day_count", sa.Integer, nullable=False),
    Column("seconds", sa.Integer, nullable=False),
    Column("daylight_s", sa.Integer),
)

calendar_days = Table(
    "calendar_days",
    metadata,
    _make_cascading_camera_key(),
    Column("local_date", sa.Date, primary_key=True),
    Column("local_month", Text, nullable=False),
    Column("daylight_s", sa.Integer),
)

# Uncorrected seconds by local clock hour, from which daylight is estimated. Only for months without a position.
daylight_profiles = Table(
    "daylight_profiles",
    metadata,
    _make_cascading_camera_key(),
    Column("local_month", Text, primary_key=True),
    Column("clock_hour", Text, primary_key=True),  # 00 to 23
    Column("ok_s", sa.Integer, nullable=False),
    Column("night_s", sa.Integer, nullable=False),
)

episodes = Table(
    "episodes",
    metadata,
    _make_camera_id_column(primary_key=True),
    Column("started_at", UtcDateTime, primary_key=True),
    Column("weather", Text, primary_key=True),
    _make_local_date_column(),
    Column("ended_at", UtcDateTime),
    Column("end_reason", Text),  # an EndReason
    Column("seconds", sa.Integer, nullable=False),
    Column("confidence", sa.Double, nullable=False),
    Column("corrected", sa.Integer, nullable=False),
    Column("last_date", sa.Date),  # the local date of its last second
    Column("frozen_onset", Text),  # the view's `onset`, while the episode overlaps a closed month
    Index("episodes_by_last_date", "camera_id", "weather", "last_date", "local_date"),
)

# Append-only. The record is the model's result with the entries that no row `undoes`, applied in order of `number`.
corrections = Table(
    "corrections",
    metadata,
    _make_camera_id_column(primary_key=True),
    Column("number", sa.Integer, primary_key=True),  # from 1 for each camera
    Column("batch", sa.Integer, nullable=False),  # the first `number` that the same command wrote
    Column("logged_at", UtcDateTime),  # NULL, like `author`, for a correction of release 0.1.0
    Column("author", Text),
    Column("action", Text, nullable=False),  # a LogAction: entry, frame, undo, close, reopen or remove
    Column("started_at", UtcDateTime, nullable=False),
    Column("ended_at", UtcDateTime, nullable=False),
    _make_local_date_column(),  # of `started_at`
    Column("weather", Text),
    Column("note", Text),
    Column("undoes", sa.Integer),  # the `number` of the entry that this row undoes
    Index("corrections_by_end", "camera_id", "ended_at"),
    Index("corrections_by_target", "camera_id", "undoes", unique=True),
)

_undo = corrections.alias("undo").c
IS_UNDONE = sa.exists().where(_undo.camera_id == corrections.c.camera_id, _undo.undoes == corrections.c.number)

closed_months = Table(
    "closed_months",
    metadata,
    _make_camera_id_column(primary_key=True),
    Column("local_month", Text, primary_key=True),  # YYYY-MM. Reopening deletes the row; `corrections` logs both.
    Column("started_at", UtcDateTime, nullable=False),
    Column("ended_at", UtcDateTime, nullable=False),
    Column("report_snapshot", sa.JSON),  # the parts of the monthly return that closing does not otherwise freeze
)

models = Table(
    "models",
    metadata,
    _make_camera_id_column(primary_key=True),
    Column("version", sa.Integer, primary_key=True),
    Column("created_at", UtcDateTime, nullable=False),
    Column("feature_version", Text, nullable=False),
    Column("arrays", sa.LargeBinary, nullable=False),
    Column("report", Text, nullable=False),
    Column("lessons", sa.JSON, nullable=False),  # a copy of the labels that it was trained on
)

trainings = Table(
    "trainings",
    metadata,
    _make_camera_id_column(primary_key=True),
    Column("attempted_at", UtcDateTime, nullable=False),
    Column("labels_digest", Text, nullable=False),  # empty until that attempt has finished
    # Automatic retraining after a change of the pretrained model; NULL if the last attempt had another cause.
    Column("upgrade_feature_version", Text),
    Column("upgrade_attempt_count", sa.Integer),
    Column("upgrade_outcome", Text),  # NULL while it runs
)

training_reports = Table(  # of each camera's last training, whether or not it promoted a model
    "training_reports",
    metadata,
    _make_cascading_camera_key(),
    Column("finished_at", UtcDateTime, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("details", Text, nullable=False),
)

airport_fetches = Table(
    "airport_fetches",
    metadata,
    _make_cascading_camera_key(),
    Column("airport", Text, nullable=False),
    Column("attempted_at", UtcDateTime, nullable=False),
    Column("fetched_from", UtcDateTime),  # the range of frames whose reports have been imported
    Column("fetched_until", UtcDateTime),
    Column("error", Text),  # of the last attempt
)

alerts = Table(
    "alerts",
    metadata,
    Column("id", _BigId, primary_key=True),
    Column("message_id", Text, nullable=False, unique=True),
    _make_camera_id_column(),
    Column("observation_id", _BigId, ForeignKey("observations.id")),
    Column("type", Text, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    Column("body", Text, nullable=False),  # the webhook's JSON, sent unchanged on every attempt
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("alert_id", _BigId, ForeignKey("alerts.id"), primary_key=True),
    Column("target", Text, primary_key=True),  # a digest of the URL, which may be a secret
    Column("target_name", Text, nullable=False),
    Column("state", Text, nullable=False),  # a DeliveryState
    Column("attempts", sa.Integer, nullable=False),
    Column("attempted_at", UtcDateTime, nullable=False),  # when `next_attempt_at` was set, to detect a clock reset
    Column("next_attempt_at", UtcDateTime, nullable=False),  # during an attempt, the end of its sender's lease
    Column("delivered_at", UtcDateTime),
    Column("last_error", Text),
    Index("deliveries_by_state", "state", "target", "alert_id"),
)
