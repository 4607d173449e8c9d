"""Labelled samples and their sources."""
