"""Backup and restore. A backup is a zip archive of the images and a SQLite database, also for PostgreSQL."""

import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import sqlalchemy as sa
from filelock import FileLock
from tqdm import tqdm

from weathercam.monitor.errors import StationError
from weathercam.storage.database.backup import copy_sqlite, copy_tables, count_observations, iter_stored_images
from weathercam.storage.database.connection import BULK_TIMEOUT_S, Database, StorageError
from weathercam.storage.database.migration import upgrade_schema
from weathercam.storage.repositories.images import ImageStore

DATABASE_FILENAME = "weathercam.db"
TEMPORARY_PREFIX, LOCK_FILENAME = ".weathercam-", "lock"
_ZIP_IMAGE_STORE = ImageStore(Path("pictures"))


@dataclass(frozen=True)
class BackupSummary:
    path: Path
    observation_count: int
    image_count: int
    missing_image_count: int = 0  # recorded in the database, but not found in the image store

    def __str__(self) -> str:
        return f"{self.observation_count} observations and {self.image_count} pictures"


def create_backup(database: Database, image_store: ImageStore, output_path: Path) -> BackupSummary:
    """Write a zip archive to `output_path`, or into it if it is a directory or has no suffix."""
    if output_path.is_dir() or not output_path.suffix:
        output_path /= f"weathercam-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.zip"
    if output_path.exists():
        raise StationError(f"backup file {output_path} already exists; specify a new file or a directory")
    with _create_temporary_directory(output_path.parent, f"cannot write {output_path}") as directory:
        snapshot_path, zip_path = directory / DATABASE_FILENAME, directory / "backup.zip"
        _write_snapshot(database, snapshot_path)
        with zip_path.open("wb") as stream:
            with ZipFile(stream, "w", strict_timestamps=False) as archive, _open_sqlite(snapshot_path) as snapshot:
                archive.write(snapshot_path, DATABASE_FILENAME, ZIP_DEFLATED, compresslevel=1)
                missing_count = _archive_images(archive, snapshot, database, image_store)
                image_count = len(archive.namelist()) - 1
                summary = BackupSummary(output_path, _count_observations(snapshot), image_count, missing_count)
            stream.flush()
            os.fsync(stream.fileno())
        zip_path.rename(output_path)
    return summary


def restore_backup(database: Database, image_store: ImageStore, path: Path, *, data_dir: Path) -> BackupSummary:
    """Restore into a database without observations. Rows are written last and atomically, so a retry is safe."""
    if existing_count := _count_observations(database):
        raise StationError(
            f"the database {database} already contains {existing_count} observations, and a restore never overwrites "
            "any. Stop the service, then move that database aside or set `data_dir` or `database` to a new one"
        )
    try:
        with _create_temporary_directory(data_dir, f"cannot restore {path}") as directory, ZipFile(path) as archive:
            member_names, image_count = set(archive.namelist()), 0
            if DATABASE_FILENAME not in member_names:
                raise BadZipFile(f"it has no {DATABASE_FILENAME}")
            with _open_sqlite(Path(archive.extract(DATABASE_FILENAME, directory))) as snapshot:
                upgrade_schema(snapshot)
                for member_name, image_path in _iter_image_paths(snapshot, image_store):
                    if member_name in member_names:
                        image_count += 1
                        if not image_path.exists():
                            image_path.parent.mkdir(parents=True, exist_ok=True)
                            shutil.move(archive.extract(member_name, directory), image_path)
                _copy_database(snapshot, database)
                return BackupSummary(path, _count_observations(snapshot), image_count)
    except (BadZipFile, zlib.error, EOFError) as error:
        raise StationError(f"{path} is damaged, or is not a file from `weathercam backup`: {error}") from None
    except StorageError as error:
        raise StationError(f"cannot restore {path}: {error}") from error


def _archive_images(archive: ZipFile, snapshot: Database, database: Database, image_store: ImageStore) -> int:
    """Return the number of missing images. One that was pruned from `database` since `snapshot` is not missing."""
    missing_paths = set()
    for member_name, image_path in _iter_image_paths(snapshot, image_store):
        try:
            archive.write(image_path, member_name)
        except FileNotFoundError:
            missing_paths.add(image_path)
    return sum(path in missing_paths for _, path in _iter_image_paths(database, image_store)) if missing_paths else 0


def _write_snapshot(database: Database, snapshot_path: Path) -> None:
    if database.file:
        copy_sqlite(database.file, snapshot_path)
    else:
        with _open_sqlite(snapshot_path) as snapshot:
            upgrade_schema(snapshot)
            _copy_database(database, snapshot)


def _copy_database(source: Database, target: Database) -> None:
    progress = tqdm(unit=" rows", disable=None, leave=False)
    with (
        progress,
        source.begin_read(timeout_s=BULK_TIMEOUT_S) as source_connection,
        target.begin_write(timeout_s=BULK_TIMEOUT_S) as target_connection,
    ):
        for row_count in copy_tables(source_connection, target_connection):
            progress.update(row_count)


def _iter_image_paths(snapshot: Database, image_store: ImageStore) -> Iterator[tuple[str, Path]]:
    """Yield each image's zip member name and file path. Both derive from rows, which prevents path traversal."""
    with snapshot.begin_read(timeout_s=BULK_TIMEOUT_S) as connection:
        for image_key in tqdm(iter_stored_images(connection), unit=" pictures", disable=None, leave=False):
            yield _ZIP_IMAGE_STORE.get_path(*image_key).as_posix(), image_store.get_path(*image_key)


def _count_observations(database: Database) -> int:
    with database.begin_read(timeout_s=BULK_TIMEOUT_S) as connection:
        return count_observations(connection)


def _open_sqlite(path: Path) -> closing[Database]:
    return closing(Database(sa.URL.create("sqlite", database=str(path))))


@contextmanager
def _create_temporary_directory(parent: Path, error_prefix: str) -> Iterator[Path]:
    """Use the destination's filesystem, because /tmp is often a small tmpfs."""
    try:
        parent.mkdir(parents=True, exist_ok=True)
        _delete_abandoned_directories(parent)
        with (
            TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=parent) as directory,
            FileLock(Path(directory, LOCK_FILENAME)),
        ):
            yield Path(directory)
    except OSError as error:
        raise StationError(f"{error_prefix}: {error.strerror}") from error


def _delete_abandoned_directories(parent: Path) -> None:
    """Delete what a killed backup or restore left. One that is still running holds its directory's lock."""
    for directory in parent.glob(f"{TEMPORARY_PREFIX}{'[a-z0-9_]' * 8}/"):  # the names that `tempfile` generates
        with suppress(OSError):  # includes filelock.Timeout
            with FileLock(directory / LOCK_FILENAME, timeout=0):
                pass
            shutil.rmtree(directory)
