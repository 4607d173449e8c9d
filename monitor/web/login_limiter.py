"""Rate limits for wrong passwords."""

import threading
from collections import Counter
from time import monotonic

MAX_FAILURES_PER_CLIENT = 10  # per minute
MAX_FAILURES_PER_PEER = 100  # per minute; bounds a peer that is not a proxy and forges its clients' addresses


class LoginLimiter:
    """A `peer` is the other end of the connection. A `client` is the address that it forwards for, or "".

    A repeated wrong password counts once: a page that is open since the password changed keeps sending the old one.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._minute = 0
        self._password_hashes: dict[tuple[str, str], set[int]] = {}
        self._peer_failure_counts = Counter[str]()

    def is_blocked(self, peer: str, client: str) -> bool:
        with self._lock:
            if (minute := int(monotonic() // 60)) != self._minute:
                self._minute, self._password_hashes, self._peer_failure_counts = minute, {}, Counter()
            return (
                len(self._password_hashes.get((peer, client), ())) >= MAX_FAILURES_PER_CLIENT
                or self._peer_failure_counts[peer] >= MAX_FAILURES_PER_PEER
            )

    def record_failure(self, peer: str, client: str, password: bytes) -> None:
        with self._lock:
            hashes = self._password_hashes.setdefault((peer, client), set())
            if hash(password) not in hashes:
                hashes.add(hash(password))
                self._peer_failure_counts[peer] += 1
