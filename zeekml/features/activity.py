"""The one view of traffic that behaviour detectors read. It is filled from packets, or from Zeek's logs.

A detector picks its rows with array operations, and only then looks at them one by one::

    for report in activity.reports(activity.is_first & activity.owns_source & (activity.port == 23)):
        ...

From packets, a connection has a first report, and later ones if it goes on. From logs it has one report with all its
totals, and a later one without totals for each query or request that came after its first seconds.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np

from zeekml.sensors.batch import ICMP, ICMP6, TCP

SILENT, RESET, EMPTY, SERVED = range(4)
"""What became of a connection: no packet came back; only a reset did; one side sent no payload; both sent some."""

ECHO_REQUEST = {ICMP: 8, ICMP6: 128}


class Report(NamedTuple):
    """One row of an ``Activity``, which has these fields as its columns."""

    uid: str
    time: int
    """When it counts. Go by this for all that is remembered, and for a signal's time."""
    start: int
    latest: int
    """The connection's first packet, and its latest so far. From logs, that is its last, and can be after ``time``."""
    is_first: bool
    has_ended: bool
    """No report will follow. A connection that falls silent after its first report need not say so."""

    source: str
    """The end that began the connection. Hosts are named as in ``zeekml.site.hosts``."""
    target: str
    source_port: int
    """For ICMP, the message's type."""
    port: int
    protocol: int
    is_swapped: bool
    """Zeek calls the source the responder."""
    owns_source: bool
    """This worker is in charge of the source. Only that worker is told of payload: names, queries and scores."""
    owns_target: bool
    source_inside: bool
    target_inside: bool
    to_group: bool
    """The target is a multicast or broadcast address."""

    outcome: int
    is_reaction: bool
    """The source only reacted to something else: with an ICMP error or reply, a reset or a SYN-ACK."""
    is_midstream: bool
    """TCP without a SYN: the connection began before the sensor did, or its start was lost."""
    packets_sent: int
    packets_received: int
    bytes_sent: int
    bytes_received: int
    """By the source, so far. Bytes are payload."""
    packets_before: int
    """Both ways, at the connection's previous report."""
    bytes_sent_before: int
    bytes_received_before: int

    service: str | None
    """As in ``zeekml.features.protocols``. This and all below come with the first payload, which can be in the second
    report, and with later requests and queries. Other later reports lack them."""
    server: str | None
    """The name in SNI, Host, a request to a proxy or a query; else the name that the target was looked up by."""
    is_named: bool
    """The connection itself names the server."""
    indirect: bool
    """The target is a resolver or a proxy, and not the server."""
    client: str | None
    """Whom the source claims to act for."""
    fingerprint: str | None
    """Of the source's program, as in ``zeekml.features.fingerprints``. Zeek's logs give one for HTTP only."""
    never_looked_up: bool
    """The source's lookups are seen, and none gave it the target's address."""
    margin: float
    """By how many log-odds the session model's score is above its threshold, or below. NaN without a score."""
    filler: float
    """The share of a ping's payload that only repeats or counts on. NaN if it is no ping, or the payload is unknown."""
    refusals: int
    is_accepted: bool
    credentials: int
    """These three are about logins, as in ``zeekml.features.logins``."""
    controls: int
    """As from ``zeekml.features.remote_control``."""


class Query(NamedTuple):
    row: int
    name: str
    kind: int
    """The type of record, as in ``zeekml.features.protocols.dns``."""
    code: int
    """The answer's result code, or ``NO_ANSWER``."""


class Request(NamedTuple):
    """It is text from the wire that may hold secrets, so it is never logged."""

    row: int
    method: str
    path: str
    """As sent, with its query string."""
    status: int
    """Or ``NO_ANSWER``."""
    credentials: int = 0
    """A checksum of the user and the password, if it has them."""
    is_form: bool = False
    """They are parameters, and not a header."""


class Echo(NamedTuple):
    """A ping or its reply. The payload is never logged."""

    row: int
    payload: bytes


