"""Counts the connections that signals are about, flagged or not, so that incidents have true totals.

A signal about one peer starts a watch on all connections between its host and that peer, or that server's name. A
signal about many starts one on the host's connections to the same ports.
"""

from dataclasses import dataclass

from zeekml.detectors.signals import Signal, port_name
from zeekml.features.activity import RESET, SERVED, SILENT, Activity
from zeekml.incidents.news import Evidence, Growth, Origin, whole_second
from zeekml.incidents.recent import END_OF, Brief, Recent, below_number, name_number
from zeekml.incidents.totals import Totals
from zeekml.sensors.batch import DAY, HOUR, MINUTE
from zeekml.state import Table

LOOK_BACK = 10 * MINUTE
LOOK_AHEAD = HOUR
"""From a signal about one peer. One about many reaches twice as far as it is long, within these, or a minute."""
MAX_HOSTS = 50_000
MAX_WATCHES_PER_HOST = 4096
MAX_WATCHES = 200_000
MAX_CONNECTIONS = 100_000

Scope = tuple[int, str | None, int | None, str | None]
"""The host's end, the peer, the number of the name, and the port. None stands for any."""


@dataclass(slots=True)
class _Watch:
    origin: Origin
    server: str | None
    """The name that stands for the target, if the peer is only a resolver or a proxy."""
    opened: int
    since: int
    until: int
    """These two are about when connections began."""


class Ledger:
    def __init__(self) -> None:
        self._recent = Recent()
        self._watches = Table(dict[Scope, _Watch], 2 * LOOK_AHEAD, MAX_HOSTS, len, MAX_WATCHES)
        self._by_uid = Table(_Watch, DAY, MAX_CONNECTIONS)
        """Later reports name no server, so a connection that goes on stays with the watch that it began with."""
        self._growth: dict[tuple[int, Origin], Totals] = {}

    def count(self, activity: Activity, evidence: list[Evidence]) -> list[Growth]:
        """Takes reports and evidence in the order of their times, so the result does not depend on the batches."""
        slots = self._recent.add(activity)
        pending = sorted(evidence, key=lambda each: each.time, reverse=True)
        wanted = {each.signal.host for each in evidence}
        if watched := self._watches.names():
            wanted.update(*(filter(watched.__contains__, end.tolist()) for end in (activity.source, activity.target)))
        if not wanted:
            return []
        is_watched = self._recent.have_hosts(slots, wanted)

        rows = activity.in_order(is_watched[0] | is_watched[1])
        ends = is_watched[:, rows].tolist()
        for (slot, row), by_source, by_target in zip(self._recent.at(slots[rows]), *ends, strict=True):
            while pending and pending[-1].time <= row.reported:
                self._watch(pending.pop())
            # After a gap in a capture, a connection's end is reported long after it, but belongs to the time before.
            now = row.reported if row.is_first else min(row.reported, row.latest + LOOK_BACK)
            if by_source:
                self._count(slot, row, 0, now)
            if by_target and row.target != row.source:
                self._count(slot, row, 1, now)
        while pending:
            self._watch(pending.pop())

        growth, self._growth = self._growth, {}
        return [Growth(time, origin, totals) for (time, origin), totals in growth.items()]

    def _watch(self, evidence: Evidence) -> None:
        signal, now = evidence.signal, evidence.time
        watches = self._watches.put(signal.host, self._watches.get(signal.host, now) or {}, now)
        reach = LOOK_AHEAD if signal.peer else min(max(2 * (signal.ts - signal.first_ts), MINUTE), LOOK_AHEAD)
        since = signal.first_ts - min(reach, LOOK_BACK)
        server = signal.server if signal.indirect else None
        watch = _Watch(evidence.origin, server, opened=now, since=since, until=now + reach)

        scopes = _scopes(signal)
        running = [watches[scope] for scope in scopes if scope in watches and watches[scope].until >= signal.first_ts]
        is_new = len(running) < len(scopes) or any(old.until < signal.ts for old in running)
        for old in running:
            watch.since, watch.until = min(watch.since, old.since), max(watch.until, old.until)
            watch.opened = min(watch.opened, old.opened)
        for scope in scopes:
            watches.pop(scope, None)
            watches[scope] = watch
        while len(watches) > MAX_WATCHES_PER_HOST:
            del watches[next(iter(watches))]
        if signal.connection:
            self._by_uid.put(f"{signal.host} {signal.connection.uid}", watch, now)
        if is_new:
            for slot, row in self._recent.at(self._recent.uncounted(signal, since)):
                self._count(slot, row, END_OF[signal.role], max(now, row.reported))

    def _count(self, slot: int, row: Brief, end: int, now: int) -> None:
        host = row.target if end else row.source
        watches = self._watches.get(host, now)
        if watches is None:
            return
        connection = f"{host} {row.uid}"
        port = port_name(row.port, row.protocol)
        known = self._by_uid.get(connection, now)
        watch = known or _match(watches, row, end, port)
        if watch is None:
            return
        self._recent.is_counted[end, slot] = True
        if known and not row.is_first:
            self._watches.put(host, watches, now)
        if not row.goes_on:
            self._by_uid.pop(connection)
        elif known or row.orig_bytes or row.resp_bytes:
            self._by_uid.put(connection, watch, now)

        # In a cluster, one sensor's reports can come after a signal that is later than they are.
        second = whole_second(max(now, watch.opened))
        totals = self._growth.get((second, watch.origin)) or self._growth.setdefault((second, watch.origin), Totals())
        _add(totals, row, watch.server, port)


def _scopes(signal: Signal) -> list[Scope]:
    end = END_OF[signal.role]
    if not signal.peer:
        return [(end, None, None, port) for port in signal.ports or [None]]
    peer, name = signal.peer, name_number(signal.server, signal.client)
    if signal.indirect or signal.client:
        return [(end, peer, name, None)]
    # An attempt that failed never got to name the server.
    return [(end, peer, name, None), (end, peer, 0, None)] if name else [(end, peer, None, None)]


def _match(watches: dict[Scope, _Watch], row: Brief, end: int, port: str) -> _Watch | None:
    peer = row.source if end else row.target
    for scope in (
        (end, peer, name_number(row.server, row.client), None),
        (end, peer, below_number(row.server, row.port), None),
        (end, peer, None, None),
        (end, None, None, port),
        (end, None, None, None),
    ):
        watch = watches.get(scope)
        if watch and watch.since <= row.start <= watch.until:
            # Amid a sweep or a flood of empty connections, a conversation is the host's ordinary business.
            is_ordinary = (
                not scope[1] and watch.origin.outcome != SERVED and (row.outcome == SERVED or not row.is_first)
            )
            return None if is_ordinary else watch
    return None


def _add(totals: Totals, row: Brief, server: str | None, port: str) -> None:
    totals.packets += row.packets
    totals.orig_bytes += row.orig_bytes
    totals.resp_bytes += row.resp_bytes
    totals.first, totals.last = min(totals.first, row.start), max(totals.last, row.latest)
    if not row.is_first:
        return
    totals.connections += 1
    totals.silent += row.outcome == SILENT
    totals.reset += row.outcome == RESET
    source, target = row.source, server or row.target
    for counts, name in ((totals.sources.counts, source), (totals.targets.counts, target), (totals.ports.counts, port)):
        counts[name] = counts.get(name, 0) + 1
