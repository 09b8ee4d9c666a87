"""Names the service and the server of a connection from its first bytes."""

import re
from functools import lru_cache
from typing import NamedTuple

from zeekml.features.openings import Messages
from zeekml.features.protocols import dns, greetings, http, quic, tls
from zeekml.sensors.batch import ICMP, ICMP6, UDP

MAX_NAME = 253
_AS_IN_NAME = re.sub(rb"[^a-z0-9._:-]", b"?", bytes(range(256)).lower())
DNS_PORTS = (53, 5353, 5355)


class Service(NamedTuple):
    name: str | None = None
    server: str | None = None
    """Whole, and in lower case. Anything that a host name cannot hold has become a question mark."""
    indirect: bool = False
    """The responder is a resolver or a proxy, and not the server itself."""
    client: str | None = None
    """The address that an ``X-Forwarded-For`` header gives. Any sender can write one."""

    def server_name(self) -> str | None:
        """``server``, unless that only repeats an address that was connected to."""
        return self.server if self.indirect or not self.names_address() else None

    def names_address(self) -> bool:
        return self.server is not None and (":" in self.server or not self.server.strip("0123456789."))


def identify(payload: bytes, protocol: int, ports: tuple[int, int], said: Messages = ()) -> Service:
    """``payload`` tells the service, and ``said`` its names. Without that, the payload counts as one packet's.

    ``ports`` are the originator's and the responder's.
    """
    if protocol in (ICMP, ICMP6):
        return service_of("icmp")
    said = said or (payload,)
    if protocol == UDP:
        if ports[0] in DNS_PORTS or ports[1] in DNS_PORTS:
            return service_of("dns", dns.question(said[0]).name, True)
        if quic.has_long_header(payload):
            return service_of("quic", quic.server_name(said))
        return service_of(greetings.of_datagram(payload, ports))
    if payload.startswith(tls.HANDSHAKE_RECORD):
        return service_of("ssl", tls.hello_of(said[0]).name)
    if http.START.match(payload):
        return service_of("http", *http.names(said[0]))
    if ports[1] == DNS_PORTS[0]:
        return service_of("dns", dns.question(dns.without_length(said[0])).name, True)
    return service_of(greetings.of_stream(payload))


@lru_cache(1 << 13)
def service_of(name: str | None, server: bytes = b"", indirect: bool = False, client: str | None = None) -> Service:
    """``server`` is as it was sent."""
    return Service(name, clean_name(server), indirect, client)


def clean_name(name: bytes) -> str | None:
    """A name that is too long is left out, as its first part could pass for another name."""
    name = name.rstrip(b".")
    return name.translate(_AS_IN_NAME).decode() if 0 < len(name) <= MAX_NAME else None
