"""Adds to the cases what their hosts did beside what was flagged: from Zeek's own logs, or from a capture."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from zeekml.errors import ZeekMLError
from zeekml.features.activity import NO_ANSWER, SERVED, Activity, Query, Report, Request
from zeekml.features.protocols import dns
from zeekml.output.progress import bytes_bar
from zeekml.output.read import find_logs
from zeekml.output.rows import transport_name
from zeekml.output.story.cases import Case, Docket
from zeekml.output.story.connections import Connection, Message, is_address
from zeekml.output.story.downloads import BY_TYPE
from zeekml.sensors.batch import END
from zeekml.sensors.capture.timeline import size_of
from zeekml.sensors.logs.find import CONN
from zeekml.sensors.logs.order import stretches
from zeekml.sensors.logs.reader import blocks
from zeekml.sensors.logs.reports import Reports
from zeekml.site.hosts import address_of, vlan_of
from zeekml.site.networks import Networks

logger = logging.getLogger(__name__)

MAX_RECORDED = 20_000
"""Reports."""
MAX_MESSAGES = 200
"""Of one connection."""
MAX_PATH = 200
RECORD_TYPES = {getattr(dns, name): name for name in "A NS CNAME SOA NULL PTR MX TXT AAAA SRV".split()}
_RESULTS = {NO_ANSWER: "no answer", 0: "answered", 2: "server failure", dns.NO_SUCH_NAME: "no such name", 5: "refused"}


class Recording:
    """All traffic of a small scan, so that its summary can tell what was not flagged. Of a large one, nothing."""

    def __init__(self) -> None:
        self.activities: list[Activity] = []
        self._size = 0

    def add(self, activity: Activity) -> None:
        self._size += len(activity)
        if self._size > MAX_RECORDED:
            self.activities.clear()
        elif len(activity):
            self.activities.append(replace(activity, echoes=[]))


class Traffic:
    def __init__(self, cases: list[Case]) -> None:
        self.first, self.last = END, 0
        """The starts of all connections that have passed."""
        self._cases, self._docket = cases, Docket(cases)

    def add_logs(self, paths: list[Path]) -> bool:
        """Returns whether there is a conn.log. Damage there costs only detail, so it is a warning."""
        files = {stream: found for stream in (CONN, "dns", "http", "ssl") if (found := find_logs(paths, stream))}
        if CONN not in files:
            return False
        size, reports = sum(size_of(path) for some in files.values() for path in some), Reports(Networks())
        with bytes_bar(size) as bar:
            for stretch in stretches(files, lambda damage: logger.warning("%s", damage), bar.update):
                self.add(reports.of(stretch))
        self._add_downloads(files.get("http", []))
        return True

    def add(self, activity: Activity) -> dict[int, list[tuple[Case, Connection]]]:
        """Returns, by row, the connections that are kept for it."""
        self.first, self.last = int(activity.start.min(initial=self.first)), int(activity.start.max(initial=self.last))
        rows = activity.in_order(self._may_matter(activity)).tolist()
        questions: dict[int, list[Query | Request]] = defaultdict(list)
        for some in (activity.queries, activity.requests):
            for question in some:
                questions[question.row].append(question)
        kept: dict[int, list[tuple[Case, Connection]]] = defaultdict(list)
        for row, report in zip(rows, activity.at(rows), strict=True):
            for case in self._cases_of(report):
                told = _connection_of(report)
                if connection := case.add(told) if report.is_first else case.find(told.ends, told.start):
                    case.has_traffic = True
                    _update(connection, told, report.is_first)
                    _add_messages(connection, report, questions.get(row, []), with_paths=not activity.from_logs)
                    kept[row].append((case, connection))
        return kept

    def _may_matter(self, activity: Activity) -> np.ndarray:
        def among(hosts: np.ndarray, known: dict[str, list[Case]]) -> np.ndarray:
            names = hosts.tolist()
            wanted = {host for host in set(names) if address_of(host) in known}
            return np.fromiter(map(wanted.__contains__, names), bool, len(names))

        docket = self._docket
        from_strangers = ~activity.source_inside & (activity.outcome != SERVED) & bool(docket.hostless)
        return among(activity.source, docket.by_source) | among(activity.target, docket.by_target) | from_strangers

    def _cases_of(self, report: Report) -> Iterator[Case]:
        docket, vlan = self._docket, vlan_of(report.source)
        own = docket.of_source(address_of(report.source), report.start, vlan, report.client or "")
        if own and not report.is_reaction:
            yield own
        if victims := docket.of_target(address_of(report.target), report.start, vlan):
            yield victims
        elif not report.source_inside and not report.is_reaction and report.outcome != SERVED:
            yield from docket.of_strangers(report.start)

    def _add_downloads(self, logs: list[Path]) -> None:
        web = {(c.uid, c.target): c for case in self._cases for c in case.connections if c.service == "http"}
        for path in logs if web else ():
            try:
                for block in blocks(path):
                    columns = block.values("uid"), block.values("id.resp_h"), block.lists("resp_mime_types")
                    for uid, target, kinds in zip(*columns, strict=True):
                        if kinds and kinds[0] in BY_TYPE and (connection := web.get((uid, target))):
                            connection.download = BY_TYPE[kinds[0]]
            except (ZeekMLError, TypeError, ValueError, AttributeError):
                continue  # The first reading has told of it.


def result_in_words(code: int) -> str:
    """Of a lookup."""
    return _RESULTS.get(code, f"error {code}")


def _connection_of(report: Report) -> Connection:
    name = "" if is_address(report.server or "") and not report.indirect else report.server or ""
    return Connection(
        start=report.start,
        uid=report.uid,
        source=address_of(report.source),
        source_port=report.source_port,
        target=address_of(report.target),
        port=report.port,
        transport=transport_name(report.protocol),
        vlan=vlan_of(report.source),
        service=report.service or "",
        name=name,
        is_named=report.is_named,
        indirect=report.indirect,
        client=report.client or "",
        stays_inside=report.target_inside or report.to_group,
        outcome=report.outcome,
        latest=report.latest,
        sent=report.bytes_sent,
        received=report.bytes_received,
    )


def _update(kept: Connection, told: Connection, is_first: bool) -> None:
    if is_first:
        kept.messages = []
    if kept.source != told.source:
        told.turn_round()
    if told.name and (not kept.name or (told.is_named and not kept.is_named)):
        kept.name, kept.is_named = told.name, told.is_named
    kept.service, kept.indirect = kept.service or told.service, kept.indirect or told.indirect
    kept.outcome = max(kept.outcome or 0, told.outcome or 0)
    kept.latest = max(kept.latest, told.latest)
    kept.sent, kept.received = max(kept.sent, told.sent), max(kept.received, told.received)


def _add_messages(connection: Connection, report: Report, questions: list[Query | Request], with_paths: bool) -> None:
    """A path is payload, which only a report that was given the capture may hold."""
    time = report.start if report.is_first else report.latest
    for question in questions[: MAX_MESSAGES - len(connection.messages)]:
        if isinstance(question, Query):
            connection.is_missing |= question.code == dns.NO_SUCH_NAME
            kind = RECORD_TYPES.get(question.kind, f"type {question.kind}")
            text = f"{kind} {question.name} → {result_in_words(question.code)}"
        else:
            path = f" {question.path[:MAX_PATH]}{'…' * (len(question.path) > MAX_PATH)}" * with_paths
            text = question.method + path + f" → {question.status}" * (question.status != NO_ANSWER)
        connection.messages.append(Message(time, text))
