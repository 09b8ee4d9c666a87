"""The one place where incidents are made: it joins signals, and decides when to log and when to raise a notice."""

import base64
import hashlib
import heapq
import itertools
from collections.abc import Iterable
from typing import NamedTuple

from zeekml.detectors.signals import ENOUGH, SOURCE, TARGET
from zeekml.features.activity import SILENT
from zeekml.incidents.budget import UNLIMITED, Budget, Claim
from zeekml.incidents.crowds import Crowds
from zeekml.incidents.incident import Finding, Incident
from zeekml.incidents.kinds import FLOOD, LATERAL, SCAN
from zeekml.incidents.news import Evidence, Growth, News, Origin, whole_second
from zeekml.incidents.reminders import Reminders
from zeekml.incidents.severity import HIGH, LOW, severity_of, urgency
from zeekml.incidents.wording import Detectors, incident_row, notice_row, with_budget
from zeekml.output.rows import CLOSED, ESCALATED, OPENED, IncidentRow, NoticeRow, Verdicts
from zeekml.sensors.batch import DAY, END, HOUR, MINUTE, WAIT
from zeekml.site.networks import INBOUND
from zeekml.site.told import Told
from zeekml.state import Table

QUIET = HOUR
"""An incident closes when it has had neither a signal nor a packet for this long."""
LONGEST = DAY
"""It also closes at this age. What goes on then opens another, with a notice of its own."""
FIRST_BACK_OFF, BACK_OFF_FACTOR, LONGEST_BACK_OFF = MINUTE, 4, 4 * HOUR
"""Between one notice and the next for more servers or victims. A higher severity or a new kind never waits."""
GAP = 10 * MINUTE
"""After such a leap of the clock, nothing closes before the sensor has reported what ended meanwhile."""
MAX_CLIENTS_APART = 16
"""So many clients behind one proxy have incidents of their own. The header is easily forged, so the rest share one."""
MAX_INCIDENTS = 20_000
MAX_SIZE = 2_000_000

BACKGROUND = "background"

# What happens at one moment happens in this order.
_EVIDENCE, _GROWTH, _REVIEW, _CLOSING = range(4)


class Checkpoint(NamedTuple):
    """An open incident, for Zeek to keep."""

    key: str
    saved: str
    """For the next worker that leads."""
    closing: IncidentRow
    """For the log, should Zeek end first."""


