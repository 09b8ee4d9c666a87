"""A case: one incident, with all that the logs hold about it."""

from bisect import bisect_right, insort
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from zeekml.detectors.signals import SOURCE, TARGET
from zeekml.features.activity import SERVED
from zeekml.incidents.cover import Cover
from zeekml.incidents.kinds import BY_NUMBER
from zeekml.incidents.severity import LOW, SEVERITIES
from zeekml.output.columns import read_time
from zeekml.output.rows import CLOSED, IncidentRow, WindowRow
from zeekml.output.story.connections import Connection, Ends
from zeekml.sensors.batch import DAY, MINUTE
from zeekml.site.hosts import vlan_name
from zeekml.site.networks import INBOUND

BEFORE, AFTER = 2 * MINUTE, 10 * MINUTE
"""So much of the host's traffic around an incident is part of its case."""
SAME_TIME = 2000
"""JSON logs may keep only milliseconds."""
MOST_KEPT, FEWEST_KEPT, KEPT_IN_ALL = 10_000, 50, 200_000
"""Connections of each sort: for one case, and shared among those with a notice or among those without."""
MAX_SERVERS = 256
"""The first flagged connection to so many servers is kept in any case."""
_START = attrgetter("start")


class Notice(NamedTuple):
    ts: int
    note: str
    """Without its module."""
    msg: str
    sub: str
    src: str | None
    dst: str | None
    port: str
    """As in a rule, if the notice is about one connection."""
    connections: int
    score: float


class Step(NamedTuple):
    """When one kind of attack on one server or victim began."""

    time: int
    label: str
    subject: str

    @classmethod
    def of(cls, logged: str) -> "Step":
        time, label, subject = [*logged.split(" ", 2), ""][:3]
        return cls(read_time(time), label, subject)


@dataclass
class Case:
    history: list[IncidentRow]
    """Its rows, in order."""
    is_logged: bool = True
    """If not, its row was made from notices or flagged connections alone."""
    notices: list[Notice] = field(default_factory=list)
    windows: list[WindowRow] = field(default_factory=list)
    connections: list[Connection] = field(default_factory=list)
    has_traffic: bool = False
    """It has connections that were not flagged, too."""
    is_cut: bool = False
    """There were more connections than are kept."""
    room: int = MOST_KEPT
    _by_ends: dict[Ends, list[Connection]] = field(default_factory=dict, compare=False)
    _kept: Counter[str] = field(default_factory=Counter, compare=False)
    _flagged_servers: set[str] = field(default_factory=set, compare=False)

    @property
    def row(self) -> IncidentRow:
        return self.history[-1]

    @property
    def is_raised(self) -> bool:
        return self.row.severity != LOW

    @property
    def is_culprit(self) -> bool:
        return self.row.role == SOURCE and bool(self.row.host)

    @cached_property
    def until(self) -> int:
        """An open incident has gone on since its latest row."""
        return self.row.last_ts if self.row.state == CLOSED else max(self.row.last_ts, self.row.first_ts + DAY)

    @cached_property
    def vlan(self) -> str:
        return vlan_name(self.row.vlan, self.row.inner_vlan)

    @cached_property
    def covers(self) -> list[Cover]:
        """An incident's rules say, for each server or victim, which traffic the evidence is about."""
        return list(map(_cover_of, self.row.rules))

    @cached_property
    def steps(self) -> list[Step]:
        return list(map(Step.of, self.row.steps or ()))

    @cached_property
    def _named(self) -> set[str]:
        return {*self.row.servers, *self.row.main_peers, *(cover.target for cover in self.covers)}

    def names(self, connection: Connection) -> bool:
        """Whether the incident's row names its server."""
        return connection.target in self._named or (bool(connection.name) and connection.name in self._named)

    def find(self, ends: Ends, time: int) -> Connection | None:
        """The last connection between those ends that had begun by then."""
        alike = self._by_ends.get(ends, [])
        begun = bisect_right(alike, time + SAME_TIME, key=_START)
        return alike[begun - 1] if begun else None

    def add(self, connection: Connection) -> Connection | None:
        """Returns the one that is kept for it, which another source may have told of before."""
        known = self.find(connection.ends, connection.start)
        if known and abs(known.start - connection.start) <= SAME_TIME:
            return known
        if not self._has_room(connection):
            self.is_cut = True
            return None
        self.connections.append(connection)
        insort(self._by_ends.setdefault(connection.ends, []), connection, key=_START)
        return connection

    def _has_room(self, connection: Connection) -> bool:
        """Each sort has its own, so that a flood does not push out the download that follows it."""
        if connection.label:
            sort, server = "flagged", connection.name or connection.target
            if server not in self._flagged_servers and len(self._flagged_servers) < MAX_SERVERS:
                self._flagged_servers.add(server)
                return True
        elif connection.outcome != SERVED:
            sort = "failed"
        else:
            sort = "named" if self.names(connection) else "other"
        self._kept[sort] += 1
        return self._kept[sort] <= self.room


