"""What the side that speaks first says, and what it is answered, as they were sent.

Names are read from this, and not from a session's 784 bytes. Those may end before the name, and they skip holes and
take in the answer, so that half a name can run on into something else.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np

from zeekml.features.packets import Packets, run_starts, start_of_own_run
from zeekml.features.protocols.stream import up_to_first_hole
from zeekml.sensors.headers import RST, SYN

_SEQUENCES = 1 << 32


class _Payloads(NamedTuple):
    """One item per packet, in the order of arrival."""

    buffer: bytes
    starts: list[int]
    ends: list[int]
    places: list[int]
    """In a TCP stream."""


@dataclass(slots=True)
class Opening:
    """Bytes are only copied when they are asked for."""

    payloads: _Payloads
    rows: range
    limit: int

    @classmethod
    def of(cls, payload: bytes) -> "Opening":
        return cls(_Payloads(payload, [0], [len(payload)], [0]), range(1), len(payload))

    def first_datagram(self) -> bytes:
        buffer, starts, ends, _ = self.payloads
        return buffer[starts[self.rows.start] : ends[self.rows.start]] if self.rows else b""

    def first_datagrams(self, count: int, size: int) -> tuple[bytes, ...]:
        """At most so many, each cut to that size."""
        buffer, starts, ends, _ = self.payloads
        return tuple([buffer[starts[row] : min(ends[row], starts[row] + size)] for row in self.rows[:count]])

    def datagrams(self) -> Iterator[bytes]:
        buffer, starts, ends, _ = self.payloads
        return (buffer[starts[row] : ends[row]] for row in self.rows)

    def stream(self) -> bytes:
        """In sequence order, up to the limit or to the first byte that was lost or not captured."""
        buffer, starts, ends, places = self.payloads
        if len(self.rows) == 1 and places[self.rows.start] == 0:
            return self.first_datagram()
        pieces = [(places[row], buffer[starts[row] : ends[row]]) for row in self.rows if places[row] < self.limit]
        return up_to_first_hole(pieces)[: self.limit]


@dataclass(frozen=True)
class Openings:
    packets: Packets
    connections: np.ndarray
    """Some of the packets' connections, each of which has payload."""
    limit: int
    """In bytes, for a stream or for each datagram."""

    def __iter__(self) -> Iterator[Opening]:
        rows, is_answer = self._payload_rows
        return self._one_side(rows[~is_answer])

    def answers(self) -> Iterator[Opening]:
        """Those of the other side, which may have no packet."""
        rows, is_answer = self._payload_rows
        return self._one_side(rows[is_answer])

    def first_turns(self) -> np.ndarray:
        """How many bytes of a stream were sent before any answer. Negative if the forward side waited to be greeted."""
        packets, (rows, is_answer) = self.packets, self._payload_rows
        answers_so_far = np.cumsum(is_answer)
        rows = rows[answers_so_far == answers_so_far[start_of_own_run(packets.connection[rows])]]
        sizes = np.zeros(packets.connections, np.int64)
        np.maximum.at(sizes, packets.connection[rows], _places(packets, rows) + packets.payload_length[rows])
        sizes[np.unique(packets.connection[rows[packets.backward[rows]]])] *= -1
        return sizes[self.connections]

    @cached_property
    def _payload_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The packets with payload, and which of them come from the side that did not speak first."""
        packets = self.packets
        rows = np.flatnonzero((packets.payload_length > 0) & (packets.flags & RST == 0))
        first_payload = rows[start_of_own_run(packets.connection[rows])]
        return rows, packets.backward[rows] != packets.backward[first_payload]

    def _one_side(self, rows: np.ndarray) -> Iterator[Opening]:
        packets = self.packets
        starts = packets.payload_start[rows]
        ends = starts + packets.payload_captured[rows].clip(max=self.limit)
        payloads = _Payloads(packets.buffer.data, starts.tolist(), ends.tolist(), _places(packets, rows).tolist())
        firsts = np.searchsorted(packets.connection[rows], self.connections).tolist()
        nexts = np.searchsorted(packets.connection[rows], self.connections + 1).tolist()
        return map(Opening, repeat(payloads), map(range, firsts, nexts), repeat(self.limit))


def _places(packets: Packets, rows: np.ndarray) -> np.ndarray:
    """Where each of one side's segments belongs. Place 0 is the lowest that was seen, but not before the side's SYN."""
    side = 2 * packets.connection[rows] + packets.backward[rows]
    syns = np.flatnonzero(packets.flags & SYN)
    syn_side = 2 * packets.connection[syns] + packets.backward[syns]
    sequence = packets.sequence[rows] + (packets.flags[rows] & SYN > 0)

    # Numbers can wrap, so they are counted from the side's first segment to arrive, forwards or backwards.
    first = run_starts(side)
    origin, start = np.zeros((2, 2 * packets.connections), np.int64)
    origin[side[first]] = sequence[first]
    place = _distance(origin[side], sequence)

    np.minimum.at(start, side, place)
    start[syn_side] = np.maximum(start[syn_side], _distance(origin[syn_side], packets.sequence[syns] + 1))
    return place - start[side]


def _distance(origin: np.ndarray, sequence: np.ndarray) -> np.ndarray:
    return (sequence - origin + _SEQUENCES // 2) % _SEQUENCES - _SEQUENCES // 2
