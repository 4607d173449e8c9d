import os
import sqlite3
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest
import sqlalchemy as sa
from hypothesis import settings
from support.harness import StationHarness
from support.servers import skip_or_fail

from weathercam.monitor.config import redaction
from weathercam.recognition.features import network

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def cache_onnx_sessions():
    """Every in-process command loads the network. A session is stateless, so one for each graph is enough."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(network, "create_session", cache(network.create_session))
        yield


@sa.event.listens_for(sa.Engine, "connect")
def disable_sqlite_fsync(connection, _):
    """Only a power failure needs fsync, and waiting for it can take most of a test's time."""
    if isinstance(connection, sqlite3.Connection):
        with suppress(sqlite3.DatabaseError):  # a damaged file must fail in the code under test
            connection.execute("PRAGMA synchronous = OFF")


@pytest.fixture(autouse=True)
def reset_redaction_secrets(monkeypatch):
    monkeypatch.setattr(redaction, "_secrets", set())


@pytest.fixture
def real_data_directory():
    """The recorded camera frames that WEATHERCAM_TEST_DATA names. They are not in the repository."""
    return Path(os.environ.get("WEATHERCAM_TEST_DATA") or pytest.skip("WEATHERCAM_TEST_DATA is not set"))


@pytest.fixture
def postgres_url():
    """A new, empty database on the server that WEATHERCAM_TEST_POSTGRES names."""
    server = os.environ.get("WEATHERCAM_TEST_POSTGRES") or skip_or_fail("WEATHERCAM_TEST_POSTGRES names no server")
    url, name = sa.make_url(server), f"test_{uuid.uuid4().hex}"
    admin = sa.create_engine(url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT")
    with admin.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        yield url.set(database=name).render_as_string(hide_password=False)
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    admin.dispose()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """The config's `database` setting: None for the default, SQLite."""
    return request.getfixturevalue("postgres_url") if request.param == "postgresql" else None


@pytest.fixture
def harness(tmp_path, database_url):
    """A station with one camera, "north", on each database in turn."""
    with StationHarness(tmp_path, database_url) as harness:
        yield harness


@pytest.fixture
def sqlite_harness(tmp_path):
    """The same, on SQLite only, for tests that do not depend on the database."""
    with StationHarness(tmp_path) as harness:
        yield harness
