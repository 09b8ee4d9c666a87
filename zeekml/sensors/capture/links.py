"""Finds the IP header behind a link layer or inside a tunnel. Offset -1 means that there is none."""

from collections.abc import Callable

import numpy as np

from zeekml.sensors.batch import UDP
from zeekml.sensors.headers import Bytes, Network

ETHERNET = 1
IPV4, IPV6 = 0x0800, 0x86DD
_BRIDGED, _PPPOE, _PPP, _VNTAG = 0x6558, 0x8864, 0x880B, 0x8926
_ERSPAN_2, _ERSPAN_3 = 0x88BE, 0x22EB
_VLAN = (0x8100, 0x88A8, 0x9100)
_MPLS = (0x8847, 0x8848)
_GRE, _IP_IN_IP = 47, (4, 41)
_VXLAN_PORT, _GENEVE_PORT, _GTP_PORT = 4789, 6081, 2152
_MAX_TAGS = 12


def _follow(buffer: Bytes, kind: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Step over tags and labels, from an EtherType and the offset of what it announces."""
    found = np.full_like(at, -1)
    rows = np.arange(len(at))
    for _ in range(_MAX_TAGS):
        ip = (kind == IPV4) | (kind == IPV6)
        found[rows[ip]] = at[ip]
        rows, kind, at = rows[~ip], kind[~ip], at[~ip]
        if not len(rows):
            break
        mpls = np.isin(kind, _MPLS)
        snap = (kind <= 1500) & (buffer.u16(at) == 0xAAAA)
        ppp = at + 2 * (buffer.u16(at) == 0xFF03)
        ppp_end = ppp + 2 - (buffer.u8(ppp) & 1)
        cases = [
            (np.isin(kind, _VLAN), buffer.u16(at + 2), at + 4),
            (kind == _VNTAG, buffer.u16(at + 4), at + 6),
            (kind == _BRIDGED, buffer.u16(at + 12), at + 14),
            (snap, buffer.u16(at + 6), at + 8),
            (mpls, np.where(buffer.u8(at + 2) & 1, IPV4, kind), at + 4),
            (kind == _PPPOE, _PPP, at + 6),
            ((kind == _PPP) & np.isin(buffer.u8(ppp_end - 1), (0x21, 0x57)), IPV4, ppp_end),
        ]
        conditions, kinds, offsets = zip(*cases, strict=True)
        kind, at = np.select(conditions, kinds), np.select(conditions, offsets, -1)
        rows, kind, at = rows[at >= 0], kind[at >= 0], at[at >= 0]
    return found


def _typed(type_at: int, length: int) -> Callable[[Bytes, np.ndarray], np.ndarray]:
    return lambda buffer, at: _follow(buffer, buffer.u16(at + type_at), at + length)


def _wifi(buffer: Bytes, at: np.ndarray) -> np.ndarray:
    control, flags = buffer.u8(at), buffer.u8(at + 1)
    body = at + 24 + 6 * (flags & 3 == 3) + 2 * (control >> 7)
    clear_data = (control & 0x4C == 0x08) & (flags & 0x40 == 0)
    return np.where(clear_data, _follow(buffer, np.zeros_like(at), body), -1)


def _nflog(buffer: Bytes, at: np.ndarray) -> np.ndarray:
    at = at + 4
    for _ in range(32):
        payload = buffer.field(at + 2, "<u2") == 9
        at = np.where(payload, at, at + (buffer.field(at, "<u2").astype(np.int64) + 3 & ~3))
    return np.where(payload, at + 4, -1)


LINK_TYPES: dict[int, Callable[[Bytes, np.ndarray], np.ndarray]] = {
    ETHERNET: _typed(12, 14),
    10: _typed(19, 21),  # FDDI
    104: _typed(2, 4),  # Cisco HDLC
    113: _typed(14, 16),  # Linux "any"
    276: _typed(0, 20),  # Linux "any", version 2
    105: _wifi,
    127: lambda buffer, at: _wifi(buffer, at + buffer.field(at + 2, "<u2")),  # radiotap
    239: _nflog,
    **dict.fromkeys((0, 108), lambda buffer, at: at + 4),  # BSD loopback
    **dict.fromkeys((9, 50), lambda buffer, at: _follow(buffer, np.full_like(at, _PPP), at)),
    **dict.fromkeys((12, 14, 101, 228, 229), lambda buffer, at: at),  # raw IP
}


def present(link_type: np.ndarray) -> set[int]:
    return set(np.flatnonzero(np.bincount(link_type)).tolist())


def behind_link(buffer: Bytes, link_type: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The offset of each frame's outermost IP header."""
    found = np.full_like(start, -1)
    for kind in LINK_TYPES.keys() & present(link_type):
        rows = link_type == kind
        found[rows] = LINK_TYPES[kind](buffer, start[rows])
    return found


def inside_tunnel(buffer: Bytes, ip: Network) -> np.ndarray:
    """The offset of the IP header that each datagram carries, if it is a tunnel."""
    port = buffer.u16(ip.body + 2) * (ip.protocol == UDP)
    tunnels = np.isin(port, (_VXLAN_PORT, _GENEVE_PORT, _GTP_PORT)) | np.isin(ip.protocol, (_GRE, *_IP_IN_IP))
    found = np.full_like(port, -1)
    rows = np.flatnonzero(tunnels & ip.valid)
    if not len(rows):
        return found
    at, port, protocol = ip.body[rows], port[rows], ip.protocol[rows]
    gre_flags, gre_kind = buffer.u16(at), buffer.u16(at + 2)
    gre_end = at + 4 + 4 * sum(gre_flags >> bit & 1 for bit in (7, 12, 13, 15))
    gre = protocol == _GRE
    udp_first = buffer.u8(at + 8)
    cases = [
        ((port == _VXLAN_PORT) & (udp_first & 8 != 0), _BRIDGED, at + 16),
        ((port == _GENEVE_PORT) & (udp_first < 64), buffer.u16(at + 10), at + 16 + 4 * udp_first),
        ((port == _GTP_PORT) & (buffer.u8(at + 9) == 0xFF), IPV4, at + 16 + 4 * (udp_first & 7 != 0)),
        (gre & (gre_kind == _ERSPAN_2), _BRIDGED, gre_end + 8 * (gre_flags >> 12 & 1)),
        (gre & (gre_kind == _ERSPAN_3), _BRIDGED, gre_end + 12 + 8 * (buffer.u8(gre_end + 11) & 1)),
        (gre, gre_kind, gre_end),
        (np.isin(protocol, _IP_IN_IP), IPV4, at),
    ]
    conditions, kinds, offsets = zip(*cases, strict=True)
    found[rows] = _follow(buffer, np.select(conditions, kinds, 0xFFFF), np.select(conditions, offsets))
    return found
