"""How a host is named: by its address and, where Zeek keys connections by VLAN, by that too, as in ``10.0.0.5%7``."""

import socket
from functools import lru_cache

import numpy as np

HOST_BYTES = "S56"
"""Holds any host's name, in a whole number of words."""

USUAL_BROADCAST = ".255"
"""How the broadcast address of most networks ends."""

_MIXERS = np.array([
    0x18FE15592F89545F, 0x6E2D4CEBB0439981, 0x349D6687B744A5F7, 0x16FAED87B1CAFACF,
    0x58E948133F43BDA7, 0x4AB2A22AC4CDADE5, 0x600B6E48985674AF,
], np.uint64)  # fmt: skip
"""Odd random numbers, one for each word of a name."""


def vlan_name(outer: int | None, inner: int | None) -> str:
    """ "7", or "7.12" with an inner tag, or "" without any."""
    return f"{outer or 0}.{inner}" if inner else str(outer or "")


def on_vlan(address: str, vlan: str) -> str:
    return f"{address}%{vlan}" if vlan else address


def address_of(host: str) -> str:
    return host.partition("%")[0]


@lru_cache(1 << 13)
def packed(address: str) -> bytes:
    """As in an IP header. Raises ``OSError`` for what is no address."""
    return socket.inet_pton(socket.AF_INET6 if ":" in address else socket.AF_INET, address)


def vlan_of(host: str) -> str:
    return host.partition("%")[2]


def vlan_tags(vlan: str) -> tuple[int | None, int | None]:
    outer, _, inner = vlan.partition(".")
    return int(outer or 0) or None, int(inner or 0) or None


def identities(hosts: np.ndarray) -> np.ndarray:
    """A number for each name of an array of ``HOST_BYTES``, the same in every run."""
    words = np.ascontiguousarray(hosts)[..., None].view(np.uint64)
    mixed = (words ^ words >> np.uint64(29)) @ _MIXERS
    return (mixed ^ mixed >> np.uint64(32)).view(np.int64)


def is_group(host: str) -> bool:
    """Multicast, or what is the broadcast address of most networks."""
    address = address_of(host)
    return address.endswith(USUAL_BROADCAST) or is_surely_group(packed(address))


def is_surely_group(address: bytes) -> bool:
    """Multicast, or the broadcast address of all networks."""
    return address[0] == 0xFF if len(address) == 16 else 224 <= address[0] < 240 or address == b"\xff" * 4


def may_be_broadcast(source: str, target: str) -> bool:
    """Whether the target is the last address of a /25 to /29 that holds the source."""
    (network, _, own), (other_network, _, last) = (address_of(host).rpartition(".") for host in (source, target))
    if not network or network != other_network:
        return False
    return any(int(own) | spare == int(last) for spare in (7, 15, 31, 63, 127))
