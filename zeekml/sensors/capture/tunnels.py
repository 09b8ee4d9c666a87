"""Finds the IP header inside a tunnel. A negative offset is one of ``unread``'s causes for finding none."""

import numpy as np

from zeekml.sensors.batch import UDP
from zeekml.sensors.capture import links, unread
from zeekml.sensors.headers import Bytes, Network

_GRE, _ETHER_IP, _IP_IN_IP = 47, 97, (4, 41)
_ERSPAN_2, _ERSPAN_3 = 0x88BE, 0x22EB
_VXLAN_PORT, _GENEVE_PORT, _GTP_PORT = 4789, 6081, 2152
_OTHER_VXLAN_PORTS = (4790, 6784, 8472, 10800, 10801, 48879)
"""Of VXLAN-GPE, Weave, Linux, Azure's gateway load balancer and Cisco ACI."""
_MAX_OPTIONS = 16
_TZSP_ETHERNET, _TZSP_WIFI = 1, 18
_TZSP_PADDING, _TZSP_END = 0, 1

Found = tuple[np.ndarray, np.ndarray]
"""Per datagram: its header is that of the tunnel; and if so, the offset of the IP header inside."""


def _vxlan(buffer: Bytes, at: np.ndarray, end: np.ndarray) -> Found:
    flags = buffer.u8(at)
    kind = np.where(flags & 4, links.NEXT_PROTOCOL[buffer.u8(at + 3)], links.BRIDGED)
    return flags & 8 != 0, links.follow(buffer, kind, at + 8)


def _vxlan_elsewhere(buffer: Bytes, at: np.ndarray, end: np.ndarray) -> Found:
    """Any client may draw one of these ports, so only what holds a packet of the right length is a tunnel."""
    flagged, inner = _vxlan(buffer, at, end)
    start = np.maximum(inner, 0)
    version = buffer.u8(start) >> 4
    length = np.where(version == 6, 40 + buffer.u16(start + 4), buffer.u16(start + 2))
    holds_ip = (inner >= 0) & np.isin(version, (4, 6)) & (start + length <= end)
    holds_arp = buffer.u32(at + 20) == 0x0806_0001
    return flagged & (holds_ip | holds_arp), inner


def _geneve(buffer: Bytes, at: np.ndarray, end: np.ndarray) -> Found:
    words, kind = buffer.u8(at), buffer.u16(at + 2)
    is_known = np.isin(kind, (links.BRIDGED, links.IPV4, links.IPV6, links.MPLS, links.NSH))
    return (words < 64) & is_known, links.follow(buffer, kind, at + 8 + 4 * words)


def _gtp(buffer: Bytes, at: np.ndarray, end: np.ndarray) -> Found:
    """Each extension header begins with its length in words, and ends with the type of the next."""
    flags = buffer.u8(at)
    body = at + 8 + 4 * (flags & 7 != 0)
    more = (flags & 4 != 0) & (buffer.u8(body - 1) != 0)
    for _ in range(_MAX_OPTIONS):
        if not more.any():
            break
        body = body + more * 4 * buffer.u8(body)
        more &= buffer.u8(body - 1) != 0
    return (flags >> 5 == 1) & (buffer.u8(at + 1) == 0xFF), np.where(more, unread.CLOSED_TUNNEL, body)


def _tzsp(buffer: Bytes, at: np.ndarray, end: np.ndarray) -> Found:
    """Tags come before the frame: padding and the end are one byte, and all others have a length."""
    carried, tag_at = buffer.u16(at + 2), at + 4
    for _ in range(_MAX_OPTIONS):
        tag = buffer.u8(tag_at)
        if (tag == _TZSP_END).all():
            break
        tag_at = tag_at + np.select([tag == _TZSP_END, tag == _TZSP_PADDING], [0, 1], 2 + buffer.u8(tag_at + 1))
    ended, frame = buffer.u8(tag_at) == _TZSP_END, tag_at + 1
    inner = np.select(
        [ended & (carried == _TZSP_ETHERNET), ended & (carried == _TZSP_WIFI)],
        [links.follow(buffer, buffer.u16(frame + 12), frame + 14), links.wifi(buffer, frame)],
        unread.CLOSED_TUNNEL,
    )
    return np.isin(buffer.u16(at), (0x0100, 0x0101)) & (carried < 128), inner


