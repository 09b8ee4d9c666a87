"""The first 784 payload bytes of each connection, in stream order, without retransmissions."""

import numpy as np

from zeekml.features.packets import Packets, is_run_start
from zeekml.sensors.batch import SESSION_BYTES, TCP
from zeekml.sensors.headers import RST, SYN

_HALF = 1 << 31
_GROUP_SPAN = 1 << 33
_COLUMNS = np.arange(SESSION_BYTES, dtype=np.int16)


def session_bytes(packets: Packets, protocols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One zero-padded row of bytes per connection, and how many of each row are payload.

    Each direction's segments are put in sequence order, and take that direction's turns in the order of
    arrival. A hole in a stream is skipped.
    """
    rows = np.flatnonzero(((packets.payload_length > 0) | (packets.flags & SYN > 0)) & (packets.flags & RST == 0))
    side = 2 * packets.connection[rows] + packets.backward[rows]
    by_side = np.argsort(side, kind="stable")
    rows, side = rows[by_side], side[by_side]

    # Each side gets a stretch of one number line, with its first segment in the middle.
    starts = is_run_start(side)
    first = np.flatnonzero(starts)[np.cumsum(starts) - 1]
    syn = packets.flags[rows] & SYN > 0
    sequence = packets.sequence[rows] + syn
    place = (sequence - sequence[first] + _HALF) & 0xFFFFFFFF
    datagram = protocols[packets.connection[rows]] != TCP
    place = np.where(datagram, (np.arange(len(rows)) - first) << 16, place) + side * _GROUP_SPAN
    floor = np.zeros(2 * packets.connections, np.int64)
    floor[side[syn]] = place[syn]

    by_place = np.argsort(place, kind="stable")
    rows, place = rows[by_place], place[by_place]
    end = place + packets.payload_captured[rows]
    covered = np.maximum(np.maximum.accumulate(np.concatenate([[0], end]))[:-1], floor[side])
    skip = (covered - place).clip(0)
    new = end > place + skip
    rows, skip, side = rows[new], skip[new], side[new]

    turns = np.sort(side * _GROUP_SPAN + rows) % _GROUP_SPAN
    by_turn = np.argsort(turns)
    rows, skip = rows[by_turn], skip[by_turn]
    return _gather(
        packets, packets.connection[rows], packets.payload_start[rows] + skip, packets.payload_captured[rows] - skip
    )


def _gather(
    packets: Packets, connection: np.ndarray, start: np.ndarray, length: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    totals = np.bincount(connection, length, packets.connections).astype(np.int64)
    before = np.cumsum(length) - length - (np.cumsum(totals) - totals)[connection]
    length = np.minimum(length, SESSION_BYTES - before)
    start, end = start[length > 0], (start + length)[length > 0]
    data = packets.buffer.data
    joined = b"".join([data[a:b] for a, b in zip(start.tolist(), end.tolist(), strict=True)])

    lengths = np.minimum(totals, SESSION_BYTES).astype(np.int16)
    padded = joined + bytes(SESSION_BYTES)
    every_row = np.ndarray((len(joined) + 1, SESSION_BYTES), np.uint8, padded, strides=(1, 1))
    payload = every_row[np.cumsum(lengths, dtype=np.int64) - lengths]
    payload *= lengths[:, None] > _COLUMNS
    return payload, lengths
