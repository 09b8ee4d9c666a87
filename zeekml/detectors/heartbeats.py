"""Finds heartbeats inside a long connection, of which a sensor reports only the growing totals.

Say the totals grew by 100 bytes in 30 s, by 200 in 61 s and by 1,000 in 297 s. The smallest step is taken for one
beat, so the gaps between beats were 30, 30.5 and 29.7 s.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from zeekml.detectors.checkin_signs import Series
from zeekml.detectors.rhythm import FEWEST_GAPS, NO_RHYTHM, RHYTHMIC, Rhythm, fit
from zeekml.detectors.servers import DOUBTFUL, PLACE, RARITY, kind_of_server
from zeekml.features.activity import Activity, Report
from zeekml.sensors.batch import MINUTE, SECOND
from zeekml.state import Table

LARGEST_BEAT = 4096
"""In bytes, both ways."""
FASTEST = 1000
"""Bytes a second. More is a call or a stream."""
KEPT_STEPS = 16
MAX_CONNECTIONS = 40_000

_FIELDS = "time", "latest", "source_port", "port", "has_ended", "margin"


@dataclass(slots=True)
class _Connection(Series):
    server: str | None = None
    service: str | None = None
    indirect: bool = False
    latest: int = 0
    steps: list[tuple[int, int]] = field(default_factory=list)
    """Between one report and the next: how long it was, and how many bytes went."""

    def seconds_of_credit(self) -> int:
        """For the table, which then drops the connections that never went on first."""
        return len(self.steps) * 30 * MINUTE // SECOND


class Heartbeat(NamedTuple):
    report: Report
    """The latest, with the names from the connection's opening."""
    series: Series
    rhythm: Rhythm
    beats: int
    size: int


class Heartbeats:
    def __init__(self, memory: int) -> None:
        # By ends and not by uid: after some quiet minutes, a sensor takes the same connection for a new one.
        self._connections = Table(_Connection, memory, MAX_CONNECTIONS, _Connection.seconds_of_credit)

    def follow(self, activity: Activity, goes_on: np.ndarray, is_opening: np.ndarray) -> Iterator[Heartbeat]:
        """A connection whose opening was not seen is left out, as nothing is known of its server."""
        a = activity
        growth = a.bytes_sent + a.bytes_received - a.bytes_sent_before - a.bytes_received_before
        opens = is_opening & ~a.has_ended & (growth > 0) & (a.port != 53)
        rows = a.in_order(opens | (goes_on & (growth > 0)))
        extras = zip(rows.tolist(), opens[rows].tolist(), growth[rows].tolist(), strict=True)
        for (row, is_new, grown), place, values in zip(
            extras, a.columns(rows, *PLACE), a.columns(rows, *_FIELDS), strict=True
        ):
            now, latest, own_port, port, has_ended, margin = values
            key = f"{place[1]} {own_port} {place[2]} {port}"
            if is_new:
                kind = kind_of_server(*place)
                if RARITY[kind] or margin >= DOUBTFUL:
                    opened = _Connection(
                        kind, server=place[0], service=a.service[row], indirect=place[4], latest=latest
                    )
                    self._connections.put(key, opened, now).add_margin(margin)
            elif (connection := self._connections.get(key, now)) and latest > connection.latest and not has_ended:
                connection.steps = [*connection.steps[1 - KEPT_STEPS :], (latest - connection.latest, grown)]
                connection.latest = latest
                self._connections.put(key, connection, now)
                if len(connection.steps) >= FEWEST_GAPS and (found := _judge(connection, a.report(row))):
                    yield found


def _judge(connection: _Connection, report: Report) -> Heartbeat | None:
    steps = connection.steps
    duration, total, size = (
        sum(time for time, _ in steps),
        sum(grown for _, grown in steps),
        min(grown for _, grown in steps),
    )
    is_trickle = size <= LARGEST_BEAT and total * SECOND <= FASTEST * duration
    rhythm = fit([time * size / grown for time, grown in steps]) if is_trickle else NO_RHYTHM
    if rhythm.bits < RHYTHMIC:
        connection.steady_since = 0
        return None
    connection.steady_since = connection.steady_since or report.time - duration
    named = report._replace(server=connection.server, service=connection.service, indirect=connection.indirect)
    connection.note_service(named)
    return Heartbeat(named, connection, rhythm, round((report.time - connection.steady_since) / rhythm.period), size)
