"""An incident with the evidence behind it, and what higher thresholds would make of it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from zeekml.detectors.session import strength
from zeekml.detectors.signals import ENOUGH, TARGET, Signal
from zeekml.evaluation.notices import rejudged
from zeekml.incidents.kinds import SCAN
from zeekml.incidents.news import Evidence
from zeekml.incidents.severity import HIGH, LOW, MEDIUM, SEVERITIES
from zeekml.output.rows import IncidentRow, Signed
from zeekml.scoring.metadata import KINDS
from zeekml.sensors.batch import SECOND
from zeekml.site.by_server import USUAL
from zeekml.site.hosts import on_vlan, vlan_name
from zeekml.site.networks import INBOUND

SESSION, WINDOW = KINDS
CHECK_IN = "beacon"
"""Its detector takes a session's score near the threshold as a sign, so a higher one can weaken it."""
_SLACK = SECOND
"""Logs may round their times."""


class Thresholds(NamedTuple):
    session: float
    window: float


class Fate(NamedTuple):
    notices: int
    """At most."""
    severity: str
    """As far as can be told."""
    is_sure: bool
    """It is certain to raise a notice still."""


@dataclass
class Case:
    row: IncidentRow
    notices: int
    in_force: Thresholds
    is_from_logs: bool = False
    """Logs do not tell how the site's memory weighed each score."""
    evidence: list[Evidence] = field(default_factory=list)
    """From a capture, all of it. From logs, only the session model's."""
    scores: dict[str, list[float]] = field(default_factory=lambda: {kind: [] for kind in KINDS})
    """By kind of model: those that were flagged."""
    _fates: dict[Thresholds, Fate] = field(default_factory=dict)

    def add(self, evidence: Evidence) -> None:
        self.evidence.append(evidence)
        if evidence.signal.detector in KINDS:
            self.scores[evidence.signal.detector].append(evidence.signal.score)

    @property
    def is_high(self) -> bool:
        return self.row.severity == HIGH

    @property
    def is_inbound(self) -> bool:
        return self.row.direction == INBOUND

    def fate(self, thresholds: Thresholds) -> Fate:
        """None of the thresholds is below the one in force."""
        has_session = SESSION in self.row.detectors or CHECK_IN in self.row.labels
        loses_windows = WINDOW in self.row.detectors and thresholds.window > min(self.scores[WINDOW], default=0)
        felt = Thresholds(
            thresholds.session if has_session else self.in_force.session,
            thresholds.window if loses_windows else self.in_force.window,
        )
        if felt == self.in_force:
            return Fate(self.notices, self.row.severity, True)
        if felt not in self._fates:
            self._fates[felt] = self._fate(felt)
        return self._fates[felt]

    def _fate(self, thresholds: Thresholds) -> Fate:
        notices, severity = _judged(self.evidence, thresholds)
        if not self._is_explained:
            notices, severity = self._by_what_is_left(thresholds, severity)
        notices, severity = min(notices, self.notices), min(severity, self.row.severity, key=SEVERITIES.index)
        if self._lead_stands(thresholds):
            return Fate(notices, max(severity, MEDIUM, key=SEVERITIES.index), True)
        return Fate(notices, severity, severity != LOW and self._is_sure(thresholds))

    def _by_what_is_left(self, thresholds: Thresholds, by_evidence: str) -> tuple[int, str]:
        """The notices and the severity, where some of the evidence is not at hand."""
        is_left = {kind: max(self.scores[kind], default=-1) >= getattr(thresholds, kind) for kind in KINDS}
        notices = 0 if self._rests_on_models and not any(is_left.values()) else self.notices
        # What another detector added stays, for as long as the session model has as much to back it with.
        backs_as_before = SESSION not in self.row.detectors or (is_left[SESSION] and by_evidence == self._as_it_was)
        stays = self.row.detectors != [SESSION] and backs_as_before and thresholds.window == self.in_force.window
        return notices, self.row.severity if stays else by_evidence

    def _is_sure(self, thresholds: Thresholds) -> bool:
        """Whether a notice is left without the check-ins, and whatever the site's memory takes off."""
        if thresholds.session == self.in_force.session:
            return True
        if self.is_from_logs:
            return strength(max(self.scores[SESSION], default=0), thresholds.session) >= ENOUGH + USUAL
        others = [each for each in self.evidence if each.signal.label != CHECK_IN]
        return len(others) == len(self.evidence) or _judged(others, thresholds)[1] != LOW

    @cached_property
    def _as_it_was(self) -> str:
        return _judged(self.evidence, self.in_force)[1]

    @cached_property
    def _is_explained(self) -> bool:
        """Whether the evidence at hand is all that made the incident what it is."""
        is_whole = set(self.row.detectors) <= {each.signal.detector for each in self.evidence}
        # A second detector with enough for a notice of its own would have made it high.
        others_did_not_count = self.row.severity == MEDIUM and self.row.detectors[0] == SESSION
        is_as_severe = SEVERITIES.index(self._as_it_was) >= SEVERITIES.index(self.row.severity)
        return is_as_severe and (is_whole or others_did_not_count)

    @property
    def _rests_on_models(self) -> bool:
        return set(self.row.detectors) <= set(KINDS) or (not self.is_high and self.row.detectors[0] == SESSION)

    def _lead_stands(self, thresholds: Thresholds) -> bool:
        """Whether the strongest finding earned a notice by itself, and these thresholds do not touch it."""
        lead = self.row.detectors[0]
        is_touched = lead == SESSION or (lead == WINDOW and thresholds.window > self.in_force.window)
        is_touched |= self.row.labels[0] == CHECK_IN and thresholds.session > self.in_force.session
        return not is_touched and not self._is_explained and (self.is_high or SESSION not in self.row.detectors)


