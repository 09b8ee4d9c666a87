"""What the site's memory takes from traffic: which host uses which server, on which port and with which client."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from zeekml.detectors.servers import domain_of
from zeekml.detectors.signals import port_name
from zeekml.features.activity import EMPTY, Activity
from zeekml.sensors.batch import ICMP, ICMP6, TCP, UDP

ANY = ""
PROXY = "proxy"
"""In place of a fingerprint, where the server passes the host's requests on."""

PLAIN, DOUBTFUL, UNSCORED, SIGNALLED = range(4)
"""What the session model made of a use, or that it did not run, as on Zeek's logs; or that a detector spoke of it:
of failing logins, of a sweep (with any server), or of what the fingerprint's place names (with any port)."""
NEARLY_FLAGGED = -1
"""From this margin, a session is doubtful. One program's scores vary by about as much."""

_port_name = lru_cache(1 << 14)(port_name)


class Use(NamedTuple):
    server: str
    """A registered domain, or else an address. Inside servers go by address."""
    port: str
    """As from ``port_name``."""
    fingerprint: str
    verdict: int
    host: str
    is_inside: bool
    """The server is."""

    def general(self) -> Iterator["Use"]:
        """The same use with any server: of the outside service, and of the client."""
        if self.verdict == SIGNALLED:
            return
        if not self.is_inside:
            yield Use(ANY, self.port, ANY, PLAIN, self.host, False)
        if self.fingerprint not in (ANY, PROXY):
            yield Use(ANY, ANY, self.fingerprint, self.verdict, self.host, False)


class Sighting(NamedTuple):
    """All of a connection that its uses depend on. Most connections repeat an earlier one's."""

    source: str
    target: str
    port: int
    protocol: int
    server: str | None
    fingerprint: str | None
    indirect: bool
    target_inside: bool
    verdict: int

    def uses(self) -> list[Use]:
        """The main one is first. A request to a resolver or a proxy is also a use of that."""
        port, fingerprint = _port_name(self.port, self.protocol), self.fingerprint or ANY
        if self.indirect:
            go_between = Use(
                self.target, port, ANY if self.port == 53 else PROXY, PLAIN, self.source, self.target_inside
            )
            if not self.server:
                return [go_between]
            return [Use(server_key(self.server), port, fingerprint, self.verdict, self.source, False), go_between]
        server = self.target if self.target_inside or not self.server else server_key(self.server)
        return [Use(server, port, fingerprint, self.verdict, self.source, self.target_inside)]


def server_key(name: str) -> str:
    """A proxy may be asked for an address."""
    return name if ":" in name or not name.strip("0123456789.") else domain_of(name)


def is_own(activity: Activity) -> np.ndarray:
    """The rows of this worker's hosts. Where neither end is known to be inside, the source is taken for the site's."""
    a = activity
    is_client = ~a.is_reaction & (~a.is_midstream | (a.port < a.source_port))
    return a.owns_source & (a.source_inside | ~a.target_inside) & ~a.to_group & is_client


def teaching_rows(activity: Activity) -> np.ndarray:
    """What was not answered teaches nothing, so a scan or a flood of forged addresses leaves no habits behind."""
    a = activity
    is_conversation = (a.protocol == TCP) | (a.protocol == UDP) | a.is_ping
    is_answered = (a.outcome >= EMPTY) & (a.is_first | a.is_named | ~np.isnan(a.margin))
    return a.in_order(is_own(a) & is_conversation & is_answered)


def sightings(activity: Activity, rows: np.ndarray) -> Iterator[tuple]:
    """Plain tuples with the fields of ``Sighting``, as they cost less."""
    a = activity
    ports = np.where(np.isin(a.protocol[rows], (ICMP, ICMP6)), 0, a.port[rows])
    verdicts = np.where(a.margin[rows] >= NEARLY_FLAGGED, DOUBTFUL, UNSCORED if a.from_logs else PLAIN)
    given = {"port": ports, "verdict": verdicts}
    columns = (given[name] if name in given else getattr(a, name)[rows] for name in Sighting._fields)
    return zip(*(column.tolist() for column in columns), strict=True)
