"""Retry backoff after authentication failures, because some cameras lock the account after a few attempts."""

import hashlib
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Annotated

from pydantic import Field, with_config

from weathercam.monitor.config.schema import CameraConfig

# After each consecutive failure. The last exceeds the 30 minutes for which those cameras lock an account.
BACKOFF_DELAYS = [timedelta(minutes=minutes) for minutes in (0, 2, 15, 35)]


@with_config(extra="forbid", serialize_by_alias=True)
@dataclass(frozen=True)
class AuthBackoff:
    """Aliases are stored keys, in the camera state and in spool files."""

    credentials_digest: Annotated[str, Field(alias="login")]
    failure_count: Annotated[int, Field(alias="refusals")]
    failed_at: Annotated[datetime, Field(alias="at")]

    @classmethod
    def from_failure(cls, previous: AuthBackoff | None, camera: CameraConfig, failed_at: datetime) -> AuthBackoff:
        digest = _hash_credentials(camera)
        previous_count = previous.failure_count if previous and previous.credentials_digest == digest else 0
        return cls(digest, previous_count + 1, failed_at)

    def is_active(self, camera: CameraConfig, now: datetime) -> bool:
        """Return True until the delay has elapsed or the camera's credentials have changed."""
        delay = BACKOFF_DELAYS[min(self.failure_count, len(BACKOFF_DELAYS)) - 1]
        return self.failed_at <= now < self.failed_at + delay and self.credentials_digest == _hash_credentials(camera)


@lru_cache(maxsize=1024)
def _hash_credentials(camera: CameraConfig) -> str:
    """Return a 16-bit PBKDF2 digest: enough to detect a change, too short to recover a password from."""
    credentials = f"{camera.source} {camera.username} {camera.password}{camera.headers or ''}".encode()
    return hashlib.pbkdf2_hmac("sha256", credentials, salt=camera.name.encode(), iterations=20_000, dklen=2).hex()
