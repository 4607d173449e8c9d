"""Augmented and simulated training images."""
