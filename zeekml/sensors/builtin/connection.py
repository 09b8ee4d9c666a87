"""One connection in the built-in sensor, and Zeek's rules for when it ends."""

import struct

from zeekml.sensors.batch import END, SECOND, TCP, UDP
from zeekml.sensors.builtin.keys import FLIP, REVERSE
from zeekml.sensors.headers import ACK, FIN, RST, SYN

DNS_CHECK = 10 * SECOND
"""Zeek looks at a DNS connection this often, and ends it if it has been quiet for ``DNS_QUIET``."""
DNS_QUIET = 9 * SECOND

_DNS_PORTS = frozenset((53, 137, 5353, 5355))
_LOGIN_PORTS = frozenset((21, 22, 23, 513))
_LINGER = 5 * SECOND
_TCP_IDLE, _LOGIN_IDLE, _OTHER_IDLE = 300 * SECOND, 3600 * SECOND, 60 * SECOND
_BOTH = 3
_ports_and_protocol = struct.Struct("=32xHHB").unpack


class Connection:
    """Sides are numbered as in the key. ``seen`` and ``closed`` have one bit for each."""

    __slots__ = (
        "announced",
        "carrier",
        "closed",
        "deadline",
        "dns",
        "due",
        "first_sequence",
        "frames",
        "has_payload",
        "idle",
        "key",
        "last",
        "originator",
        "port",
        "room",
        "seen",
        "start",
        "times",
        "totals",
        "uid",
    )  # fmt: skip

    def __init__(self, uid: int, key: bytes, time: int, now: int, marks: int, sequence: int, room: int) -> None:
        first_port, second_port, protocol = _ports_and_protocol(key)
        self.uid, self.key, self.start, self.last = uid, key, time, time
        self.originator = int(bool(marks & REVERSE) != bool(marks & FLIP))
        self.port = first_port if self.originator else second_port
        self.idle = _TCP_IDLE if protocol == TCP else _OTHER_IDLE
        self.dns = protocol == UDP and self.port in _DNS_PORTS
        self.deadline = now + _LINGER if marks & SYN and not marks & FLIP else END
        self.first_sequence = sequence
        self.seen = self.closed = 0
        self.totals = [0, 0, 0, 0]

        self.room = room
        self.frames: list[bytes] = []
        self.times: list[int] = []
        self.due = END
        self.has_payload = self.carrier = self.announced = False

    def ended(self, now: int) -> bool:
        return now >= self.deadline or now - self.last >= self.idle

    def reused_by(self, marks: int, sequence: int) -> bool:
        """Whether this SYN starts a new connection on the same ports."""
        originator_seen = self.seen >> self.originator & 1
        if marks & ACK and originator_seen:
            return False
        if self.closed:
            return True
        answered_first = self.seen == 2 >> (marks >> 8 & 1) and self.totals[0] + self.totals[1] == 1
        return sequence != self.first_sequence and not (answered_first and not marks & ACK)

    def note(self, side: int, marks: int, time: int) -> None:
        """Follow the state, for a side's first packet and for every SYN, FIN and RST."""
        bit, other = 1 << side, 2 >> side
        if not self.seen & bit and self.seen & other:
            if not self.closed:
                self.deadline = END
            if marks & (SYN | ACK) == SYN and side != self.originator:
                self.originator = side
            if marks & SYN and self.port in _LOGIN_PORTS:
                self.idle = _LOGIN_IDLE
        self.seen |= bit
        if marks & (FIN | RST) and not self.closed & bit:
            self.closed |= bit
            if marks & RST or self.closed == _BOTH or self.seen != _BOTH:
                self.deadline = time + _LINGER
