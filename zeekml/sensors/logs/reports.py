"""Joins connections and their details into an ``Activity``."""

from itertools import repeat
from operator import attrgetter
from typing import Any

import numpy as np

from zeekml.features.activity import SERVED, Activity, Query, Request, texts
from zeekml.features.protocols.service import DNS_PORTS, Service
from zeekml.features.surroundings import MAX_ADDRESSES, Lookups
from zeekml.sensors.batch import DAY, WAIT
from zeekml.sensors.logs.conn import Columns
from zeekml.sensors.logs.details import BLANK_DETAIL, NO_FORM
from zeekml.sensors.logs.order import Stretch, joined, rows_of
from zeekml.site.networks import Networks
from zeekml.state import Table

MAX_LONG_CONNECTIONS = 100_000
MAX_FORMS = 50_000

_NUMBERS = ("start", "latest", "source_port", "port", "protocol", "outcome")
_TOTALS = ("packets_sent", "packets_received", "bytes_sent", "bytes_received")
_FLAGS = ("is_swapped", "is_reaction", "is_midstream")
_TEXTS = ("uid", "source", "target", "service")
_NO_CONNECTIONS = {
    name: np.zeros(0, kind)
    for names, kind in ((_NUMBERS + _TOTALS, np.int64), (_FLAGS, bool), (_TEXTS, object))
    for name in names
}
_ENDS = ("start", "uid", "source", "target", "source_port", "port", "protocol")
_NO_DETAILS = {name: _NO_CONNECTIONS[name] for name in _ENDS} | {
    name: np.full(0, blank) for name, blank in BLANK_DETAIL.items()
}