def _cover_of(rule: str) -> Cover:
    words = rule.split()
    terms = dict(word.split("=", 1) for word in words if "=" in word)
    source, target, server, client, vlan = (terms.get(key, "") for key in ("src", "dst", "name", "client", "vlan"))
    ports = tuple(word for word in words if "=" not in word)
    return Cover(terms.get("label", ""), source, target, server, ports, client, vlan)


def urgency(case: Case) -> tuple[object, ...]:
    """In a severity: culprits before victims, the site's own hosts before strangers, and infections before scans."""
    row = case.row
    severity = SEVERITIES.index(row.severity) if row.severity in SEVERITIES else 0
    evidence = len(row.detectors) + min(len(row.servers), 5)
    is_noise = set(row.labels) <= set(BY_NUMBER)
    return -severity, not case.is_culprit, row.direction == INBOUND, is_noise, -evidence, row.first_ts, row.incident


def share_room(cases: list[Case]) -> None:
    sizes = Counter(case.is_raised for case in cases)
    for case in cases:
        case.room = min(max(KEPT_IN_ALL // sizes[case.is_raised], FEWEST_KEPT), MOST_KEPT)


class Docket:
    """Finds the cases that a connection may be part of."""

    def __init__(self, cases: Iterable[Case]) -> None:
        self.by_source: dict[str, list[Case]] = defaultdict(list)
        self.by_target: dict[str, list[Case]] = defaultdict(list)
        self.hostless: list[Case] = []
        self._by_day: dict[tuple[str, str, int], list[Case]] = {}
        for case in cases:
            if not case.row.host:
                self.hostless.append(case)
            else:
                (self.by_source if case.is_culprit else self.by_target)[case.row.host].append(case)

    def _around(self, role: str, host: str, time: int) -> list[Case]:
        """The host's cases on or near that day. Over months, it has too many to go through for each connection."""
        cases = (self.by_source if role == SOURCE else self.by_target).get(host, []) if host else self.hostless
        if len(cases) < 2:
            return cases
        day = time - time % DAY
        if (role, host, day) not in self._by_day:
            self._by_day[role, host, day] = [
                case for case in cases if case.row.first_ts - BEFORE < day + DAY and day <= case.until + AFTER
            ]
        return self._by_day[role, host, day]

    def of_source(self, host: str, time: int, vlan: str = "", client: str = "") -> Case | None:
        """Of a host's cases, the one for the client that it claims to act for, and then the nearest in time."""

        def distance(case: Case) -> tuple[bool, int, int]:
            clients = case.row.forwarded_for
            is_others = client not in clients if client else bool(clients)
            return is_others, max(case.row.first_ts - time, time - case.until, 0), -case.row.first_ts

        near = [
            case
            for case in self._around(SOURCE, host, time)
            if case.row.first_ts - BEFORE <= time <= case.until + AFTER and _share_vlan(case, vlan)
        ]
        return near[0] if len(near) == 1 else min(near, key=distance, default=None)

    def of_target(self, host: str, time: int, vlan: str = "") -> Case | None:
        return next((c for c in self._around(TARGET, host, time) if is_during(c, time) and _share_vlan(c, vlan)), None)

    def of_strangers(self, time: int) -> list[Case]:
        return [case for case in self._around(SOURCE, "", time) if is_during(case, time)]


def is_during(case: Case, time: int) -> bool:
    return case.row.first_ts - SAME_TIME <= time <= case.until + SAME_TIME


def _share_vlan(case: Case, vlan: str) -> bool:
    """The built-in reader knows no VLANs."""
    return not (vlan and case.vlan) or vlan == case.vlan
