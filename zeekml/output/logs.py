"""Writes verdicts as the logs that ``zeek_scripts`` would write."""

import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from zeekml.sensors.batch import ICMP, ICMP6, SECOND, TCP, UDP
from zeekml.verdicts import ConnectionVerdict, Incident, Tally, Verdicts

_ID = "ts:time uid:string id.orig_h:addr id.orig_p:port id.resp_h:addr id.resp_p:port"
COLUMNS = {
    "zeekml": f"""{_ID} proto:enum score:double flagged:bool label:string service:string server_name:string
        community_id:string orig_pkts:count resp_pkts:count orig_bytes:count resp_bytes:count""",
    "zeekml_window": """ts:time host:addr side:string score:double flagged:bool label:string first_ts:time
        flows:count reason:string""",
    "zeekml_stats": "ts:time node:string exported:count scored:count shed:count waiting:count unreadable:count",
    "notice": f"""{_ID} fuid:string file_mime_type:string file_desc:string proto:enum note:enum msg:string
        sub:string src:addr dst:addr p:port n:count peer_descr:string actions:set[enum] email_dest:set[string]
        suppress_for:interval remote_location.country_code:string remote_location.region:string
        remote_location.city:string remote_location.latitude:double remote_location.longitude:double""",
}
_PROTOCOLS = {TCP: "tcp", UDP: "udp", ICMP: "icmp", ICMP6: "icmp"}
_UNPRINTABLE = re.compile(rb"[^\x20-\x7e]|\\|^-$")


def protocol_name(number: int) -> str:
    return _PROTOCOLS.get(number, "unknown_transport")


def _time(microseconds: int) -> str:
    return f"{microseconds // SECOND}.{microseconds % SECOND:06}"


def _text(value: str | None) -> str:
    if value is None:
        return "-"
    return _UNPRINTABLE.sub(lambda found: b"\\x%02x" % found[0][0], value.encode()).decode()


def _score(value: float | None) -> str:
    return "-" if value is None else f"{value:.6f}"


def _identity(v: ConnectionVerdict) -> str:
    return f"{v.uid}\t{v.orig_h}\t{v.orig_p}\t{v.resp_h}\t{v.resp_p}"


def _connection_row(v: ConnectionVerdict) -> str:
    return (
        f"{_time(v.ts)}\t{_identity(v)}\t{protocol_name(v.ip_proto)}\t{_score(v.score)}\t{'FT'[v.flagged]}\t"
        f"{_text(v.label)}\t{_text(v.service)}\t{_text(v.server_name)}\t{_text(v.community_id)}\t"
        f"{v.orig_pkts}\t{v.resp_pkts}\t{v.orig_bytes}\t{v.resp_bytes}"
    )


def _notice_row(i: Incident) -> str:
    v = i.connection
    identity, protocol, port = (_identity(v), protocol_name(v.ip_proto), v.resp_p) if v else ("-\t-\t-\t-\t-", "-", "-")
    return (
        f"{_time(i.ts)}\t{identity}\t-\t-\t-\t{protocol}\tZeekML::{i.note}\t{_text(i.msg)}\t{_text(i.sub)}\t"
        f"{_text(i.src)}\t{_text(i.dst)}\t{port}\t{i.connections}\t-\tNotice::ACTION_LOG\t(empty)\t0.000000\t-\t-\t-\t-\t-"
    )


class Logs:
    """As in Zeek, a log appears with its first row."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, IO[str]] = {}

    def write(self, verdicts: Verdicts) -> None:
        self._append("zeekml", map(_connection_row, verdicts.connections))
        self._append("notice", map(_notice_row, verdicts.incidents))
        self._append(
            "zeekml_window",
            (
                f"{_time(w.ts)}\t{w.host}\t{w.side}\t{_score(w.score)}\t{'FT'[w.flagged]}\t{_text(w.label)}\t"
                f"{_time(w.first_ts)}\t{w.flows}\t{_text(w.reason)}"
                for w in verdicts.windows
            ),
        )

    def close(self, tally: Tally) -> None:
        self._append(
            "zeekml_stats", [f"{_time(tally.last)}\tbuiltin\t{tally.seen}\t{tally.seen}\t0\t0\t{tally.unreadable}"]
        )
        for file in self._files.values():
            with file:
                file.write(f"#close\t{_now()}\n")

    def _append(self, path: str, rows: Iterable[str]) -> None:
        text = "\n".join(rows)
        if not text:
            return
        if path not in self._files:
            self._files[path] = (self._folder / f"{path}.log").open("x", encoding="ascii", newline="")
            fields, types = (
                "\t".join(part) for part in zip(*(c.split(":") for c in COLUMNS[path].split()), strict=True)
            )
            self._files[path].write(
                "#separator \\x09\n#set_separator\t,\n#empty_field\t(empty)\n#unset_field\t-\n"
                f"#path\t{path}\n#open\t{_now()}\n#fields\t{fields}\n#types\t{types}\n"
            )
        self._files[path].write(text + "\n")


def _now() -> str:
    return time.strftime("%Y-%m-%d-%H-%M-%S")
