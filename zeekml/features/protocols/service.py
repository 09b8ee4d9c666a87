"""Names the service and the server of a connection from its first bytes."""

import ipaddress
import re
from functools import lru_cache
from typing import NamedTuple

from zeekml.sensors.batch import ICMP, ICMP6, UDP

MAX_NAME = 253
_HTTP = re.compile(rb"[A-Z]{3,10} \S{1,700} HTTP/1|(GET|POST) /|HTTP/1\.[01] \d")
_HOST = re.compile(rb"\nhost:[ \t]*(\[[^\]\s]*\]|[^:\s]*)[:\s]", re.IGNORECASE)
_FOR_PROXY = re.compile(rb"(?:CONNECT |[A-Z]{3,10} (?i:https?|ftp)://(?:[^/@\s]*@)?)(\[[^\]\s]*\]|[^:/?\s]+)[:/?\s]")
_FORWARDED_FOR = re.compile(rb"\nx-forwarded-for:[ \t]*([][0-9a-f.:]{2,53})[,\s]", re.IGNORECASE)
_AS_IN_NAME = re.sub(rb"[^a-z0-9._:-]", b"?", bytes(range(256)).lower())
DNS_PORTS = (53, 5353, 5355)
_GREETINGS = (
    ("ssh", re.compile(rb"SSH-\d")),
    ("smb", re.compile(rb"\x00...[\xfe\xff]SMB", re.DOTALL)),
    ("dce_rpc", re.compile(rb"\x05\x00\x0b.\x10\x00\x00\x00", re.DOTALL)),
    ("smtp", re.compile(rb"220[ -].{0,700}?(SMTP|\n(EHLO|HELO) )", re.DOTALL | re.IGNORECASE)),
    ("ftp", re.compile(rb"220[ -]")),
    ("rdp", re.compile(rb"\x03\x00...\xe0", re.DOTALL)),
)


class Service(NamedTuple):
    name: str | None = None
    server: str | None = None
    """Lower case. Anything that a host name cannot hold has become a question mark."""
    indirect: bool = False
    """The responder is a resolver or a proxy, and not the server itself."""
    client: str | None = None
    """The address that an ``X-Forwarded-For`` header gives. Any sender can write one."""

    def server_name(self) -> str | None:
        """``server``, unless that only repeats an address that was connected to."""
        is_address = self.server and (":" in self.server or not self.server.strip("0123456789."))
        return None if is_address and not self.indirect else self.server


def identify(payload: bytes, protocol: int, ports: tuple[int, int]) -> Service:
    """``ports`` are the originator's and the responder's."""
    if protocol in (ICMP, ICMP6):
        return Service("icmp")
    if protocol == UDP:
        is_lookup = ports[0] in DNS_PORTS or ports[1] in DNS_PORTS
        return Service("dns", _clean(_query_name(payload)), indirect=True) if is_lookup else Service()
    if payload[:2] == b"\x16\x03":
        return Service("ssl", _clean(_server_name_indication(payload)))
    if _HTTP.match(payload):
        return _http(payload.partition(b"\r\n\r\n")[0] + b"\r\n" * (b"\r\n\r\n" in payload))
    if ports[1] == DNS_PORTS[0]:
        return Service("dns", _clean(_query_name(payload[2:])), indirect=True)
    return Service(next((name for name, greeting in _GREETINGS if greeting.match(payload)), None))


def _http(head: bytes) -> Service:
    for_proxy = _FOR_PROXY.match(head)
    host = for_proxy or _HOST.search(head)
    server = _clean(host[1].strip(b"[]")) if host else None
    forwarded = _FORWARDED_FOR.search(head)
    return Service("http", server, bool(for_proxy), _address(forwarded[1]) if forwarded else None)


@lru_cache(4096)
def _address(text: bytes) -> str | None:
    """Some proxies add the client's port."""
    bare = re.sub(rb"^\[(.*)\](?::\d+)?$|^([\d.]+):\d+$", rb"\1\2", text)
    try:
        return str(ipaddress.ip_address(bare.decode("ascii")))
    except ValueError:
        return None


def _clean(name: bytes) -> str | None:
    return name[:MAX_NAME].rstrip(b".").translate(_AS_IN_NAME).decode() or None


def _query_name(message: bytes) -> bytes:
    labels, at = [], 12
    while at < len(message) and 0 < message[at] < 64:
        labels.append(message[at + 1 : at + 1 + message[at]])
        at += 1 + message[at]
    return b".".join(labels)


def _server_name_indication(hello: bytes) -> bytes:
    def number(at: int, size: int) -> int:
        return int.from_bytes(hello[at : at + size], "big")

    if number(5, 1) != 1:
        return b""
    at = 43
    for size in (1, 2, 1):  # session id, cipher suites, compression methods
        at += size + number(at, size)
    end, at = min(len(hello), at + 2 + number(at, 2)), at + 2
    while at + 9 <= end:
        if number(at, 2) == 0:
            name_end = at + 9 + number(at + 7, 2)
            return hello[at + 9 : name_end] if name_end <= end else b""
        at += 4 + number(at + 2, 2)
    return b""
