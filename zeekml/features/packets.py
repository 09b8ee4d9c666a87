"""Decodes a batch's frames, whatever link layer or tunnel precedes their IP header."""

from dataclasses import dataclass, replace

import numpy as np

from zeekml.features.arrays import run_starts, start_of_own_run
from zeekml.sensors import headers
from zeekml.sensors.batch import LATER, SESSION, Batch
from zeekml.sensors.copies import are_copies, fingerprints
from zeekml.sensors.headers import ACK, SYN, Bytes
from zeekml.site import hosts

MAX_PREFIX = 512
"""The IP header starts within this many bytes of a frame."""
_ONE_HOST = -1
"""The sender of a packet between a host and itself, which only the ports can tell."""
_PER_PACKET = (
    "connection", "backward", "time", "flags", "sequence", "acknowledged", "window", "header_length",
    "payload_length", "payload_start", "payload_captured",
)  # fmt: skip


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
    one_sided: np.ndarray
    """Per connection: its backward packets were not seen, but inferred."""

    buffer: Bytes
    connection: np.ndarray
    backward: np.ndarray
    time: np.ndarray
    flags: np.ndarray
    sequence: np.ndarray
    acknowledged: np.ndarray
    window: np.ndarray
    header_length: np.ndarray
    payload_length: np.ndarray
    payload_start: np.ndarray
    payload_captured: np.ndarray

    def take(self, rows: np.ndarray) -> "Packets":
        return replace(self, **{name: getattr(self, name)[rows] for name in _PER_PACKET})

    def first_word(self, rows: np.ndarray) -> np.ndarray:
        """The first four bytes of each of these packets' payload, or zero."""
        return self.buffer.u32(self.payload_start[rows]) * (self.payload_captured[rows] >= 4)


def decode(batch: Batch) -> Packets:
    buffer = Bytes(batch.frames)
    connection = np.repeat(np.arange(len(batch)), batch.packet_counts)
    start, sender = _locate(batch, buffer, connection)
    ip = headers.network(buffer, start, batch.frame_ends, batch.frame_ends)
    l4 = headers.transport(buffer, ip, batch.frame_ends)

    rows = np.flatnonzero(l4.valid & ~ip.fragment)
    if batch.packet_budget:
        prints = fingerprints(buffer, start, ip, batch.frame_ends) + connection.astype(np.uint64)
        rows = rows[~are_copies(prints[rows], batch.times[rows])]
        position = np.arange(len(rows)) - start_of_own_run(connection[rows])
        is_early = position < batch.packet_budget
        # A sensor that makes room for copies may find the first payload after many keep-alives.
        speaks_early = np.zeros(len(batch), bool)
        speaks_early[connection[rows[is_early & (l4.payload_length[rows] > 0)]]] = True
        rows = rows[is_early | (batch.has(LATER) | batch.has(SESSION) & ~speaks_early)[connection[rows]]]
    connection, sender, flags = connection[rows], sender[rows], l4.flags[rows]
    from_other_port = l4.source_port[rows] != batch.ports[connection, 0]
    from_responder = np.where(sender == _ONE_HOST, from_other_port, sender).astype(bool)

    swapped, opened = np.zeros((2, len(batch)), bool)
    first = run_starts(connection)
    swapped[connection[first]] = from_responder[first]
    syns = np.flatnonzero(flags & (SYN | ACK) == SYN)
    first_syn = syns[run_starts(connection[syns])]
    swapped[connection[first_syn]] = from_responder[first_syn]
    opened[connection[first_syn]] = True
    # A later sample starts anywhere, so it says nothing about who began.
    swapped &= ~batch.has(LATER)

    payload_start = (ip.body + l4.header_length)[rows]
    payload_length = l4.payload_length[rows]
    return Packets(
        connections=len(batch),
        swapped=swapped,
        opened=opened,
        one_sided=np.zeros(len(batch), bool),
        buffer=buffer,
        connection=connection,
        backward=from_responder != swapped[connection],
        time=batch.times[rows],
        flags=flags,
        sequence=l4.sequence[rows],
        acknowledged=l4.acknowledged[rows],
        window=l4.window[rows],
        header_length=l4.header_length[rows],
        payload_length=payload_length,
        payload_start=payload_start,
        payload_captured=(batch.frame_ends[rows] - payload_start).clip(0, payload_length),
    )


def _locate(batch: Batch, buffer: Bytes, connection: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the IP header that bears the connection's addresses, and say which end sent it.

    One frame is searched, and its offset is then tried on all that remain: a capture has few offsets.
    """
    addresses = list(map(hosts.packed, batch.hosts))
    seams, is_v6 = _seams(addresses)
    start = np.full(len(connection), buffer.size)
    sender = np.zeros(len(connection), np.int64)

    missing = np.arange(len(connection))
    tried = set()
    position = 0
    while position < len(missing):
        packet = missing[position]
        report = connection[packet]
        a, b = addresses[2 * report : 2 * report + 2]
        frame = buffer.data[batch.frame_starts[packet] : batch.frame_ends[packet]]
        offset = _search(frame, a, b, int(batch.protocols[report]))
        if offset is None or offset in tried:
            position += 1
            continue
        tried.add(offset)

        missing = missing[position:]
        at, reports = batch.frame_starts[missing] + offset, connection[missing]
        v6 = is_v6[reports]
        seam = buffer.field(at + np.where(v6, 20, 12), "<u8")
        by_originator, by_responder = seam == seams[reports, 0], seam == seams[reports, 1]
        right_version = buffer.u8(at) >> 4 == np.where(v6, 6, 4)
        right_protocol = v6 | (buffer.u8(at + 9) == batch.protocols[reports])
        found = (by_originator | by_responder) & right_version & right_protocol
        start[missing[found]] = at[found]
        sender[missing[found]] = np.where(by_originator & by_responder, _ONE_HOST, by_responder)[found]
        missing, position = missing[~found], 0
    return start, sender


def _seams(addresses: list[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """Per report: the seam of a packet from each end, and whether it is IPv6.

    The seam is where the two addresses meet in an IP header: the source's last four bytes and the destination's
    first four. It is one number, so it can be compared for all packets at once.
    """
    words = np.frombuffer(b"".join(addresses), "<u4").astype(np.uint64)
    sizes = np.fromiter(map(len, addresses), np.int64, len(addresses)) // 4
    ends = sizes.cumsum()
    head, tail = words[ends - sizes].reshape(-1, 2), words[ends - 1].reshape(-1, 2)
    return tail | head[:, ::-1] << np.uint64(32), sizes[::2] > 1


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
