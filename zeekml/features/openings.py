"""What the side that speaks first says, as it was sent.

Names are read from this, and not from a session's 784 bytes. Those may end before the name, and they skip holes and
take in the answer, so that half a name can run on into something else.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from zeekml.features.packets import Packets, run_starts, start_of_own_run
from zeekml.features.protocols.stream import up_to_first_hole
from zeekml.sensors.headers import RST, SYN

_SEQUENCES = 1 << 32


@dataclass(slots=True)
class Opening:
    """Bytes are only copied when they are asked for."""

    buffer: bytes
    payloads: list[tuple[int, int, int]]
    """In the order of arrival: each one's place in a TCP stream, and its start and end in the buffer."""
    limit: int

    @classmethod
    def of(cls, payload: bytes) -> "Opening":
        return cls(payload, [(0, 0, len(payload))], len(payload))

    def datagrams(self) -> Iterator[bytes]:
        return (self.buffer[start:end] for _, start, end in self.payloads)

    def stream(self) -> bytes:
        """In sequence order, up to the limit or to the first byte that was lost or not captured."""
        pieces = [(place, self.buffer[start:end]) for place, start, end in self.payloads if place < self.limit]
        return up_to_first_hole(pieces)[: self.limit]


def openings(packets: Packets, connections: np.ndarray, limit: int) -> Iterator[Opening]:
    """One for each of these connections, of at most ``limit`` bytes of its stream or of each datagram."""
    rows = np.flatnonzero((packets.payload_length > 0) & (packets.flags & RST == 0))
    first_payload = rows[start_of_own_run(packets.connection[rows])]
    rows = rows[packets.backward[rows] == packets.backward[first_payload]]

    starts = packets.payload_start[rows]
    ends = starts + packets.payload_captured[rows].clip(max=limit)
    payloads = list(zip(_places(packets, rows).tolist(), starts.tolist(), ends.tolist(), strict=True))
    firsts = np.searchsorted(packets.connection[rows], connections).tolist()
    nexts = np.searchsorted(packets.connection[rows], connections + 1).tolist()
    for first, after_last in zip(firsts, nexts, strict=True):
        yield Opening(packets.buffer.data, payloads[first:after_last], limit)


def _places(packets: Packets, rows: np.ndarray) -> np.ndarray:
    """Where each of one side's segments belongs. Place 0 is the lowest that was seen, but not before the side's SYN."""
    side = 2 * packets.connection + packets.backward
    is_syn = packets.flags & SYN > 0
    sequence = packets.sequence.astype(np.int64) + is_syn

    # Numbers can wrap, so they are counted from the side's first segment to arrive, forwards or backwards.
    first = rows[run_starts(side[rows])]
    origin = np.zeros(2 * packets.connections, np.int64)
    origin[side[first]] = sequence[first]
    place = (sequence - origin[side] + _SEQUENCES // 2) % _SEQUENCES - _SEQUENCES // 2

    lowest, after_syn = np.zeros_like(origin), np.full_like(origin, -_SEQUENCES)
    np.minimum.at(lowest, side[rows], place[rows])
    after_syn[side[is_syn]] = place[is_syn]
    return place[rows] - np.maximum(lowest, after_syn)[side[rows]]
