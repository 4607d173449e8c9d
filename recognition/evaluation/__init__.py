"""Metrics, cross-validation and model selection."""

# Defined here so that the command line can list them without importing numpy.
METHOD_NAMES = ("default", "li2014", "yan2009", "yan2009-one-vs-all")
