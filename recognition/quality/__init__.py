"""Checks that a frame is usable before it is classified."""
