"""Which addresses are inside the site."""

import ipaddress
import re
from bisect import bisect_right
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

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

_MAX_PLACES = 1 << 17
_INSIDE, _GROUP, _MAY_BE_GROUP = 1, 2, 4

Network = ipaddress.IPv4Network | ipaddress.IPv6Network
parse_address = lru_cache(1 << 16)(ipaddress.ip_address)


def parse_network(text: str) -> Network:
    """An address or a subnet, with or without the brackets that Zeek puts around IPv6. Raises ``ValueError``."""
    return ipaddress.ip_network(re.sub(r"^\[(.*)\]", r"\1", text), strict=False)


def _bounds(networks: Iterable[Any]) -> list[int]:
    """The first address of each range, and the first behind it. One inside comes after an odd number of them."""
    return [bound for each in ipaddress.collapse_addresses(networks) for bound in (int(each[0]), int(each[-1]) + 1)]


class Networks:
    """The private ranges, and those that the site names."""

    def __init__(self, named: str | Iterable[str] = ()) -> None:
        """Subnets, or text with commas or blanks between them."""
        text = named if isinstance(named, str) else " ".join(map(str, named))
        try:
            self.named = tuple(parse_network(word) for word in re.findall(r"[^\s,]+", text))
        except ValueError as error:
            raise ZeekMLError(f"the local networks are subnets such as 192.0.2.0/24, but {error}") from error
        inside = (*self.named, *map(parse_network, PRIVATE))
        self._bounds = {length: _bounds(n for n in inside if n.max_prefixlen == 8 * length) for length in (4, 16)}
        self._place_of = lru_cache(_MAX_PLACES)(self._look_up)

    def __contains__(self, host: str) -> bool:
        return self._place_of(host) & _INSIDE > 0

    def _look_up(self, host: str) -> int:
        address = hosts.packed(text := address_of(host))
        place = _INSIDE * (bisect_right(self._bounds[len(address)], int.from_bytes(address, "big")) % 2)
        if hosts.is_surely_group(address):
            return place | _GROUP | _MAY_BE_GROUP
        return place | _MAY_BE_GROUP if text.endswith(hosts.USUAL_BROADCAST) else place

    def _places_of(self, names: list[str]) -> np.ndarray:
        return np.fromiter(map(self._place_of, names), np.int8, len(names))

    def places(self, sources: list[str], targets: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For many connections at once: the source is inside; the target is; the target is a group or may be one."""
        source, target = self._places_of(sources), self._places_of(targets)
        return source & _INSIDE > 0, target & _INSIDE > 0, target & _MAY_BE_GROUP > 0

    def inside_and_groups(self, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Whether each is inside; and whether it is sure to stand for many hosts, by multicast or as the broadcast."""
        places = self._places_of(names)
        return places & _INSIDE > 0, places & _GROUP > 0

    def direction(self, source: str, target: str) -> str:
        """What is sent to a group, or to everyone, stays on its sender's side."""
        from_inside = source in self
        return _DIRECTIONS[from_inside, from_inside if self._place_of(target) & _GROUP else target in self]
