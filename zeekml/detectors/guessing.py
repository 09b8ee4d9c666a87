"""A host whose logins keep failing, on one server or sprayed over many."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from zeekml.detectors.attempts import Attempt, Attempts, attempt_at
from zeekml.detectors.base import Context
from zeekml.detectors.behaviour import Behaviour
from zeekml.detectors.servers import FEW_HOSTS
from zeekml.detectors.signals import Crowd, Signal
from zeekml.features.activity import NO_ANSWER, Activity, Report
from zeekml.features.logins import BLANK
from zeekml.incidents.kinds import GUESSING
from zeekml.sensors.batch import DAY, HOUR, MINUTE, SECOND, TCP
from zeekml.state import Table

LIMIT = 8
"""Refused logins. So ten attempts are enough, though one of them works."""
ACCEPTED = 2
"""What a login that works takes off. So the typing errors of many people behind one address pass."""
LOWEST = -10
MEMORY = DAY
PAGE_AGAIN, REDIRECTED = 0.5, 0.1
"""What new credentials weigh if a web form answers with a page, or sends the client on. Both may mean success."""
HASTY, HASTE = 0.4, 10 * SECOND
"""What a brief connection weighs where programs make those too. It must follow the last this soon, and differ."""
UNHURRIED = 5 * MINUTE
"""A program that is no attacker takes at least this long over ``LIMIT`` logins."""
SSH_FAREWELL = 500
"""The bytes that a server may send after it refused a login, if no other is accepted."""
MAX_SOURCES = 30_000
MAX_SIZE = 300_000
MAX_OPEN = 50_000


class _Brief(NamedTuple):
    """The payload of a connection that has room for a few logins, and for nothing after them."""

    ports: tuple[int, ...]
    least_sent: int
    most_sent: int
    most_received: int
    for_people: bool = False
    """Nobody has a use for so short a session."""


_BRIEF = {
    "ssh": _Brief((22, 2222), 400, 4000, 2700, for_people=True),
    "rdp": _Brief((3389,), 30, 3500, 3500, for_people=True),
    "rfb": _Brief((5900, 5901), 28, 40, 120, for_people=True),
    "telnet": _Brief((23, 2323), 10, 200, 350, for_people=True),
    "ftp": _Brief((21,), 15, 120, 500),
    "smb": _Brief((139, 445), 400, 1500, 900),
    "pop3": _Brief((110,), 15, 100, 200),
    "imap": _Brief((143,), 15, 120, 400),
    "mysql": _Brief((3306,), 50, 350, 250),
    "postgresql": _Brief((5432,), 50, 400, 300),
    "tds": _Brief((1433,), 200, 1200, 1300),
    "oracle": _Brief((1521,), 150, 2600, 1400),
}
_ISO_TRANSPORT = 102
"""Industrial controllers are polled there, in a protocol that begins as RDP does."""
_SERVICE_AT = {port: service for service, brief in _BRIEF.items() for port in brief.ports}


class _Open(NamedTuple):
    """A connection that will be judged at its end."""

    service: str
    refused_at: int = 0
    """How much it had received when an SSH login had been refused."""


_JUDGED = _Open("")


class GuessingDetector(Behaviour):
    name = "guessing"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._sources = Table(Attempts, MEMORY, MAX_SOURCES, Attempts.size, MAX_SIZE)
        self._open = Table(_Open, HOUR, MAX_OPEN)

    def watch(self, activity: Activity) -> None:
        self._watch_web(activity)
        is_login = np.isin(activity.port, list(_SERVICE_AT))
        is_login |= np.fromiter(map(_BRIEF.__contains__, activity.service.tolist()), bool, len(activity))
        # On another port, only the first payload names the service.
        named, waiting, later = set(activity.uid[is_login].tolist()), self._open.names(), ~activity.is_first & ~is_login
        is_login[later] = [uid in named or uid in waiting for uid in activity.uid[later].tolist()]
        is_login &= (activity.protocol == TCP) & (activity.bytes_sent > 0) & ~activity.is_midstream
        is_login &= activity.port != _ISO_TRANSPORT
        for report in activity.reports(
            activity.owns_source & (is_login | (activity.refusals > 0) | activity.is_accepted)
        ):
            self._judge(report)

    def _judge(self, report: Report) -> None:
        """By what the server said, if that can be read, and otherwise by the size of the whole connection."""
        known = self._open.get(report.uid, report.time)
        service = (
            known.service if known else report.service if report.service in _BRIEF else _SERVICE_AT.get(report.port)
        )
        after = _Open(service) if service else _JUDGED
        if report.is_accepted:
            self._succeed(report)
            after = _JUDGED
        elif report.refusals and service == "ssh" and not report.has_ended:
            after = _Open(service, report.bytes_received)
        elif report.refusals:
            attempts = self._attempts(report.source, report.port, report.time)
            if not report.credentials or attempts.is_new(f"{report.target} {report.credentials}"):
                # People forget to give a password at all. That is a guess only where it goes from server to server.
                is_same_server = not attempts.examples or attempts.examples[-1].target == report.target
                weight = 0 if report.credentials == BLANK and is_same_server else report.refusals
                self._fail(attempts, _attempt(report), weight, "refused", report.refusals)
            after = _JUDGED
        elif service and report.has_ended:
            self._judge_by_size(report, _BRIEF[service], known.refused_at if known else 0)
        elif known:
            after = known

        if report.has_ended:
            self._open.pop(report.uid)
        else:
            self._open.put(report.uid, after, report.time)

    def _judge_by_size(self, report: Report, brief: _Brief, refused_at: int) -> None:
        stayed_refused = refused_at and report.bytes_received <= refused_at + SSH_FAREWELL
        if not stayed_refused and (report.bytes_sent > brief.most_sent or report.bytes_received > brief.most_received):
            self._succeed(report)
            return
        if report.bytes_sent < brief.least_sent:
            return
        attempts = self._attempts(report.source, report.port, report.time)
        if brief.for_people:
            self._fail(attempts, _attempt(report), 1, "brief")
        elif attempts.is_new(report.bytes_sent, most=1):
            is_hasty = attempts.examples and abs(report.start - attempts.examples[-1].start) <= HASTE
            self._fail(attempts, _attempt(report), HASTY if is_hasty else 0, "brief")

    def _watch_web(self, activity: Activity) -> None:
        for request in activity.requests:
            if not request.credentials or request.status == NO_ANSWER:
                continue
            attempt, client = attempt_at(activity, request.row), activity.client[request.row]
            attempts = self._attempts(f"{attempt.source} {client} {attempt.target}", attempt.port, attempt.time)
            if not attempts.is_new(request.credentials):
                continue
            if request.status in (401, 403, 407):
                self._fail(attempts, attempt, 1, "refused", client=client)
            elif request.is_form:
                self._fail(
                    attempts, attempt, REDIRECTED if request.status // 100 == 3 else PAGE_AGAIN, "form", client=client
                )
            else:
                attempts.succeed(ACCEPTED, LOWEST)

    def _attempts(self, source: str, port: int, now: int) -> Attempts:
        attempts = self._sources.get(f"{source} {port}", now)
        if attempts is None or attempts.is_stale(now, MEMORY):
            attempts = Attempts(now)
        return self._sources.put(f"{source} {port}", attempts, now)

    def _succeed(self, report: Report) -> None:
        self._attempts(report.source, report.port, report.time).succeed(ACCEPTED, LOWEST)

    def _fail(
        self, attempts: Attempts, attempt: Attempt, weight: float, how: str, count: int = 1, client: str | None = None
    ) -> None:
        if not (attempts.fail(attempt, weight, LIMIT, count) or (attempts.score >= LIMIT and attempts.has_surged())):
            return
        signal = attempts.signal(GUESSING, {"how": how}, client=client)
        networks = self.context.settings.networks
        if signal.peer and attempt.source in networks and _is_unhurried(attempts):
            crowd = Crowd(
                f"slow failures at {signal.peer} {attempt.port}", attempt.source, FEW_HOSTS, is_of_server=True
            )
            signal = replace(signal, facts=signal.facts | {"may_be_stale": 1}, crowds=(crowd,))
        # Brief sessions on many hosts of one's own side may as well be commands that ran. That is lateral movement.
        if signal.peer or how != "brief" or not (attempt.source in networks and attempt.target in networks):
            self.report(signal)

    @staticmethod
    def describe(signal: Signal) -> str:
        what = {
            "refused": "logins were refused",
            "brief": "connections ended where a failed login would",
            "form": "different passwords were sent to a web form",
        }
        return f"{signal.facts['failures']} {what[str(signal.facts['how'])]} within {signal.facts['took']}"


def _is_unhurried(attempts: Attempts) -> bool:
    """As a program with an old password is. Where many hosts fail so at one server, that is the cause."""
    latest = attempts.examples[-LIMIT:]
    return latest[-1].start - latest[0].start >= UNHURRIED


def _attempt(report: Report) -> Attempt:
    return Attempt._make(getattr(report, name) for name in Attempt._fields)
