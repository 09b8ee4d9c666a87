"""Outlines a capture: when it begins and ends, and who is talking at either end.

Only the packets at the ends are decoded. Those between are stepped over.
"""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from zeekml.errors import CaptureError
from zeekml.sensors.batch import HOUR, TCP
from zeekml.sensors.builtin.keys import REVERSE, keyed
from zeekml.sensors.capture.datagrams import datagrams
from zeekml.sensors.capture.files import Capture, Frames
from zeekml.sensors.headers import ACK, SYN

EDGE_PACKETS = 1000
_TIMED_PACKETS = 32
"""So many packets at an end say when that end is."""
USUAL = 3
"""A pause is usual in a capture that has so many of its length."""

Endpoint = tuple[bytes, int]
_Packet = tuple[Endpoint, Endpoint, int, int, int]
"""Sender, receiver, protocol, TCP flags and sequence number."""


@dataclass(frozen=True)
class Edge:
    """The traffic at one end of a capture."""

    pairs: set[frozenset[bytes]]
    """Hosts that talk to each other."""
    busiest: set[bytes]
    """Hosts that take part in most packets."""
    clients: set[Endpoint]
    """Those whose TCP connections are accepted here."""
    sequences: dict[tuple[Endpoint, Endpoint], int]
    """By sender and receiver, the outermost sequence number of each TCP stream that may reach beyond this end."""


@dataclass(frozen=True)
class Outline:
    path: Path
    first: int
    last: int
    usual_pause: int
    """The longest pause that is usual."""
    link_types: set[int]
    damaged: bool
    head: Edge
    tail: Edge


def outline(path: Path) -> Outline | None:
    """``None`` if the file has no packets or cannot be read. Its scan will say why."""
    try:
        ends = _Ends(path)
        packets = list(_packets(ends))
    except CaptureError:
        return None
    if not ends.times:
        return None
    times = np.concatenate(ends.times)
    head, tail = packets[:EDGE_PACKETS], packets[-EDGE_PACKETS:]
    opened = {frozenset((sender, receiver)) for sender, receiver, _, flags, _ in head if flags & (SYN | ACK) == SYN}
    return Outline(
        path,
        first=int(_without_strays(times[:_TIMED_PACKETS]).min()),
        last=int(_without_strays(times[-_TIMED_PACKETS:]).max()),
        usual_pause=int(ends.longest_pauses[0]),
        link_types=ends.link_types,
        damaged=ends.damaged,
        head=_edge(head[::-1], opened),
        tail=_edge(tail, set()),
    )


class _Ends(Capture):
    """Yields only a capture's first and last frames, and notes the rest in passing."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.times: list[np.ndarray] = []
        self.link_types: set[int] = set()
        self.longest_pauses = np.zeros(USUAL, np.int64)

    def __iter__(self) -> Iterator[Frames]:
        # The very last chunk may hold only a packet or two.
        latest: deque[Frames] = deque(maxlen=2)
        previous = np.zeros(0, np.int64)
        for frames in super().__iter__():
            pauses = np.diff(np.concatenate([previous, frames.time]))
            self.longest_pauses = np.sort(np.concatenate([self.longest_pauses, pauses[pauses < HOUR]]))[-USUAL:]
            self.link_types.update(np.unique(frames.link_type).tolist())
            if not len(previous):
                yield self._sample(frames, slice(EDGE_PACKETS))
            latest.append(frames if len(previous) else _some(frames, slice(EDGE_PACKETS, None)))
            previous = frames.time[-1:]
        yield from (self._sample(frames, slice(-EDGE_PACKETS, None)) for frames in latest if len(frames.time))

    def _sample(self, frames: Frames, rows: slice) -> Frames:
        self.times.append(frames.time[rows].copy())
        return _some(frames, rows)


def _some(frames: Frames, rows: slice) -> Frames:
    return replace(frames, **{name: value[rows] for name, value in vars(frames).items() if name != "buffer"})


def _without_strays(times: np.ndarray) -> np.ndarray:
    """A time is stray if no other is within an hour of it."""
    has_neighbour = (abs(times[:, None] - times) < HOUR).sum(axis=1) > 1
    return times[has_neighbour] if has_neighbour.any() else times


def _packets(capture: Capture) -> Iterator[_Packet]:
    for chunk in datagrams(capture):
        found = keyed(chunk)
        keys = found.keys
        columns = (keys["hosts"], keys["ports"], keys["protocol"], found.marks, found.sequence)
        for hosts, ports, protocol, marks, sequence in zip(*(column.tolist() for column in columns), strict=True):
            one, other = (hosts[0], ports[0]), (hosts[1], ports[1])
            sender, receiver = (other, one) if marks & REVERSE else (one, other)
            yield sender, receiver, protocol, marks & 0xFF if protocol == TCP else 0, sequence


def _edge(packets: list[_Packet], opened: set[frozenset[Endpoint]]) -> Edge:
    """The packet nearest to the end comes last. The connections in ``opened`` do not reach beyond it."""
    pairs: Counter[tuple[bytes, bytes]] = Counter((sender[0], receiver[0]) for sender, receiver, *_ in packets)
    hosts: Counter[bytes] = Counter()
    for pair, count in pairs.items():
        hosts.update(dict.fromkeys(pair, count))
    sequences = {(sender, receiver): number for sender, receiver, protocol, _, number in packets if protocol == TCP}
    return Edge(
        pairs={frozenset(pair) for pair in pairs if all(map(_is_one_host, pair))},
        busiest={host for host, count in hosts.items() if 2 * count > len(packets) and _is_one_host(host)},
        clients={receiver for _, receiver, _, flags, _ in packets if flags & SYN and flags & ACK},
        sequences={ends: number for ends, number in sequences.items() if frozenset(ends) not in opened},
    )


def _is_one_host(address: bytes) -> bool:
    """Multicast, broadcast and unspecified addresses are the same on every network."""
    is_v4 = address.startswith(bytes(10) + b"\xff\xff")
    return 0 < address[12] < 224 if is_v4 else address[0] != 0xFF and any(address)
