"""What comes back to a sensor. The records of ``zeek_scripts/verdicts.zeek`` have the same fields in the same order."""

from dataclasses import dataclass, field
from typing import NamedTuple, NewType

Time = NewType("Time", int)
Address = NewType("Address", str)

MALICIOUS_CONNECTION = "Malicious_Connection"
ABNORMAL_TRAFFIC = "Abnormal_Traffic"


class ConnectionVerdict(NamedTuple):
    """A row of zeekml.log."""

    ts: Time
    uid: str
    orig_h: Address
    orig_p: int
    resp_h: Address
    resp_p: int
    ip_proto: int
    score: float | None
    flagged: bool
    label: str | None
    service: str | None
    server_name: str | None
    community_id: str | None
    orig_pkts: int
    resp_pkts: int
    orig_bytes: int
    resp_bytes: int


class WindowVerdict(NamedTuple):
    """A row of zeekml_window.log."""

    ts: Time
    """The start of the window's last flow."""
    host: Address
    side: str
    score: float
    flagged: bool
    label: str | None
    first_ts: Time
    flows: int
    reason: str | None


class Incident(NamedTuple):
    """A notice."""

    ts: Time
    note: str
    key: str
    """Incidents with one key are one incident, whichever worker reports them."""
    src: Address | None
    dst: Address | None
    connections: int
    msg: str
    sub: str
    connection: ConnectionVerdict | None


@dataclass
class Verdicts:
    """The answer to one batch."""

    connections: list[ConnectionVerdict] = field(default_factory=list)
    windows: list[WindowVerdict] = field(default_factory=list)
    incidents: list[Incident] = field(default_factory=list)


@dataclass
class Tally:
    """Running totals of a pipeline."""

    seen: int = 0
    scored: int = 0
    """Connections with payload, which the session model scored."""
    unreadable: int = 0
    """Connections of which no packet could be read."""
    flagged: int = 0
    windows: int = 0
    flagged_windows: int = 0
    payload_cut: int = 0
    """Connections that carried payload of which none was captured."""
    last: int = 0
    """When the latest connection began."""
