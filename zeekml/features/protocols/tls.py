"""What TLS handshakes show (RFC 8446, sections 4.1.2 and 5.1; RFC 6066, section 3; RFC 5246, section 7.4.2)."""

import struct
from functools import lru_cache
from typing import NamedTuple

import msgspec

HANDSHAKE_RECORD = b"\x16\x03"
_RECORD_HEADER, _MESSAGE_HEADER = 5, 4
_CLIENT_HELLO, _CERTIFICATE = b"\x01", 11
_SESSION_ID = 38
"""Its place in a hello, behind the type, length, version and random bytes."""
_SERVER_NAME, _PROTOCOLS = 0, 16
_BEFORE_NAME = 5
"""The length of the extension's list, and the type and length of the list's first name."""
_type_and_length = struct.Struct("!HH").unpack_from


class Hello(msgspec.Struct, frozen=True, gc=False):
    name: bytes = b""
    """The server's. Empty unless all of it is there. What follows it may be missing."""
    whole: bool = False
    greases: bool = False
    protocols: bytes = b""
    """The ALPN extension, as it is."""


class Chain(NamedTuple):
    is_alone: bool
    first: bytes
    """The sender's own certificate, as far as it is there."""


def hello_of(stream: bytes) -> Hello:
    """From what a client sends first."""
    return read_hello(_messages(stream))


def read_hello(hello: bytes) -> Hello:
    """Without the records around it."""
    if not hello.startswith(_CLIENT_HELLO) or len(hello) <= _SESSION_ID:
        return Hello()
    ciphers_at = _SESSION_ID + 1 + hello[_SESSION_ID]
    compression_at = ciphers_at + 2 + _number(hello, ciphers_at, 2)
    list_at = compression_at + 1 + _number(hello, compression_at, 1) + 2
    name, protocols = _name_and_protocols(hello[list_at : list_at + _number(hello, list_at - 2, 2)])
    return Hello(
        name=name,
        whole=len(hello) >= _MESSAGE_HEADER + _number(hello, 1, 3),
        greases=_is_grease(hello[ciphers_at + 2 : ciphers_at + 4]),
        protocols=protocols,
    )


def ciphers_of(stream: bytes) -> bytes:
    """The suites that a client offers in its first record, without the random one that some put first (RFC 8701)."""
    at = _RECORD_HEADER + _SESSION_ID
    at += 1 + _number(stream, at, 1)
    ciphers = stream[at + 2 : at + 2 + _number(stream, at, 2)]
    return ciphers[2:] if _is_grease(ciphers) else ciphers


def _is_grease(ciphers: bytes) -> bool:
    return len(ciphers) >= 2 and ciphers[0] & 0x0F == ciphers[1] & 0x0F == 0x0A


def certificates(stream: bytes) -> Chain | None:
    """From what either side sends first. Since TLS 1.3 they are encrypted."""
    messages, at = _messages(stream), 0
    while at < len(messages) and messages[at] != _CERTIFICATE:
        at += _MESSAGE_HEADER + _number(messages, at + 1, 3)
    at += _MESSAGE_HEADER
    if at + 6 >= len(messages):
        return None
    length, first = _number(messages, at, 3), _number(messages, at + 3, 3)
    return Chain(length == first + 3, messages[at + 6 : at + 6 + first]) if length else None


def _messages(stream: bytes) -> bytes:
    """Those of the handshake. One may be spread over several records."""
    fragments, at = [], 0
    while (start := at + _RECORD_HEADER) < len(stream) and stream.startswith(HANDSHAKE_RECORD, at):
        at = start + (stream[start - 2] << 8 | stream[start - 1])
        fragments.append(stream[start:at])
    return b"".join(fragments)


@lru_cache(1 << 11)
def _name_and_protocols(extensions: bytes) -> tuple[bytes, bytes]:
    """The first name and the last list of protocols. A hello is asked for one, and later for the other."""
    names, protocols, at, size = None, b"", 0, len(extensions)
    while (start := at + 4) <= size:
        kind, length = _type_and_length(extensions, at)
        at = start + length
        if kind == _PROTOCOLS:
            protocols = extensions[start:at]
        elif kind == _SERVER_NAME and names is None:
            names = extensions[start:at]
    if not names:
        return b"", protocols
    name_end = _BEFORE_NAME + _number(names, _BEFORE_NAME - 2, 2)
    return names[_BEFORE_NAME:name_end] if name_end <= len(names) else b"", protocols


def _number(data: bytes, at: int, size: int) -> int:
    return int.from_bytes(data[at : at + size], "big")
