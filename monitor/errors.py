"""The exception for errors that a user can fix."""


class StationError(Exception):
    """Its message names the cause and, if there is one, the fix. Commands print it without a traceback."""