def _judged(evidence: list[Evidence], thresholds: Thresholds) -> tuple[int, str]:
    """How many notices, and the highest severity."""
    verdicts = rejudged(evidence, thresholds._asdict())
    return len(verdicts.notices), max((row.severity for row in verdicts.incidents), key=SEVERITIES.index, default=LOW)


@dataclass
class Sample:
    """Some of a site's traffic, as it was judged under the thresholds in force."""

    in_force: Thresholds
    cases: list[Case]
    """The incidents from medium severity up."""
    days: float
    connections: int
    score_shares: list[float]


class Cases:
    """Finds the cases that a piece of evidence went into, by host and time."""

    def __init__(self, cases: Iterable[Case]) -> None:
        self._by_host: dict[str, list[Case]] = defaultdict(list)
        for case in sorted(cases, key=lambda case: case.row.first_ts):
            row = case.row
            self._by_host["" if is_background(row) else host_name(row.host, row.vlan, row.inner_vlan)].append(case)

    def of_host(self, host: str, first: int, last: int) -> Iterator[Case]:
        """Those whose time overlaps that from ``first`` to ``last``."""
        cases = self._by_host.get(host, [])
        begun = bisect_right(cases, last + _SLACK, key=lambda case: case.row.first_ts)
        return (case for case in cases[:begun] if case.row.last_ts + _SLACK >= first)

    def of(self, evidence: Evidence) -> list[Case]:
        signal, when = evidence.signal, evidence.signal.ts
        if signal.kind == SCAN and evidence.origin.direction == INBOUND:
            return list(self.of_host("", when, when))
        found = [case for case in self.of_host(signal.host, when, when) if _is_about(case.row, signal)]
        # A source's share of a flood from many is in the victim's incident.
        if not found and signal.peer and signal.detector != SESSION:
            return [case for case in self.of_host(signal.peer, when, when) if case.row.role == TARGET]
        return found


def _is_about(row: IncidentRow, signal: Signal) -> bool:
    """Each client behind an inside proxy has an incident of its own."""
    is_apart = len(row.forwarded_for) == 1 and row.direction != INBOUND
    return row.role == signal.role and (signal.client in row.forwarded_for if signal.client else not is_apart)


def is_background(row: IncidentRow) -> bool:
    return not row.host or (row.direction == INBOUND and set(row.labels) == {SCAN})


def host_name(address: str | None, vlan: Signed | None, inner_vlan: Signed | None) -> str:
    return on_vlan(address or "", vlan_name(vlan, inner_vlan))
