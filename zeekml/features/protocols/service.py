"""Names the service and the server of a connection from its first bytes."""

import re
from typing import NamedTuple

from zeekml.features.openings import Opening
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
        return None if self.names_address() and not self.indirect else self.server

    def names_address(self) -> bool:
        return self.server is not None and (":" in self.server or not self.server.strip("0123456789."))


def identify(payload: bytes, protocol: int, ports: tuple[int, int], opening: Opening | None = None) -> Service:
    """``payload`` tells the service, and ``opening`` its names. Without one, the payload counts as one packet's.

    ``ports`` are the originator's and the responder's.
    """
    if protocol in (ICMP, ICMP6):
        return Service("icmp")
    opening = opening or Opening.of(payload)
    if protocol == UDP:
        if ports[0] in DNS_PORTS or ports[1] in DNS_PORTS:
            return Service("dns", clean_name(dns.query_name(opening.first_datagram())), indirect=True)
        if quic.has_long_header(payload):
            return Service("quic", clean_name(quic.server_name(opening.datagrams())))
        return Service(greetings.of_datagram(payload, ports))
    if payload.startswith(tls.HANDSHAKE_RECORD):
        return Service("ssl", clean_name(tls.server_name(opening.stream())))
    if http.START.match(payload):
        server, for_proxy, client = http.names(opening.stream())
        return Service("http", clean_name(server), for_proxy, client)
    if ports[1] == DNS_PORTS[0]:
        return Service("dns", clean_name(dns.query_name(dns.without_length(opening.stream()))), indirect=True)
    return Service(greetings.of_stream(payload))


def clean_name(name: bytes) -> str | None:
    """A name that is too long is left out, as its first part could pass for another name."""
    name = name.rstrip(b".")
    return name.translate(_AS_IN_NAME).decode() if 0 < len(name) <= MAX_NAME else None
