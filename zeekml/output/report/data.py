"""The page's data: a brief for each incident, which the list is made of, and a file that is read when it is opened.

Times are seconds. ``assets/incident.js`` and its neighbours show them.
"""

import base64
from collections import Counter
from typing import Any

import numpy as np

from zeekml.features.activity import EMPTY, SERVED
from zeekml.features.images import WINDOW_STRIDE
from zeekml.incidents.kinds import SCAN
from zeekml.output.indicators import indicators_of
from zeekml.output.report.exhibits import Exhibits, Session
from zeekml.output.report.wireshark import display_filter
from zeekml.output.rows import CLOSED
from zeekml.output.story import words
from zeekml.output.story.cases import Case
from zeekml.output.story.chapters import CROWD, GENERATED, OTHER, Chapter
from zeekml.output.story.connections import Connection
from zeekml.sensors.batch import SECOND
from zeekml.site.networks import Networks

MAX_POINTS = 200
"""Of an incident, on the timeline."""
MAX_SEARCHABLE = 1024
"""Peers, names, ports and uids of an incident: so many of each."""
MAX_NAMED = 100
"""Addresses and names of a chapter."""
MAX_MESSAGES = 5
"""Requests or queries of a connection."""
TOP = 10
_LONGEST_SEARCHED = 80
"""A longer name carries data, and is found by its domain."""

Data = dict[str, Any]


def seconds(time: int) -> float:
    return round(time / SECOND, 3)


def brief(case: Case, chapters: list[Chapter]) -> Data:
    row, evidence = case.row, [chapter for chapter in chapters if chapter.is_evidence]
    own = [each for chapter in evidence for each in chapter.connections]
    is_open = row.state != CLOSED
    peers = [*row.servers, *row.main_peers, *row.forwarded_for]
    peers += [each for chapter in chapters for each in (chapter.subject, *chapter.addresses, *chapter.relays)]
    peers += [name for chapter in chapters for name in chapter.names[: MAX_NAMED if chapter.kind == GENERATED else TOP]]
    peers += [each.target if case.is_culprit else each.source for each in own]
    ports = [*row.main_ports, *(port for chapter in evidence for port in chapter.ports)]
    ports += [*(port for cover in case.covers for port in cover.ports), *(each.port_name for each in own)]
    first = next((chapter for chapter in evidence), None)
    return {
        "id": row.incident,
        "host": row.host or "",
        "vlan": case.vlan,
        "victim": not case.is_culprit,
        "severity": row.severity,
        "labels": row.labels,
        "techniques": row.techniques,
        "direction": row.direction,
        "open": is_open,
        "first": seconds(min([row.first_ts, *(chapter.first for chapter in evidence[:1])])),
        "last": seconds(max([row.last_ts, *(each.start for each in own if is_open)])),
        "count": max(row.connections, len(own)),
        "why": words.why(case),
        "contact": first and [words.title(case, first), seconds(first.first), first.is_timed],
        "servers": [
            [chapter.subject, chapter.addresses[:TOP], seconds(chapter.first), chapter.labels]
            for chapter in evidence
            if chapter.subject
        ],
        "peers": _searchable(peers),
        "ports": _searchable(ports),
        "uids": _searchable([*row.uids, *(each.uid for chapter in evidence for each in chapter.flagged[:TOP])]),
        "points": _points(case, evidence),
        "listed": case.has_traffic and not case.is_cut,
        "notices": [seconds(notice.ts) for notice in case.notices],
        "heldBack": row.held_back,
    }


def _searchable(values: list[str]) -> list[str]:
    return list(dict.fromkeys(value for value in values if 0 < len(value) <= _LONGEST_SEARCHED))[:MAX_SEARCHABLE]


def _points(case: Case, evidence: list[Chapter]) -> list[list[float]]:
    """When its connections began, and how many. Where the logs do not list them, its windows and steps stand in."""
    points = [(each.start, 1) for chapter in evidence for each in chapter.connections]
    points += [(chapter.first, 1) for chapter in evidence if chapter.is_timed and not chapter.connections]
    crowds_end = max((c.connections[-1].start for c in evidence if c.kind == CROWD and c.connections), default=0)
    if case.is_cut or not crowds_end:
        # Windows overlap by half.
        points += [(window.ts, min(window.flows, WINDOW_STRIDE)) for window in case.windows if window.ts > crowds_end]
    times, weights = np.array(points or [(case.row.first_ts, 1)]).T
    if len(times) > MAX_POINTS:
        counts, edges = np.histogram(times - times.min(), MAX_POINTS, weights=weights)
        times, weights = (times.min() + edges[:-1].clip(0))[counts > 0], counts[counts > 0]
    return [[seconds(time), weight] for time, weight in zip(times.tolist(), weights.tolist(), strict=True)]


