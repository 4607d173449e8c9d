"""Fits the decision-tree SVMs on the outputs of networks that did not learn from the camera."""
