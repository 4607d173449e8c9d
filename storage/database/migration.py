"""Creates or upgrades the database schema."""

import sqlalchemy as sa

from weathercam.storage.database.backup import copy_sqlite
from weathercam.storage.database.connection import BULK_TIMEOUT_S, Database, StorageError
from weathercam.storage.database.tables import metadata
from weathercam.storage.database.views import create_views, detach_views

HEAD_REVISION = "0009"  # a constant, so that a normal start need not import Alembic
MIGRATION_LOCK = 0x77636D  # an arbitrary PostgreSQL advisory lock, taken by every process that migrates
SUPPORTED_ENCODINGS = ("UTF8", "SQL_ASCII")  # SQL_ASCII stores any bytes without validation
MAX_INTEGRITY_CHECK_BYTES = 64_000_000  # reading every page of such a file takes about 0.1 s


def upgrade_schema(database: Database) -> None:
    """Create or migrate the schema. A corrupt file, or one from a newer release, is rejected unmodified."""
    with database.begin_read() as connection:
        if database.file and database.file.stat().st_size < MAX_INTEGRITY_CHECK_BYTES:
            _check_integrity(database, connection)
        revision = _get_revision(connection)
    if revision != HEAD_REVISION:
        _run_migrations(database, revision)


def _check_integrity(database: Database, connection: sa.Connection) -> None:
    result = str(connection.exec_driver_sql("PRAGMA quick_check(1)").scalar())
    if result != "ok":
        raise database.make_corruption_error(result.splitlines()[-1])


def _get_revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def _run_migrations(database: Database, revision: str | None) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    from weathercam import migrations

    config = Config()
    # The directory has no __init__.py, which in a checkout would shadow the alembic library.
    config.set_main_option("script_location", next(iter(migrations.__path__)).replace("%", "%%"))
    known_revisions = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if revision and revision not in known_revisions:
        raise StorageError(
            f"the database {database} has schema {revision}, from a newer release of weathercam or from another "
            "program. It was left untouched; upgrade weathercam to open it"
        )
    if database.file:
        if revision:
            backup_path = database.file.with_name(f"{database.file.name}.before-{HEAD_REVISION}")
            backup_path.unlink(missing_ok=True)
            copy_sqlite(database.file, backup_path)
        with database.translate_errors(), database.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
    with database.begin_write(timeout_s=BULK_TIMEOUT_S) as connection:
        if not database.file:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
            if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) not in SUPPORTED_ENCODINGS:
                hint = "create one with `createdb --encoding UTF8 --locale C --template template0`"
                raise StorageError(f"the database {database} is in {encoding}, which cannot hold all text; {hint}")
        if not _get_revision(connection) and metadata.tables.keys() & sa.inspect(connection).get_table_names():
            raise StorageError(f"the database {database} holds another program's tables; give weathercam its own")
        config.attributes["connection"] = connection
        detach_views(connection)
        command.upgrade(config, "head")
        create_views(connection)
