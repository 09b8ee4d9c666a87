"""Decodes the IP and transport headers of many packets at once."""

from dataclasses import dataclass

import numpy as np

from zeekml.sensors.batch import ICMP, ICMP6, TCP, UDP

FIN, SYN, RST, PSH, ACK, URG, ECE, CWR = (1 << bit for bit in range(8))
FRAGMENT = 44

_AUTHENTICATION = 51
_IS_EXTENSION = np.isin(np.arange(256), (0, 43, 60, _AUTHENTICATION))
_MAX_EXTENSIONS = 8
FIXED_HEADER = np.zeros(256, np.int64)
FIXED_HEADER[[TCP, UDP, ICMP, ICMP6]] = 20, 8, 8, 8
_PADDING = 64
_METHODS = np.sort(
    [
        int.from_bytes(method.ljust(4)[:4], "big")
        for method in b"GET POST PUT HEAD DELETE OPTIONS PATCH PROPFIND CONNECT TRACE MOVE COPY MKCOL".split()
    ]
)


class Bytes:
    """A buffer that reads big-endian fields at many offsets. Past its end, everything is zero."""

    def __init__(self, *parts: bytes) -> None:
        self.size = sum(map(len, parts))
        self.data = b"".join([*parts, bytes(_PADDING)])

    def field(self, at: np.ndarray, dtype: str) -> np.ndarray:
        """The value of that type at each offset."""
        return np.ndarray(self.size + 1, dtype, self.data, strides=(1,))[np.minimum(at, self.size)]

    def u8(self, at: np.ndarray) -> np.ndarray:
        return self.field(at, "u1").astype(np.int64)

    def u16(self, at: np.ndarray) -> np.ndarray:
        return self.field(at, ">u2").astype(np.int64)

    def u32(self, at: np.ndarray) -> np.ndarray:
        return self.field(at, ">u4").astype(np.int64)

    def words(self, at: np.ndarray, count: int) -> np.ndarray:
        """The ``u32`` at each offset, then those behind them, and so on. One read of several costs little more."""
        return self.field(at, f"V{4 * count}").view(">u4").reshape(-1, count).T.astype(np.int64, order="C")


@dataclass(frozen=True)
class Network:
    """IP headers. Offsets count from the start of the buffer."""

    valid: np.ndarray
    v6: np.ndarray
    protocol: np.ndarray
    """What follows the IP headers; ``FRAGMENT`` for an IPv6 fragment header."""
    body: np.ndarray
    end: np.ndarray
    """Where the datagram would end had all of it been captured."""
    fragment: np.ndarray


def network(buffer: Bytes, start: np.ndarray, captured_end: np.ndarray, wire_end: np.ndarray) -> Network:
    """Decode the IP header at each ``start``."""
    first, second, third = buffer.words(start, 3)
    version = first >> 28
    v6 = version == 6
    header = np.where(v6, 40, (first >> 24 & 15) * 4)
    stated = np.where(v6, second >> 16, first & 0xFFFF)
    protocol = np.where(v6, second >> 8, third >> 16) & 0xFF
    # Segmentation offload leaves the length at zero.
    end = np.where(stated == 0, wire_end, start + stated + 40 * v6)
    body = start + header
    for _ in range(_MAX_EXTENSIONS):
        rows = np.flatnonzero(v6 & _IS_EXTENSION[protocol])
        if not len(rows):
            break
        at = body[rows]
        units = buffer.u8(at + 1)
        body[rows] += np.where(protocol[rows] == _AUTHENTICATION, (units + 2) * 4, (units + 1) * 8)
        protocol[rows] = buffer.u8(at)
    fragment = np.where(v6, protocol == FRAGMENT, second & 0x3FFF != 0)
    valid = (v6 | (version == 4)) & (header >= 20) & (body <= np.minimum(captured_end, end))
    return Network(valid, v6, protocol, body, end, fragment)


@dataclass(frozen=True)
class Transport:
    """Transport headers. Fields that a protocol lacks are zero."""

    valid: np.ndarray
    """The fixed part of the header was captured, and its length is possible."""
    source_port: np.ndarray
    destination_port: np.ndarray
    flags: np.ndarray
    sequence: np.ndarray
    acknowledged: np.ndarray
    window: np.ndarray
    header_length: np.ndarray
    payload_length: np.ndarray


def transport(buffer: Bytes, ip: Network, captured_end: np.ndarray) -> Transport:
    """Decode what follows each IP header. Only TCP, UDP and ICMP have payload."""
    tcp = ip.protocol == TCP
    fixed = FIXED_HEADER[ip.protocol]
    # The fourth word of a TCP header has its length, its flags and its window.
    ports, sequence, acknowledged, word = buffer.words(ip.body, 4)
    ports *= tcp | (ip.protocol == UDP)
    word *= tcp
    header = np.where(tcp, (word >> 28) * 4, fixed)
    payload = (ip.end - ip.body - header) * (fixed > 0)
    valid = ip.valid & (ip.body + fixed <= captured_end) & (header >= fixed) & (payload >= 0)
    return Transport(
        valid=valid,
        source_port=ports >> 16,
        destination_port=ports & 0xFFFF,
        flags=word >> 16 & 0xFF,
        sequence=sequence * tcp,
        acknowledged=acknowledged * tcp,
        window=word & 0xFFFF,
        header_length=header,
        payload_length=payload,
    )


def begins_request(word: np.ndarray) -> np.ndarray:
    """Whether payload with these first four bytes begins like an HTTP request."""
    return _METHODS.take(_METHODS.searchsorted(word), mode="clip") == word
