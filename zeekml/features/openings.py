"""What the side that speaks first says, and what it is answered, as they were sent.

Names are read from this, and not from a session's 784 bytes. Those may end before the name, and they skip holes and
take in the answer, so that half a name can run on into something else.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from zeekml.features.arrays import run_starts, start_of_own_run
from zeekml.features.packets import Packets
from zeekml.features.protocols.stream import up_to_first_hole
from zeekml.sensors.batch import OPENING_BYTES, TCP
from zeekml.sensors.headers import RST, SYN

_SEQUENCES = 1 << 32

Messages = tuple[bytes, ...]
"""One side's datagrams. Of TCP, one item: its stream, up to the first byte that was lost or not captured."""


@dataclass(frozen=True)
class Openings:
    packets: Packets
    connections: np.ndarray
    """Some of the packets' connections, each of which has payload."""
    protocols: np.ndarray
    """Of those connections."""

    @cached_property
    def said(self) -> list[Messages]:
        """By the side that spoke first, with each item cut to ``OPENING_BYTES``."""
        rows, is_answer = self._payload_rows
        return self._messages(rows[~is_answer], OPENING_BYTES)

    def answers(self, limits: np.ndarray) -> list[Messages]:
        """By the other side, which may have none, with each item cut to its connection's limit."""
        rows, is_answer = self._payload_rows
        return self._messages(rows[is_answer], limits)

    @cached_property
    def first_turns(self) -> np.ndarray:
        """How many bytes of a stream were sent before any answer. Negative if the forward side waited to be greeted."""
        packets, (rows, is_answer) = self.packets, self._payload_rows
        answers_so_far = np.cumsum(is_answer)
        rows = rows[answers_so_far == answers_so_far[start_of_own_run(packets.connection[rows])]]
        sizes = np.zeros(packets.connections, np.int64)
        np.maximum.at(sizes, packets.connection[rows], _places(packets, rows) + packets.payload_length[rows])
        greeted = packets.connection[rows[packets.backward[rows]]]
        sizes[greeted] = -sizes[greeted]
        return sizes[self.connections]

    @cached_property
    def _payload_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The packets with payload, and which of them come from the side that did not speak first."""
        packets = self.packets
        rows = np.flatnonzero((packets.payload_length > 0) & (packets.flags & RST == 0))
        first_payload = rows[start_of_own_run(packets.connection[rows])]
        return rows, packets.backward[rows] != packets.backward[first_payload]

    def _messages(self, rows: np.ndarray, limits: np.ndarray | int) -> list[Messages]:
        """``rows`` are the packets of one side of each connection."""
        packets = self.packets
        is_stream, limit = np.zeros(packets.connections, bool), np.zeros(packets.connections, np.int64)
        is_stream[self.connections], limit[self.connections] = self.protocols == TCP, limits
        place = _places(packets, rows) * is_stream[packets.connection[rows]]
        room = limit[packets.connection[rows]] - place
        rows, place, room = rows[room > 0], place[room > 0], room[room > 0]

        data, connection, starts = packets.buffer.data, packets.connection[rows], packets.payload_start[rows]
        lengths = np.minimum(np.minimum(packets.payload_captured[rows], room), OPENING_BYTES)
        pieces = [data[start:end] for start, end in zip(starts.tolist(), (starts + lengths).tolist(), strict=True)]
        firsts, nexts = connection.searchsorted([self.connections, self.connections + 1]).tolist()
        messages = [
            (b"".join(pieces[first:end]),) if is_joined and end > first else tuple(pieces[first:end])
            for first, end, is_joined in zip(firsts, nexts, is_stream[self.connections].tolist(), strict=True)
        ]

        # That was right for most streams: each of their pieces belongs behind those that came before it.
        before = lengths.cumsum() - lengths
        is_misplaced = place != before - before[start_of_own_run(connection)]
        is_in_disorder = is_stream & (np.bincount(connection[is_misplaced], minlength=packets.connections) > 0)
        for index in np.flatnonzero(is_in_disorder[self.connections]).tolist():
            own = slice(firsts[index], nexts[index])
            messages[index] = (up_to_first_hole(zip(place[own].tolist(), pieces[own], strict=True)),)
        return messages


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
