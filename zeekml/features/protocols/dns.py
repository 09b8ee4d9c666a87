"""What a DNS message asks about, and the addresses that it answers with (RFC 1035)."""

import socket
import struct
from typing import NamedTuple

A, NS, CNAME, SOA, NULL, PTR, MX, TXT, AAAA, SRV = 1, 2, 5, 6, 10, 12, 15, 16, 28, 33
NO_SUCH_NAME = 3

_HEADER = 12
_LENGTH_PREFIX = 2
_LONGEST_LABEL = 63
_TYPE_AND_CLASS = 4
_RECORD = struct.Struct("!H6xH")
"""Behind a record's name: its type, and the length of its data."""
_FAMILIES = {(A, 4): socket.AF_INET, (AAAA, 16): socket.AF_INET6}


class Answer(NamedTuple):
    code: int
    addresses: list[str]


def query_name(message: bytes) -> bytes:
    """Empty unless the name is there up to its closing zero."""
    labels: list[bytes] = []
    at = _HEADER
    while at < len(message) and (length := message[at]) <= _LONGEST_LABEL:
        if not length:
            return b".".join(labels)
        labels.append(message[at + 1 : at + 1 + length])
        at += 1 + length
    return b""


def without_length(stream: bytes) -> bytes:
    """Over TCP, a message comes behind its length."""
    return stream[_LENGTH_PREFIX:]


def query_type(message: bytes) -> int:
    """0 if the message ends before it."""
    at = _behind_name(message, _HEADER)
    return int.from_bytes(message[at : at + 2], "big") if at + 2 <= len(message) else 0


def answer(message: bytes) -> Answer | None:
    """None unless the message is a response. Of a cut one, the whole records count."""
    if len(message) < _HEADER or not message[2] & 0x80:
        return None
    addresses = []
    at = _behind_name(message, _HEADER) + _TYPE_AND_CLASS
    for _ in range(int.from_bytes(message[6:8], "big")):
        at = _behind_name(message, at) + _RECORD.size
        if at > len(message):
            break
        kind, size = _RECORD.unpack_from(message, at - _RECORD.size)
        if (kind, size) in _FAMILIES and at + size <= len(message):
            addresses.append(socket.inet_ntop(_FAMILIES[kind, size], message[at : at + size]))
        at += size
    return Answer(message[3] & 0x0F, addresses)


def _behind_name(message: bytes, at: int) -> int:
    """A name ends with a zero, or with two bytes that point to the rest of it."""
    while at < len(message) and 0 < message[at] <= _LONGEST_LABEL:
        at += 1 + message[at]
    return at + (2 if at < len(message) and message[at] else 1)
