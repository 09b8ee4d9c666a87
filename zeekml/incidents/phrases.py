"""Numbers in an analyst's words."""

from collections.abc import Sequence
from typing import NamedTuple

from zeekml.sensors.batch import HOUR, MINUTE, SECOND

NAME = "name"
"""What a lookup is for. Its port and its peer are only the resolver's."""


def counted(count: int, what: str) -> str:
    return f"{count:,} {what}{'s' * (count != 1)}"


def listed(names: Sequence[str], most: int) -> str:
    """For example: a, b and 3 more."""
    shown = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def how_long(duration: int) -> str:
    if duration >= 2 * HOUR:
        return f"{duration / HOUR:.1f} h"
    if duration >= 10 * MINUTE:
        return f"{duration / MINUTE:.0f} min"
    return f"{duration / SECOND:.{0 if duration >= 10 * SECOND else 2}f} s"


class Spread(NamedTuple):
    """Some connections, in numbers."""

    connections: int
    sources: int
    targets: int
    ports: int
    main_port: str
    duration: int
    silent: int
    reset: int

    def in_words(self, target: str = "host") -> str:
        """For example: 224 connections to 224 ports on one host in 0.40 s, none answered."""
        origin = f" from {self.sources:,} hosts" if self.sources > 1 else ""
        where = f"one {target}" if self.targets == 1 else counted(self.targets, target)
        if target == NAME:
            where = f"for {where}"
        elif self.ports > 1:
            where = f"to {self.ports:,} ports on {where}"
        elif "/" in self.main_port:
            where = f"to port {self.main_port.partition('/')[0]} on {where}"
        else:
            where = f"to {where}"
        connections = counted(self.connections, "connection")
        return f"{connections}{origin} {where} in {how_long(self.duration)}, {self._outcome()}"

    def _outcome(self) -> str:
        if self.silent == self.connections:
            return "none answered"
        if self.reset == self.connections:
            return "all reset"
        counts = {"unanswered": self.silent, "reset": self.reset}
        return " and ".join(f"{count:,} {what}" for what, count in counts.items() if count) or "all answered"
