"""A TCP connection that is a tunnel between two relays, as its first packets show."""

import re
from typing import NamedTuple

import numpy as np

from zeekml.detectors.base import Detector
from zeekml.detectors.servers import FEW_HOSTS
from zeekml.detectors.signals import ENOUGH, Crowd, Signal
from zeekml.features.arrays import run_starts
from zeekml.features.extract import Features
from zeekml.features.packets import Packets
from zeekml.features.protocols.service import Service
from zeekml.sensors.batch import SESSION

TOKEN_BYTES = 8, 64
"""The least and the most of a secret that two relays greet each other with."""
LONGEST_FIRST_TURN = 4
"""The responder's first packet comes behind at most so many of the originator's."""

_CLIENTS = {
    "a web client": ((b"GET ", b"POST", b"PUT ", b"HEAD", b"CONN"), rb"[A-Z]{3,7} \S+ HTTP/1\.[01]\r\n"),
    "an RDP client": ((b"\x03\x00\x00",), rb"\x03\x00\x00..\xe0\x00\x00\x00\x00\x00(?:Cookie: |\x01.\x08\x00)"),
}
"""What only the side that opens a connection says: how it begins, and the pattern."""
_STARTS = np.array([int.from_bytes(start[:3], "big") for starts, _ in _CLIENTS.values() for start in starts])
_OPENINGS = {who: re.compile(pattern, re.DOTALL) for who, (_, pattern) in _CLIENTS.items()}
_MAY_TURN_ROUND = re.compile(rb"[A-Z_]{3,14} \S+ (?:HTTP|RTSP|SIP)/")
"""AirPlay and its like agree in the open to swap roles."""
_DIGEST = re.compile(rb"[0-9a-f]{16,}|[0-9A-F]{16,}")


class _Said(NamedTuple):
    by_originator: list[bytes]
    by_responder: list[bytes]


class RelayDetector(Detector):
    name = "relays"

    def observe(self, features: Features) -> None:
        packets = features.packets
        is_whole = features.batch.has(SESSION) & packets.opened & ~packets.swapped
        rows = np.flatnonzero((packets.payload_captured >= TOKEN_BYTES[0]) & is_whole[packets.connection])
        for report in _suspects(packets, rows).tolist():
            said = _said_in(packets, report)
            if how := _backwards(said) or _shared_secret(said):
                source, target = features.hosts[2 * report : 2 * report + 2]
                crowd = Crowd(f"relays to {target}", source, FEW_HOSTS, is_of_server=True)
                fields = {"label": "tunnel", "strength": ENOUGH, "facts": {"how": how}, "crowds": (crowd,)}
                self.report(Signal.about(features, report, Service(), **fields))

    @staticmethod
    def describe(signal: Signal) -> str:
        return str(signal.facts["how"])


def _suspects(packets: Packets, rows: np.ndarray) -> np.ndarray:
    """The reports in which the responder begins like a client, or both ends begin alike."""
    connection, backward, length = packets.connection[rows], packets.backward[rows], packets.payload_length[rows]
    word = packets.buffer.u32(packets.payload_start[rows])
    like_client = connection[backward & np.isin(word >> 8, _STARTS)]
    first = run_starts(connection)
    first = first[length[first] <= TOKEN_BYTES[1], None]
    later = np.minimum(first + 1 + np.arange(LONGEST_FIRST_TURN), len(rows) - 1)
    is_echo = (connection[later] == connection[first]) & (backward[later] != backward[first])
    is_echo &= (word[later] == word[first]) & (length[later] == length[first])
    return np.union1d(like_client, connection[first[is_echo.any(axis=1), 0]])


def _said_in(packets: Packets, report: int) -> _Said:
    said = _Said([], [])
    for row in range(*np.searchsorted(packets.connection, [report, report + 1])):
        if packets.payload_length[row]:
            start = packets.payload_start[row]
            said[int(packets.backward[row])].append(packets.buffer.data[start : start + packets.payload_captured[row]])
    return said


def _backwards(said: _Said) -> str | None:
    """A relay inside a firewall calls out, and the clients come in through that connection."""
    if said.by_originator and _MAY_TURN_ROUND.match(said.by_originator[0]):
        return None
    for who, opening in _OPENINGS.items():
        if any(map(opening.match, said.by_responder)):
            return f"the end that accepted the connection speaks as {who}"
    return None


def _shared_secret(said: _Said) -> str | None:
    """Relays check their password so. Other programs that greet alike name a protocol, and an echo goes on alike."""
    if min(map(len, said)) < 2 or said.by_originator[0] != said.by_responder[0]:
        return None
    token, *rest = said.by_originator
    is_random = not token.isascii() and token.count(0) <= len(token) / 8 and len(set(token)) >= len(token) * 3 / 4
    is_secret = len(token) >= TOKEN_BYTES[0] and (is_random or _DIGEST.fullmatch(token))
    is_echo = b"".join(rest).startswith(b"".join(said.by_responder[1:]))
    return f"both ends opened with the same secret of {len(token)} bytes" if is_secret and not is_echo else None
