"""Builds packets and conversations, and writes them as pcap."""

import socket
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from zeekml.sensors.batch import ICMP, SECOND, TCP, UDP
from zeekml.sensors.headers import ACK, FIN, PSH, RST, SYN

EPOCH = 1_780_000_000.0
Packet = tuple[float, bytes]
"""Seconds since the start of the capture, and an IP datagram."""
Turn = tuple[int, bytes]
"""Who speaks, 0 for the client and 1 for the server, and what."""


def checksum(data: bytes) -> bytes:
    return (-int.from_bytes(data + bytes(len(data) % 2), "big") % 0xFFFF or 0xFFFF).to_bytes(2, "big")


def datagram(source: str, destination: str, protocol: int, body: bytes, identifier: int = 0) -> bytes:
    """An IPv4 or IPv6 datagram. The checksum of a TCP, UDP or ICMP body is filled in."""
    family = socket.AF_INET6 if ":" in source else socket.AF_INET
    addresses = socket.inet_pton(family, source) + socket.inet_pton(family, destination)
    if at := {TCP: 16, UDP: 6, ICMP: 2}.get(protocol):
        pseudo_header = b"" if protocol == ICMP else addresses + struct.pack("!HH", protocol, len(body))
        body = body[:at] + checksum(pseudo_header + body) + body[at + 2 :]
    if family == socket.AF_INET6:
        return struct.pack("!IHBB", 6 << 28, len(body), protocol, 64) + addresses + body
    start = struct.pack("!BBHHHBB", 0x45, 0, 20 + len(body), identifier, 0, 64, protocol)
    return start + checksum(start + addresses) + addresses + body


def tcp(
    source: tuple[str, int],
    destination: tuple[str, int],
    flags: int,
    sequence: int = 0,
    acknowledged: int = 0,
    payload: bytes = b"",
    window: int = 64240,
    options: int = 0,
) -> bytes:
    """``options`` is their length in bytes."""
    numbers = sequence & 0xFFFFFFFF, acknowledged & 0xFFFFFFFF, 20 + options << 2, flags, window
    header = struct.pack("!HHIIBBH4x", source[1], destination[1], *numbers) + b"\x01" * options
    return datagram(source[0], destination[0], TCP, header + payload)


def udp(source: tuple[str, int], destination: tuple[str, int], payload: bytes = b"") -> bytes:
    header = struct.pack("!HHH2x", source[1], destination[1], 8 + len(payload))
    return datagram(source[0], destination[0], UDP, header + payload)


def icmp(source: str, destination: str, kind: int, code: int = 0, payload: bytes = b"") -> bytes:
    return datagram(source, destination, ICMP, bytes([kind, code, 0, 0, 0, 1, 0, 1]) + payload)


@dataclass(frozen=True)
class Stack:
    """How a host's TCP looks."""

    window: int = 64240
    syn_options: int = 20
    options: int = 12

    @classmethod
    def random(cls, rng: Random) -> "Stack":
        window = rng.choice((5840, 8192, 14600, 16384, 29200, 64240, 65160, 65535))
        return cls(window, *rng.choice(((20, 12), (24, 12), (12, 0), (8, 0), (4, 0))))


@dataclass(frozen=True)
class Route:
    """The way between a client and a server."""

    round_trip: float = 0.02
    think: float = 0.01
    """Between hearing and answering."""
    segment: int = 1448
    stacks: tuple[Stack, Stack] = field(default=(Stack(), Stack()))

    @classmethod
    def random(cls, rng: Random) -> "Route":
        round_trip, think = 10 ** rng.uniform(-3.8, -0.5), 10 ** rng.uniform(-3.5, -0.5)
        return cls(round_trip, think, rng.choice((1360, 1448, 1460)), (Stack.random(rng), Stack.random(rng)))


def conversation(
    start: float,
    client: tuple[str, int],
    server: tuple[str, int],
    turns: Sequence[Turn],
    route: Route | None = None,
    close: int = FIN,
    sequences: tuple[int, int] = (1000, 5000),
) -> list[Packet]:
    """A TCP connection as seen near the client. ``close`` is FIN, RST, or 0 to leave it open."""
    route = route or Route()
    ends, next_byte, packets, now = (client, server), list(sequences), [], start

    def send(side: int, flags: int, delay: float, payload: bytes = b"") -> None:
        nonlocal now
        now += delay
        stack = route.stacks[side]
        options = stack.syn_options if flags & SYN else stack.options
        acknowledged = next_byte[1 - side] if flags & ACK else 0
        segment = tcp(ends[side], ends[1 - side], flags, next_byte[side], acknowledged, payload, stack.window, options)
        packets.append((now, segment))
        next_byte[side] += len(payload) + bool(flags & (SYN | FIN))

    send(0, SYN, 0)
    send(1, SYN | ACK, route.round_trip)
    send(0, ACK, 5e-5)
    for side, payload in turns:
        for at in range(0, len(payload), route.segment):
            last = at + route.segment >= len(payload)
            delay = 2e-5 if at else route.think if packets[3:] or side else 2e-4
            send(side, ACK | PSH * last, delay, payload[at : at + route.segment])
            if last or at // route.segment % 2:
                send(1 - side, ACK, 5e-5 if side else route.round_trip)
    if close:
        send(0, close | ACK, route.think)
    if close == FIN:
        send(1, FIN | ACK, route.round_trip)
        send(0, ACK, 5e-5)
    return packets


def exchange(
    start: float, client: tuple[str, int], server: tuple[str, int], turns: Sequence[Turn], round_trip: float = 0.02
) -> list[Packet]:
    """The same over UDP."""
    ends = client, server
    return [
        (start + index * round_trip, udp(ends[side], ends[1 - side], payload))
        for index, (side, payload) in enumerate(turns)
    ]


def refused(start: float, client: tuple[str, int], server: tuple[str, int], round_trip: float) -> Packet:
    return start + round_trip, tcp(server, client, RST | ACK, acknowledged=1001, window=0)


def ethernet(packet: bytes) -> bytes:
    return (
        b"\x02\x00\x00\x00\x00\x01\x02\x00\x00\x00\x00\x02"
        + (b"\x86\xdd" if packet[0] >> 4 == 6 else b"\x08\x00")
        + packet
    )


def write_frames(
    path: Path, frames: Iterable[Packet], link_type: int = 1, length_on_wire: Callable[[bytes], int] = len
) -> Path:
    """Write frames as they are, in the order given."""
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 262_144, link_type))
        for time, frame in frames:
            stamp = divmod(round(EPOCH * SECOND) + round(time * SECOND), SECOND)
            file.write(struct.pack("<IIII", *stamp, len(frame), length_on_wire(frame)) + frame)
    return path


def write_pcap(path: Path, packets: Iterable[Packet]) -> Path:
    """Write datagrams in time order, in Ethernet frames."""
    return write_frames(path, ((time, ethernet(packet)) for time, packet in sorted(packets, key=lambda p: p[0])))
