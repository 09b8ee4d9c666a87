"""What many of a site's hosts do is ordinary there.

A detector sees only its worker's share of the hosts. So it names the crowds that a signal belongs to, and they are
counted here, where all signals meet.
"""

from msgspec.structs import replace

from zeekml.detectors.signals import ENOUGH, FAINT, Crowd, Signal
from zeekml.incidents.news import Evidence
from zeekml.sensors.batch import DAY
from zeekml.state import Table

MEMORY = 4 * DAY
"""Longer than a weekend."""
MAX_CROWDS = 40_000
MILESTONES = (10, 20, 50, 100)
"""What may be an outbreak is told again when it has so many members."""


class Crowds:
    def __init__(self) -> None:
        self._members = Table(dict[str, int], MEMORY, MAX_CROWDS, lambda members: 3600 * len(members))
        """When each of a crowd's latest members was seen, oldest first."""
        self._speakers = Table(str, DAY, MAX_CROWDS)

    def weigh(self, evidence: Evidence) -> Evidence:
        """The same evidence, but faint if it is one of too many."""
        signal = evidence.signal
        are_large = [self._join(crowd, signal.time) & (not self._speaks_for(crowd, signal)) for crowd in signal.crowds]
        if not are_large:
            return evidence
        return replace(
            evidence, signal=replace(signal, crowds=(), strength=FAINT if any(are_large) else signal.strength)
        )

    def _speaks_for(self, crowd: Crowd, signal: Signal) -> bool:
        """The first member with enough evidence does, until it has been silent for a day."""
        if not crowd.may_be_outbreak or signal.strength < ENOUGH:
            return False
        if self._speakers.get(crowd.name, signal.time) not in (None, crowd.member):
            return False
        self._speakers.put(crowd.name, crowd.member, signal.time)
        return True

    def _join(self, crowd: Crowd, now: int) -> bool:
        before = self._members.get(crowd.name, now) or {}
        others = [(member, seen) for member, seen in before.items() if member != crowd.member and now - seen <= MEMORY]
        kept = MILESTONES[-1] if crowd.may_be_outbreak else crowd.most
        self._members.put(crowd.name, dict([*others[-kept:], (crowd.member, now)]), now)
        has_grown = crowd.may_be_outbreak and crowd.member not in before and len(others) + 1 in MILESTONES
        return len(others) >= crowd.most and not has_grown
