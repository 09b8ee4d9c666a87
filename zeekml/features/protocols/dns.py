"""What a DNS message asks about, and the addresses that it answers with (RFC 1035)."""

import socket
import struct
from functools import lru_cache
from typing import NamedTuple

import msgspec

A, NS, CNAME, SOA, NULL, PTR, MX, TXT, AAAA, SRV = 1, 2, 5, 6, 10, 12, 15, 16, 28, 33
NO_SUCH_NAME = 3

_HEADER = 12
_LENGTH_PREFIX = 2
_LONGEST_LABEL = 63
_TYPE_AND_CLASS = 4
_RECORD = struct.Struct("!H6xH")
"""Behind a record's name: its type, and the length of its data."""
_FAMILIES = {(A, 4): socket.AF_INET, (AAAA, 16): socket.AF_INET6}


class Question(NamedTuple):
    name: bytes
    """Empty unless the name is there up to its closing zero."""
    kind: int
    """The type of record. 0 if the message ends before it."""


class Answer(msgspec.Struct, frozen=True):
    code: int
    addresses: list[str]


def question(message: bytes) -> Question:
    return _question(message[_HEADER:])


def query_type(message: bytes) -> int:
    return question(message).kind


@lru_cache(1 << 12)
def _question(section: bytes) -> Question:
    """Without the header and its random id, the queries for a name are mostly the same bytes."""
    labels, at, size = [], 0, len(section)
    while at < size and 0 < (length := section[at]) <= _LONGEST_LABEL:
        labels.append(section[at + 1 : at + 1 + length])
        at += 1 + length
    name = b".".join(labels) if at < size and not section[at] else b""
    at = _behind_name(section, at)
    return Question(name, section[at] << 8 | section[at + 1] if at + 2 <= size else 0)


def without_length(stream: bytes) -> bytes:
    """Over TCP, a message comes behind its length."""
    return stream[_LENGTH_PREFIX:]


def answer(message: bytes) -> Answer | None:
    """None unless the message is a response. Of a cut one, the whole records count."""
    if len(message) < _HEADER or not message[2] & 0x80:
        return None
    addresses, end = [], len(message)
    records = message[6] << 8 | message[7]
    at = _behind_name(message, _HEADER) + _TYPE_AND_CLASS if records else end
    for _ in range(records):
        at = _behind_name(message, at) + _RECORD.size
        if at > end:
            break
        _, size = record = _RECORD.unpack_from(message, at - _RECORD.size)
        if record in _FAMILIES and at + size <= end:
            addresses.append(socket.inet_ntop(_FAMILIES[record], message[at : at + size]))
        at += size
    return Answer(message[3] & 0x0F, addresses)


def _behind_name(message: bytes, at: int) -> int:
    """A name ends with a zero, or with two bytes that point to the rest of it."""
    try:
        while 0 < (length := message[at]) <= _LONGEST_LABEL:
            at += 1 + length
    except IndexError:
        return at + 1
    return at + (2 if length else 1)
