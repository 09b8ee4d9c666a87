"""The first 784 payload bytes of each connection, in stream order, without retransmissions."""

from itertools import pairwise

import numpy as np

from zeekml.features.arrays import start_of_own_run
from zeekml.features.packets import Packets
from zeekml.sensors.batch import SESSION_BYTES, TCP
from zeekml.sensors.headers import RST, SYN

_SEQUENCES = 1 << 32
_SIDE_SPAN = 1 << 33
_DATAGRAM_SPAN = 1 << 16


def session_bytes(packets: Packets, protocols: np.ndarray) -> tuple[list[bytes], np.ndarray]:
    """Each connection's bytes, and how many they are.

    Each direction's segments are put in sequence order, and take that direction's turns in the order of
    arrival. A hole in a stream is skipped. If the client's second segment arrives first, then the server's
    only one, and then the client's first, the result has the client's first, the server's, and the client's second.
    """
    is_segment = ((packets.payload_length > 0) | (packets.flags & SYN > 0)) & (packets.flags & RST == 0)
    rows = np.flatnonzero(is_segment)
    side = 2 * packets.connection[rows] + packets.backward[rows]
    by_side = np.argsort(side, kind="stable")
    rows, side = rows[by_side], side[by_side]

    place = _places(packets, protocols, rows, side)
    is_syn = packets.flags[rows] & SYN > 0
    stream_start = np.zeros(2 * packets.connections, np.int64)
    stream_start[side[is_syn]] = place[is_syn]
    by_place = np.argsort(place, kind="stable")
    rows, place = rows[by_place], place[by_place]

    end = place + packets.payload_captured[rows]
    end_of_earlier = np.maximum.accumulate(np.concatenate([[0], end]))[:-1]
    repeated = (np.maximum(end_of_earlier, stream_start[side]) - place).clip(0)
    has_news = end > place + repeated
    rows, repeated, side = rows[has_news], repeated[has_news], side[has_news]

    # A packet's row is its order of arrival. Sorted within each side, those are the side's turns.
    turns = np.sort(side * _SIDE_SPAN + rows) % _SIDE_SPAN
    by_turn = np.argsort(turns)
    rows, repeated = rows[by_turn], repeated[by_turn]
    start, length = packets.payload_start[rows] + repeated, packets.payload_captured[rows] - repeated
    return _gather(packets, packets.connection[rows], start, length)


def _places(packets: Packets, protocols: np.ndarray, rows: np.ndarray, side: np.ndarray) -> np.ndarray:
    """Where each segment begins on one number line, on which each side has a stretch of its own.

    A side's first segment is in the middle of the stretch, so that earlier ones fit in and numbers can wrap.
    Datagrams have no sequence numbers, and are spaced so that none overlaps.
    """
    first = start_of_own_run(side)
    sequence = packets.sequence[rows] + (packets.flags[rows] & SYN > 0)
    in_stream = (sequence - sequence[first] + _SEQUENCES // 2) % _SEQUENCES
    in_arrival = (np.arange(len(rows)) - first) * _DATAGRAM_SPAN
    return side * _SIDE_SPAN + np.where(protocols[packets.connection[rows]] == TCP, in_stream, in_arrival)


def _gather(
    packets: Packets, connection: np.ndarray, start: np.ndarray, length: np.ndarray
) -> tuple[list[bytes], np.ndarray]:
    """Join each connection's pieces of the buffer, up to ``SESSION_BYTES``."""
    totals = np.bincount(connection, length, packets.connections).astype(np.int64)
    before_connection = np.cumsum(totals) - totals
    before_piece = np.cumsum(length) - length - before_connection[connection]
    length = np.minimum(length, SESSION_BYTES - before_piece)
    start, end = start[length > 0], (start + length)[length > 0]
    data = packets.buffer.data
    joined = b"".join([data[a:b] for a, b in zip(start.tolist(), end.tolist(), strict=True)])

    lengths = np.minimum(totals, SESSION_BYTES)
    bounds = [0, *np.cumsum(lengths).tolist()]
    return [joined[a:b] for a, b in pairwise(bounds)], lengths.astype(np.int16)
