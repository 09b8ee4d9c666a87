"""What a sensor hands over: raw facts about some connections, in columns."""

from dataclasses import dataclass

import numpy as np

SECOND = 1_000_000
"""All times are integer microseconds."""

END = 1 << 62
"""The clock of a sensor's last batch: later than everything, so that all timers fire."""

WAIT = 4 * SECOND
"""How long a sensor collects a connection's packets before it exports them."""

PACKET_BUDGET = 32
SESSION_BYTES = 784

# Bits of ``Batch.duties``: what the receiver is to do with a connection.
SESSION = 1
ORIG_WINDOW = 2
RESP_WINDOW = 4
FIRST_EXPORT = 8
"""Count the connection. One without payload at first is exported again when payload comes."""

TCP, UDP, ICMP, ICMP6 = 6, 17, 1, 58


@dataclass(frozen=True)
class Batch:
    """Connections in the order of their export, and the first packets of each."""

    clock: int
    """Everything due for export up to this packet time has been exported."""

    uids: list[str]
    hosts: list[str]
    """Originator and responder of the first connection, then of the second, and so on."""
    ports: np.ndarray
    """Originator's and responder's port: one row per connection, as in the columns below."""
    protocols: np.ndarray
    starts: np.ndarray
    exported: np.ndarray
    """When the wait ended. It never decreases, and drives every timer."""
    duties: np.ndarray
    totals: np.ndarray
    """Packets of originator and responder, then payload bytes of each. May be zero if all packets are here."""
    packet_counts: np.ndarray

    times: np.ndarray
    """One row per packet, connection after connection, as in the columns below."""
    frame_starts: np.ndarray
    frame_ends: np.ndarray
    frames: bytes
    """Each frame may be cut short, and has anything before its IP header."""

    def __len__(self) -> int:
        return len(self.uids)
