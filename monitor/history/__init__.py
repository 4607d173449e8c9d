"""Bulk operations on stored observations: replay, corrections and backups."""
