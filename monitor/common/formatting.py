"""Text formatting for messages."""


def quote_value(text: str) -> str:
    """Quote `text` for a message, truncated to 60 characters and with control characters escaped."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
