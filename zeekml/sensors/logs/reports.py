"""Joins connections and their details into an ``Activity``."""

from itertools import repeat

import numpy as np

from zeekml.features.activity import SERVED, Activity, Query, Request, texts
from zeekml.features.protocols.service import DNS_PORTS, Service
from zeekml.features.surroundings import Lookups
from zeekml.sensors.batch import DAY, WAIT
from zeekml.sensors.logs.conn import Columns
from zeekml.sensors.logs.details import Detail
from zeekml.sensors.logs.order import Stretch, joined, rows_of
from zeekml.site.networks import Networks
from zeekml.state import Table

MAX_LONG_CONNECTIONS = 100_000

_NUMBERS = ("start", "latest", "source_port", "port", "protocol", "outcome")
_TOTALS = ("packets_sent", "packets_received", "bytes_sent", "bytes_received")
_FLAGS = ("is_swapped", "is_reaction", "is_midstream")
_TEXTS = ("uid", "source", "target", "service")
_NO_CONNECTIONS = {
    name: np.zeros(0, kind)
    for names, kind in ((_NUMBERS + _TOTALS, np.int64), (_FLAGS, bool), (_TEXTS, object))
    for name in names
}


class Reports:
    """As with packets, a connection counts ``WAIT`` after it began, with all that it has said by then."""

    def __init__(self, networks: Networks) -> None:
        self._networks = networks
        self._clock = 0
        self._waiting: Columns = {}
        """Details whose connections may be in the next stretch."""
        self._named_early = Table(Service, DAY, MAX_LONG_CONNECTIONS)
        """By uid, for connections whose own row comes too late."""
        self._lookups = Lookups()

    def of(self, stretch: Stretch) -> Activity:
        firsts = stretch.connections or _NO_CONNECTIONS
        laters, details = self._attach(firsts, joined([self._waiting, stretch.details]), stretch.clock)
        columns = joined([firsts, laters])
        size = len(columns["uid"])
        is_first = np.arange(size) < len(firsts["uid"])
        columns["time"] = np.maximum(columns["start"] + WAIT, self._clock + 1)
        details.sort(key=lambda pair: columns["time"].item(pair[0]))
        names = self._names(columns, details, is_late=is_first & (columns["start"] + WAIT <= self._clock))
        self._clock = stretch.clock

        refusals, is_accepted, credentials, controls = np.zeros((4, size), np.int64)
        fingerprint = np.full(size, None)
        for row, detail in details:
            if detail.fingerprint:
                fingerprint[row] = detail.fingerprint
            elif not detail.service.name:
                refusals[row] += detail.refusals
                is_accepted[row] |= detail.is_accepted
                credentials[row] = detail.credentials
                controls[row] |= detail.controls
        source_inside, target_inside, to_group = self._networks.places(
            columns["source"].tolist(), columns["target"].tolist()
        )
        nothing, unknown, everywhere = np.zeros(size, np.int64), np.full(size, np.nan), np.ones(size, bool)
        return Activity(
            clock=stretch.clock,
            is_first=is_first,
            has_ended=is_first,
            owns_source=everywhere,
            owns_target=everywhere,
            source_inside=source_inside,
            target_inside=target_inside,
            to_group=to_group,
            packets_before=nothing,
            bytes_sent_before=nothing,
            bytes_received_before=nothing,
            fingerprint=fingerprint,
            margin=unknown,
            filler=unknown,
            refusals=refusals * (is_accepted == 0),
            is_accepted=is_accepted > 0,
            credentials=credentials,
            controls=controls,
            queries=[Query(row, *detail.query) for row, detail in details if detail.query],
            requests=[Request(row, *detail.request) for row, detail in details if detail.request],
            echoes=[],
            from_logs=True,
            **columns | names,
        )

    def _attach(self, firsts: Columns, details: Columns, clock: int) -> tuple[Columns, list[tuple[int, Detail]]]:
        """The later reports for details that belong to no first one; and each detail that is due, with its row."""
        if not details:
            return {}, []
        count = len(firsts["uid"])
        row_of = dict(zip(firsts["uid"].tolist(), range(count), strict=True))
        rows = np.fromiter(map(row_of.get, details["uid"].tolist(), repeat(count)), np.int64, len(details["uid"]))
        is_early = details["start"] <= np.append(firsts["start"] + WAIT, -1)[rows]
        is_later = ~is_early & (details["start"] + WAIT <= clock)
        self._waiting = rows_of(details, ~is_early & ~is_later)

        own = rows_of(details, is_later)
        rows[is_later] = count + np.arange(len(own["uid"]))
        blank = {name: np.zeros(len(own["uid"]), values.dtype) for name, values in _NO_CONNECTIONS.items()}
        laters = blank | own | {"latest": own["start"], "outcome": blank["outcome"] + SERVED}
        laters["service"] = np.full(len(own["uid"]), None)
        for uid, now, detail in zip(*(own[name].tolist() for name in ("uid", "start", "detail")), strict=True):
            if detail.service.name and not detail.query and not self._named_early.get(uid, now):
                self._named_early.put(uid, detail.service, now)
        is_due = is_early | is_later
        return laters, list(zip(rows[is_due].tolist(), details["detail"][is_due].tolist(), strict=True))

    def _names(self, columns: Columns, details: list[tuple[int, Detail]], is_late: np.ndarray) -> Columns:
        """A report with several details goes by its first."""
        size = len(is_late)
        said = {row: detail.service for row, detail in reversed(details) if detail.service.name}
        for row in np.flatnonzero(is_late).tolist():
            if service := self._named_early.get(columns["uid"][row], self._clock):
                said[row] = service
        rows, services = list(said), list(said.values())
        server, client = np.full((2, size), None)
        service_name, indirect = columns["service"].copy(), np.zeros(size, bool)
        server[rows] = texts([each.server if each.indirect else each.server_name() for each in services])
        client[rows] = texts([each.client for each in services])
        indirect[rows] = [each.indirect for each in services]
        service_name[rows] = texts([each.name for each in services])
        looked_up_as, sees_lookups = self._look_up(columns, details)
        is_named = server.astype(bool)
        return {
            "service": np.where(columns["service"].astype(bool), columns["service"], service_name),
            "server": np.where(is_named | indirect, server, looked_up_as),
            "is_named": is_named,
            "indirect": indirect,
            "client": client,
            "never_looked_up": sees_lookups & ~looked_up_as.astype(bool),
        }

    def _look_up(self, columns: Columns, details: list[tuple[int, Detail]]) -> tuple[np.ndarray, np.ndarray]:
        """For each row, as ``Given``."""
        answers = [
            (row, detail.service.server, detail.addresses) for row, detail in reversed(details) if detail.addresses
        ]
        sources, times = columns["source"].tolist(), columns["time"].tolist()
        rows = np.flatnonzero(columns["port"] != DNS_PORTS[0])
        rows = rows[np.argsort(columns["time"][rows], kind="stable")]

        def learn_until(now: float) -> None:
            while answers and times[answers[-1][0]] <= now:
                row, name, addresses = answers.pop()
                self._lookups.remember(sources[row], name or "", addresses, times[row])

        given = []
        for row, target in zip(rows.tolist(), columns["target"][rows].tolist(), strict=True):
            learn_until(times[row])
            given.append(self._lookups.look_up(sources[row], target, times[row]))
        learn_until(np.inf)
        looked_up_as, sees_lookups = np.full(len(times), None), np.zeros(len(times), bool)
        looked_up_as[rows] = texts([name for name, _, _ in given])
        sees_lookups[rows] = [sees for _, sees, _ in given]
        return looked_up_as, sees_lookups
