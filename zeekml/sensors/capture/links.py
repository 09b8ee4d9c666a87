"""Finds the IP header behind a link layer. A negative offset is one of ``unread``'s causes for finding none."""

from collections.abc import Callable

import numpy as np

from zeekml.sensors.capture import unread
from zeekml.sensors.headers import Bytes

ETHERNET = 1
IPV4, IPV6 = 0x0800, 0x86DD
BRIDGED, PPP, MPLS, NSH = 0x6558, 0x880B, 0x8847, 0x894F
VLAN = (0x8100, 0x88A8, 0x9100, 0x9200)
_PPPOE, _VNTAG, _PBB, _MULTICAST_MPLS = 0x8864, 0x8926, 0x88E7, 0x8848
_LONGEST_LLC = 1500
"""Up to here, an EtherType is a length, and an LLC header follows."""
_MAX_TAGS = 12

_NEVER_IP = np.zeros(1 << 16, bool)
_NEVER_IP[: _LONGEST_LLC + 1] = True  # spanning tree, NetBIOS, IS-IS
_NEVER_IP[[
    0x0806, 0x8035, 0x0842, 0x8863, 0x888E, 0x88C7, 0x890D, 0x2001,  # ARP, wake-on-LAN, PPPoE discovery, EAPOL, NHRP
    0x88CC, 0x88D9, 0x2000, 0x8808, 0x8809, 0x8902, 0x9000, 0x88F7,  # discovery, link control and tests, PTP
    0x88E3, 0x88F5, 0x88F6, 0x22EA, 0x22F0, 0x88FB, 0x00FE, 0xFEFE,  # rings, registration, audio and video, OSI
    0x887B, 0x88E1, 0x8912, 0x893A, 0x8899, 0x8874, 0x886C, 0x886D,  # powerline, home switches and adapters
    0x8892, 0x88A4, 0x88AB, 0x88B8, 0x88B9, 0x88BA, 0x88CD,  # industrial buses
    0x8137, 0x809B, 0x80F3, 0x6001, 0x6002, 0x6003, 0x6004,  # IPX, AppleTalk, DECnet
    0x88A2, 0x8906, 0x8914, 0x88CA, 0x88A7,  # storage, clusters
]] = True  # fmt: skip

NEXT_PROTOCOL = np.full(256, 0xFFFF)
"""As EtherTypes: the numbers by which VXLAN-GPE and NSH announce what they carry."""
NEXT_PROTOCOL[1:6] = IPV4, IPV6, BRIDGED, NSH, MPLS

Finder = Callable[[Bytes, np.ndarray], np.ndarray]


