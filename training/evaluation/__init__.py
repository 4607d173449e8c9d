"""Scores models on held-out cameras."""
