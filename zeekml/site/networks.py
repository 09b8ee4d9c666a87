"""Which addresses are inside the site."""

import ipaddress
import re
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from zeekml.errors import ZeekMLError
from zeekml.site import hosts
from zeekml.site.hosts import address_of

INBOUND, OUTBOUND, INTERNAL, EXTERNAL = "inbound", "outbound", "internal", "external"

PRIVATE = (
    "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "169.254.0.0/16", "127.0.0.0/8", "0.0.0.0/32",
    "fc00::/7", "fe80::/10", "::1/128", "::/128",
)  # fmt: skip
"""Unlike Zeek's ``private_address_space``, these leave out the ranges for documentation and benchmarks."""

_DIRECTIONS = {(True, True): INTERNAL, (True, False): OUTBOUND, (False, True): INBOUND, (False, False): EXTERNAL}
_BROADCAST = ipaddress.ip_address("255.255.255.255")

_MAX_PLACES = 1 << 17
_INSIDE, _GROUP = 1, 2

Network = ipaddress.IPv4Network | ipaddress.IPv6Network
parse_address = lru_cache(1 << 16)(ipaddress.ip_address)


def parse_network(text: str) -> Network:
    """An address or a subnet, with or without the brackets that Zeek puts around IPv6. Raises ``ValueError``."""
    return ipaddress.ip_network(re.sub(r"^\[(.*)\]", r"\1", text), strict=False)


@lru_cache(1 << 16)
def is_group(host: str) -> bool:
    """Whether it stands for many hosts: by multicast, or as the broadcast address."""
    address = parse_address(address_of(host))
    return address.is_multicast or address == _BROADCAST


class Networks:
    """The private ranges, and those that the site names."""

    def __init__(self, named: str | Iterable[str] = ()) -> None:
        """Subnets, or text with commas or blanks between them."""
        text = named if isinstance(named, str) else " ".join(map(str, named))
        try:
            self.named = tuple(parse_network(word) for word in re.findall(r"[^\s,]+", text))
        except ValueError as error:
            raise ZeekMLError(f"the local networks are subnets such as 192.0.2.0/24, but {error}") from error
        self._places: dict[str, int] = {}
        self._prefixes: dict[tuple[int, int], set[int]] = {}
        for network in (*self.named, *map(parse_network, PRIVATE)):
            spare_bits = network.max_prefixlen - network.prefixlen
            self._prefixes.setdefault((network.version, spare_bits), set()).add(int(network[0]) >> spare_bits)
        self._is_inside = lru_cache(1 << 16)(self._look_up)

    def __contains__(self, host: str) -> bool:
        return self._is_inside(host)

    def _look_up(self, host: str) -> bool:
        address = parse_address(address_of(host))
        return any(
            version == address.version and int(address) >> spare_bits in prefixes
            for (version, spare_bits), prefixes in self._prefixes.items()
        )

    def places(self, sources: list[str], targets: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For many connections at once: the source is inside; the target is; the target is a group or may be one."""
        known, ends = self._places, sources + targets
        if len(known) > _MAX_PLACES:
            known.clear()
        for host in set(ends).difference(known):
            known[host] = _INSIDE * (host in self) | _GROUP * hosts.is_group(host)
        source, target = np.fromiter(map(known.__getitem__, ends), np.int8, len(ends)).reshape(2, -1)
        return source & _INSIDE > 0, target & _INSIDE > 0, target & _GROUP > 0

    def direction(self, source: str, target: str) -> str:
        """What is sent to a group, or to everyone, stays on its sender's side."""
        from_inside = source in self
        return _DIRECTIONS[from_inside, from_inside if is_group(target) else target in self]
