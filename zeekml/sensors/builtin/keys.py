"""Tells which connection a datagram belongs to, and which way it goes, by Zeek's rules."""

import socket
from dataclasses import dataclass, fields

import numpy as np

from zeekml.sensors import headers
from zeekml.sensors.batch import ICMP, ICMP6, TCP, UDP
from zeekml.sensors.capture.datagrams import Datagrams
from zeekml.sensors.headers import ACK, SYN

# Bits of ``Keyed.marks``, above the eight TCP flags.
REVERSE = 1 << 8
"""The packet goes from the key's second endpoint to its first."""
FLIP = 1 << 9
"""Should the packet open a connection, its sender is the responder."""
CARRIES = 1 << 10
"""It is a tunnel's packet, with another inside."""
UNREADABLE = 1 << 11
"""The transport header is impossible: the packet has a connection, but is not collected."""
REQUEST = 1 << 12
"""Its payload begins like an HTTP request."""
OPAQUE = 1 << 13
"""Its payload begins like TLS, SSH or QUIC, whose later packets are not worth sampling."""

KEY = np.dtype([("hosts", "V16", 2), ("ports", "u2", 2), ("protocol", "u1")])

SERVER_PORTS = {
    TCP: (
        21, 22, 25, 53, 79, 80, 81, 88, 135, 139, 143, 443, 445, 502, 563, 585, 587, 614, 631, 636, 989,
        990, 992, 993, 995, 1080, 1883, 2811, 3128, 3389, 5222, 5223, 5269, 6666, 6667, 6668,
        6669, 8000, 8080, 8888, 20000,
    ),
    UDP: (
        53, 67, 88, 123, 137, 161, 162, 443, 514, 1812, 2123, 2152, 3389, 3544, 4789, 5060, 5072, 5353,
        5355, 6081, 20000,
    ),
}  # fmt: skip
"""Zeek's ``likely_server_ports`` under its default scripts."""

_ICMP_PAIRS = {
    ICMP: ((8, 0), (13, 14), (15, 16), (10, 9), (17, 18)),
    ICMP6: ((128, 129), (133, 134), (135, 136), (130, 131), (139, 140), (144, 145)),
}
_TLS_HANDSHAKE, _SSH = 0x1603, int.from_bytes(b"SSH-", "big")
_V4_PREFIX = bytes(10) + b"\xff\xff"

_IS_SERVER = np.zeros((2, 65536), bool)
_IS_SERVER[0, SERVER_PORTS[UDP]] = _IS_SERVER[1, SERVER_PORTS[TCP]] = True
_COUNTERPART = np.full((ICMP6 + 1, 256), -1)
for _protocol, _pairs in _ICMP_PAIRS.items():
    for _request, _reply in _pairs:
        _COUNTERPART[_protocol, [_request, _reply]] = _reply, _request


@dataclass(frozen=True)
class Keyed:
    """The datagrams that belong to a connection."""

    rows: np.ndarray
    keys: np.ndarray
    marks: np.ndarray
    sequence: np.ndarray
    acknowledged: np.ndarray
    payload_start: np.ndarray
    payload_length: np.ndarray

    def part(self, begin: int, end: int | None) -> "Keyed":
        return Keyed(*(getattr(self, column.name)[begin:end] for column in fields(self)))


def keyed(chunk: Datagrams) -> Keyed:
    buffer, ip, l4 = chunk.buffer, chunk.ip, chunk.transport
    tcp, udp = ip.protocol == TCP, ip.protocol == UDP
    hosts = _addresses(chunk, ip)
    ports, one_way = _ports(buffer, ip, l4)

    source_serves, destination_serves = _IS_SERVER[tcp.astype(np.intp), ports.T]
    both_serve = tcp & (l4.flags & SYN == 0) & (ports[:, 0] < ports[:, 1])
    is_plain_syn = l4.flags & (SYN | ACK) == SYN
    is_broadcast = ~ip.v6 & (hosts[:, 1, 3] == 0xFFFFFFFF)
    flip = (tcp | udp) & source_serves & (~destination_serves | both_serve) & ~is_plain_syn & ~is_broadcast

    reverse = _source_is_greater(hosts, ports) & ~one_way
    hosts[reverse], ports[reverse] = hosts[reverse, ::-1], ports[reverse, ::-1]
    keys = np.empty(len(ports), KEY)
    keys["hosts"], keys["ports"], keys["protocol"] = hosts.view("V16")[:, :, 0], ports, ip.protocol

    payload_start = ip.body + l4.header_length
    has_word = (l4.payload_length >= 4) & (payload_start + 4 <= chunk.captured_end)
    word = buffer.u32(payload_start) * has_word
    is_opaque = (tcp & ((word >> 16 == _TLS_HANDSHAKE) | (word == _SSH))) | (udp & (ports == 443).any(axis=1))
    marks = l4.flags | reverse * REVERSE | flip * FLIP | chunk.carrier * CARRIES | ~l4.valid * UNREADABLE
    marks |= (tcp & headers.begins_request(word)) * REQUEST | is_opaque * OPAQUE

    has_ports = l4.valid | (tcp & (ip.body + 20 <= chunk.captured_end))
    is_ip_tunnel = (chunk.carrier > 0) & ~udp
    rows = np.flatnonzero(has_ports & ~is_ip_tunnel)
    columns = keys, marks, l4.sequence, l4.acknowledged, payload_start, l4.payload_length
    return Keyed(rows, *(column.take(rows) for column in columns))


def _addresses(chunk: Datagrams, ip: headers.Network) -> np.ndarray:
    """Source and destination of each datagram, as four words each. IPv4 is mapped into IPv6."""
    hosts = chunk.buffer.field(chunk.start + 8, "V32").view(">u4").reshape(-1, 2, 4)
    v4 = ~ip.v6
    # In IPv4, the second and third of the words that were read are the addresses.
    hosts[v4, :, 3] = hosts[v4, 0, 1:3]
    hosts[v4, :, :3] = 0, 0, 0xFFFF
    return hosts


def _ports(buffer: headers.Bytes, ip: headers.Network, l4: headers.Transport) -> tuple[np.ndarray, np.ndarray]:
    """Both ports, and whether the datagram has no answer. ICMP has its type, and its answer's type or its code."""
    ports = np.stack([l4.source_port, l4.destination_port], axis=1)
    icmp = np.flatnonzero((ip.protocol == ICMP) | (ip.protocol == ICMP6))
    kind, code = np.divmod(buffer.u16(ip.body[icmp]), 256)
    counterpart = _COUNTERPART[ip.protocol[icmp], kind]
    one_way = np.zeros(len(ports), bool)
    one_way[icmp] = counterpart < 0
    ports[icmp] = np.stack([kind, np.where(counterpart < 0, code, counterpart)], axis=1)
    return ports, one_way


def _source_is_greater(hosts: np.ndarray, ports: np.ndarray) -> np.ndarray:
    """Any fixed order of the two endpoints will do, so that both directions have one key."""
    greater = ports[:, 0] > ports[:, 1]
    for word in range(4):
        source, destination = hosts[:, 0, word], hosts[:, 1, word]
        greater = np.where(source == destination, greater, source > destination)
    return greater


def address_text(packed: bytes) -> str:
    """A key's 16-byte address as Zeek prints it."""
    if packed.startswith(_V4_PREFIX):
        return socket.inet_ntoa(packed[12:])
    return socket.inet_ntop(socket.AF_INET6, packed)


def address_in(key: bytes, side: int) -> bytes:
    """As in an IP header."""
    return key[16 * side : 16 * side + 16].removeprefix(_V4_PREFIX)
