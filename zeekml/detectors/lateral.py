"""A host that takes control of others on its own side: of many by their administration ports, or of one by RPC."""

import numpy as np

from zeekml.detectors.attempts import Attempt, Attempts
from zeekml.detectors.base import Context
from zeekml.detectors.behaviour import Behaviour, signal_about
from zeekml.detectors.signals import ENOUGH, Signal
from zeekml.features.activity import SERVED, Activity, Report
from zeekml.features.remote_control import (
    ADMIN_SHARE,
    AUTOMATION,
    BACKUP_KEY,
    DCOM,
    LISTING,
    OBJECT_CALLS,
    PROGRAM,
    REPLICATION,
    SERVICES,
    TASKS,
    WMI,
)
from zeekml.incidents.kinds import LATERAL
from zeekml.incidents.phrases import listed
from zeekml.sensors.batch import DAY, HOUR, MINUTE, TCP
from zeekml.state import Table

HOSTS = 8
"""That one host has sessions with, within ``MEMORY``."""
SHARING = 0.5
"""What a host weighs that was only reached by SMB or RPC, as file servers and printers are."""
MEMORY = 6 * HOUR
TOGETHER = 10 * MINUTE
"""Means that one host uses on another add up within this time."""
TOLD = DAY
"""What has been signalled is no news for this long, so a management job does not open an incident each time it runs."""
LEAST_SENT = 200
"""A check that the service is up sends less."""
MAX_HOSTS = 20_000
MAX_SIZE = 200_000

_SESSION_PORTS = (22, 23, 3389, 5900, 5985, 5986)
_SHARING_PORTS = (135, 139, 445)
_DIRECTORY_PORTS = (88, 389, 636, 3268)
_WINRM, _FILES = 1 << 16, 1 << 17
_PLAIN_WINRM = 5985
_BY_PORT = {_PLAIN_WINRM: _WINRM, 5986: _WINRM, 139: _FILES, 445: _FILES}
_MEANS = {
    SERVICES: (ENOUGH, "the service manager"),
    TASKS: (ENOUGH, "the task scheduler"),
    WMI: (ENOUGH, "WMI"),
    AUTOMATION: (ENOUGH, "DCOM automation"),
    REPLICATION: (ENOUGH, "directory replication"),
    BACKUP_KEY: (ENOUGH, "the domain's backup key"),
    OBJECT_CALLS: (ENOUGH, "many calls to a DCOM object"),
    PROGRAM: (2.0, "a copied program"),
    ADMIN_SHARE: (1.0, "an administrative share"),
    DCOM: (2.0, "DCOM"),
    _WINRM: (2.0, "WinRM"),
    _FILES: (1.0, "SMB"),
}
"""What each weighs. Those that run programs or copy passwords are enough; the others have everyday uses too."""
DOUBT = 1.0
"""The strength of means that are not enough."""


class LateralDetector(Behaviour):
    name = "lateral"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._reached = Table(Attempts, TOLD, MAX_HOSTS, Attempts.size, MAX_SIZE)
        self._means = Table(int, TOGETHER, MAX_HOSTS)
        self._told = Table(bool, TOLD, MAX_HOSTS)
        self._directories = Table(bool, DAY, MAX_HOSTS)
        """Hosts that serve Kerberos or LDAP, and pairs of a client and such a host."""

    def watch(self, activity: Activity) -> None:
        is_wanted = np.isin(activity.port, _SESSION_PORTS + _SHARING_PORTS + _DIRECTORY_PORTS) | (activity.controls > 0)
        is_wanted &= (activity.source_inside == activity.target_inside) & (activity.outcome == SERVED)
        rows = activity.in_order(is_wanted & (activity.protocol == TCP))
        columns = activity.columns(
            rows, "owns_source", "owns_target", "bytes_sent", "controls", "is_first", "source_inside"
        )
        forwarding = _event_forwarding(activity) if _PLAIN_WINRM in activity.port[rows] else set()
        attempts = map(Attempt._make, activity.columns(rows, *Attempt._fields))
        for row, attempt, columns_of_row in zip(rows.tolist(), attempts, columns, strict=True):
            owns_source, owns_target, sent, controls, is_first, is_inside = columns_of_row
            if attempt.port in _DIRECTORY_PORTS:
                if owns_target:
                    self._directories.put(attempt.target, True, attempt.time)
                if owns_source:
                    self._directories.put(f"{attempt.source} {attempt.target}", True, attempt.time)
            elif owns_source and attempt.source != attempt.target:
                if is_inside and sent >= LEAST_SENT:
                    self._count_host(attempt)
                by_port = _BY_PORT.get(attempt.port, 0) * (is_first and sent >= LEAST_SENT and row not in forwarding)
                if means := controls & ~LISTING | by_port:
                    self._add_means(activity, row, attempt, means)

    def _count_host(self, attempt: Attempt) -> None:
        if attempt.port not in _SESSION_PORTS + _SHARING_PORTS or self._is_directory_of_source(attempt):
            return
        reached = self._reached.get(attempt.source, attempt.time)
        if reached is None or attempt.time - reached.began > (TOLD if reached.signalled else MEMORY):
            reached = Attempts(attempt.time)
        self._reached.put(attempt.source, reached, attempt.time)
        is_new = reached.is_new(attempt.target)
        is_new_session = attempt.port in _SESSION_PORTS and reached.is_new(f"{attempt.target} session")
        weight = SHARING * is_new + (1 - SHARING) * is_new_session
        if weight and (reached.fail(attempt, weight, HOSTS, count=is_new) or reached.has_surged()):
            ports = sorted({f"{each.port}/tcp" for each in reached.examples})
            self.report(reached.signal(LATERAL, {}, ports=tuple(ports)))

    def _add_means(self, activity: Activity, row: int, attempt: Attempt, more: int) -> None:
        pair, now = f"{attempt.source} {attempt.target}", attempt.time
        if self._directories.get(attempt.source, now):
            more &= ~REPLICATION
        if self._is_directory_of_source(attempt):
            # Members read their policies from a domain controller, and may get certificates from it by DCOM.
            more &= ~_FILES
        means = self._means.put(pair, (self._means.get(pair, now) or 0) | more, now)
        if means & ~_FILES and not self._told.get(f"{pair} {means}", now):
            self._told.put(f"{pair} {means}", True, now)
            self._accuse(activity.report(row), means)

    def _is_directory_of_source(self, attempt: Attempt) -> bool:
        return bool(self._directories.get(f"{attempt.source} {attempt.target}", attempt.time))

    def _accuse(self, report: Report, means: int) -> None:
        used = [weighed for bit, weighed in _MEANS.items() if means & bit]
        strength = ENOUGH if sum(weight for weight, _ in used) >= ENOUGH else DOUBT
        facts = {"service": report.service or "connection", "means": listed([name for _, name in used], len(used))}
        # Whether SMB is seen beside them depends on how soon the connection gets going.
        facts["chief_means"] = listed([name for _, name in used if name != _MEANS[_FILES][1]], len(used))
        self.report(signal_about(report, label=LATERAL, strength=strength, facts=facts, server=None))

    @staticmethod
    def describe(signal: Signal) -> str:
        facts = signal.facts
        if "means" in facts:
            return f"remote control by {facts['means']}"
        return f"sessions on the administration ports of {facts['failures']} hosts within {facts['took']}"


def _event_forwarding(activity: Activity) -> set[int]:
    """The rows in which a host hands its event logs to a collector. WinRM takes orders at /wsman itself."""
    return {request.row for request in activity.requests if request.path.lower().startswith("/wsman/subscription")}
