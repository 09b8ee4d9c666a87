"""One incident: the evidence about a host, its totals, and what has been told of it."""

from collections import Counter
from functools import cache
from typing import TYPE_CHECKING

import msgspec

from zeekml.detectors.signals import ENOUGH, SOURCE, TARGET, Signal
from zeekml.incidents.cover import Cover, add_cover
from zeekml.incidents.kinds import BY_NUMBER
from zeekml.incidents.news import Evidence, Growth
from zeekml.incidents.totals import Totals
from zeekml.sensors.batch import MINUTE, SECOND

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

LAPSE = 10 * MINUTE
"""A detector's weak evidence no longer adds up once it has had nothing to say about the host for this long."""
SAME_START = 10 * SECOND
MAX_FINDINGS = 256
MAX_NAMES = 64
EXAMPLES = 5

ALL = ""
"""In place of a kind of attack, for the totals over all of them."""


class Finding(msgspec.Struct):
    """What one detector says about one kind of attack on one server or victim."""

    strongest: Evidence
    subject: str
    weight: float
    """The strength, unless it has lapsed."""
    connections: int = 0
    """By the detector's own count."""
    is_told: bool = False
    """A notice has gone out since it became strong."""

    @property
    def signal(self) -> Signal:
        return self.strongest.signal

    def repeats(self, other: "Finding") -> bool:
        """Whether this is only another detector's view of the same scan, flood or guessing, by whatever label."""
        one, two = self.signal, other.signal
        if one.detector == two.detector or one.kind not in BY_NUMBER or two.kind not in BY_NUMBER:
            return False
        is_same_target = self.subject == other.subject or not (self.subject and other.subject)
        return is_same_target and (one.kind == two.kind or abs(one.first_ts - two.first_ts) <= SAME_START)


class Incident(msgspec.Struct, kw_only=True):
    id: str
    key: str
    host: str | None
    """None for the site's background, which has many."""
    role: str
    opened: int
    last_signal: int
    last_seen: int
    """The latest of that, the latest packet, and when a slow attack is next due."""

    findings: dict[str, Finding] = {}
    last_by_detector: dict[str, int] = {}
    totals: dict[str, dict[str, Totals]] = {}
    """By the role of the host whose connections were counted, and by kind of attack."""
    covers: dict[str, Cover] = {}
    uids: list[str] = []
    clients: list[str] = []

    severity: str | None = None
    """As last logged."""
    notices: int = 0
    held_back: int = 0
    """Of those notices, by the budget."""
    told_kinds: set[str] = set()
    quiet_until: int = 0
    due: int | None = None
    """When it is next looked at for something to tell."""

    def add_evidence(self, evidence: Evidence) -> None:
        signal = evidence.signal
        if signal.time - self.last_by_detector.get(signal.detector, signal.time) > LAPSE:
            for finding in self.findings.values():
                if finding.signal.detector == signal.detector and finding.weight < ENOUGH:
                    finding.weight = 0
        self.last_by_detector[signal.detector] = signal.time
        self.last_signal = max(self.last_signal, signal.time)
        self.last_seen = max(self.last_seen, signal.time + signal.next_within)
        add_cover(self.covers, signal, evidence.cover)
        self.uids += [uid for uid in signal.uids if uid not in self.uids][: EXAMPLES - len(self.uids)]
        if signal.client and signal.client not in self.clients and len(self.clients) < MAX_NAMES:
            self.clients.append(signal.client)

        # An incident about a victim, or about the background, has one subject however many take part.
        subject = subject_of(signal) if self.role == SOURCE else ""
        name = f"{signal.detector} {signal.kind} {subject}"
        if name not in self.findings and len(self.findings) >= MAX_FINDINGS:
            self._drop_weakest()
        finding = self.findings.setdefault(name, Finding(evidence, subject, signal.strength))
        # Both ends of a flood report its connections.
        finding.connections += signal.connections * (signal.role == self.role)
        if signal.strength > finding.weight:
            finding.strongest, finding.weight = evidence, signal.strength

    def _drop_weakest(self) -> None:
        """Of the kind that has the most, so that a thousand servers do not push the one scan out."""
        kind = Counter(finding.signal.kind for finding in self.findings.values()).most_common(1)[0][0]
        weights = {name: finding.weight for name, finding in self.findings.items() if finding.signal.kind == kind}
        del self.findings[min(weights, key=weights.__getitem__)]

    def add_growth(self, growth: Growth) -> None:
        by_kind = self.totals.setdefault(growth.origin.role, {})
        for kind in (ALL, growth.origin.kind):
            by_kind.setdefault(kind, Totals()).add(growth.totals)
        self.last_seen = max(self.last_seen, growth.totals.last)

    def totals_of(self, kind: str) -> Totals:
        """A flood may be counted both at its victim and at some of its sources, so the fuller count stands."""
        counts = [self.totals.get(role, {}).get(kind) for role in (SOURCE, TARGET)]
        return max(filter(None, counts), key=lambda totals: totals.connections, default=Totals())

    def ranked(self) -> list[Finding]:
        """Strongest first."""
        return sorted(self.findings.values(), key=lambda finding: (-finding.weight, -finding.signal.strength))

    def size(self) -> int:
        counted = sum(totals.size() for by_kind in self.totals.values() for totals in by_kind.values())
        return 20 * len(self.findings) + counted


def subject_of(signal: Signal) -> str:
    """The server or the victim. All lookups below one registered domain ask the same server."""
    if signal.server and signal.facts.get("service") == "dns":
        return _public_suffixes().privatesuffix(signal.server) or signal.server
    return signal.server or signal.peer or ""


@cache
def _public_suffixes() -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()
