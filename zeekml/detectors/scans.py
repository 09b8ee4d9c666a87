"""A host that tries many ports of one host, or one port of many, mostly in vain. It may take a day over it."""

from dataclasses import dataclass, field

import numpy as np

from zeekml.detectors.abnormal_flows import PEER_PORTS
from zeekml.detectors.attempts import MAX_SEEN, Attempt, Attempts
from zeekml.detectors.base import Context
from zeekml.detectors.behaviour import Behaviour
from zeekml.detectors.probes import Probes
from zeekml.detectors.signals import Signal, port_name
from zeekml.features.activity import Activity
from zeekml.incidents.kinds import SCAN
from zeekml.sensors.batch import DAY, TCP
from zeekml.state import Table

LIMIT = 15
"""Different ports or hosts that were tried in vain, each weighed as in ``probes``."""
ANSWER = 0.5
"""What each one that answered takes off. So a poller passes while a third of its hosts are down."""
PEER_ANSWER = 3
"""The same for an outside host on an unusual port. One in seven of a node's peers may answer, but not of strangers."""
LOWEST = -128
MEMORY = DAY
VICTIMS_APART = 3
"""Port scans of more hosts than these count as one scan of many."""

OUTSIDE_SERVERS_SEEN = 8
MAX_SCORES_PER_HOST = 128
MAX_NEWCOMERS = 50_000
MAX_HOSTS = 50_000
MAX_SIZE = 400_000

_Row = tuple
"""The fields of an ``Attempt``, and then those of ``Probes``."""


@dataclass(slots=True)
class _Host:
    by_service: dict[int, Attempts] = field(default_factory=dict)
    by_target: dict[str, Attempts] = field(default_factory=dict)
    peers: dict[int, str] = field(default_factory=dict)
    victims: set[str] = field(default_factory=set)
    is_one_sided: bool = False
    """By its latest answered TCP connection. If so, nothing tells whether its datagrams are answered."""

    def size(self) -> int:
        return 6 + sum(each.size() for scores in (self.by_service, self.by_target) for each in scores.values())


class ScanDetector(Behaviour):
    name = "scans"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._hosts = Table(_Host, MEMORY, MAX_HOSTS, _Host.size, MAX_SIZE)
        self._newcomers = Table(_Row, MEMORY, MAX_NEWCOMERS)
        """Hosts that have tried one thing only. The forged sources of a flood stay here, and push out no scanner."""

    def watch(self, activity: Activity) -> None:
        probes = Probes.of(activity)
        rows = activity.in_order(activity.owns_source & (probes.failed | probes.answered))
        columns = [getattr(activity, name) for name in Attempt._fields] + list(probes)
        for row in zip(*(np.take(column, rows).tolist() for column in columns), strict=True):
            now, source = row[0], row[3]
            host = self._hosts.get(source, now)
            if host is None:
                first = self._newcomers.get(source, now)
                if first is None or first[4:7] == row[4:7]:
                    self._newcomers.put(source, row, now)
                    continue
                self._newcomers.pop(source)
                host = _Host()
                self._count(host, first)
            self._count(self._hosts.put(source, host, now), row)

    def _count(self, host: _Host, row: _Row) -> None:
        now, _, _, _, target, port, protocol, _, failed, _, in_sweep, in_port_scan, is_outward, may_be_peer = row[:-1]
        if protocol == TCP and not failed:
            host.is_one_sided = row[-1]
        elif protocol != TCP and host.is_one_sided:
            return
        service = protocol << 16 | port
        if may_be_peer and len(host.peers) < PEER_PORTS and target not in host.peers.values():
            host.peers[port] = target
        if in_sweep and not (may_be_peer and len(host.peers) >= PEER_PORTS):
            sweep = _score_in(host.by_service, service, now)
            if not failed:
                most = OUTSIDE_SERVERS_SEEN if is_outward and not sweep.failures else MAX_SEEN
                if sweep.is_new(target, most):
                    sweep.succeed(PEER_ANSWER if may_be_peer else ANSWER, LOWEST)
            elif sweep.is_new(target) and sweep.fail(Attempt._make(row[:8]), in_sweep, LIMIT):
                self.report(sweep.signal(SCAN, {"what": "hosts", "port": port_name(port, protocol)}))

        if in_port_scan and (failed or target in host.by_target):
            scan = _score_in(host.by_target, target, now)
            if not scan.is_new(service):
                return
            if not failed:
                scan.succeed(ANSWER, LOWEST)
            elif scan.fail(Attempt._make(row[:8]), in_port_scan, LIMIT):
                if len(host.victims) < VICTIMS_APART:
                    host.victims.add(target)
                self.report(scan.signal(SCAN, {"what": "ports"}, peer=target if target in host.victims else None))

    @staticmethod
    def describe(signal: Signal) -> str:
        facts = signal.facts
        where = f" on {facts['port']}" if facts.get("port") else ""
        return f"{facts['failures']} {facts['what']} were tried in vain{where} within {facts['took']}"


def _score_in(scores: dict, key: int | str, now: int) -> Attempts:
    """When there are too many, the half that says least goes."""
    found = scores.get(key)
    if found is None or found.is_stale(now, MEMORY):
        if len(scores) >= MAX_SCORES_PER_HOST:
            for weak in sorted(scores, key=lambda key: abs(scores[key].score))[: MAX_SCORES_PER_HOST // 2]:
                del scores[weak]
        found = scores[key] = Attempts(now)
    return found