class Incidents:
    """All goes by packet time, so the result depends neither on the batches nor on which worker saw what."""

    def __init__(self, detectors: Detectors) -> None:
        self._detectors = detectors
        self._open = Table(Incident, 2 * LONGEST, MAX_INCIDENTS, Incident.size, MAX_SIZE, self._close)
        self._first_flooder = Table(str, QUIET, MAX_INCIDENTS)
        self._clients_apart = Table(set[str], QUIET, MAX_INCIDENTS)
        self._crowds = Crowds()
        self.budget = Budget()
        self.reminders: Reminders | None = None
        """Without them, every incident has its own notices."""
        self._agenda: list[tuple[int, int, int, News | str]] = []
        self._numbers = itertools.count()
        self._changed: set[str] = set()
        self._told: set[str] = set()
        self._out = Verdicts()
        self._clock = self._resume = self._present = 0

    def add(self, news: Iterable[News]) -> None:
        for each in news:
            self._plan(each.time, _EVIDENCE if isinstance(each, Evidence) else _GROWTH, each)

    def advance(self, clock: int, out: Verdicts) -> None:
        """All news up to ``clock`` has been added."""
        self._out = out
        if self._clock and clock - self._clock > GAP:
            self._resume = clock + 2 * WAIT
        elif clock < self._clock:
            self._resume = 0
        self._clock = clock
        if clock != END:
            self._present = clock
        if clock < self._resume and clock != END:
            return
        while self._agenda and self._agenda[0][0] <= clock:
            now, step, _, what = heapq.heappop(self._agenda)
            if isinstance(what, Evidence):
                self._present = max(self._present, now)
                self._take_evidence(self._crowds.weigh(what), now)
            elif isinstance(what, Growth):
                self._take_growth(what, now)
            elif incident := self._open.get(what, now):
                if step == _CLOSING:
                    self._close_if_over(incident, now)
                elif incident.due == now:
                    self._review(incident, now)
        self._spend(self._present, is_last_chance=clock == END)

    def checkpoints(self, all_changes: bool) -> tuple[list[Checkpoint], list[str]]:
        """Of the incidents that have had a row since the last call, or any change; and the keys of those closed."""
        keys = self._told | self._changed if all_changes else self._told
        self._told, self._changed = set(), self._changed - keys
        incidents = {key: self._open.get(key, 0) for key in sorted(keys)}
        still_open = [
            Checkpoint(key, self._open.save(key), self._row(incident, CLOSED))
            for key, incident in incidents.items()
            if incident and incident.severity
        ]
        return still_open, [key for key, incident in incidents.items() if not incident]

    def take_over(self, saved: Iterable[str]) -> None:
        for incident in map(self._open.restore, saved):
            self._plan(_closing_time(incident), _CLOSING, incident.key)
            if incident.due is not None:
                self._plan(incident.due, _REVIEW, incident.key)

    def _plan(self, time: int, step: int, what: News | str) -> None:
        heapq.heappush(self._agenda, (time, step, next(self._numbers), what))

    def _take_evidence(self, evidence: Evidence, now: int) -> None:
        origin = evidence.origin
        if origin.kind == FLOOD and origin.role == SOURCE and origin.peer:
            self._first_flooder.put(origin.peer, self._first_flooder.get(origin.peer, now) or origin.host, now)
        if origin.client and origin.direction != INBOUND:
            clients = self._clients_apart.put(origin.host, self._clients_apart.get(origin.host, now) or set(), now)
            if len(clients) < MAX_CLIENTS_APART:
                clients.add(origin.client)

        key, host, role = self._owner(origin, now)
        incident = self._open.get(key, now)
        if incident is None:
            id = _incident_id(key, evidence.signal.first_ts, now)
            incident = Incident(id=id, key=key, host=host, role=role, opened=now, last_signal=now, last_seen=now)
            self._plan(_closing_time(incident), _CLOSING, key)
        incident.add_evidence(evidence)
        self._open.put(key, incident, now)
        self._changed.add(key)
        self._review_by(incident, whole_second(now + self._detectors[evidence.signal.detector].gather))

    def _take_growth(self, growth: Growth, now: int) -> None:
        key = self._owner(growth.origin, now)[0]
        if incident := self._open.get(key, now):
            incident.add_growth(growth)
            self._open.put(key, incident, now)
            self._changed.add(key)

    def _owner(self, origin: Origin, now: int) -> tuple[str, str | None, str]:
        """The key, the host and the role of the incident that this belongs to."""
        if origin.peer and self._joins_flood(origin, origin.peer, now):
            return f"{TARGET} {origin.peer}", origin.peer, TARGET
        if origin.kind == SCAN and origin.direction == INBOUND:
            return BACKGROUND, None, TARGET
        is_apart = origin.client in (self._clients_apart.get(origin.host, now) or ())
        return f"{origin.role} {origin.host}{f' for {origin.client}' * is_apart}", origin.host, origin.role

    def _joins_flood(self, origin: Origin, victim: str, now: int) -> bool:
        """A flood from several hosts is its victim's incident. One host's share of it can look like a scan."""
        if origin.role != SOURCE or not (origin.kind == FLOOD or (origin.kind == SCAN and origin.outcome == SILENT)):
            return False
        victims = self._open.get(f"{TARGET} {victim}", now)
        is_flooded = bool(victims and any(finding.signal.kind == FLOOD for finding in victims.findings.values()))
        own = self._open.get(f"{SOURCE} {origin.host}", now)
        if own and any(finding.subject == victim for finding in own.findings.values()):
            return False
        return is_flooded or (origin.kind == FLOOD and self._first_flooder.get(victim, now) not in (None, origin.host))

    def _review_by(self, incident: Incident, time: int) -> None:
        if incident.due is None or time < incident.due:
            incident.due = time
            self._plan(time, _REVIEW, incident.key)

    def _review(self, incident: Incident, now: int) -> None:
        incident.due = None
        before, severity = incident.severity, severity_of(incident)
        ranked = incident.ranked()
        untold = [finding for finding in ranked if finding.weight >= ENOUGH and not finding.is_told]
        told = [finding for finding in ranked if finding.is_told]
        untold = [finding for finding in untold if not any(map(finding.repeats, told))]
        new_kinds = [finding for finding in untold if finding.signal.kind not in incident.told_kinds]
        told_subjects = {finding.subject for finding in told}
        new_subjects = [finding for finding in untold if finding.subject not in told_subjects]
        if severity == HIGH:
            # It has been said that the host goes from one to the next.
            new_subjects = [finding for finding in new_subjects if finding.signal.kind != LATERAL]

        incident.severity = severity
        if incident.held_back:
            self.budget.strengthen(incident.id, urgency(incident))
        is_higher = severity != (before or LOW)
        if is_higher or new_kinds or (new_subjects and now >= incident.quiet_until):
            self._notify(incident, (new_kinds or new_subjects or ranked)[0], now)
        elif before:
            if new_subjects:
                self._review_by(incident, incident.quiet_until)
            return
        self._log(incident, ESCALATED if before else OPENED)

    def _notify(self, incident: Incident, lead: Finding, now: int) -> None:
        news = [lead, *(each for each in incident.ranked() if each.weight >= ENOUGH and each is not lead)]
        if self.reminders is None:
            self._raise(incident, notice_row(incident, lead, self._detectors), [], now)
        elif due := [finding for finding in news if self.reminders.is_due(incident, finding, now)]:
            notice = notice_row(incident, due[0], self._detectors)
            notice = notice._replace(msg="; ".join([notice.msg, *self.reminders.in_words(incident, due[0], now)]))
            self._raise(incident, notice, self.reminders.note_raised(incident, due, now), now)
        for finding in news:
            finding.is_told = True
            incident.told_kinds.add(finding.signal.kind)
        incident.quiet_until = now + min(FIRST_BACK_OFF * BACK_OFF_FACTOR**incident.notices, LONGEST_BACK_OFF)
        incident.notices += 1

    def _raise(self, incident: Incident, notice: NoticeRow, findings: list[Told], now: int) -> None:
        # At the end of the traffic, what is still due is worked through as if time went on.
        present = min(now, self._present)
        claim = Claim(incident.key, incident.id, notice, urgency(incident), present, findings)
        if incident.severity == HIGH or self.budget.limit >= UNLIMITED:
            self.budget.withdraw(incident.id)
            self._send(claim, present)
        else:
            self.budget.claim(claim)
            incident.held_back += 1
            self._spend(present)

    def _spend(self, now: int, is_last_chance: bool = False) -> None:
        for claim in self.budget.grant(now, is_last_chance):
            self._send(claim, now)
            incident = self._open.get(claim.key, now)
            if incident and incident.id == claim.incident:
                incident.held_back -= 1
                self._changed.add(claim.key)

    def _send(self, claim: Claim, now: int) -> None:
        self._out.notices.append(with_budget(claim.notice, now - claim.time, now, self.budget.held_back()))
        if self.reminders:
            self.reminders.note_sent(claim.findings, now)

    def _close_if_over(self, incident: Incident, now: int) -> None:
        if now >= _closing_time(incident):
            self._close(incident)
        else:
            self._plan(_closing_time(incident), _CLOSING, incident.key)

    def _close(self, incident: Incident) -> None:
        """What still waits to be told is told first."""
        if incident.due is not None:
            self._review(incident, max(incident.due, incident.quiet_until))
        self._log(incident, CLOSED)
        self._open.pop(incident.key)

    def _log(self, incident: Incident, state: str) -> None:
        self._out.incidents.append(self._row(incident, state))
        self._told.add(incident.key)

    def _row(self, incident: Incident, state: str) -> IncidentRow:
        return incident_row(incident, state, self._detectors)


def _closing_time(incident: Incident) -> int:
    oldest = incident.opened + LONGEST
    return oldest if incident.key == BACKGROUND else min(incident.last_seen + QUIET, oldest)


def _incident_id(key: str, first_ts: int, opened: int) -> str:
    """The same in every replay of the same traffic."""
    digest = hashlib.sha256(f"{key} {first_ts} {opened // HOUR}".encode()).digest()
    return "I" + base64.b32encode(digest).decode()[:11].lower()
