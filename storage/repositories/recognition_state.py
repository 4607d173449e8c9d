"""The serialised quality state, reference view and smoothing state of each camera."""

from typing import NamedTuple

import sqlalchemy as sa

from weathercam.storage.database.connection import upsert_rows
from weathercam.storage.database.tables import memories

_IS_SCOPE = (memories.c.camera_id == sa.bindparam("camera")) & (memories.c.lane == sa.bindparam("scope"))
_SELECT_STATE = sa.select(memories.c.gate, memories.c.reference, memories.c.smoothing).where(_IS_SCOPE)
_UPDATE_STATE = memories.update().where(_IS_SCOPE)


class RecognitionBlobs(NamedTuple):
    """All are empty for a new camera."""

    quality: bytes = b""
    reference: bytes = b""
    smoothing: bytes = b""


def load_recognition_state(connection: sa.Connection, camera_id: int, scope: str) -> RecognitionBlobs:
    row = connection.execute(_SELECT_STATE, {"camera": camera_id, "scope": scope}).first()
    return RecognitionBlobs(row.gate, row.reference, row.smoothing or b"") if row else RecognitionBlobs()


def save_recognition_state(
    connection: sa.Connection,
    camera_id: int,
    scope: str,
    *,
    quality: bytes = b"",
    reference: bytes | None = b"",
    smoothing: bytes = b"",
) -> None:
    """Omitted parts are reset. `reference=None` leaves that part unchanged, which saves writing up to 64 kB."""
    values = {"gate": quality, "smoothing": smoothing}
    if reference is None:
        connection.execute(_UPDATE_STATE, {"camera": camera_id, "scope": scope} | values)
    else:
        upsert_rows(connection, memories, [{"camera_id": camera_id, "lane": scope, "reference": reference} | values])
