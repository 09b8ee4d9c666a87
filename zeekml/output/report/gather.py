"""Collects incidents and evidence per host from the logs."""

import ipaddress
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from zeekml.detectors.signals import SOURCE
from zeekml.errors import ZeekMLError
from zeekml.incidents.cover import Cover
from zeekml.incidents.rules import label_term
from zeekml.output.columns import read_time
from zeekml.output.read import Row, find_logs, parsed_rows, read_incidents
from zeekml.output.rows import DETECTIONS, PATHS, IncidentRow, sub_keys
from zeekml.sensors.batch import SECOND

CONNECTIONS_PER_HOST = 25


class Flagged(NamedTuple):
    score: float
    ts: float
    uid: str
    host: str
    peer: str
    port: int
    label: str
    server: str


@dataclass
class Notice:
    ts: float
    note: str
    msg: str
    src: str | None
    dst: str | None
    uid: str | None
    ports: tuple[int, int] | None
    proto: str | None
    connections: int
    score: float
    label: str
    details: str
    ends: tuple[str, str] | None
    """Of the connection, which ``ports`` belong to."""
    incident: str | None
    """Logs of version 0.1 have none."""
    severity: str
    story: str = ""
    """The incident's latest reason, where it has grown since the notice."""
    wireshark: str = ""
    allow: str = ""
    pictures: dict[str, object] = field(default_factory=dict)


@dataclass
class Host:
    address: str
    notices: int = 0
    connections: int = 0
    windows: int = 0
    score: float = 0.0
    strongest: list[Flagged] = field(default_factory=list)


@dataclass
class Gathered:
    notices: list[Notice]
    health: list[Notice]
    """Notices that traffic went unscored."""
    hosts: list[Host]
    """Those that there is evidence against, most first. Victims are not among them."""
    flagged_times: list[float]


def gather(paths: list[Path]) -> Gathered:
    if not any(find_logs(paths, name) for name in PATHS.values()):
        raise ZeekMLError(f"no notice.log or zeekml logs in {', '.join(map(str, paths))}")
    flagged = list(dict.fromkeys(parsed_rows(paths, "zeekml", _flagged)))
    distinct = {(notice.ts, notice.note, notice.msg): notice for notice in parsed_rows(paths, "notice", _notice)}
    everything = sorted(distinct.values(), key=lambda notice: notice.ts)
    notices = [notice for notice in everything if notice.note in DETECTIONS]
    incidents = read_incidents(paths)
    # Scans of different captures may use the same uid.
    servers = {(connection.uid, connection.ts): connection.server for connection in flagged}
    for notice in notices:
        notice.wireshark = _wireshark(notice)
        _add_incident(notice, incidents.get(notice.incident or ""), servers.get((notice.uid or "", notice.ts), ""))
    health = [notice for notice in everything if notice.note not in DETECTIONS]
    windows = list(dict.fromkeys(parsed_rows(paths, "zeekml_window", _flagged_window)))
    return Gathered(notices, health, _culprits(flagged, windows, notices), [connection.ts for connection in flagged])


def _culprits(flagged: list[Flagged], windows: list[tuple[str, float, float]], notices: list[Notice]) -> list[Host]:
    hosts: dict[str, Host] = {}

    def host(address: str, score: float) -> Host:
        entry = hosts.get(address) or hosts.setdefault(address, Host(address))
        entry.score = max(entry.score, score)
        return entry

    for connection in sorted(flagged, reverse=True):
        entry = host(connection.host, connection.score)
        entry.connections += 1
        if len(entry.strongest) < CONNECTIONS_PER_HOST:
            entry.strongest.append(connection)
    for address, score, _ in windows:
        host(address, score).windows += 1
    for notice in notices:
        if notice.src:
            host(notice.src, notice.score).notices += 1
    return sorted(hosts.values(), key=lambda h: (-h.notices, -(h.connections + h.windows), -h.score, h.address))


def _seconds(value: str | float) -> float:
    return read_time(value) / SECOND


def _flagged(row: Row) -> Flagged | None:
    if row["flagged"] not in ("T", True):
        return None
    uid, host, peer, label, server = (
        str(row.get(name, "")) for name in ("uid", "id.orig_h", "id.resp_h", "label", "server_name")
    )
    return Flagged(float(row["score"]), _seconds(row["ts"]), uid, host, peer, int(row["id.resp_p"]), label, server)


def _flagged_window(row: Row) -> tuple[str, float, float] | None:
    is_against_host = row["flagged"] in ("T", True) and row["side"] == SOURCE
    return (str(row["host"]), float(row["score"]), _seconds(row["ts"])) if is_against_host else None


def _notice(row: Row) -> Notice | None:
    module, _, note = str(row["note"]).partition("::")
    if module != "ZeekML":
        return None
    details = str(row.get("sub", ""))
    keys = sub_keys(details)
    src, dst, orig_h, resp_h = (
        str(ipaddress.ip_address(row[name])) if name in row else None
        for name in ("src", "dst", "id.orig_h", "id.resp_h")
    )
    return Notice(
        ts=_seconds(row["ts"]),
        note=note,
        msg=str(row.get("msg", "")),
        src=src,
        dst=dst,
        uid=row.get("uid"),
        ports=(int(row["id.orig_p"]), int(row["id.resp_p"])) if "id.orig_p" in row else None,
        proto=row.get("proto"),
        connections=int(row.get("n", 0)),
        score=float(keys.get("score", 0)),
        label=keys.get("label", ""),
        details=details,
        ends=(orig_h, resp_h) if orig_h and resp_h else None,
        incident=keys.get("incident"),
        severity=keys.get("severity", ""),
    )


def _wireshark(notice: Notice) -> str:
    hosts = filter(None, notice.ends or (notice.src, notice.dst))
    terms = [f"{'ipv6' if ':' in host else 'ip'}.addr == {host}" for host in hosts]
    if notice.ports and notice.proto in ("tcp", "udp"):
        terms += [f"{notice.proto}.port == {port}" for port in notice.ports]
    return " && ".join(terms)


def _add_incident(notice: Notice, incident: IncidentRow | None, server: str) -> None:
    """Without the incident's row, the rule is as narrow as the notice allows."""
    if incident:
        notice.allow = "\n".join(incident.rules)
        notice.story = incident.reason if incident.connections > notice.connections else ""
        return
    source, target = notice.ends or (notice.src or "", notice.dst or "")
    ports = (f"{notice.ports[1]}/{notice.proto}",) if notice.ports and notice.proto in ("tcp", "udp") else ()
    plain_name = server if re.fullmatch(r"[a-z0-9_.-]{1,253}", server) else ""
    if notice.label and (source or target):
        notice.allow = Cover(label_term(notice.label), source, target, plain_name, ports, "", "").text()
