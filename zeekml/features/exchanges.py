"""Cuts later samples into exchanges: a request and its answer, laid out like a connection of their own.

Session models know connections from their start. So only what could have opened a connection begins an exchange:
an HTTP request, a DNS query, a series of ICMP messages, or the first that the originator has said.
"""

from dataclasses import dataclass, replace

import numpy as np

from zeekml.features.arrays import is_among, is_run_start, run_starts
from zeekml.features.packets import Packets
from zeekml.features.protocols.service import DNS_PORTS
from zeekml.sensors.batch import ICMP, ICMP6, LATER, TCP, UDP, Batch
from zeekml.sensors.headers import ACK, SYN, begins_request

_HANDSHAKE_FLAGS = np.array([SYN, SYN | ACK, ACK])
_HANDSHAKE = len(_HANDSHAKE_FLAGS)
_USUAL_ROUND_TRIP = 20_000


@dataclass(frozen=True)
class Exchanges:
    packets: Packets
    """Each exchange is one of their connections."""
    report: np.ndarray
    """Per exchange: its row in the batch."""
    whole: Packets
    """The same exchanges, with the rest of each long request. Requests are read from these."""


def cut_exchanges(batch: Batch, packets: Packets) -> Exchanges | None:
    """None if the batch has none."""
    rows = np.flatnonzero(batch.has(LATER)[packets.connection] & (packets.payload_length > 0))
    if not len(rows):
        return None
    report = packets.connection[rows]
    is_rest = _is_rest_of_request(batch, packets, rows)
    begins = _begins_exchange(batch, packets, rows) & ~is_rest
    if not begins.any():
        return None
    exchange = np.cumsum(begins) - 1
    report_of_exchange = report[begins]
    # What precedes a sample's first request belongs to no exchange.
    belongs = (exchange >= 0) & (report_of_exchange[exchange] == report)
    rows, exchange, is_rest = rows[belongs], exchange[belongs], is_rest[belongs]

    is_tcp = batch.protocols[report_of_exchange] == TCP
    own = replace(
        packets.take(rows),
        connections=len(is_tcp),
        swapped=np.zeros(len(is_tcp), bool),
        opened=is_tcp,
        one_sided=packets.one_sided[report_of_exchange],
        connection=exchange,
    )
    sampled = _with_handshakes(own.take(np.flatnonzero(~is_rest)))
    return Exchanges(sampled, report_of_exchange, _with_handshakes(own) if is_rest.any() else sampled)


def _is_rest_of_request(batch: Batch, packets: Packets, rows: np.ndarray) -> np.ndarray:
    """A sensor puts an empty frame before each packet that it adds to a sample only to complete a request.

    Models see an exchange without those packets.
    """
    frame = np.searchsorted(batch.frame_ends, packets.payload_start[rows])
    return (frame > 0) & (batch.frame_starts[frame - 1] == batch.frame_ends[frame - 1])


def _begins_exchange(batch: Batch, packets: Packets, rows: np.ndarray) -> np.ndarray:
    report, from_originator = packets.connection[rows], ~packets.backward[rows]
    protocol = batch.protocols[report]
    is_request = (protocol == TCP) & begins_request(packets.first_word(rows))
    is_query = (protocol == UDP) & is_among(batch.ports[report, 1], DNS_PORTS)
    # A model knows ICMP as a series of messages, so a sample of it stays whole.
    said = np.flatnonzero(from_originator)
    is_icmp = np.zeros(len(rows), bool)
    is_icmp[said[run_starts(report[said])]] = True
    is_icmp &= (protocol == ICMP) | (protocol == ICMP6)
    # Zeek's totals may already count the packet that ended the wait of the report before.
    said_before = batch.totals_before[report, 2]
    is_first_said = is_run_start(report) & ((said_before == 0) | (said_before == packets.payload_length[rows]))
    return from_originator & (is_request | is_query | is_icmp | is_first_said)


def _with_handshakes(packets: Packets) -> Packets:
    """Put a handshake before each TCP exchange, as slow as its answer was."""
    first = run_starts(packets.connection)
    answers = np.flatnonzero(packets.backward)
    first_answer = answers[run_starts(packets.connection[answers])]
    answered = packets.connection[first_answer]
    round_trip = np.full(packets.connections, _USUAL_ROUND_TRIP)
    round_trip[answered] = (packets.time[first_answer] - packets.time[first[answered]]).clip(0)

    # The handshake starts as three more copies of the request.
    copies = np.ones(len(packets.connection), np.int64)
    copies[first[packets.opened]] += _HANDSHAKE
    longer = packets.take(np.repeat(np.arange(len(copies)), copies))
    syn = run_starts(longer.connection)[packets.opened]
    handshake = syn[:, None] + np.arange(_HANDSHAKE)
    longer.flags[handshake] = _HANDSHAKE_FLAGS
    longer.payload_length[handshake] = longer.payload_captured[handshake] = 0
    longer.time[syn] -= round_trip[packets.opened]
    longer.backward[syn + 1] = True

    # Each SYN comes just before its side's first byte.
    answer_sequence = np.zeros(packets.connections, np.int64)
    answer_sequence[answered] = packets.sequence[first_answer]
    longer.sequence[syn] -= 1
    longer.sequence[syn + 1] = answer_sequence[packets.opened] - 1
    return longer
