"""Cases for evidence whose incident has no row in the logs at hand.

Version 0.1 logged no incidents, and in one hour's logs of a sensor, an incident may have opened before and close after.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from zeekml.detectors.signals import SOURCE, TARGET
from zeekml.features.extract import ICMP_ERRORS
from zeekml.incidents.cover import MAX_RULES, Cover
from zeekml.incidents.joining import QUIET
from zeekml.incidents.phrases import counted
from zeekml.incidents.rules import label_term
from zeekml.incidents.severity import LOW, MEDIUM
from zeekml.output.columns import from_log
from zeekml.output.rows import CLOSED, IncidentRow, sub_keys
from zeekml.output.story.cases import Case, Notice
from zeekml.output.story.connections import Connection
from zeekml.sensors.batch import ICMP, ICMP6, SECOND

_PLAIN_NAME = re.compile(r"(\*\.)?[a-z0-9_.-]{1,253}")


def cases_of_notices(notices: list[Notice]) -> Iterator[Case]:
    """``notices`` are in order of time."""
    groups: dict[tuple[str, str | None, str | None], list[Notice]] = defaultdict(list)
    for notice in notices:
        groups[sub_keys(notice.sub).get("incident", ""), notice.src, None if notice.src else notice.dst].append(notice)
    for (id, culprit, victim), own in groups.items():
        keys = [sub_keys(notice.sub) for notice in own]
        covers = [
            _cover(each.get("label", ""), notice.src or "", notice.dst or "", each.get("server", ""), notice.port)
            for notice, each in zip(own, keys, strict=True)
        ]
        row = _row(
            id,
            covers,
            own[0].ts,
            own[-1].ts,
            host=culprit or victim,
            role=SOURCE if culprit else TARGET,
            severity=keys[-1].get("severity", MEDIUM),
            direction=keys[-1].get("direction", ""),
            connections=max(notice.connections for notice in own),
            reason=own[-1].msg,
            score=max(notice.score for notice in own),
            steps=[
                f"{notice.ts / SECOND} {cover.label} {cover.server or cover.target}"
                for notice, cover in zip(own, covers, strict=True)
            ],
        )
        case = Case([row], is_logged=False, notices=own)
        case.until = row.last_ts + QUIET
        yield case


def cases_of_connections(flagged: list[Connection]) -> Iterator[Case]:
    """One low case for each host. A router that reports an error quotes another host's packet."""
    by_host: dict[str, list[Connection]] = defaultdict(list)
    for connection in sorted(flagged, key=lambda each: each.start):
        errors = ICMP_ERRORS[ICMP6 if ":" in connection.source else ICMP]
        if connection.transport != "icmp" or connection.source_port not in errors:
            by_host[connection.source].append(connection)
    for host, own in by_host.items():
        count = len({(each.start, each.uid) for each in own})
        row = _row(
            "",
            [_cover(each.label, host, each.target, each.name, each.port_name) for each in own],
            own[0].start,
            own[-1].start,
            host=host,
            role=SOURCE,
            severity=LOW,
            direction="",
            connections=count,
            reason=f"{own[0].label} traffic from {host}: {counted(count, 'flagged connection')}",
            score=max(each.score or 0 for each in own),
        )
        case = Case([row], is_logged=False)
        for connection in own:
            case.add(connection)
        yield case


def _cover(label: str, source: str, target: str, name: str, port: str) -> Cover:
    ports = (port,) if "/" in port else ()
    return Cover(
        label_term(label) or "malicious", source, target, name * bool(_PLAIN_NAME.fullmatch(name)), ports, "", ""
    )


def _row(id: str, covers: list[Cover], first: int, last: int, host: str | None, **cells: Any) -> IncidentRow:
    covers = list(dict.fromkeys(covers))
    servers = list(dict.fromkeys(filter(None, (cover.server or cover.target for cover in covers))))
    known = {
        "incident": id or "U" + hashlib.sha256(f"{host} {first}".encode()).hexdigest()[:11],
        "state": CLOSED,
        "ts": last / SECOND,
        "first_ts": first / SECOND,
        "last_ts": last / SECOND,
        "labels": list(dict.fromkeys(cover.label for cover in covers)),
        "peers": len(servers),
        "servers": servers[:MAX_RULES],
        "rules": [cover.text() for cover in covers[:MAX_RULES] if cover.source or cover.target],
    }
    unknown: dict[str, Any] = {name: [] for name in ("techniques", "uids", "main_peers", "main_ports", "detectors")}
    unknown |= {"forwarded_for": []} | dict.fromkeys(("packets", "orig_bytes", "resp_bytes"), 0)
    return from_log(IncidentRow, unknown | known | cells | ({"host": host} if host else {}))
