"""Collects incidents and evidence per host from the logs."""

import datetime
import ipaddress
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

from zeekml.errors import ZeekMLError
from zeekml.incidents.allowlist import AllowList
from zeekml.output.read import Row, find_logs, read_log
from zeekml.verdicts import ABNORMAL_TRAFFIC, MALICIOUS_CONNECTION

CONNECTIONS_PER_HOST = 25
Parsed = TypeVar("Parsed")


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
    """Most evidence first."""
    flagged_times: list[float]


def gather(paths: list[Path]) -> Gathered:
    if not any(find_logs(paths, name) for name in ("notice", "zeekml", "zeekml_window", "zeekml_stats")):
        raise ZeekMLError(f"no notice.log or zeekml logs in {', '.join(map(str, paths))}")
    flagged = list(dict.fromkeys(_parse(paths, "zeekml", _flagged)))
    everything = sorted(
        {(n.ts, n.note, n.msg): n for n in _parse(paths, "notice", _notice)}.values(), key=lambda n: n.ts
    )
    notices = [notice for notice in everything if notice.note in (MALICIOUS_CONNECTION, ABNORMAL_TRAFFIC)]

    hosts: dict[str, Host] = {}

    def host(address: str, score: float) -> Host:
        entry = hosts.get(address) or hosts.setdefault(address, Host(address))
        entry.score = max(entry.score, score)
        return entry

    # Scans of different captures may use the same uid.
    servers: dict[tuple[str | None, float], str] = defaultdict(str)
    for connection in sorted(flagged, reverse=True):
        entry = host(connection.host, connection.score)
        entry.connections += 1
        servers[connection.uid, connection.ts] = connection.server
        if len(entry.strongest) < CONNECTIONS_PER_HOST:
            entry.strongest.append(connection)
    for address, score, *_ in dict.fromkeys(_parse(paths, "zeekml_window", _flagged_window)):
        host(address, score).windows += 1
    for notice in notices:
        host(notice.src or notice.dst or "", notice.score).notices += 1
        notice.wireshark, notice.allow = _wireshark(notice), _allow_line(notice, servers[notice.uid, notice.ts])
    ranked = sorted(hosts.values(), key=lambda h: (-h.notices, -(h.connections + h.windows), -h.score, h.address))
    health = [notice for notice in everything if notice.note not in (MALICIOUS_CONNECTION, ABNORMAL_TRAFFIC)]
    return Gathered(notices, health, ranked, [connection.ts for connection in flagged])


def _parse(paths: list[Path], name: str, parse: Callable[[Row], Parsed | None]) -> Iterator[Parsed]:
    for path in find_logs(paths, name):
        try:
            yield from (parsed for row in read_log(path) if (parsed := parse(row)) is not None)
        except (KeyError, TypeError, ValueError) as error:
            raise ZeekMLError(f"{path}: a row lacks a field or has a wrong one: {error}") from error


def _seconds(value: str | float) -> float:
    """Zeek's JSON may have seconds, milliseconds or ISO 8601."""
    if isinstance(value, str) and "T" in value:
        return datetime.datetime.fromisoformat(value.replace("Z", "+00:00")).timestamp()
    seconds = value / 1000 if isinstance(value, int) and value > 1 << 32 else float(value)
    if not 0 <= seconds < 1 << 33:
        raise ValueError(f"{value!a} is no time")
    return seconds


def _flagged(row: Row) -> Flagged | None:
    if row["flagged"] not in ("T", True):
        return None
    uid, host, peer, label, server = (
        str(row.get(name, "")) for name in ("uid", "id.orig_h", "id.resp_h", "label", "server_name")
    )
    return Flagged(float(row["score"]), _seconds(row["ts"]), uid, host, peer, int(row["id.resp_p"]), label, server)


def _flagged_window(row: Row) -> tuple[str, float, float, str] | None:
    return (
        (str(row["host"]), float(row["score"]), _seconds(row["ts"]), str(row["side"]))
        if row["flagged"] in ("T", True)
        else None
    )


def _notice(row: Row) -> Notice | None:
    module, _, note = str(row["note"]).partition("::")
    if module != "ZeekML":
        return None
    details = str(row.get("sub", ""))
    facts = dict(re.findall(r"(\w+)=(\S+)", details))
    src, dst = (str(ipaddress.ip_address(row[name])) if name in row else None for name in ("src", "dst"))
    ports = (int(row["id.orig_p"]), int(row["id.resp_p"])) if "id.orig_p" in row else None
    return Notice(
        _seconds(row["ts"]), note, str(row.get("msg", "")), src, dst, row.get("uid"), ports, row.get("proto"),
        int(row.get("n", 0)), float(facts.get("score", 0)), facts.get("label", ""), details,
    )  # fmt: skip


def _wireshark(notice: Notice) -> str:
    terms = [f"{'ipv6' if ':' in host else 'ip'}.addr == {host}" for host in (notice.src, notice.dst) if host]
    if notice.ports and notice.proto in ("tcp", "udp"):
        terms += [f"{notice.proto}.port == {port}" for port in notice.ports]
    return " && ".join(terms)


def _allow_line(notice: Notice, server: str) -> str:
    """The narrowest rule that would have allowed it. A name from the wire is used only if it is a plain name."""
    port = f"{notice.ports[1]}/{notice.proto}" if notice.ports and notice.proto in ("tcp", "udp") else None
    plain = re.fullmatch(r"[a-z0-9_.-]*[a-z][a-z0-9_.-]*", server) and not AllowList(server).problems
    return " ".join(filter(None, (notice.src, server if plain else notice.dst, port)))
