"""What the scenes are made of."""

import socket
from collections.abc import Callable, Iterator
from random import Random

from training.traffic import messages, text
from training.traffic.packets import Packet, Route, Turn, conversation, exchange, tcp
from zeekml.features.facts.name import name_facts
from zeekml.features.name_lists import UNLISTED
from zeekml.sensors.headers import ACK, PSH

Scene = Callable[[Random, str], list[Packet]]
"""Takes the address of the host that it is about."""

RESOLVER, PROXY = "10.99.0.53", "10.99.0.8"
_LONGEST_RECORD = 1 << 14
_ROUTE = Route(segment=60_000)
"""A host that leaves segmenting to its network card, so that an upload takes few packets."""


def unlisted_domain(rng: Random) -> str:
    """Plain words, so that only behaviour can give it away."""
    while True:
        domain = f"{text.words(rng, 3, 3, '')}.{rng.choice(('com', 'net', 'org', 'de'))}"
        if name_facts(domain).rank == UNLISTED:
            return domain


def outside_address(rng: Random) -> str:
    return f"{rng.randint(11, 99)}.{rng.randrange(256)}.{rng.randrange(256)}.{rng.randint(1, 254)}"


def neighbour(number: int) -> str:
    """Another host of the site."""
    return f"10.98.{number // 250}.{number % 250 + 1}"


def beats(rng: Random, period: float, count: int, jitter: float = 0, missed: float = 0) -> Iterator[float]:
    """Each sleep is up to the share ``jitter`` longer or shorter, and the share ``missed`` of the beats is left out."""
    time = rng.uniform(0, min(period, 60))
    for _ in range(count):
        if rng.random() >= missed:
            yield time
        time += period * rng.uniform(1 - jitter, 1 + jitter)


def tls(rng: Random, name: str | None, said: int, heard: int) -> list[Turn]:
    """A handshake that Zeek accepts, and one record each way."""
    extensions = b"\0\0" + _sized(_sized(b"\0" + _sized(name.encode()))) if name else b""
    extensions += b"\0\x10" + _sized(_sized(b"\x08http/1.1")) + b"\0\x2b" + _sized(b"\2\3\4")
    hello = _hello(rng, 1, _sized(b"\x13\1\x13\2\x13\3") + b"\1\0" + _sized(extensions))
    answer = _hello(rng, 2, b"\x13\1\0" + _sized(b"\0\x2b" + _sized(b"\3\4")))
    return [(0, hello), (1, answer + record(rng, 1500)), (0, record(rng, said)), (1, record(rng, heard))]


def _hello(rng: Random, kind: int, rest: bytes) -> bytes:
    return b"\x16\3\3" + _sized(bytes([kind, 0]) + _sized(b"\3\3" + rng.randbytes(32) + b"\0" + rest))


def _sized(data: bytes) -> bytes:
    return len(data).to_bytes(2, "big") + data


def record(rng: Random, size: int) -> bytes:
    """Or several, as a record holds at most 16 KiB."""
    pieces = (min(size - at, _LONGEST_RECORD) for at in range(0, size, _LONGEST_RECORD))
    return b"".join(b"\x17\3\3" + _sized(rng.randbytes(piece)) for piece in pieces)


def connection(rng: Random, time: float, host: str, server: tuple[str, int], turns: list[Turn]) -> list[Packet]:
    sequences = rng.getrandbits(32), rng.getrandbits(32)
    return conversation(time, (host, text.ephemeral_port(rng)), server, turns, _ROUTE, sequences=sequences)


def held_open(
    rng: Random, host: str, server: tuple[str, int], opening: list[Turn], later: list[tuple[float, bytes, bytes]]
) -> list[Packet]:
    """One connection. ``later`` has the time, the message and the answer of each exchange after the opening."""
    ends = (host, text.ephemeral_port(rng)), server
    packets = conversation(0, *ends, opening, close=0, sequences=(0, 0))
    sent = [1 + sum(len(payload) for speaker, payload in opening if speaker == side) for side in (0, 1)]
    for time, *payloads in later:
        for turn, payload in enumerate((*payloads, b"")):
            side, flags = turn % 2, ACK | PSH * bool(payload)
            segment = tcp(ends[side], ends[1 - side], flags, sent[side], sent[1 - side], payload)
            packets.append((1 + time + 0.02 * turn, segment))
            sent[side] += len(payload)
    return packets


def lookup(
    rng: Random, time: float, host: str, name: str, address: str | None = None, resolver: str = RESOLVER
) -> list[Packet]:
    """Without an address, the name does not exist."""
    turns = messages.lookup(rng, name, messages.A, [socket.inet_aton(address)] if address else None)
    return datagrams(rng, time, host, (resolver, 53), turns)


def datagrams(rng: Random, time: float, host: str, server: tuple[str, int], turns: list[Turn]) -> list[Packet]:
    return exchange(time, (host, text.ephemeral_port(rng)), server, turns)