class Reports:
    """As with packets, a connection counts ``WAIT`` after it began, with all that it has said by then."""

    def __init__(self, networks: Networks) -> None:
        self._networks = networks
        self._clock = 0
        self._waiting = _NO_DETAILS
        """Details whose connections may be in the next stretch."""
        self._named_early = Table(Service, DAY, MAX_LONG_CONNECTIONS)
        """By uid, for connections whose own row comes too late."""
        self._lookups = Lookups()
        self._answered = Table(bool, DAY, MAX_ADDRESSES)
        """The hosts that ``_lookups`` may know something of."""
        self._last_forms = Table(tuple[int, int], DAY, MAX_FORMS)
        """By client and server: the size and the credentials."""

    def of(self, stretch: Stretch) -> Activity:
        firsts = stretch.connections or _NO_CONNECTIONS
        laters, details = self._attach(firsts, joined([self._waiting, stretch.details]), stretch.clock)
        columns = joined([firsts, laters])
        size = len(columns["uid"])
        is_first = np.arange(size) < len(firsts["uid"])
        columns["time"] = np.maximum(columns["start"] + WAIT, self._clock + 1)
        details = rows_of(details, np.argsort(columns["time"][details["row"]], kind="stable"))
        names = self._names(columns, details, is_late=is_first & (columns["start"] + WAIT <= self._clock))
        self._clock = stretch.clock
        self._equate_forms(columns, details)

        refusals, is_accepted, credentials, controls = np.zeros((4, size), np.int64)
        for row, access in zip(*_those_with(details, "access", "row", "access"), strict=True):
            refusals[row] += access.refusals
            is_accepted[row] |= access.is_accepted
            credentials[row] = access.credentials
            controls[row] |= access.controls
        fingerprint, has_one = np.full(size, None), details["fingerprint"].astype(bool)
        fingerprint[details["row"][has_one]] = details["fingerprint"][has_one]
        rows, asked, *outcomes = _those_with(details, "is_query", "row", "names", "kind", "code")
        queries = _records(Query, rows, map(attrgetter("server"), asked), *outcomes)
        requests = _records(
            Request, *_those_with(details, "method", "row", "method", "path", "code", "credentials", "is_form")
        )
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
            queries=queries,
            requests=requests,
            echoes=[],
            from_logs=True,
            **columns | names,
        )

    def _attach(self, firsts: Columns, details: Columns, clock: int) -> tuple[Columns, Columns]:
        """The later reports for details that belong to no first one; and the details that are due, with their rows."""
        count = len(firsts["uid"])
        row_of = dict(zip(firsts["uid"].tolist(), range(count), strict=True)) if len(details["uid"]) else {}
        rows = np.fromiter(map(row_of.get, details["uid"].tolist(), repeat(count)), np.int64, len(details["uid"]))
        is_early = details["start"] <= np.append(firsts["start"] + WAIT, -1)[rows]
        is_later = ~is_early & (details["start"] + WAIT <= clock)
        self._waiting = rows_of(details, ~is_early & ~is_later)

        own = rows_of({name: details[name] for name in (*_ENDS, "names", "is_query")}, is_later)
        size = len(own["uid"])
        rows[is_later] = count + np.arange(size)
        blank = {name: np.zeros(size, values.dtype) for name, values in _NO_CONNECTIONS.items()}
        known = {"latest": own["start"], "outcome": np.full(size, SERVED), "service": np.full(size, None)}
        is_naming = own["names"].astype(bool) & ~own["is_query"]
        for uid, now, names in zip(*(own[name][is_naming].tolist() for name in ("uid", "start", "names")), strict=True):
            if not self._named_early.get(uid, now):
                self._named_early.put(uid, names, now)
        said = {name: details[name] for name in BLANK_DETAIL} | {"row": rows}
        return blank | own | known, rows_of(said, is_early | is_later)

    def _equate_forms(self, columns: Columns, details: Columns) -> None:
        """A form as long as the last gets its credentials: a program that keeps logging in sends the same each time."""
        forms = np.flatnonzero(details["form_size"] != NO_FORM)
        reports = (columns[name][details["row"][forms]].tolist() for name in ("source", "target", "time"))
        sent = (details[name][forms].tolist() for name in ("form_size", "credentials"))
        for form, source, target, now, size, credentials in zip(forms.tolist(), *reports, *sent, strict=True):
            last = self._last_forms.get(pair := f"{source} {target}", now)
            if last and last[0] == size:
                credentials = details["credentials"][form] = last[1]
            self._last_forms.put(pair, (size, credentials), now)

    def _names(self, columns: Columns, details: Columns, is_late: np.ndarray) -> Columns:
        """A report with several details goes by its first, so that is the last to be written."""
        said, naming = np.full(len(is_late), None), np.flatnonzero(details["names"].astype(bool))[::-1]
        said[details["row"][naming]] = details["names"][naming]
        for row in np.flatnonzero(is_late).tolist():
            said[row] = self._named_early.get(columns["uid"][row], self._clock) or said[row]
        rows = np.flatnonzero(said.astype(bool))
        services = said[rows].tolist()
        service_name, server, indirect, client = fields = np.full((len(Service._fields), len(said)), None)
        for field, column in zip(Service._fields, fields, strict=True):
            column[rows] = texts(list(map(attrgetter(field), services)))
        indirect = indirect.astype(bool)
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

    def _look_up(self, columns: Columns, details: Columns) -> tuple[np.ndarray, np.ndarray]:
        """For each row, as ``Given``. An answer counts for the connections of its own time, too."""
        answers = np.flatnonzero(details["addresses"].astype(bool))
        asking = self._may_have_looked_up(columns, details["row"][answers])
        rows, nothing = np.concatenate([details["row"][answers], asking]), np.full(len(asking), None)
        order = np.argsort(columns["time"][rows], kind="stable")
        events = zip(
            *(columns[name][rows[order]].tolist() for name in ("source", "target", "time")),
            *(np.concatenate([details[name][answers], nothing])[order].tolist() for name in ("names", "addresses")),
            strict=True,
        )
        given = []
        for source, target, now, asked, addresses in events:
            if addresses:
                self._lookups.remember(source, asked.server, addresses, now)
            else:
                given.append(self._lookups.look_up(source, target, now))
        asking = rows[order[order >= len(answers)]]
        looked_up_as, sees_lookups = np.full(len(columns["time"]), None), np.zeros(len(columns["time"]), bool)
        looked_up_as[asking] = texts([name for name, _, _ in given])
        sees_lookups[asking] = [sees for _, sees, _ in given]
        return looked_up_as, sees_lookups

    def _may_have_looked_up(self, columns: Columns, answered: np.ndarray) -> np.ndarray:
        """The rows that are no lookups, of hosts that have had an answer: before, or in the rows ``answered``."""
        sources = columns["source"].tolist()
        latest = dict(zip(columns["source"][answered].tolist(), columns["time"][answered].tolist(), strict=True))
        hosts = latest.keys() | (self._answered.names() & set(sources))
        for host, time in latest.items():
            self._answered.put(host, True, time)
        has_answers = np.fromiter(map(hosts.__contains__, sources), bool, len(sources))
        return np.flatnonzero(has_answers & (columns["port"] != DNS_PORTS[0]))


def _those_with(details: Columns, wanted: str, *names: str) -> list[list]:
    """These columns of the details that have something in the column ``wanted``."""
    rows = np.flatnonzero(details[wanted].astype(bool))
    return [details[name][rows].tolist() for name in names]


def _records(kind: Any, *columns: Any) -> list:
    """Named tuples of these columns. Their own constructor is much slower."""
    return list(map(tuple.__new__, repeat(kind), zip(*columns, strict=True)))
