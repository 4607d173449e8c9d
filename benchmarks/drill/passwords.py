"""The password of every camera, webhook and database in the test, and its detection in output."""

import base64
from urllib.parse import quote

PASSWORD_MARKER = "Zq7xKv91"  # letters and digits, which no escaping changes
USER, PASSWORD = "viewer", f"p#s@{PASSWORD_MARKER}/w:%d&+"
ENCODED_PASSWORD = quote(PASSWORD, safe="")
BASIC_TOKEN = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()


def contains_password(content: bytes) -> bool:
    return PASSWORD_MARKER.encode() in content or BASIC_TOKEN.encode() in content