NO_ANSWER = -1


@dataclass(frozen=True)
class Activity:
    """Reports in columns, which ``Report`` explains. Those of text are arrays of objects."""

    clock: int
    """Everything that counts up to this time has come."""

    uid: np.ndarray
    time: np.ndarray
    start: np.ndarray
    latest: np.ndarray
    is_first: np.ndarray
    has_ended: np.ndarray

    source: np.ndarray
    target: np.ndarray
    source_port: np.ndarray
    port: np.ndarray
    protocol: np.ndarray
    is_swapped: np.ndarray
    owns_source: np.ndarray
    owns_target: np.ndarray
    source_inside: np.ndarray
    target_inside: np.ndarray
    to_group: np.ndarray

    outcome: np.ndarray
    is_reaction: np.ndarray
    is_midstream: np.ndarray
    packets_sent: np.ndarray
    packets_received: np.ndarray
    bytes_sent: np.ndarray
    bytes_received: np.ndarray
    packets_before: np.ndarray
    bytes_sent_before: np.ndarray
    bytes_received_before: np.ndarray

    service: np.ndarray
    server: np.ndarray
    is_named: np.ndarray
    indirect: np.ndarray
    client: np.ndarray
    fingerprint: np.ndarray
    never_looked_up: np.ndarray
    margin: np.ndarray
    filler: np.ndarray
    refusals: np.ndarray
    is_accepted: np.ndarray
    credentials: np.ndarray
    controls: np.ndarray

    queries: list[Query]
    """Of DNS over port 53."""
    requests: list[Request]
    """Of HTTP. Both are in the order of their rows' times, and packets give only a sample of a long connection's."""
    echoes: list[Echo] = field(default_factory=list)
    """In the order of their rows. Logs have none."""
    from_logs: bool = False

    def __len__(self) -> int:
        return len(self.uid)

    def in_order(self, wanted: np.ndarray) -> np.ndarray:
        """The numbers of the rows where ``wanted`` is true, in the order of their times."""
        rows = wanted.nonzero()[0]
        return rows[self.time[rows].argsort(kind="stable")]

    def reports(self, wanted: np.ndarray) -> Iterator[Report]:
        """The rows where ``wanted`` is true, in the order of their times. Each costs about two microseconds."""
        return self.at(self.in_order(wanted))

    def at(self, rows: np.ndarray | list[int]) -> Iterator[Report]:
        return map(Report._make, self.columns(rows, *Report._fields))

    def report(self, row: int) -> Report:
        return Report._make(map(np.ndarray.item, self._all_columns, repeat(row)))

    @cached_property
    def _all_columns(self) -> list[np.ndarray]:
        return [getattr(self, name) for name in Report._fields]

    def columns(self, rows: np.ndarray | list[int], *names: str) -> Iterator[tuple]:
        """Only these fields of those rows, for a loop that most connections pass through."""
        if not len(rows):
            return iter(())
        rows = np.asarray(rows, np.intp)
        return zip(*[getattr(self, name)[rows].tolist() for name in names], strict=True)

    @cached_property
    def is_attempt(self) -> np.ndarray:
        """The first report of a connection that its source began of its own accord, to one host."""
        return self.is_first & ~self.is_reaction & ~self.to_group

    @cached_property
    def is_one_sided(self) -> np.ndarray:
        """The source had an answer that the sensor did not see."""
        return (self.protocol == TCP) & (self.outcome > RESET) & (self.packets_received == 0)

    @cached_property
    def is_ping(self) -> np.ndarray:
        return are_pings(self.protocol, self.source_port)


def are_pings(protocol: np.ndarray, kind: np.ndarray) -> np.ndarray:
    return (protocol == ICMP) & (kind == ECHO_REQUEST[ICMP]) | (protocol == ICMP6) & (kind == ECHO_REQUEST[ICMP6])


def texts(values: list) -> np.ndarray:
    """A column of text, in which some may be None."""
    return np.fromiter(values, object, len(values))
