"""Redacts credentials from logs, stored error reasons, alerts and web pages."""

import base64
import logging
import re
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit

from weathercam.monitor.config.schema import Config

REDACTED = "***"
MIN_SECRET_LENGTH = 3  # redacting a shorter one would corrupt ordinary words, and so reveal it
_SECRET_KEY = re.compile(r"pass|pwd|token|key|secret|auth|sig", re.IGNORECASE)
_HEADER_TOKEN = re.compile(r"(?<=[ =])[^ ;=]{8,}=*")  # after a scheme such as "Bearer", or after a cookie's name
_URL_SECRETS = re.compile(r"(?<=://)[^/\s]*(?=@)|(?<=[\w/]\?)[^\s'\"]*=[^\s'\"]*")

_secrets: set[str] = set()


def register_secrets(config: Config) -> None:
    """Register each secret of `config` for redaction, in plain, percent-encoded and Basic authentication form."""
    credentials = [(camera.username, camera.password) for camera in config.cameras]
    credentials += [(None, config.web.password), *((None, target.secret) for target in config.alerts)]
    for camera in config.cameras:
        for name, value in camera.headers:
            tokens = _HEADER_TOKEN.findall(value) if name.lower() in ("authorization", "cookie") else []
            credentials += [(None, secret) for secret in (value, *tokens)]
    urls = [config.database, *(camera.source for camera in config.cameras)]
    if config.workers:
        urls.append(config.workers.broker)
    if config.mqtt:
        credentials.append((config.mqtt.username, config.mqtt.password))
        urls.append(config.mqtt.url)
    # These are capability URLs: the URL alone authorizes a request.
    secret_urls = [config.heartbeat, *(target.url for target in config.alerts)]
    credentials += [(None, url) for url in secret_urls]
    for url in filter(None, urls + secret_urls):
        try:
            parts = urlsplit(url)
        except ValueError:
            continue
        credentials += [(parts.username, parts.password), (parts.username, unquote(parts.password or ""))]
        credentials += [(None, value) for key, value in parse_qsl(parts.query) if _SECRET_KEY.search(key)]
    for username, password in credentials:
        if password and len(password) >= MIN_SECRET_LENGTH:
            _secrets.update((password, quote(password), quote(password, safe=""), quote_plus(password)))
            _secrets.add(base64.b64encode(f"{username}:{password}".encode()).decode())


def redact_secrets(text: str) -> str:
    """Replace the registered secrets in `text`, and the userinfo and query of any URL, by REDACTED."""
    for secret in sorted((secret for secret in tuple(_secrets) if secret in text), key=len, reverse=True):
        text = text.replace(secret, REDACTED)
    return _URL_SECRETS.sub(REDACTED, text)


class RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact_secrets(super().format(record))
