"""Makes one row of zeekml.log out of all the reports about a connection, and decides when it is written."""

from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from zeekml.features.extract import Features
from zeekml.output.rows import Address, ConnectionId, ConnectionRow, Port, Time, Verdicts, transport_name
from zeekml.sensors.batch import DAY, ENDED, FIRST, MINUTE, OWN_ORIGINATOR, PACKET_BUDGET
from zeekml.state import Table

LONGEST_HOLD = MINUTE
"""The row of a flagged connection that is still busy waits this long for the connection's totals."""
MAX_CONNECTIONS = 500_000


def plain_rows(features: Features, reports: np.ndarray) -> Iterator[ConnectionRow]:
    """Rows without a verdict."""
    if not len(reports):
        return
    batch = features.batch
    numbers = np.column_stack(
        [reports, batch.starts[reports], batch.protocols[reports], batch.ports[reports], features.totals[reports]]
    )
    for report, start, protocol, orig_p, resp_p, *totals in numbers.tolist():
        orig_h, resp_h = batch.hosts[2 * report : 2 * report + 2]
        vlan = batch.vlans[report] if batch.vlans else ""
        id = ConnectionId(Address(orig_h), Port(orig_p), Address(resp_h), Port(resp_p), protocol, vlan)
        no_verdict = None, False, None, None, None, None
        yield ConnectionRow(Time(start), batch.uids[report], id, transport_name(protocol), *no_verdict, *totals)


@dataclass(slots=True)
class _Held:
    row: ConnectionRow
    is_written: bool = False


class ConnectionLog:
    """A flagged row is written at once, unless its connection is busy. Any other waits for the connection's end,
    as a later request may yet be flagged."""

    def __init__(self) -> None:
        self._held = Table(_Held, DAY, MAX_CONNECTIONS)
        self._deadlines: deque[tuple[int, _Held]] = deque()

    def add(self, features: Features, judged: dict[int, ConnectionRow], log_all: bool, out: Verdicts) -> int:
        """``judged`` has the rows with a verdict, by report. Returns how many connections are newly flagged."""
        batch = features.batch
        reports = np.flatnonzero(batch.has(OWN_ORIGINATOR)) if log_all else self._since_flagged(batch.uids, judged)
        newly_flagged = 0
        columns = reports.tolist(), batch.reported[reports].tolist(), batch.marks[reports].tolist()
        for plain, report, now, marks in zip(plain_rows(features, reports), *columns, strict=True):
            self._write_overdue(now, out)
            row = judged.get(report, plain)
            held = self._held.get(row.uid, now)
            is_newly_flagged = row.flagged and not (held and held.row.flagged)
            newly_flagged += is_newly_flagged
            is_news = bool(marks & FIRST) or rank(row) > rank(held.row if held else plain)
            if held:
                held.row = row if is_news else _with_totals_of(row, held.row)
            else:
                held = _Held(row)

            if marks & ENDED:
                self._held.pop(row.uid)
                self._write(held, out)
                continue
            self._held.put(row.uid, held, now)
            if is_newly_flagged and row.orig_pkts + row.resp_pkts < PACKET_BUDGET:
                self._write(held, out)
            elif is_newly_flagged:
                self._deadlines.append((now + LONGEST_HOLD, held))
            if is_news and not held.is_written:
                out.drafts.append(held.row)
        self._write_overdue(batch.clock, out)
        return newly_flagged

    def _since_flagged(self, uids: list[str], flagged: Collection[int]) -> np.ndarray:
        """The reports of flagged connections, from the one that flagged each. That may be in this batch."""
        held, first = self._held.names(), {uids[report]: report for report in sorted(flagged, reverse=True)}
        return np.array([n for n, uid in enumerate(uids) if uid in held or (uid in first and n >= first[uid])], np.intp)

    def _write_overdue(self, now: int, out: Verdicts) -> None:
        while self._deadlines and self._deadlines[0][0] <= now:
            self._write(self._deadlines.popleft()[1], out)

    @staticmethod
    def _write(held: _Held, out: Verdicts) -> None:
        if not held.is_written:
            held.is_written = True
            out.connections.append(held.row)


def rank(row: ConnectionRow) -> tuple[bool, float]:
    return row.flagged, -1 if row.score is None else row.score


def _with_totals_of(newer: ConnectionRow, row: ConnectionRow) -> ConnectionRow:
    return row._replace(
        orig_pkts=newer.orig_pkts, resp_pkts=newer.resp_pkts, orig_bytes=newer.orig_bytes, resp_bytes=newer.resp_bytes
    )
