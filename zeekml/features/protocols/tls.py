"""The server name in a TLS ClientHello (RFC 8446, sections 4.1.2 and 5.1, and RFC 6066, section 3)."""

HANDSHAKE_RECORD = b"\x16\x03"
_RECORD_HEADER = 5
_CLIENT_HELLO = b"\x01"
_SESSION_ID = 38
"""Its place in a hello, behind the type, length, version and random bytes."""
_SERVER_NAME = 0
_BEFORE_NAME = 9
"""The extension's type and length, the length of its list, and the type and length of the list's first name."""


def server_name(stream: bytes) -> bytes:
    """From what a client sends first. A hello may be spread over several records."""
    fragments, at = [], 0
    while stream.startswith(HANDSHAKE_RECORD, at):
        start = at + _RECORD_HEADER
        at = start + _number(stream, start - 2, 2)
        fragments.append(stream[start:at])
    return name_in_hello(b"".join(fragments))


def name_in_hello(hello: bytes) -> bytes:
    """Empty unless all of the name is there. What follows it may be missing."""
    if not hello.startswith(_CLIENT_HELLO):
        return b""
    at = _SESSION_ID
    for size in (1, 2, 1):  # session id, cipher suites, compression methods
        at += size + _number(hello, at, size)
    end = min(len(hello), at + 2 + _number(hello, at, 2))
    at += 2
    while at + _BEFORE_NAME <= end:
        if _number(hello, at, 2) == _SERVER_NAME:
            name_start = at + _BEFORE_NAME
            name_end = name_start + _number(hello, name_start - 2, 2)
            return hello[name_start:name_end] if name_end <= end else b""
        at += 4 + _number(hello, at + 2, 2)
    return b""


def _number(data: bytes, at: int, size: int) -> int:
    return int.from_bytes(data[at : at + size], "big")
