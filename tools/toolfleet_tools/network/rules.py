"""What one call may reach."""

import ipaddress
from typing import TypeAlias

from msgspec import Struct

Address: TypeAlias = ipaddress.IPv4Address | ipaddress.IPv6Address

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_NAT64 = ipaddress.IPv6Network("64:ff9b::/96")


class Rules(Struct, frozen=True):
    hosts: tuple[str, ...]
    """`name`, `*.name` or an address, each with an optional `:port`."""
    forwards: tuple[tuple[int, str, int], ...]
    until: float
    """The time by which the call is over."""

    def forward(self, host: str, port: int) -> tuple[str, int] | None:
        """The end of a forward, asked for by either of its ends. A binding names it, so it may be anywhere."""
        for here, there, its_port in self.forwards:
            if (host in _LOOPBACK and port == here) or (host, port) == (there.lower(), its_port):
                return there, its_port
        return None

    def lists(self, host: str, port: int) -> bool:
        entries = map(split_authority, self.hosts)
        return any(_matches(pattern, host) and its_port in (None, port) for pattern, its_port in entries)

    def allows(self, address: str, port: int) -> bool:
        """Whether a listed name may lead to this address. Whoever controls the name chooses where it leads."""
        ip = _plain(ipaddress.ip_address(address))
        is_public = ip.is_global and not ip.is_multicast
        return is_public or self.lists(str(ip), port) or (str(ip) in _LOOPBACK and self.lists("localhost", port))


def split_authority(authority: str) -> tuple[str, int | None]:
    """The host, in the one spelling that is compared, and the port if there is one. Raises `ValueError`."""
    host, colon, port = authority.rpartition(":")
    if not colon or (":" in host and not host.endswith("]")):  # no port, or a bare IPv6 address
        host, port = authority, ""
    if port and not 0 < int(port) < 2**16:
        raise ValueError(f"{port} is not a port")
    return _normal(host.strip("[]")), int(port) if port else None


def join_authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _normal(host: str) -> str:
    try:
        return str(ipaddress.ip_address(host))
    except ValueError:
        return host.removesuffix(".").encode("idna").decode().lower()


def _matches(pattern: str, host: str) -> bool:
    return host.endswith(pattern[1:]) if pattern.startswith("*.") else host == pattern


def _plain(ip: Address) -> Address:
    """The IPv4 address that an IPv6 one stands for, if it does."""
    if isinstance(ip, ipaddress.IPv4Address):
        return ip
    translated = ipaddress.IPv4Address(ip.packed[-4:]) if ip in _NAT64 else None
    return ip.ipv4_mapped or ip.sixtofour or translated or ip
