"""Logging to standard error, with UTC timestamps and credentials redacted."""

import logging
import sys
import threading
import time

from weathercam.monitor.config.redaction import RedactingFormatter


def configure_logging(quiet: bool) -> None:
    formatter = RedactingFormatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    formatter.converter = time.gmtime
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    # urllib3 logs a malformed header with the URL, re-encoded so that redaction would not match it.
    logging.getLogger("urllib3").setLevel(logging.ERROR)
    log = logging.getLogger("weathercam")
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    # The default hooks print tracebacks directly, which would bypass redaction.
    sys.excepthook = lambda _, error, __: log.critical("Unexpected failure", exc_info=error)
    threading.excepthook = lambda arguments: log.critical("Unexpected failure", exc_info=arguments.exc_value)
