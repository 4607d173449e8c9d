import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from support.harness import NORTH
from support.servers import find_free_port

from weathercam import migrations
from weathercam.storage.database import migration
from weathercam.storage.database.connection import Database
from weathercam.storage.database.tables import metadata
from weathercam.storage.database.views import QUERIES

MIGRATIONS_DIRECTORY = Path(next(iter(migrations.__path__)))


def test_migrated_schema_matches_table_metadata(harness):
    with harness.station.database.begin_read() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, metadata) == []
        assert context.get_current_revision() == migration.HEAD_REVISION


def test_database_from_newer_release_is_rejected(harness):
    with harness.station.database.begin_write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    assert "newer release" in harness.run_command("once", exit_code=1).stderr
    assert harness.query("SELECT count(*) FROM observations") == [(0,)]


@pytest.mark.parametrize(
    "corrupt",
    [lambda data: b"not a database" * 500, lambda data: data[:9000], lambda data: data[:-20000] + b"\x07" * 20000],
    ids=["overwritten", "truncated", "inner pages"],
)
def test_corrupt_file_is_rejected_unmodified(sqlite_harness, corrupt):
    sqlite_harness.observe("clear")
    path = sqlite_harness.station.database.file
    sqlite_harness.close_station()
    path.write_bytes(corrupted_bytes := corrupt(path.read_bytes()))
    assert "is damaged" in sqlite_harness.run_command("once", exit_code=1).stderr
    assert path.read_bytes() == corrupted_bytes


def test_connection_error_names_database_and_omits_password(sqlite_harness):
    sqlite_harness.configure(database=f"postgresql://me:hunter22@127.0.0.1:{find_free_port()}/weather")
    message = sqlite_harness.run_command("run", exit_code=1).stderr
    assert "cannot use the database weather on 127.0.0.1" in message
    assert "hunter22" not in message


def test_error_names_invalid_url_option(sqlite_harness):
    sqlite_harness.configure(database=f"postgresql://127.0.0.1:{find_free_port()}/weather?sslmod=require")
    assert '"sslmod"' in sqlite_harness.run_command("status", exit_code=1).stderr


def test_database_with_conflicting_table_is_rejected(sqlite_harness, postgres_url):
    with psycopg.connect(postgres_url) as other:
        other.execute("CREATE TABLE alerts (id integer)")
    sqlite_harness.configure(database=postgres_url)
    assert "another program's tables" in sqlite_harness.run_command("status", exit_code=1).stderr


@pytest.mark.parametrize(
    ("encoding", "exit_code", "expected_text"), [("SQL_ASCII", 0, "北"), ("LATIN1", 1, "--encoding UTF8")]
)
def test_postgresql_encoding_is_supported_or_rejected(sqlite_harness, postgres_url, encoding, exit_code, expected_text):
    name = postgres_url.rpartition("/")[2] + "_other"
    sqlite_harness.configure(database=f"{postgres_url}_other", cameras=[NORTH | {"name": "北"}])
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
        try:
            output = sqlite_harness.run_command("once", exit_code=exit_code).output
            assert expected_text in (output if exit_code else sqlite_harness.export_rows()[0]["camera"])
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def add_migration(tmp_path, monkeypatch):
    """Return a function that appends the revision "next", which executes the given SQL statements."""

    def add_migration(*statements):
        directory = shutil.copytree(MIGRATIONS_DIRECTORY, tmp_path / "migrations")
        (directory / "versions/next.py").write_text(
            f"from alembic import op\nrevision, down_revision = 'next', '{migration.HEAD_REVISION}'\n"
            f"def upgrade():\n    for statement in {statements!r}:\n        op.execute(statement)\n"
        )
        monkeypatch.setattr(migrations, "__path__", [str(directory)])
        monkeypatch.setattr(migration, "HEAD_REVISION", "next")

    return add_migration


def test_migrations_import_nothing_from_weathercam():
    scripts = [path.read_text() for path in MIGRATIONS_DIRECTORY.glob("versions/*.py")]
    assert scripts
    assert re.findall(r"(?m)^ *(?:from|import) weathercam.*", "\n".join(scripts)) == []


def test_sqlite_is_copied_before_a_migration(sqlite_harness, tmp_path, add_migration):
    sqlite_harness.observe("fog")
    add_migration("UPDATE observations SET weather = 'rain'")
    assert sqlite_harness.export_rows()[0]["weather"] == "rain"
    with closing(sqlite3.connect(tmp_path / "data/weathercam.db.before-next")) as copy:
        assert copy.execute("SELECT weather FROM weather_observations").fetchall() == [("fog",)]


@pytest.mark.parametrize("is_new_database", [True, False])
def test_migration_can_add_a_column_to_a_table_and_its_view(harness, add_migration, monkeypatch, is_new_database):
    if not is_new_database:
        harness.observe("fog")
        harness.close_station()
    add_migration("ALTER TABLE observations ADD COLUMN added text DEFAULT 'new'")
    monkeypatch.setitem(QUERIES, "observations", QUERIES["observations"].add_columns(sa.column("added")))
    harness.observe("fog")
    assert set(harness.query("SELECT weather, added FROM weather_observations")) == {("fog", "new")}


def test_upgrade_preserves_dependent_views_and_grants(harness, add_migration):
    harness.observe("fog")
    with harness.station.database.begin_write() as connection:
        connection.exec_driver_sql("CREATE VIEW my_report AS SELECT weather, fog_minutes FROM weather_daily")
        if harness.database_url:
            connection.exec_driver_sql("GRANT SELECT ON weather_daily TO PUBLIC")
    harness.close_station()
    # Both databases refuse to drop a column that a view reads.
    add_migration("ALTER TABLE observations DROP COLUMN reason", "ALTER TABLE observations ADD COLUMN reason text")
    assert harness.query("SELECT * FROM my_report") == [("fog", 5)]
    if harness.database_url:
        assert harness.query("SELECT has_table_privilege('public', 'weather_daily', 'SELECT')") == [(True,)]


def test_failed_migration_leaves_the_views_intact(harness, add_migration):
    harness.observe("fog")
    add_migration("INSERT INTO cameras SELECT * FROM cameras")
    with pytest.raises(sa.exc.IntegrityError):
        migration.upgrade_schema(harness.station.database)
    assert harness.query("SELECT weather FROM weather_observations") == [("fog",)]


def test_postgresql_keepalive_detects_dead_writer_within_two_minutes(postgres_url):
    keepalive_timeout_query = (
        "SELECT current_setting('tcp_keepalives_idle')::int"
        " + current_setting('tcp_keepalives_interval')::int * current_setting('tcp_keepalives_count')::int"
    )
    with closing(Database(postgres_url)) as database:
        for _ in range(10):  # psycopg prepares a statement that it has seen five times
            with database.begin_write() as connection:
                assert connection.exec_driver_sql(keepalive_timeout_query).scalar() <= 120


def test_inserts_avoid_returning_clause_for_sqlite_3_34(sqlite_harness):
    statements = []
    sa.event.listen(
        sqlite_harness.station.database.engine, "before_cursor_execute", lambda *event: statements.append(event[2])
    )
    sqlite_harness.observe("fog", "fog", "fog")
    assert sqlite_harness.alert_types == ["fog.started"]
    assert [text for text in statements if "RETURNING" in text] == []
