"""Runs the migrations inside the transaction that `storage.database.migration` has opened."""

from alembic import context

from weathercam.storage.database.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
