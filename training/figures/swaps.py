"""Rewrites captures so that something incidental changes. A model without shortcuts notices as much as before."""

import re
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from random import Random

from training.traffic.packets import Packet, write_frames
from zeekml.sensors.batch import SECOND, TCP
from zeekml.sensors.capture.datagrams import datagrams
from zeekml.sensors.capture.files import Capture

NEW_AGENT = (
    b"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"
)
OLD_AGENT = b"Mozilla/4.0 (compatible; MSIE 7.0; Windows NT 5.1)"
MORE_DELAY = 0.075
"""Each way, in seconds."""
LOST = 0.05

_RAW_IP = 101
_AGENT = re.compile(rb"(?<=\nUser-Agent: )Mozilla/[45]\.0 \([^\r\n]*(?=\r)")
_HTTP_YEAR = re.compile(rb"(?<=\d\d[ -][A-Z][a-z]{2}[ -])\d{4}(?= \d\d:)")
_CERTIFICATE_YEAR = re.compile(rb"(?<=\x17\x0d)[0-3]\d(?=\d{10}Z)")

Swap = Callable[[list[Packet]], Iterator[Packet]]


def _tcp_at(datagram: bytes) -> int:
    """Where the TCP header begins in an IPv4 datagram, or 0."""
    at = (datagram[0] & 15) * 4
    return at if datagram[0] >> 4 == 4 and datagram[9] == TCP and len(datagram) >= at + 20 else 0


def _directions(datagram: bytes, at: int) -> tuple[bytes, bytes]:
    """Names for the packet's own direction of its connection, and for the other."""
    source, target = datagram[12:16] + datagram[at : at + 2], datagram[16:20] + datagram[at + 2 : at + 4]
    return source + target, target + source


def _grow(datagram: bytearray, by: int) -> None:
    struct.pack_into("!H", datagram, 2, min(int.from_bytes(datagram[2:4], "big") + by, 0xFFFF))


def _with_agent(agent: bytes, packets: list[Packet]) -> Iterator[Packet]:
    """All later bytes of the stream move with the change of length."""
    moves: dict[bytes, dict[int, int]] = defaultdict(dict)
    for time, datagram in packets:
        if at := _tcp_at(datagram):
            numbers, directions = struct.unpack_from("!II", datagram, at + 4), _directions(datagram, at)
            changed = bytearray(_AGENT.sub(agent, datagram))
            moved = (
                (number + sum(by for start, by in moves[direction].items() if start < number)) % (1 << 32)
                for number, direction in zip(numbers, directions, strict=True)
            )
            struct.pack_into("!II", changed, at + 4, *moved)
            if growth := len(changed) - len(datagram):
                moves[directions[0]][numbers[0]] = growth
                _grow(changed, growth)
            datagram = bytes(changed)
        yield time, datagram


def _other_system(packets: list[Packet]) -> Iterator[Packet]:
    """Who sends TCP options, as Linux does, gets Windows' window and TTL and loses them; and the other way round."""
    for time, datagram in packets:
        if at := _tcp_at(datagram):
            options = (datagram[at + 12] >> 4) * 4 - 20
            new_options, window, lifetime = (0, 8192, 128) if options > 0 else (12, 29200, 64)
            changed = bytearray(datagram[: at + 20] + b"\1" * new_options + datagram[at + 20 + options :])
            changed[8], changed[at + 12] = lifetime, (20 + new_options) << 2
            struct.pack_into("!H", changed, at + 14, window)
            _grow(changed, new_options - options)
            datagram = bytes(changed)
        yield time, datagram


def _farther(packets: list[Packet]) -> Iterator[Packet]:
    """Each time that the other side has its turn, the rest of the connection comes later."""
    last_turn: dict[bytes, tuple[bytes, float]] = {}
    for time, datagram in packets:
        if at := _tcp_at(datagram):
            directions = _directions(datagram, at)
            direction, delay = last_turn.get(min(directions), (directions[0], 0.0))
            # Acknowledgements of a long transfer do not hold it up.
            delay = min(delay + MORE_DELAY * (direction != directions[0]), 8 * MORE_DELAY)
            last_turn[min(directions)] = directions[0], delay
            time += delay
        yield time, datagram


def _later_year(packets: list[Packet]) -> Iterator[Packet]:
    for time, datagram in packets:
        dated = _HTTP_YEAR.sub(b"2030", datagram)
        yield time, _CERTIFICATE_YEAR.sub(lambda year: b"%d" % (int(year[0]) + 10), dated)


def _twice(packets: list[Packet]) -> Iterator[Packet]:
    """Too late to count as a copy, and for TCP a retransmission."""
    for time, datagram in packets:
        yield time, datagram
        yield time + (0.1 if _tcp_at(datagram) else 0.0001), datagram


def _lossy(packets: list[Packet]) -> Iterator[Packet]:
    rng = Random(len(packets))
    return (packet for packet in packets if rng.random() >= LOST)


SWAPS: dict[str, Swap] = {
    "every browser's user agent is a new Chrome's": partial(_with_agent, NEW_AGENT),
    "every browser's user agent is an old Internet Explorer's": partial(_with_agent, OLD_AGENT),
    "the other system's TCP window, options and TTL": _other_system,
    "round trips take 150 ms longer": _farther,
    "dates and certificates are of a later year": _later_year,
    "every packet comes twice": _twice,
    "one packet in twenty is lost": _lossy,
}


def read_packets(path: Path) -> list[Packet]:
    """The innermost IP datagrams as captured, timed from the first."""
    packets = []
    for chunk in datagrams(Capture(path)):
        inner = chunk.carrier == 0
        columns = chunk.frames.time[chunk.frame[inner]], chunk.start[inner], chunk.captured_end[inner]
        rows = zip(*(column.tolist() for column in columns), strict=True)
        packets += [(time / SECOND, chunk.buffer.data[start:end]) for time, start, end in rows if end - start >= 20]
    return [(time - packets[0][0], datagram) for time, datagram in packets]


def write_swapped(packets: list[Packet], swap: Swap, path: Path) -> Path:
    return write_frames(path, sorted(swap(packets), key=lambda packet: packet[0]), _RAW_IP, _length_on_wire)


def _length_on_wire(datagram: bytes) -> int:
    is_v6 = datagram[0] >> 4 == 6
    return max(len(datagram), int.from_bytes(datagram[4:6] if is_v6 else datagram[2:4], "big") + 40 * is_v6)
