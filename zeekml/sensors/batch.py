"""What a sensor hands over: reports about some connections, in columns.

Most connections are reported once, ``WAIT`` after they began, with their first packets. One that had no payload by
then is reported again with its first payload. One that goes on gets later reports, at growing intervals and at its
end, each with its totals and a sample of its packets.
"""

from dataclasses import dataclass

import numpy as np

SECOND = 1_000_000
"""All times are integer microseconds."""
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND

END = 1 << 62
"""The clock of a sensor's last batch: later than everything, so that all timers fire."""

WAIT = 4 * SECOND
"""How long a sensor collects a connection's packets before it reports them."""

PACKET_BUDGET = 32
SESSION_BYTES = 784
OPENING_BYTES, OPENING_DATAGRAMS = 4096, 4
"""For the server's name, sensors keep more of what is said before an answer, and of the first datagrams."""

# Bits of ``Batch.marks``. zeek_scripts/messages.zeek has the same.
SESSION = 1
"""The packets are the connection's first, and hold its first payload."""
OWN_ORIGINATOR = 2
"""The receiver is in charge of the originator, and so of the connection itself."""
OWN_RESPONDER = 4
FIRST = 8
"""The connection's first report."""
LATER = 16
"""The packets are a sample of what followed the first ones."""
ENDED = 32
"""No report will follow. A connection that falls silent after its first report need not get this one."""
CARRIER = 64
"""A tunnel. It comes without packets, as what it carries is reported by itself."""

TCP, UDP, ICMP, ICMP6 = 6, 17, 1, 58


@dataclass(frozen=True)
class Batch:
    """Reports, and the packets of each."""

    clock: int
    """Everything that was due up to this packet time has been reported."""

    uids: list[str]
    hosts: list[str]
    """Originator and responder of the first report, then of the second, and so on."""
    vlans: list[str]
    """Per report, as ``zeekml.site.hosts.vlan_name`` writes them. Empty unless connections are keyed by VLAN."""
    ports: np.ndarray
    """Originator's and responder's port: one row per report, as in the columns below."""
    protocols: np.ndarray
    starts: np.ndarray
    reported: np.ndarray
    """When the report was due. It drives every timer, and never decreases from one first report to the next."""
    marks: np.ndarray
    totals: np.ndarray
    """Packets of originator and responder, then payload bytes of each. May be zero if all packets are here."""
    totals_before: np.ndarray
    """The same at the connection's previous report. Only the sum of the packets is sure."""
    latest: np.ndarray
    """The time of the connection's latest packet. May be zero if that packet is here."""
    packet_counts: np.ndarray

    times: np.ndarray
    """One row per packet, report after report, as in the columns below."""
    frame_starts: np.ndarray
    frame_ends: np.ndarray
    frames: bytes
    """Each frame may be cut short, and has anything before its IP header."""

    packet_budget: int | None = None
    """Set if the packets may hold copies. Without those, a report's first packets are at most so many."""

    def __len__(self) -> int:
        return len(self.uids)

    def has(self, marks: int) -> np.ndarray:
        """Per report: whether it has all of these marks."""
        return self.marks & marks == marks
