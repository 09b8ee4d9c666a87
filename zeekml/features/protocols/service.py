"""Names the service and the server of a connection from its first bytes."""

import re
from typing import NamedTuple

from zeekml.sensors.batch import ICMP, ICMP6, UDP

MAX_NAME = 253
_HTTP = re.compile(rb"[A-Z]{3,10} \S{1,700} HTTP/1|(GET|POST) /|HTTP/1\.[01] \d")
_HOST = re.compile(rb"\r?\nhost:[ \t]*(\[[^\]\s]*\]|[^:\s]*)[:\s]", re.IGNORECASE)
_NOT_IN_NAME = re.compile(rb"[^a-z0-9._:*-]")
_DNS_PORTS = (53, 5353, 5355)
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


def identify(payload: bytes, protocol: int, ports: tuple[int, int]) -> Service:
    if protocol in (ICMP, ICMP6):
        return Service("icmp")
    if protocol == UDP:
        return Service("dns", _clean(_query_name(payload))) if set(ports) & set(_DNS_PORTS) else Service()
    if _HTTP.match(payload):
        host = _HOST.search(payload.partition(b"\r\n\r\n")[0] + b"\r\n")
        return Service("http", _clean(host[1].strip(b"[]")) if host else None)
    if payload[:2] == b"\x16\x03":
        return Service("ssl", _clean(_server_name_indication(payload)))
    return Service(next((name for name, greeting in _GREETINGS if greeting.match(payload)), None))


def _clean(name: bytes) -> str | None:
    return _NOT_IN_NAME.sub(b"?", name[:MAX_NAME].lower().rstrip(b".")).decode() or None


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