def _l2tp(buffer: Bytes, at: np.ndarray, end: np.ndarray) -> Found:
    """Data of version 2, whose flags announce a length, sequence numbers and an offset."""
    flags = buffer.u16(at)
    body = at + 6 + 2 * (flags >> 14 & 1) + 4 * (flags >> 11 & 1)
    body = body + (flags >> 9 & 1) * (2 + buffer.u16(body))
    return flags & 0xB4FF == 2, links.follow(buffer, np.full_like(at, links.PPP), body)


def _capwap(buffer: Bytes, at: np.ndarray, end: np.ndarray) -> Found:
    is_keepalive = buffer.u8(at + 3) & 8 != 0
    return (buffer.u8(at) == 0) & ~is_keepalive, np.full_like(at, unread.CAPWAP)


def _gre(buffer: Bytes, at: np.ndarray, end: np.ndarray) -> Found:
    flags, kind = buffer.u16(at), buffer.u16(at + 2)
    body = at + 4 + 4 * sum(flags >> bit & 1 for bit in (7, 12, 13, 15))
    erspan = [kind == _ERSPAN_2, kind == _ERSPAN_3]
    body = body + np.select(erspan, [8 * (flags >> 12 & 1), 12 + 8 * (buffer.u8(body + 11) & 1)])
    # Keep-alives and PPTP's acknowledgements carry nothing.
    return body < end, links.follow(buffer, np.where(erspan[0] | erspan[1], links.BRIDGED, kind), body)


def _ether_ip(buffer: Bytes, at: np.ndarray, end: np.ndarray) -> Found:
    return at < end, links.follow(buffer, np.full_like(at, links.BRIDGED), at + 2)


def _ip_in_ip(buffer: Bytes, at: np.ndarray, end: np.ndarray) -> Found:
    return at < end, at


_BY_PORT = {
    _VXLAN_PORT: _vxlan,
    **dict.fromkeys(_OTHER_VXLAN_PORTS, _vxlan_elsewhere),
    _GENEVE_PORT: _geneve,
    _GTP_PORT: _gtp,
    37008: _tzsp,
    1701: _l2tp,
    5247: _capwap,
}
_BY_PROTOCOL = {_GRE: _gre, _ETHER_IP: _ether_ip, **dict.fromkeys(_IP_IN_IP, _ip_in_ip)}
_IS_TUNNEL_PORT = np.isin(np.arange(1 << 16), list(_BY_PORT))
_IS_TUNNEL_PROTOCOL = np.isin(np.arange(256), list(_BY_PROTOCOL))


def inside(buffer: Bytes, ip: Network, whole: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offset of the IP header that each ``whole`` datagram carries, and whether it is an opened tunnel."""
    port = _port(buffer, ip)
    found, opened = np.full_like(port, unread.NO_IP), np.zeros(len(port), bool)
    candidates = np.flatnonzero((_IS_TUNNEL_PORT[port] | _IS_TUNNEL_PROTOCOL[ip.protocol]) & whole)
    for numbers, openers, header in ((port, _BY_PORT, 8), (ip.protocol, _BY_PROTOCOL, 0)):
        for number in openers.keys() & np.unique(numbers[candidates]).tolist():
            rows = candidates[numbers[candidates] == number]
            is_tunnel, inner = openers[number](buffer, ip.body[rows] + header, ip.end[rows])
            rows, inner = rows[is_tunnel], inner[is_tunnel]
            found[rows] = inner
            # The ARP inside a tunnel is no payload of its UDP connection.
            opened[rows] = (inner >= 0) | ((inner == unread.NO_IP) & (port[rows] > 0))
    return found, opened


def zeek_opens(buffer: Bytes, ip: Network) -> np.ndarray:
    """Whether Zeek, with its default scripts, opens each of these tunnels."""
    port = _port(buffer, ip)
    # The same flag announces VXLAN's protocol extension and GTP's extension headers.
    is_extended = buffer.u8(ip.body + 8) & 4 != 0
    by_port = (port == _GENEVE_PORT) | (np.isin(port, (_VXLAN_PORT, _GTP_PORT)) & ~is_extended)
    return by_port | np.isin(ip.protocol, (_GRE, *_IP_IN_IP))


def _port(buffer: Bytes, ip: Network) -> np.ndarray:
    return buffer.u16(ip.body + 2) * (ip.protocol == UDP)
