"""Connections, tables, views, migrations and backups."""
