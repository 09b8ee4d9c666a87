"""Counts an incident's connections in bounded memory."""

import hashlib
import math
from collections import Counter
from collections.abc import Mapping

import msgspec

from zeekml.incidents.phrases import Spread
from zeekml.sensors.batch import END

MAX_NAMED = 1024
_BITS = 1 << 19


class Distinct(msgspec.Struct):
    """Counts by name. Beyond ``MAX_NAMED`` names it keeps the commonest, and estimates how many there were.

    Each name then sets one bit of a bitmap, and the share of clear bits gives their number. That is within a few
    tenths of a percent for up to two million.
    """

    counts: dict[str, int] = {}
    bitmap: bytearray | None = None

    def add(self, counts: Mapping[str, int]) -> None:
        for name, count in counts.items():
            self.counts[name] = self.counts.get(name, 0) + count
        if self.bitmap is None and len(self.counts) > MAX_NAMED:
            self.bitmap, counts = bytearray(_BITS // 8), self.counts
        if self.bitmap is not None:
            for name in counts:
                bit = int.from_bytes(hashlib.blake2s(name.encode(), digest_size=4).digest(), "big") % _BITS
                self.bitmap[bit >> 3] |= 1 << (bit & 7)
        if len(self.counts) > MAX_NAMED:
            self.counts = dict(Counter(self.counts).most_common(MAX_NAMED // 2))

    def number(self) -> int:
        if self.bitmap is None:
            return len(self.counts)
        clear = _BITS - int.from_bytes(self.bitmap, "big").bit_count()
        return round(_BITS * math.log(_BITS / max(clear, 1)))

    def commonest(self, most: int) -> list[str]:
        return sorted(self.counts, key=lambda name: (-self.counts[name], len(name), name))[:most]

    def size(self) -> int:
        return len(self.counts) if self.bitmap is None else 2 * MAX_NAMED


class Totals(msgspec.Struct):
    connections: int = 0
    packets: int = 0
    orig_bytes: int = 0
    resp_bytes: int = 0
    silent: int = 0
    reset: int = 0
    first: int = END
    """When the first connection began."""
    last: int = 0
    """The time of the latest packet."""
    sources: Distinct = msgspec.field(default_factory=Distinct)
    targets: Distinct = msgspec.field(default_factory=Distinct)
    """Behind a resolver or a proxy, the target is the name that was asked for."""
    ports: Distinct = msgspec.field(default_factory=Distinct)

    def add(self, more: "Totals") -> None:
        """``more`` still has all of its names."""
        self.connections += more.connections
        self.packets += more.packets
        self.orig_bytes += more.orig_bytes
        self.resp_bytes += more.resp_bytes
        self.silent += more.silent
        self.reset += more.reset
        self.first, self.last = min(self.first, more.first), max(self.last, more.last)
        self.sources.add(more.sources.counts)
        self.targets.add(more.targets.counts)
        self.ports.add(more.ports.counts)

    def size(self) -> int:
        return self.sources.size() + self.targets.size() + self.ports.size()

    def spread(self) -> Spread:
        sources, targets, ports = (
            min(distinct.number(), self.connections) for distinct in (self.sources, self.targets, self.ports)
        )
        return Spread(
            connections=self.connections,
            sources=sources,
            targets=targets,
            ports=ports,
            main_port="".join(self.ports.commonest(1)),
            duration=max(self.last - self.first, 0),
            silent=self.silent,
            reset=self.reset,
        )
