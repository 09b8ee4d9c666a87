"""A connection, as far as zeekml.log, Zeek's own logs or a capture tell of it."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from zeekml.features.protocols.service import DNS_PORTS
from zeekml.output.columns import read_time
from zeekml.output.read import Row
from zeekml.site.hosts import vlan_name
from zeekml.site.networks import parse_address

Ends = frozenset[tuple[str, int]]


class Message(NamedTuple):
    """A request or a query, and how it was answered."""

    time: int
    text: str


@dataclass(slots=True)
class Connection:
    start: int
    uid: str
    source: str
    source_port: int
    target: str
    port: int
    transport: str
    vlan: str = ""
    service: str = ""
    name: str = ""
    """As in the connection itself, or else the one that the target was looked up by."""
    is_named: bool = False
    indirect: bool = False
    """The target is a resolver or a proxy."""
    client: str = ""
    stays_inside: bool = False
    outcome: int | None = None
    """As in ``zeekml.features.activity``. zeekml.log does not tell."""
    latest: int = 0
    sent: int = 0
    received: int = 0
    score: float | None = None
    label: str = ""
    """Set if it was flagged."""
    is_missing: bool = False
    """It looks up a name that does not exist."""
    download: str = ""
    """What came back, if it is of a kind that can infect a host."""
    messages: list[Message] = field(default_factory=list)

    @property
    def ends(self) -> Ends:
        return frozenset([(self.source, self.source_port), (self.target, self.port)])

    @property
    def port_name(self) -> str:
        """As in an incident's rules."""
        return f"{self.port}/{self.transport}" if self.transport in ("tcp", "udp") else self.transport

    @property
    def is_lookup(self) -> bool:
        return self.service == "dns" or (not self.service and self.port == DNS_PORTS[0] and self.transport == "udp")

    def turn_round(self) -> None:
        self.source, self.target, self.sent, self.received = self.target, self.source, self.received, self.sent
        self.source_port, self.port = self.port, self.source_port


def flagged_connection(row: Row) -> Connection | None:
    """From a row of zeekml.log."""
    if row["flagged"] not in ("T", True):
        return None
    service, name = str(row.get("service", "")), str(row.get("server_name", ""))
    name = "" if is_address(name) else name
    return Connection(
        start=read_time(row["ts"]),
        uid=str(row["uid"]),
        source=plain_address(row["id.orig_h"]),
        source_port=int(row["id.orig_p"]),
        target=plain_address(row["id.resp_h"]),
        port=int(row["id.resp_p"]),
        transport=str(row["proto"]),
        vlan=vlan_name(int(row.get("id.ctx.vlan", 0)), int(row.get("id.ctx.inner_vlan", 0))),
        service=service,
        name=name,
        is_named=bool(name),
        indirect=service == "dns",
        client=str(row.get("forwarded_for", "")),
        sent=int(row.get("orig_bytes", 0)),
        received=int(row.get("resp_bytes", 0)),
        score=float(row["score"]),
        label=str(row.get("label") or "malicious"),
    )


def plain_address(text: str) -> str:
    """Raises ``ValueError`` for anything else. Python would take any text behind a percent sign."""
    if "%" in text:
        raise ValueError(f"{text!a} is no address")
    return str(parse_address(text))


@lru_cache(1 << 14)
def is_address(text: str) -> bool:
    try:
        return bool(plain_address(text))
    except ValueError:
        return False
