"""A signal: one piece of evidence about one host, as data."""

from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np

from zeekml.features.activity import SERVED
from zeekml.features.extract import Features
from zeekml.features.protocols.service import Service
from zeekml.output.connection_log import plain_rows
from zeekml.output.rows import ConnectionRow, transport_name
from zeekml.sensors.batch import LATER, TCP, UDP

SOURCE, TARGET = "source", "target"

ENOUGH = 3.0
"""The strength that earns a notice by itself. What just passes a detector's threshold has 1."""
FAINT = 0.001
"""The strength of what is only logged for whoever hunts. No number of such signals earns a notice."""


class Contact(NamedTuple):
    """Connections that are alike to the allow-list."""

    source: str
    target: str
    port: str
    """As from ``port_name``."""
    connections: int = 1


class Crowd(NamedTuple):
    """Hosts, or servers, that have something in common. With more than ``most`` recent members, it is ordinary."""

    name: str
    member: str
    most: int
    is_of_server: bool = False
    """Its members are the hosts that do the same with one server."""
    may_be_outbreak: bool = False
    """It is told again as it grows, and one of its members is told every day."""


@lru_cache(1 << 12)
def port_name(port: int, protocol: int) -> str:
    """Such as "443/tcp", or "icmp", or "" for a protocol without a name."""
    name = transport_name(protocol)
    return f"{port}/{name}" if protocol in (TCP, UDP) else name.removeprefix("unknown_transport")


class Signal(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    time: int
    """When the evidence was complete: the time of its last report, or of a timer."""
    label: str
    """The kind of attack. ``zeekml.incidents.kinds`` lists them."""
    host: str
    role: str = SOURCE
    """``TARGET`` if the host is the victim of many."""
    peer: str | None = None
    """The other end, if there is just one."""
    strength: float
    """Of all that is known so far about this host and peer or server. The strongest counts, not the sum."""
    uids: tuple[str, ...] = ()
    facts: dict[str, str | int | float] = {}
    """For ``Detector.describe``."""
    crowds: tuple[Crowd, ...] = ()
    """If one of them is too large, the signal counts as ``FAINT``."""
    site: dict[str, str | int | float] = {}
    """What the site's memory knows of it, for ``zeekml.site.words``."""
    next_within: int = 0
    """The attack is slow, and its next sign may take this long. Its incident waits for that."""

    first_ts: int
    ts: int
    """When the first and the last of its connections began."""
    connections: int = 1
    """How many of them no earlier signal was about. The incident's totals are counted apart from this."""
    ports: tuple[str, ...] = ()
    """The target's, as from ``port_name``; none if there are many."""
    outcome: int = SERVED
    """Of most of its connections."""
    contacts: tuple[Contact, ...] = ()
    """Needed only where there is no one peer."""

    server: str | None = None
    """The name that the host asked for."""
    indirect: bool = False
    """The peer is a resolver or a proxy."""
    client: str | None = None
    """Whom the host claims to act for."""
    connection: ConnectionRow | None = None
    """The one that a notice is to name."""
    score: float = 1.0
    """From 0 to 1."""
    detector: str = ""
    model: str = ""
    kind: str = ""
    """The label, unless that is only a guess. ``Detector.report`` fills in these three."""

    @classmethod
    def about(cls, features: Features, report: int, service: Service, **fields: Any) -> "Signal":
        """A signal against the originator of one connection. ``fields`` has at least a label and a strength."""
        row = fields.get("connection") or next(plain_rows(features, np.array([report])))
        usual: dict[str, Any] = {
            "time": int(features.batch.reported[report]),
            "host": features.hosts[2 * report],
            "peer": features.hosts[2 * report + 1],
            "uids": (row.uid,),
            "first_ts": row.ts,
            "ts": row.ts,
            "connections": int(not features.batch.marks[report] & LATER),
            "ports": (port_name(row.id.resp_p, row.id.ip_proto),),
            "server": service.server_name(),
            "indirect": service.indirect,
            "client": service.client,
            "connection": row,
        }
        return cls(**usual | fields)

    def weighed(self, strength: float, site: dict[str, str | int | float]) -> "Signal":
        """By the site's memory. What that clears stays in the log, and no longer counts as one of a crowd."""
        crowds = self.crowds if strength >= min(self.strength, ENOUGH) else ()
        return msgspec.structs.replace(self, strength=max(strength, FAINT), site=self.site | site, crowds=crowds)

    def all_contacts(self) -> tuple[Contact, ...]:
        if self.contacts or not self.peer:
            return self.contacts
        source, target = (self.host, self.peer) if self.role == SOURCE else (self.peer, self.host)
        return tuple(Contact(source, target, port) for port in self.ports or ("",))
