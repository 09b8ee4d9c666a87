"""Stands in for the missing direction of a TCP connection of which the sensor sees only one.

The side that is seen acknowledges all that it receives. That tells that the other side answered, when, and with how
many bytes, but not what they were.
"""

from dataclasses import replace

import numpy as np

from zeekml.features.arrays import is_run_start, start_of_own_run, steps
from zeekml.features.packets import Packets
from zeekml.sensors.batch import PACKET_BUDGET
from zeekml.sensors.headers import ACK, FIN, PSH, RST, SYN

_SEQUENCES = 1 << 32
_SEGMENT_AND_HEADER = 1480
_MAX_ACKNOWLEDGED_AT_ONCE = 1 << 20


def are_one_sided(packets: Packets) -> np.ndarray:
    """Per connection: its source completed a handshake or acknowledged data, yet nothing was seen to come back."""
    answered = np.bincount(packets.connection[packets.backward], minlength=packets.connections) > 0
    rows = np.flatnonzero(~answered[packets.connection] & _acknowledges(packets))
    connection = packets.connection[rows]
    has_heard = np.zeros(packets.connections, bool)
    has_heard[connection[packets.opened[connection] | (_newly_acknowledged(packets, rows) > 0)]] = True
    return has_heard


def with_answers(packets: Packets, one_sided: np.ndarray) -> Packets:
    """Each acknowledgement of those connections gets, just before it, the packets that it must have answered."""
    rows = np.flatnonzero(one_sided[packets.connection] & _acknowledges(packets))
    connection, flags = packets.connection[rows], packets.flags[rows]
    size = _newly_acknowledged(packets, rows)
    is_handshake = is_run_start(connection) & packets.opened[connection]
    is_close = (size == 1) & ((flags & FIN > 0) | (packets.flags[rows - 1] & FIN > 0))
    # Data that is not answered with data at once gets a bare acknowledgement first.
    is_confirmed = ~is_run_start(connection) & (packets.payload_length[rows - 1] > 0) & (size > 0)
    full = _SEGMENT_AND_HEADER - packets.header_length[rows]
    segments = np.minimum(-(-size // full), PACKET_BUDGET)

    copies = np.ones(len(packets.connection), np.int64)
    copies[rows] += is_handshake + (segments + is_confirmed)
    longer = packets.take(np.repeat(np.arange(len(copies)), copies))

    # For each added packet: the acknowledgement that it goes before, and which segment it is, or -1.
    cause = np.repeat(np.arange(len(rows)), copies[rows] - 1)
    number = np.arange(len(cause)) - start_of_own_run(cause)
    added = (np.cumsum(copies) - copies)[rows][cause] + number
    segment = number - (is_handshake | is_confirmed)[cause]
    length = (size[cause] - segment * full[cause]).clip(0, full[cause]) * ((segment >= 0) & ~is_close[cause])
    is_push = (length > 0) & (segment == segments[cause] - 1)
    longer.backward[added] = True
    longer.payload_length[added], longer.payload_captured[added] = length, 0
    longer.flags[added] = ACK | SYN * is_handshake[cause] | FIN * (is_close[cause] & (segment == 0)) | PSH * is_push

    position = np.arange(len(longer.connection)) - start_of_own_run(longer.connection)
    kept = np.flatnonzero((position < PACKET_BUDGET) | ~one_sided[longer.connection])
    return replace(longer.take(kept), one_sided=one_sided)


def _acknowledges(packets: Packets) -> np.ndarray:
    return packets.flags & (SYN | RST | ACK) == ACK


def _newly_acknowledged(packets: Packets, rows: np.ndarray) -> np.ndarray:
    size = steps(packets.acknowledged[rows]) % _SEQUENCES
    return size * (~is_run_start(packets.connection[rows]) & (size < _MAX_ACKNOWLEDGED_AT_ONCE))
