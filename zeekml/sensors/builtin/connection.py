"""One connection in the built-in sensor, and Zeek's rules for when it ends."""

import struct

from zeekml.sensors.batch import END, OPENING_BYTES, OPENING_DATAGRAMS, PACKET_BUDGET, SECOND, TCP, UDP
from zeekml.sensors.builtin.keys import CARRIES, FLIP, OPAQUE, REVERSE, address_in
from zeekml.sensors.builtin.later import GO_AHEAD, Later
from zeekml.sensors.headers import ACK, FIN, RST, SYN
from zeekml.site.hosts import is_surely_group

DNS_CHECK = 10 * SECOND
"""Zeek looks at a DNS connection this often, and ends it if it has been quiet for ``DNS_QUIET``."""
DNS_QUIET = 9 * SECOND

_DNS_PORTS = frozenset((53, 137, 5353, 5355))
_LOGIN_PORTS = frozenset((21, 22, 23, 513))
_LINGER = 5 * SECOND
_TCP_IDLE, _LOGIN_IDLE, _OTHER_IDLE = 300 * SECOND, 3600 * SECOND, 60 * SECOND
_WAY = REVERSE | FLIP
_BOTH, _RESET = 3, 4
_SEQUENCES, _HALF_WAY = 1 << 32, 1 << 31
_NOTHING = [0, 0, 0, 0]
_ports_and_protocol = struct.Struct("=32xHHB").unpack


class Connection:
    """Sides are numbered as in the key. ``seen`` and ``closed`` have one bit for each, and
    ``closed`` a third for a reset."""

    __slots__ = (  # noqa: RUF023
        "uid", "key", "start", "last", "originator", "port", "idle", "dns", "deadline", "first_sequence", "seen",
        "closed", "next_sequence", "totals", "carrier", "opaque",
        "room", "frames", "times", "due", "announced", "told", "requests", "later", "gone", "finished",
    )  # fmt: skip

    def __init__(self, uid: int, key: bytes, time: int, now: int, marks: int, sequence: int) -> None:
        first_port, second_port, protocol = _ports_and_protocol(key)
        self.uid, self.key, self.start, self.last = uid, key, time, time
        self.originator = 1 if marks & _WAY in (REVERSE, FLIP) else 0
        self.port = first_port if self.originator else second_port
        self.idle = _TCP_IDLE if protocol == TCP else _OTHER_IDLE
        self.dns = protocol == UDP and self.port in _DNS_PORTS
        self.deadline = now + _LINGER if marks & SYN and not marks & FLIP else END
        self.first_sequence = sequence
        self.seen = self.closed = 0
        self.next_sequence = [0, 0] if protocol == TCP else None
        self.totals = [0, 0, 0, 0]
        """Packets of each side, then payload bytes of each."""
        self.carrier = self.opaque = False

        self.room = PACKET_BUDGET
        """For first packets; -1 once they have been reported for good."""
        self.frames: list[bytes] = []
        self.times: list[int] = []
        self.due = END
        self.told = _NOTHING
        """The totals at the last report."""
        self.requests = 0
        self.later: Later | None = None
        self.announced = self.gone = self.finished = False
        """It has had its first report; it is no longer tracked; it has had its last report."""

    def size(self) -> int:
        return self.totals[2] + self.totals[3]

    def note_payload(self, marks: int) -> None:
        """Before it is counted."""
        if self.room > 0:
            self.carrier |= bool(marks & CARRIES)
            self.opaque |= bool(marks & OPAQUE) and not self.size()

    def advance(self, side: int, sequence: int) -> None:
        """TCP is counted by sequence numbers, so that a retransmission or a keep-alive adds nothing."""
        assert self.next_sequence
        ahead = (sequence - self.next_sequence[side]) % _SEQUENCES
        if ahead < _HALF_WAY:
            self.next_sequence[side] = sequence
            self.totals[side + 2] += ahead

    def is_opening(self, side: int) -> bool:
        """Whether this side's packet may hold the server's name or a request. There is room for it to come twice."""
        is_unanswered = self.totals[3 - side] in (0, GO_AHEAD)
        is_early_datagram = not self.next_sequence and side == self.originator and len(self.frames) < OPENING_DATAGRAMS
        return (is_unanswered or is_early_datagram) and sum(map(len, self.frames)) < 2 * OPENING_BYTES

    def is_later_request(self, side: int) -> bool:
        """Counts an HTTP request, and says whether the first packets fail to cover it."""
        if side != self.originator or self.finished:
            return False
        self.requests += 1
        return self.requests > 1 or self.room < 0

    def stop_collecting(self) -> None:
        self.room, self.frames, self.times = -1, [], []

    def finish(self) -> None:
        """No report will follow."""
        self.stop_collecting()
        self.finished, self.later = True, None

    def is_to_group(self) -> bool:
        return is_surely_group(address_in(self.key, 1 - self.originator))

    def is_closed(self) -> bool:
        return self.closed >= _BOTH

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

    def note(self, side: int, marks: int, now: int, sequence: int, acknowledged: int) -> None:
        """Follow the state, for a side's first packet and for every SYN, FIN and RST."""
        bit, other = 1 << side, 2 >> side
        if self.next_sequence and not self.seen & bit:
            self.next_sequence[side] = sequence + bool(marks & SYN)
        if not self.seen & bit and self.seen & other:
            if not self.closed:
                self.deadline = END
            if marks & (SYN | ACK) == SYN and side != self.originator:
                self.originator = side
            if marks & SYN and self.port in _LOGIN_PORTS:
                self.idle = _LOGIN_IDLE
        self.seen |= bit
        if marks & (FIN | ACK | RST) == FIN | ACK and self.seen == _BOTH and not self.closed and self.size():
            # This tells how much both sides have sent, even if the capture lacks some of it.
            self.advance(side, sequence)
            self.advance(1 - side, acknowledged)
        if marks & (FIN | RST) and not self.closed & bit:
            self.closed |= bit | _RESET * bool(marks & RST)
            if marks & RST or self.closed == _BOTH or self.seen != _BOTH:
                self.deadline = now + _LINGER
