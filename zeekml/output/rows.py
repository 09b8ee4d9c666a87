"""The rows of every log. Columns, their order and their types all follow from these classes.

The records of ``zeek_scripts/logs.zeek`` have the same fields. New ones go at the end.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, NewType

from zeekml.sensors.batch import ICMP, ICMP6, TCP, UDP

Time = NewType("Time", int)
Interval = NewType("Interval", int)
Address = NewType("Address", str)
Port = NewType("Port", int)
Enum = NewType("Enum", str)
Signed = NewType("Signed", int)

MALICIOUS_CONNECTION = "Malicious_Connection"
ABNORMAL_TRAFFIC = "Abnormal_Traffic"
SUSPICIOUS_BEHAVIOR = "Suspicious_Behavior"
DETECTIONS = (MALICIOUS_CONNECTION, ABNORMAL_TRAFFIC, SUSPICIOUS_BEHAVIOR)

OPENED, ESCALATED, CLOSED = "opened", "escalated", "closed"
ALLOWED = "allowed"
"""The label of a row whose score the allow-list overruled."""

_TRANSPORTS = {TCP: "tcp", UDP: "udp", ICMP: "icmp", ICMP6: "icmp"}


def transport_name(protocol: int) -> Enum:
    return Enum(_TRANSPORTS.get(protocol, "unknown_transport"))


class ConnectionId(NamedTuple):
    orig_h: Address
    orig_p: Port
    resp_h: Address
    resp_p: Port
    ip_proto: int
    vlan: str = ""
    """These two are not columns here. Zeek logs the VLAN where it keys connections by it."""


class ConnectionRow(NamedTuple):
    """zeekml.log"""

    ts: Time
    uid: str
    id: ConnectionId
    proto: Enum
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
    forwarded_for: Address | None = None


class WindowRow(NamedTuple):
    """zeekml_window.log"""

    ts: Time
    """The start of the window's last flow."""
    host: Address
    side: str
    score: float | None
    flagged: bool
    label: str | None
    first_ts: Time
    flows: int
    reason: str | None
    vlan: Signed | None = None
    inner_vlan: Signed | None = None


class IncidentRow(NamedTuple):
    """zeekml_incident.log"""

    ts: Time
    incident: str
    state: str
    host: Address | None
    role: str
    severity: str
    labels: list[str]
    techniques: list[str]
    direction: str
    first_ts: Time
    last_ts: Time
    connections: int
    peers: int
    reason: str
    uids: list[str]
    main_peers: list[str]
    main_ports: list[str]
    servers: list[str]
    forwarded_for: list[Address]
    packets: int
    orig_bytes: int
    resp_bytes: int
    score: float
    detectors: list[str]
    vlan: Signed | None
    inner_vlan: Signed | None
    rules: list[str]
    held_back: int | None = None
    steps: list[str] | None = None
    """Each is a time in seconds, a label and, if there is one, a server or a victim."""


class StatsRow(NamedTuple):
    """zeekml_stats.log"""

    ts: Time
    node: str
    exported: int
    scored: int
    shed: int
    waiting: int
    unreadable: int
    missing_scores: int


class ScanRow(NamedTuple):
    """zeekml_scan.log, which only ``zeekml scan`` writes."""

    ts: Time
    first_ts: Time
    """When the last and the first connection began."""
    connections: int
    scored: int
    windows: int
    warnings: list[str]


class Location(NamedTuple):
    country_code: str
    region: str
    city: str
    latitude: float
    longitude: float


class NoticeRow(NamedTuple):
    """notice.log, as Zeek's default scripts have it."""

    ts: Time
    uid: str | None = None
    id: ConnectionId | None = None
    fuid: str | None = None
    file_mime_type: str | None = None
    file_desc: str | None = None
    proto: Enum | None = None
    note: Enum = Enum("")
    msg: str = ""
    sub: str = ""
    src: Address | None = None
    dst: Address | None = None
    p: Port | None = None
    n: int = 0
    peer_descr: str | None = None
    actions: frozenset[Enum] = frozenset([Enum("Notice::ACTION_LOG")])
    email_dest: frozenset[str] = frozenset()
    suppress_for: Interval = Interval(0)
    remote_location: Location | None = None

    @property
    def kind(self) -> str:
        """``note`` without its module."""
        return self.note.removeprefix("ZeekML::")


def sub_keys(sub: str) -> dict[str, str]:
    """A notice's ``sub`` is a list of keys and values, none of which holds a blank."""
    return dict(pair.split("=", 1) for pair in sub.split() if "=" in pair)


SET_BY_ZEEK = ("p", "actions", "email_dest")
"""Of a notice. They are left to Zeek's notice framework, and so to the site's policy."""

PATHS: dict[type, str] = {
    ConnectionRow: "zeekml",
    WindowRow: "zeekml_window",
    IncidentRow: "zeekml_incident",
    StatsRow: "zeekml_stats",
    ScanRow: "zeekml_scan",
    NoticeRow: "notice",
}


@dataclass
class Verdicts:
    """The rows that one batch leads to."""

    connections: list[ConnectionRow] = field(default_factory=list)
    windows: list[WindowRow] = field(default_factory=list)
    incidents: list[IncidentRow] = field(default_factory=list)
    notices: list[NoticeRow] = field(default_factory=list)
    drafts: list[ConnectionRow] = field(default_factory=list)
    """Rows that wait for their connection's end. Zeek keeps them, in case the worker or Zeek ends first."""
