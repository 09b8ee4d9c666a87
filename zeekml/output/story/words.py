"""Tells cases and chapters in the words that the terminal and the report share."""

import datetime
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from zeekml.features.activity import RESET, SILENT
from zeekml.incidents.phrases import Spread, counted, how_long, listed
from zeekml.output.rows import SUSPICIOUS_BEHAVIOR, sub_keys
from zeekml.output.story.cases import Case
from zeekml.output.story.chapters import CROWD, DOMAIN, GENERATED, Chapter
from zeekml.sensors.batch import SECOND

BURST = SECOND
"""Contacts that follow one another more closely are one beat of a rhythm."""
FEWEST_BEATS = 5
STEADY = 0.25
"""In a rhythm, most intervals are within this share of the median."""
NAMED = 3

_OPENING = re.compile(r"\S+ traffic (?:from|against) .*?: ")
_TOTALS = re.compile(r"(?<=[:;] )[\d,]+ connections (?:from|to) [^;]*")


def when(time: int) -> str:
    return f"{datetime.datetime.fromtimestamp(time // SECOND, datetime.timezone.utc):%Y-%m-%d %H:%M:%SZ}"


def why(case: Case) -> str:
    """The incident's reason, without its label and its host."""
    return _without_opening(case.row.reason)


def _without_opening(reason: str) -> str:
    opening = _OPENING.match(reason)
    return reason[opening.end() if opening else 0 :]


def _as_noticed(case: Case, chapter: Chapter) -> list[str]:
    """What a detector of behaviour said of a server. Its notice has that behind the server's name."""
    for notice in case.notices:
        keys = sub_keys(notice.sub)
        is_about = (keys.get("server") or notice.dst) in (*chapter.names, *chapter.addresses)
        if is_about and notice.note == SUSPICIOUS_BEHAVIOR and keys.get("label") in chapter.labels:
            return _without_opening(notice.msg).split("; ")[1:2]
    return []


def _as_counted(case: Case, chapter: Chapter) -> str | None:
    """The reason has the totals of each kind of attack, behind its label."""
    kinds = (kind for kind in case.row.reason.split("; also ") if re.split("[ :]", kind)[0] in chapter.labels)
    return next((found[0] for found in map(_TOTALS.search, kinds) if found), None)


def title(case: Case, chapter: Chapter) -> str:
    """For example: example.com (192.0.2.1) port 80."""
    through = f" through {listed(chapter.relays, NAMED)}" * bool(chapter.relays)
    if chapter.kind == GENERATED:
        return f"lookups of {listed(chapter.names, NAMED)}{through}"
    if chapter.kind == DOMAIN:
        is_one = len(chapter.names) == 1 and not chapter.names[0].startswith("*.")
        what = f"of {chapter.names[0]}" if is_one else f"below {chapter.subject}" * bool(chapter.subject)
        return " ".join(filter(None, ["lookups", what])) + through
    if chapter.kind == CROWD:
        return f"{'against' if case.is_culprit else 'from'} {_some_of(*peers_of(case, chapter))}"
    if chapter.lookups and not (chapter.connections or chapter.addresses or chapter.relays):
        return f"lookup of {chapter.subject}"
    addresses = [address for address in chapter.addresses if address != chapter.subject]
    numbers = list(dict.fromkeys(port.partition("/")[0] for port in chapter.ports if "/" in port))
    ports = f" port{'s' * (len(numbers) > 1)} {listed(numbers, NAMED)}" * bool(numbers)
    return chapter.subject + f" ({listed(addresses, 2 * NAMED)})" * bool(addresses) + through + ports


def peers_of(case: Case, chapter: Chapter) -> tuple[list[str], int]:
    """A crowd's other ends, the busiest first, and how many there are in all."""
    counts = Counter(each.target if case.is_culprit else each.source for each in chapter.connections)
    if counts and not case.is_cut:
        return [peer for peer, _ in counts.most_common()], len(counts)
    if _is_all(case, chapter) and case.row.main_peers:
        return case.row.main_peers, case.row.peers
    named = [cover.target if case.is_culprit else cover.source for cover in chapter.covers]
    peers = list(dict.fromkeys(filter(None, named)))
    return peers, len(peers)


def _some_of(peers: list[str], count: int) -> str:
    if count > NAMED:
        return f"{', '.join(peers[:NAMED])} and {count - len(peers[:NAMED]):,} more"
    return listed(peers, NAMED) or "many hosts"


