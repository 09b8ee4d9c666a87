"""A host that contacts one server on a timer: by connections, by lookups, or by heartbeats inside one connection."""

from bisect import bisect
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from zeekml.detectors.base import Context
from zeekml.detectors.behaviour import Behaviour, signal_about
from zeekml.detectors.checkin_signs import SHORTEST_PERIOD, Series, signs_in_words
from zeekml.detectors.heartbeats import Heartbeats
from zeekml.detectors.rhythm import FEWEST_GAPS, RHYTHMIC, Rhythm, rhythm_of
from zeekml.detectors.servers import DOUBTFUL, INSIDE, PLACE, RARITY, are_well_known, kind_of_server
from zeekml.detectors.signals import Signal
from zeekml.features.activity import EMPTY, SERVED, Activity, Report
from zeekml.features.facts.name import name_facts
from zeekml.incidents.phrases import counted, how_long
from zeekml.sensors.batch import DAY, HOUR, MINUTE, SECOND, TCP, UDP
from zeekml.state import Table

MEMORY = 4 * HOUR
"""Enough for a beat of an hour that is late after a missed one."""
SAME_BEAT = SECOND // 4
RESENT_WITHIN = 70 * SECOND
KEPT_BEATS = 32
PAUSE = 30
"""After so many periods without a beat, the count begins anew."""
LOOK_AGAIN, TELL_AGAIN = 10 * MINUTE, 30 * MINUTE
EQUAL_SIZE, MOSTLY = 0.1, 0.8
TASK, UNEVEN = 30, 0.03
"""Inside the site, a command channel differs from a health check by a contact so many times the usual size, and from
a scheduled job by this much jitter."""
MAX_SERIES, MAX_FIRST_CONTACTS, MAX_FIRST_ATTEMPTS = 50_000, 200_000, 30_000
MAX_NAMES, MAX_RESOLVERS = 30_000, 10_000


@dataclass(slots=True)
class _Contacts(Series):
    times: list[int] = field(default_factory=list)
    """Of the latest beats."""
    by_lookups: bool = True
    """The host has only looked the server up. Once it connects, its lookups no longer count."""
    count: int = 1
    answered: int = 0
    equal_sizes: int = 0
    usual_size: int = 0
    largest_size: int = 0
    size: int = 0
    own_port: int = 0
    """These two are of the latest contact."""
    count_before_steady: int = 0
    next_look: int = FEWEST_GAPS + 1
    looked_at: int = 0

    def add_beat(self, now: int, own_port: int, size: int, is_answered: bool) -> bool:
        """Returns whether it is time for another look at the series."""
        # A sensor takes a SYN that is sent again after some seconds for another connection.
        is_resent = own_port == self.own_port and not size and abs(now - self.times[-1]) < RESENT_WITHIN
        self.own_port = own_port
        # In a cluster, one sensor's reports can come after later ones of another.
        place = bisect(self.times, now - SAME_BEAT)
        if is_resent or (place < len(self.times) and self.times[place] < now + SAME_BEAT):
            return False
        self.times.insert(place, now)
        del self.times[:-KEPT_BEATS]
        self.count += 1
        self.answered += is_answered
        if abs(size - self.size) <= EQUAL_SIZE * size:
            self.equal_sizes, self.usual_size = self.equal_sizes + 1, size
        self.size, self.largest_size = size, max(size, self.largest_size)
        return self.count >= self.next_look or now - self.looked_at >= LOOK_AGAIN

    def seconds_known(self) -> int:
        """For the table, which then drops a burst of a few seconds long before a slow series."""
        return min(self.times[-1] - self.times[0], MEMORY) // SECOND


