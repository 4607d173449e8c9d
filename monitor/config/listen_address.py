"""Parses the `web.listen` setting."""

import re
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address

_ADDRESS_PATTERN = re.compile(r"(?:http://)?(?:(?:\[(?P<ipv6>.+)\]|(?P<ipv4>[^:]*)):)?(?P<port>\d{1,5})/?")
_HOST_ALIASES = {None: "127.0.0.1", "localhost": "127.0.0.1", "": "0.0.0.0", "*": "0.0.0.0"}


@dataclass(frozen=True)
class ListenAddress:
    ip: IPv4Address | IPv6Address
    port: int

    def __str__(self) -> str:
        return f"[{self.ip}]:{self.port}" if self.ip.version == 6 else f"{self.ip}:{self.port}"

    @property
    def url(self) -> str:
        """The URL for a browser on the same machine."""
        return f"http://localhost:{self.port}/" if self.ip.is_unspecified else f"http://{self}/"


def parse_listen_address(value: object) -> ListenAddress | None:
    """Parse "127.0.0.1:8080", "[::1]:8080" or a bare port (on loopback). False disables the server and gives None."""
    if value is False:
        return None
    if (match := _ADDRESS_PATTERN.fullmatch(str(value).strip().lower())) and int(match["port"]) <= 65535:
        host = match["ipv6"] or match["ipv4"]
        with suppress(ValueError):
            return ListenAddress(ip_address(_HOST_ALIASES.get(host, host)), int(match["port"]))
    raise ValueError('expected an IP address and a port, such as "127.0.0.1:8080", "0.0.0.0:8080" or "[::1]:8080"')
