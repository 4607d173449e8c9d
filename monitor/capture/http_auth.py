"""HTTP Basic and Digest authentication: responds to a 401 with the strongest scheme offered."""

import base64
import hashlib
import re
import secrets
from email.utils import quote
from typing import NamedTuple
from urllib.request import parse_http_list

from weathercam.monitor.capture.base import CaptureError, Credentials

DIGEST_ALGORITHMS = {"MD5": "md5", "SHA-256": "sha256", "SHA-512-256": "sha512_256"}
NONCE_COUNT = "00000001"  # each nonce is used once
_ITEM_PATTERN = re.compile(r'(?:(?P<scheme>[\w-]+)(?:\s+(?![\s=])|$))?(?:(?P<key>[\w-]+)\s*=\s*"?(?P<value>.*?)"?$)?')


class Challenge(NamedTuple):
    scheme: str
    parameters: dict[str, str]


def parse_challenges(header: str) -> list[Challenge]:
    """Parse a WWW-Authenticate header. requests would merge the parameters of several challenges."""
    challenges: list[Challenge] = []
    for item in filter(None, map(_ITEM_PATTERN.match, parse_http_list(header))):
        if item["scheme"]:
            challenges.append(Challenge(item["scheme"].lower(), {}))
        if item["key"] and challenges:
            challenges[-1].parameters[item["key"].lower()] = item["value"]
    return challenges


def is_nonce_stale(header: str) -> bool:
    """Return True if the camera rejected the nonce rather than the password."""
    return any(challenge.parameters.get("stale", "").lower() == "true" for challenge in parse_challenges(header))


def build_authorization_header(challenge_header: str, uri: str, credentials: Credentials) -> str | None:
    """Authorize a GET of `uri` (path and query), or return None if the camera accepts only a token.

    Digest is preferred because it does not send the password.
    """
    challenges = parse_challenges(challenge_header)
    for scheme, parameters in challenges:
        algorithm = parameters.get("algorithm", "MD5").upper().removesuffix("-SESS")
        qop_options = re.findall(r"[\w-]+", parameters.get("qop") or "auth")
        if scheme == "digest" and "nonce" in parameters and algorithm in DIGEST_ALGORITHMS and "auth" in qop_options:
            return _build_digest_header(parameters, DIGEST_ALGORITHMS[algorithm], uri, credentials)
    if not challenges or any(challenge.scheme == "basic" for challenge in challenges):
        return "Basic " + base64.b64encode(f"{credentials.username}:{credentials.password}".encode()).decode()
    if any(challenge.scheme == "bearer" for challenge in challenges):
        return None
    raise CaptureError("the camera wants a kind of login that is not supported; set it to Basic or Digest")


def _build_digest_header(parameters: dict[str, str], hash_name: str, uri: str, credentials: Credentials) -> str:
    """RFC 7616, section 3.4. The implementation in requests is tied to its own challenge parser."""

    def hash_parts(*parts: str) -> str:
        return hashlib.new(hash_name, ":".join(parts).encode("latin-1")).hexdigest()

    # Header bytes are represented as Latin-1 text; the credentials are sent as UTF-8.
    username, password = (text.encode().decode("latin-1") for text in (credentials.username, credentials.password))
    realm, nonce, cnonce = parameters.get("realm", ""), parameters["nonce"], secrets.token_hex(8)
    ha1, ha2 = hash_parts(username, realm, password), hash_parts("GET", uri)
    if parameters.get("algorithm", "").upper().endswith("-SESS"):
        ha1 = hash_parts(ha1, nonce, cnonce)
    quoted = {"username": username, "realm": realm, "nonce": nonce, "uri": uri}
    unquoted = [f"algorithm={parameters['algorithm']}"] if "algorithm" in parameters else []
    if parameters.get("qop"):
        quoted |= {"cnonce": cnonce, "response": hash_parts(ha1, nonce, NONCE_COUNT, cnonce, "auth", ha2)}
        unquoted += ["qop=auth", f"nc={NONCE_COUNT}"]
    else:
        quoted["response"] = hash_parts(ha1, nonce, ha2)
    if "opaque" in parameters:
        quoted["opaque"] = parameters["opaque"]
    return "Digest " + ", ".join([*(f'{key}="{quote(value)}"' for key, value in quoted.items()), *unquoted])