class CheckinDetector(Behaviour):
    name = "checkins"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        # A server's first contact is kept apart, so that a flood of new addresses only pushes out its own kind.
        self._series = Table(_Contacts, MEMORY, MAX_SERIES, _Contacts.seconds_known)
        self._first_contacts = Table(int, MEMORY, MAX_FIRST_CONTACTS)
        self._first_attempts = Table(int, MEMORY, MAX_FIRST_ATTEMPTS)
        self._names = Table(str, 7 * DAY, MAX_NAMES)
        self._resolvers = Table(int, 7 * DAY, MAX_RESOLVERS)
        """Since when each has answered lookups."""
        self._hears_resolver = Table(bool, MEMORY, MAX_NAMES)
        self._heartbeats = Heartbeats(MEMORY)

    def watch(self, activity: Activity) -> None:
        a = activity
        is_outward = (a.source_inside | ~a.target_inside) & ~a.to_group & ((a.protocol == TCP) | (a.protocol == UDP))
        is_own = is_outward & a.owns_source & ~a.is_reaction
        size, size_before = a.bytes_sent + a.bytes_received, a.bytes_sent_before + a.bytes_received_before
        # A connection counts when it is clear what it is: with its first payload, or when it has failed.
        has_failed = a.is_first & (a.has_ended | (a.outcome < EMPTY))
        is_opening = is_own & ~a.is_midstream & (has_failed | ((size > 0) & (size_before == 0)))
        a = self._with_remembered_names(a, is_opening & ~a.is_named & ~a.target_inside)
        self._note_resolvers(a)
        # Connections to the site's own names are followed, if only so that their lookups do not count.
        is_plain = are_well_known(a) | (a.target_inside & ~a.server.astype(bool) & (a.service != "ssl"))
        matters = ~is_plain | (a.margin >= DOUBTFUL)
        # A sensor that sees no answers sees none from resolvers either, so the server may well have a name.
        is_unnamed = ~a.server.astype(bool) & ~(a.margin >= 0)
        matters &= ~(is_unnamed & (a.is_one_sided | self._lacks_answers(a, is_opening & is_unnamed)))
        # Logs give each later request and query of a connection, where a sensor gives its growing totals.
        self._count_beats(a, matters & (is_opening | (is_own & a.is_named & a.from_logs)))
        if not a.from_logs:
            for report, series, rhythm, beats, size_of_beat in self._heartbeats.follow(
                a, is_own & ~is_opening, is_opening & matters
            ):
                if strength := series.strength(rhythm, beats, report.time, is_weak=True, has_equal_sizes=False):
                    self._tell(series, report, rhythm, strength, {"way": "heartbeat", "size": size_of_beat})

    def _with_remembered_names(self, activity: Activity, wanted: np.ndarray) -> Activity:
        """A device may look its server up once, and then use the address for weeks."""
        servers, rows = activity.server.copy(), activity.in_order(wanted)
        columns = activity.columns(rows, "time", "source", "target", "server")
        for row, (now, host, target, name) in zip(rows.tolist(), columns, strict=True):
            key = f"{host} {target}"
            if name := name or self._names.get(key, now):
                servers[row] = self._names.put(key, name, now)
        return replace(activity, server=servers)

    def _lacks_answers(self, a: Activity, wanted: np.ndarray) -> np.ndarray:
        """For the wanted rows: whether none of the source's lookups of the last hours was seen to be answered."""
        is_lookup, lacks = a.is_first & a.owns_source & (a.port == 53), np.zeros(len(a), bool)
        rows = a.in_order(wanted | is_lookup)
        columns = zip(
            rows.tolist(), is_lookup[rows].tolist(), a.columns(rows, "time", "source", "outcome"), strict=True
        )
        for row, asks, (now, host, outcome) in columns:
            was_answered = self._hears_resolver.get(host, now)
            if not asks:
                lacks[row] = was_answered is False
            elif outcome == SERVED or not was_answered:
                self._hears_resolver.put(host, outcome == SERVED, now)
        return lacks

    def _note_resolvers(self, a: Activity) -> None:
        rows = a.in_order(a.is_first & a.owns_target & a.target_inside & (a.port == 53) & (a.outcome == SERVED))
        # Backwards, so that each keeps its earliest time.
        for host, time in dict(a.columns(rows[::-1], "target", "time")).items():
            self._resolvers.put(host, self._resolvers.get(host, time) or time, time)

    def _count_beats(self, a: Activity, is_beat: np.ndarray) -> None:
        rows = a.in_order(is_beat)
        sizes = (a.bytes_sent + a.bytes_received)[rows].tolist()
        columns = (
            a.columns(rows, *PLACE),
            a.columns(rows, "time", "source_port", "port", "service", "margin", "outcome"),
        )
        for row, size, place, values in zip(rows.tolist(), sizes, *columns, strict=True):
            now, own_port, port, service, margin, outcome = values
            name, host, target = place[:3]
            kind, is_lookup, answered = kind_of_server(*place), service == "dns", outcome >= EMPTY
            if is_lookup and not (RARITY[kind] and self._may_call(host, name, now)):
                continue
            key = f"{host} {name}" if name else f"{host} {target} {port}"
            contacts = self._series.get(key, now) or self._begin(key, kind, now, answered)
            if contacts is None or (is_lookup and not contacts.by_lookups):
                continue
            if contacts.by_lookups and not is_lookup:
                contacts.by_lookups, contacts.margin = False, None
            contacts.kind = kind
            contacts.add_margin(margin)
            if contacts.add_beat(now, own_port, size, answered):
                self._judge(contacts, a.report(row))
            self._series.put(key, contacts, now)

    def _may_call(self, host: str, name: str | None, now: int) -> bool:
        """Whether a lookup may be a check-in. Resolvers repeat others' lookups, and systems search for services."""
        is_resolver = (self._resolvers.get(host, now) or now) < now
        if not name or name.startswith(("wpad.", "isatap.")) or is_resolver:
            return False
        return not (name_facts(name).service_label or name_facts(name).holds_address)

    def _begin(self, key: str, kind: str, now: int, is_answered: bool) -> _Contacts | None:
        """A series begins with its second beat."""
        first = self._first_contacts.get(key, now) or self._first_attempts.get(key, now)
        if first is None:
            (self._first_contacts if is_answered else self._first_attempts).put(key, now, now)
        if first is None or abs(now - first) < SAME_BEAT:
            return None
        return _Contacts(kind, times=[first], answered=is_answered, looked_at=now)

    def _judge(self, contacts: _Contacts, report: Report) -> None:
        now, times = contacts.times[-1], contacts.times
        contacts.looked_at, contacts.next_look = now, contacts.count + max(2, contacts.count // 4)
        contacts.note_service(report)
        is_bare_inside = contacts.kind == INSIDE and contacts.is_bare and report.service == "ssl"
        has_tasks = is_bare_inside and not contacts.is_timed and contacts.largest_size > TASK * contacts.usual_size > 0
        if not (has_tasks or contacts.is_of_interest()):
            return
        gaps: list[float] = [later - earlier for earlier, later in pairwise(times)]
        rhythm = rhythm_of(gaps)
        contacts.takes_tasks = has_tasks and rhythm.jitter >= UNEVEN
        if rhythm.bits < RHYTHMIC:
            contacts.steady_since = 0
            return
        if not contacts.steady_since:
            contacts.steady_since, contacts.count_before_steady = times[0], contacts.count - len(times)
        beats = min(
            contacts.count - contacts.count_before_steady, round((now - contacts.steady_since) / rhythm.period) + 1
        )
        # A program that is quick and regular only while it is in use has kept no time between its uses.
        pauses = [place for place, gap in enumerate(gaps) if gap > PAUSE * rhythm.period]
        if pauses:
            contacts.steady_since = max(contacts.steady_since, times[pauses[-1] + 1])
            beats = min(beats, len(gaps) - pauses[-1])
        is_answered = 2 * contacts.answered > contacts.count
        is_equal = contacts.equal_sizes >= MOSTLY * (contacts.count - 2)
        if strength := contacts.strength(rhythm, beats, now, not is_answered, is_equal):
            way = "lookup" if contacts.by_lookups else "check-in" if is_answered else "unanswered attempt"
            self._tell(
                contacts, report, rhythm, strength, {"way": way, "count": beats, "size": contacts.usual_size * is_equal}
            )

    def _tell(
        self, series: Series, report: Report, rhythm: Rhythm, strength: float, facts: dict[str, str | int | float]
    ) -> None:
        if strength <= series.told_strength and report.time - series.told_at < TELL_AGAIN:
            return
        series.told_at, series.told_strength = report.time, strength
        facts |= {
            "service": report.service or "connection",
            "period": round(rhythm.period),
            "jitter": round(rhythm.jitter, 2),
            "duration": report.time - series.steady_since,
            "signs": " ".join(series.signs()),
        }
        signal = signal_about(
            report,
            label="beacon",
            strength=strength,
            facts=facts,
            first_ts=min(series.steady_since, report.start),
            next_within=min(round(3 * rhythm.period), MEMORY),
            crowds=series.crowds(rhythm, report.source, report.server or report.target),
        )
        self.report(signal)

    @staticmethod
    def describe(signal: Signal) -> str:
        facts = signal.facts
        period, duration = how_long(int(facts["period"])), how_long(int(facts["duration"]))
        if facts["way"] == "heartbeat":
            rhythm = f"one connection has carried about {facts['size']:,} bytes every {period} for {duration}"
        elif int(facts["period"]) < SHORTEST_PERIOD:
            rhythm = f"one contact after another for {duration}, nearly all about {facts['size']:,} bytes"
        else:
            what = counted(int(facts["count"]), str(facts["way"]))
            rhythm = f"{what} in {duration}, every {period} ± {facts['jitter']:.0%}"
            rhythm += f", nearly all about {facts['size']:,} bytes" if facts["size"] else ""
        return "; ".join([rhythm, *signs_in_words(str(facts["signs"]))])