def follow(buffer: Bytes, kind: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Step over tags and labels, from an EtherType and the offset of what it announces."""
    found = np.full_like(at, unread.TOO_MANY_TAGS)
    rows = np.arange(len(at))
    for _ in range(_MAX_TAGS + 1):
        ip = (kind == IPV4) | (kind == IPV6)
        found[rows[ip]] = at[ip]
        rows, kind, at = rows[~ip], kind[~ip], at[~ip]
        if not len(rows):
            break
        kind, at = _step(buffer, kind, at)
        ended = at < 0
        found[rows[ended]] = at[ended]
        rows, kind, at = rows[~ended], kind[~ended], at[~ended]
    return found


def _step(buffer: Bytes, kind: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The EtherType and the offset behind one tag."""
    mpls = (kind == MPLS) | (kind == _MULTICAST_MPLS)
    last_label = mpls & (buffer.u8(at + 2) & 1 == 1)
    control_word = buffer.u8(at + 4) >> 4 == 0
    # Behind a vendor's number, such as Cisco's, SNAP has no EtherType.
    snap = (kind <= _LONGEST_LLC) & _is_snap(buffer, at)
    cases = [
        (np.isin(kind, VLAN), buffer.u16(at + 2), at + 4),
        (kind == _VNTAG, buffer.u16(at + 4), at + 6),
        (kind == BRIDGED, buffer.u16(at + 12), at + 14),
        (kind == _PBB, BRIDGED, at + 4),
        (kind == NSH, NEXT_PROTOCOL[buffer.u8(at + 3)], at + 4 * (buffer.u8(at + 1) & 63)),
        (snap, buffer.u16(at + 6), at + 8),
        (last_label & control_word, BRIDGED, at + 8),
        (mpls, np.where(last_label, IPV4, kind), at + 4),
        (kind == _PPPOE, PPP, at + 6),
        (kind == PPP, IPV4, _ppp(buffer, at)),
        (_NEVER_IP[kind], kind, unread.NO_IP),
    ]
    conditions, kinds, offsets = zip(*cases, strict=True)
    return np.select(conditions, kinds), np.select(conditions, offsets, unread.ether_type(kind))


def _is_snap(buffer: Bytes, at: np.ndarray) -> np.ndarray:
    return (buffer.u32(at) == 0xAAAA0300) & np.isin(buffer.u16(at + 4), (0, 0xF8))


def _ppp(buffer: Bytes, at: np.ndarray) -> np.ndarray:
    at = at + 2 * (buffer.u16(at) == 0xFF03)
    is_short = buffer.u8(at) & 1
    protocol = np.where(is_short, buffer.u8(at), buffer.u16(at))
    is_ip, is_control = np.isin(protocol, (0x21, 0x57)), protocol >= 0x8000
    return np.select([is_ip, is_control], [at + 2 - is_short, unread.NO_IP], unread.PACKED_PPP)


def _typed(type_at: int, length: int) -> Finder:
    return lambda buffer, at: follow(buffer, buffer.u16(at + type_at), at + length)


def wifi(buffer: Bytes, at: np.ndarray) -> np.ndarray:
    control, flags = buffer.u8(at), buffer.u8(at + 1)
    has_data, has_qos = control & 0x4F == 0x08, control >> 7
    qos = at + 24 + 6 * (flags & 3 == 3)
    body = qos + has_qos * (2 + 4 * (flags >> 7))
    # Drivers may pad the header, or decrypt a frame and leave its flag and its 8 bytes of cipher header.
    places = [body, body + 2, body + 8]
    snap = np.select([_is_snap(buffer, place) for place in places], places, -1)
    is_clear = has_data & (snap >= 0)
    is_encrypted = has_data & (flags & 0x40 != 0)
    is_aggregate = has_data & (has_qos & buffer.u8(qos) >> 7 == 1)
    found = np.select([is_encrypted, is_aggregate], [unread.ENCRYPTED_WIFI, unread.AGGREGATED_WIFI], unread.NO_IP)
    found[is_clear] = follow(buffer, buffer.u16(snap[is_clear] + 6), snap[is_clear] + 8)
    return found


def _ethernet(buffer: Bytes, at: np.ndarray) -> np.ndarray:
    """Windows' pktmon writes Wi-Fi frames among Ethernet's, under the same link type."""
    found = follow(buffer, buffer.u16(at + 12), at + 14)
    rows = np.flatnonzero(found < 0)
    rows = rows[buffer.u8(at[rows]) & 0x4F == 0x08]
    if len(rows):
        as_wifi = wifi(buffer, at[rows])
        found[rows] = np.where(as_wifi >= 0, as_wifi, found[rows])
    return found


def _nflog(buffer: Bytes, at: np.ndarray) -> np.ndarray:
    at = at + 4
    for _ in range(32):
        payload = buffer.field(at + 2, "<u2") == 9
        at = np.where(payload, at, at + (buffer.field(at, "<u2").astype(np.int64) + 3 & ~3))
    return np.where(payload, at + 4, unread.NO_IP)


_LINKS: dict[int, Finder] = {
    ETHERNET: _ethernet,
    10: _typed(19, 21),  # FDDI
    104: _typed(2, 4),  # Cisco HDLC
    113: _typed(14, 16),  # Linux "any"
    276: _typed(0, 20),  # Linux "any", version 2
    105: wifi,
    119: lambda buffer, at: wifi(buffer, at + buffer.field(at + 4, "<u2")),  # Prism
    127: lambda buffer, at: wifi(buffer, at + buffer.field(at + 2, "<u2")),  # radiotap
    163: lambda buffer, at: wifi(buffer, at + buffer.u32(at + 4)),  # AVS
    239: _nflog,
    **dict.fromkeys((0, 108), lambda buffer, at: at + 4),  # BSD loopback
    **dict.fromkeys((9, 50), _ppp),
    **dict.fromkeys((12, 14, 101, 228, 229), lambda buffer, at: at),  # raw IP
}


def _wrapper(length_at: int, type_at: int) -> Finder:
    """A header that gives its own length and the link type of what follows, both little-endian."""
    return lambda buffer, at: _by_type(
        _LINKS, buffer, buffer.field(at + type_at, "<u2").astype(np.int64), at + buffer.field(at + length_at, "<u2")
    )


LINK_TYPES = _LINKS | {192: _wrapper(2, 4), 258: _wrapper(0, 8)}  # PPI, and Apple's PKTAP


def behind_link(buffer: Bytes, link_type: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The offset of each frame's outermost IP header."""
    return _by_type(LINK_TYPES, buffer, link_type, start)


def _by_type(finders: dict[int, Finder], buffer: Bytes, link_type: np.ndarray, start: np.ndarray) -> np.ndarray:
    found = unread.link_type(link_type)
    for kind in finders.keys() & np.flatnonzero(np.bincount(link_type)).tolist():
        rows = link_type == kind
        found[rows] = finders[kind](buffer, start[rows])
    return found
