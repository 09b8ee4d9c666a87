"""Writes captures to measure on. They go to files only."""

import argparse
import heapq
from collections.abc import Iterator
from pathlib import Path
from random import Random

from training.traffic import text
from training.traffic.packets import Packet, Route, conversation, ethernet, tcp, write_frames
from zeekml.sensors.batch import SECOND
from zeekml.sensors.capture.datagrams import datagrams
from zeekml.sensors.capture.files import Capture
from zeekml.sensors.capture.find import find_captures
from zeekml.sensors.headers import SYN


def bulk(count: int) -> Iterator[Packet]:
    """Downloads of 3 MB, one after the other."""
    body = Random(0).randbytes(3_000_000)
    turns = [
        (0, b"GET /file HTTP/1.1\r\nHost: example.org\r\n\r\n"),
        (1, b"HTTP/1.1 200 OK\r\nContent-Length: 3000000\r\n\r\n" + body),
    ]
    for number in range(count):
        yield from conversation(number, ("10.0.0.1", 1024 + number), ("10.0.0.2", 80), turns, Route(1e-4, 1e-4))


def flood(count: int) -> Iterator[Packet]:
    """One SYN per connection, 10,000 a second from a million addresses."""
    for number in range(count):
        host = number * 7919 % 1_000_000
        source = f"11.{host >> 16}.{host >> 8 & 255}.{host & 255}", 1024 + number % 60_000
        yield number / 10_000, tcp(source, ("10.0.0.2", 80), SYN, number)


def mixed(folder: Path, copies: int) -> Iterator[Packet]:
    """The captures of a folder as one busy network: each starts within a minute, with IPv4 addresses of its own."""
    captures = [list(packets_of(path)) for path in find_captures([folder])]
    rng = Random(0)

    def moved(packets: list[Packet], start: float) -> Iterator[Packet]:
        shift = bytes(map(int, text.address(rng).split(".")[:2]))
        for time, packet in packets:
            ends = (shift + packet[at + 2 : at + 4] if packet[at] < 224 else packet[at : at + 4] for at in (12, 16))
            yield start + time, packet[:12] + b"".join(ends) + packet[20:] if packet[0] >> 4 == 4 else packet

    parts = [moved(packets, 60 * (copy + rng.random())) for copy in range(copies) for packets in captures]
    return heapq.merge(*parts, key=lambda packet: packet[0])


def packets_of(path: Path) -> Iterator[Packet]:
    first = None
    for chunk in datagrams(Capture(path)):
        for time, start, end in zip(
            chunk.frames.time[chunk.frame].tolist(), chunk.start, chunk.captured_end, strict=True
        ):
            first = first or time
            yield max(time - first, 0) / SECOND, chunk.buffer.data[start:end]


def write(path: Path, packets: Iterator[Packet]) -> Path:
    return write_frames(path, ((time, ethernet(packet)) for time, packet in packets), length_on_wire=_length_on_wire)


def _length_on_wire(frame: bytes) -> int:
    """By the IP header, so that a packet that its capture cut short is still a possible one."""
    at, before = (18, 54) if frame[14] >> 4 == 6 else (16, 14)
    return max(len(frame), before + int.from_bytes(frame[at : at + 2], "big"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.make", description=__doc__)
    parser.add_argument("kind", choices=("bulk", "flood", "mixed"))
    parser.add_argument("count", type=int, help="downloads, connections, or copies of the folder")
    parser.add_argument("out", type=Path)
    parser.add_argument("--folder", type=Path, default=Path(), help="for mixed: whole captures of ordinary traffic")
    given = parser.parse_args()
    write(
        given.out,
        mixed(given.folder, given.count)
        if given.kind == "mixed"
        else {"bulk": bulk, "flood": flood}[given.kind](given.count),
    )