def _is_all(case: Case, chapter: Chapter) -> bool:
    """Whether the incident's totals are this chapter's."""
    if chapter.kind == CROWD:
        return set(case.row.labels) <= set(chapter.labels)
    return case.row.servers == [chapter.subject] and len(case.row.labels) == len(chapter.labels)


def happenings(case: Case, chapter: Chapter) -> Iterator[str]:
    """What happened in it, in a few short phrases."""
    connections, flagged = chapter.connections, len(chapter.flagged)
    is_whole = case.has_traffic and not case.is_cut
    if chapter.kind == CROWD:
        yield from filter(None, [_of_crowd(case, chapter, is_whole)])
        return
    services = "/".join(dict.fromkeys(each.service for each in connections if each.service))
    what = f"{services} connection".strip()
    lacks_some = not is_whole and _is_all(case, chapter) and case.row.connections > len(connections)
    if lacks_some:
        yield f"{counted(case.row.connections, what)} in {how_long(case.row.last_ts - case.row.first_ts)}"
    elif connections:
        count = counted(len(connections), what if case.has_traffic else f"flagged {what}")
        span = connections[-1].start - connections[0].start
        yield "at least " * (case.is_cut and len(connections) > 1) + count + f" in {how_long(span)}" * (span > 0)
    if flagged and (case.has_traffic or not connections):
        yield "flagged" if flagged == 1 and len(connections) <= 1 else f"{flagged:,} flagged"
    if period := case.has_traffic and rhythm(chapter):
        yield f"about every {how_long(period)}"
    elif not _is_all(case, chapter):
        yield from _as_noticed(case, chapter)
    for kind in dict.fromkeys(each.download for each in connections if each.download):
        yield f"downloads {kind}"
    if missing := sum(each.is_missing for each in (*chapter.lookups, *connections)):
        yield f"{missing:,} for names that do not exist" if len(chapter.names) > 1 else "the name does not exist"
    if connections and all(each.outcome in (SILENT, RESET) for each in connections):
        outcomes = {each.outcome for each in connections}
        yield " or ".join(words for outcome, words in ((RESET, "reset"), (SILENT, "unanswered")) if outcome in outcomes)
    elif connections and not lacks_some:
        sent, received = sum(each.sent for each in connections), sum(each.received for each in connections)
        yield f"{in_bytes(sent)} sent, {in_bytes(received)} received"


def ports_of(case: Case, chapter: Chapter) -> list[str]:
    """A crowd's, the busiest first."""
    if chapter.connections:
        return [port for port, _ in Counter(each.port_name for each in chapter.connections).most_common()]
    if _is_all(case, chapter) and case.row.main_ports:
        return case.row.main_ports
    return list(dict.fromkeys(port for cover in chapter.covers for port in cover.ports))


def _of_crowd(case: Case, chapter: Chapter, is_whole: bool) -> str:
    connections, ports = chapter.connections, ports_of(case, chapter)
    if not (connections and is_whole):
        return _as_counted(case, chapter) or f"on {listed(ports, NAMED)}" * bool(ports)
    outcomes = Counter(each.outcome for each in connections)
    return Spread(
        connections=len(connections),
        sources=len({each.source for each in connections}),
        targets=len({each.target for each in connections}),
        ports=len(ports),
        main_port=ports[0],
        duration=max(max(each.latest, each.start) for each in connections) - connections[0].start,
        silent=outcomes[SILENT],
        reset=outcomes[RESET],
    ).in_words()


def beats(chapter: Chapter) -> list[int]:
    """When each burst of contacts began. On a connection that stays open, each request is a contact."""
    times = sorted(
        time for each in chapter.connections for time in (each.start, *(message.time for message in each.messages[1:]))
    )
    return [time for time, before in zip(times, [-BURST, *times], strict=False) if time - before >= BURST]


def rhythm(chapter: Chapter) -> int | None:
    """The period, if the contacts keep one."""
    if len(chapter.connections) + sum(len(each.messages) for each in chapter.connections[:1]) < FEWEST_BEATS:
        return None
    intervals = np.diff(beats(chapter))
    if len(intervals) < FEWEST_BEATS - 1:
        return None
    period = float(np.median(intervals))
    return round(period) if (abs(intervals - period) <= STEADY * period).mean() >= 0.7 else None


def in_bytes(count: int) -> str:
    for size, unit in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")):
        if count >= size:
            return f"{count / size:.{1 if count < 100 * size else 0}f} {unit}"
    return f"{count} B"
