"""Decodes a batch's frames, whatever link layer or tunnel precedes their IP header."""

import socket
from dataclasses import dataclass

import numpy as np

from zeekml.sensors import headers
from zeekml.sensors.batch import Batch
from zeekml.sensors.headers import ACK, SYN, Bytes

MAX_PREFIX = 512
"""The IP header starts within this many bytes of a frame."""


@dataclass(frozen=True)
class Packets:
    """The readable packets of a batch, connection after connection, in the order of arrival.

    Forward is the direction of the first plain SYN, or else of the first packet. It does not depend on
    which side the sensor calls the originator, because that is a guess from port numbers.
    """

    connections: int
    swapped: np.ndarray
    """Per connection: forward is from the responder."""
    opened: np.ndarray
    """Per connection: a plain SYN was seen."""

    buffer: Bytes
    connection: np.ndarray
    backward: np.ndarray
    time: np.ndarray
    flags: np.ndarray
    sequence: np.ndarray
    window: np.ndarray
    header_length: np.ndarray
    payload_length: np.ndarray
    payload_start: np.ndarray
    payload_captured: np.ndarray


def decode(batch: Batch) -> Packets:
    buffer = Bytes(batch.frames)
    frame_start, captured_end = batch.frame_starts, batch.frame_ends
    connection = np.repeat(np.arange(len(batch)), batch.packet_counts)
    start, from_responder = _locate(batch, buffer, connection, frame_start, captured_end)
    ip = headers.network(buffer, start, captured_end, captured_end)
    l4 = headers.transport(buffer, ip, captured_end)

    rows = np.flatnonzero(l4.valid & ~ip.fragment)
    connection, flags, time = connection[rows], l4.flags[rows], batch.times[rows]
    from_responder = from_responder[rows]
    from_responder = np.where(from_responder < 0, l4.source_port[rows] != batch.ports[connection, 0], from_responder)
    swapped, opened = np.zeros((2, len(batch)), bool)
    first = run_starts(connection)
    swapped[connection[first]] = from_responder[first]
    syn = np.flatnonzero(flags & (SYN | ACK) == SYN)
    syn = syn[run_starts(connection[syn])]
    swapped[connection[syn]], opened[connection[syn]] = from_responder[syn], True

    payload_start = (ip.body + l4.header_length)[rows]
    payload_length = l4.payload_length[rows]
    return Packets(
        len(batch), swapped, opened, buffer, connection, from_responder != swapped[connection], time, flags,
        l4.sequence[rows], l4.window[rows], l4.header_length[rows], payload_length, payload_start,
        (captured_end[rows] - payload_start).clip(0, payload_length),
    )  # fmt: skip


def is_run_start(groups: np.ndarray) -> np.ndarray:
    """True where a run of equal values begins."""
    starts = np.ones(len(groups), bool)
    np.not_equal(groups[1:], groups[:-1], out=starts[1:])
    return starts


def run_starts(groups: np.ndarray) -> np.ndarray:
    return np.flatnonzero(is_run_start(groups))


def _locate(
    batch: Batch, buffer: Bytes, connection: np.ndarray, frame_start: np.ndarray, captured_end: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Find the IP header that bears the connection's addresses. Also say who sent it: -1 if both are one host.

    One frame is searched, and its offset is then tried on all that remain: a capture has few offsets.
    """
    packed = {
        host: socket.inet_pton(socket.AF_INET6 if ":" in host else socket.AF_INET, host) for host in set(batch.hosts)
    }
    ends = {host: address[:4] + address[-4:] + bytes([len(address), 0, 0, 0]) for host, address in packed.items()}
    table = np.frombuffer(b"".join(map(ends.__getitem__, batch.hosts)), "<u4").reshape(-1, 2, 3).astype(np.uint64)
    # The eight bytes where source and destination meet, for a packet of each side.
    seams = table[:, :, 1] | table[:, ::-1, 0] << np.uint64(32)
    v6 = table[:, 0, 2] == 16

    start = np.full_like(frame_start, buffer.size)
    sender = np.zeros_like(frame_start)
    rows = np.arange(len(start))
    tried = set()
    position = 0
    while position < len(rows):
        row = rows[position]
        position += 1
        a, b = (packed[host] for host in batch.hosts[2 * connection[row] : 2 * connection[row] + 2])
        frame = buffer.data[frame_start[row] : captured_end[row]]
        offset = _search(frame, a, b, int(batch.protocols[connection[row]]))
        if offset is None or offset in tried:
            continue
        tried.add(offset)
        rows = rows[position - 1 :]
        at, of = frame_start[rows] + offset, connection[rows]
        six = v6[of]
        seam = buffer.field(at + 12 + 8 * six, "<u8")
        by_originator, by_responder = seam == seams[of, 0], seam == seams[of, 1]
        found = (by_originator | by_responder) & (buffer.u8(at) >> 4 == 4 + 2 * six)
        found &= six | (buffer.u8(at + 9) == batch.protocols[of])
        start[rows[found]] = at[found]
        sender[rows[found]] = np.where(by_originator & by_responder, -1, by_responder)[found]
        rows, position = rows[~found], 0
    return start, sender


def _search(frame: bytes, a: bytes, b: bytes, protocol: int) -> int | None:
    version, before = (6, 8) if len(a) == 16 else (4, 12)
    offsets = []
    for pair in (a + b, b + a):
        at = before - 1
        while (at := frame.find(pair, at + 1, MAX_PREFIX)) >= 0:
            if frame[at - before] >> 4 == version and (version == 6 or frame[at - 3] == protocol):
                offsets.append(at - before)
                break
    return min(offsets, default=None)