def file(case: Case, chapters: list[Chapter], exhibits: Exhibits | None, networks: Networks, room: int) -> Data:
    """``room`` is for the connections that it lists. With little of it, long lists of rules are left out too."""
    row, evidence = case.row, [chapter for chapter in chapters if chapter.is_evidence]
    share = max(room // max(len(evidence), 1), min(room, TOP))
    window = exhibits and exhibits.windows.get(row.incident)
    return {
        "counted": row.connections,
        "peerCount": row.peers,
        "packets": row.packets,
        "sent": row.orig_bytes,
        "received": row.resp_bytes,
        "detectors": row.detectors,
        "clients": row.forwarded_for,
        "logged": case.is_logged,
        "chapters": [_chapter(case, c, exhibits, share if c.is_evidence else min(share, TOP)) for c in chapters],
        "notices": [[seconds(notice.ts), notice.note, notice.msg, notice.sub] for notice in case.notices],
        "windows": [
            [seconds(w.first_ts), seconds(w.ts), w.score, w.label, w.reason] for w in case.windows[: min(room, TOP)]
        ],
        "windowCount": len(case.windows),
        "window": window
        and {
            "score": window.score,
            "first": seconds(window.first),
            "last": seconds(window.last),
            "flows": window.flows,
            "channels": [_base64(channel.tobytes()) for channel in window.channels],
        },
        "wireshark": display_filter(case, evidence),
        "rules": row.rules if len(row.rules) <= 2 * room else None,
        "indicators": [[each.value, each.left_out] for each in indicators_of(case, chapters, networks)],
    }


def _chapter(case: Case, chapter: Chapter, exhibits: Exhibits | None, room: int) -> Data:
    connections = sorted([*chapter.lookups, *chapter.connections], key=lambda each: each.start)
    listed = connections[:room]
    if chapter.kind == CROWD and len(connections) > room:
        listed = [connections[number * len(connections) // room] for number in range(room)]
    data = {
        "kind": chapter.kind,
        "subject": chapter.subject,
        "title": words.title(case, chapter),
        "labels": chapter.labels,
        "first": seconds(chapter.first),
        "timed": chapter.is_timed,
        "evidence": chapter.is_evidence,
        "words": list(words.happenings(case, chapter)),
        "notable": chapter.is_notable,
        "total": len(connections),
        "connections": list(map(_connection, listed)),
    }
    if chapter.kind == OTHER:
        return data
    if chapter.kind == CROWD:
        peers = Counter(each.target if case.is_culprit else each.source for each in connections).most_common(TOP)
        ports = Counter(each.port_name for each in connections).most_common(TOP)
        data["peers"] = peers or [[peer, None] for peer in words.peers_of(case, chapter)[0]]
        data["ports"] = ports or [[port, None] for port in words.ports_of(case, chapter)]
        answered = (f"{each.target} {each.port_name}" for each in connections if each.outcome in (EMPTY, SERVED))
        data["answered"] = Counter(answered).most_common(TOP) if SCAN in chapter.labels else []
    else:
        data["beats"] = list(map(seconds, words.beats(chapter)[: room + 1]))
        data["addresses"], data["names"] = chapter.addresses[:MAX_NAMED], chapter.names[:MAX_NAMED]
        data["lookups"] = [[seconds(each.start), each.target] for each in chapter.lookups[:1]]
    for each in connections if exhibits else ():
        if exhibits and (session := exhibits.sessions.get((case.row.incident, each.start, each.uid))):
            data["exhibit"] = _session(session, each)
    return data


def _connection(each: Connection) -> list[Any]:
    """In the order of ``CONNECTION`` in ``assets/data.js``."""
    duration = seconds(each.latest - each.start) if each.latest else None
    score = None if each.score is None else round(each.score, 3)
    ends = each.source, each.source_port, each.target, each.port_name
    messages = [message.text for message in each.messages[:MAX_MESSAGES]]
    messages += ["…"] * (len(each.messages) > MAX_MESSAGES)
    return [
        *(seconds(each.start), each.uid, *ends, each.service, each.outcome, duration, each.sent, each.received),
        *(score, each.label, each.download, messages or [each.name] * each.is_lookup),
    ]


def _session(session: Session, connection: Connection) -> Data:
    return session._asdict() | {
        "connection": _connection(connection),
        "turns": [[turn.from_server, _base64(turn.data), turn.size] for turn in session.turns],
        "image": _base64(session.image),
    }


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
