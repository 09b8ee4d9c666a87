"""The parts of an HTTP message, and the server and the client that a request names."""

import ipaddress
import re
from collections.abc import Mapping
from functools import lru_cache

import msgspec

START = re.compile(rb"[A-Z]{3,10} \S{1,700} HTTP/1|(GET|POST) /|HTTP/1\.[01] \d")
_HOST = re.compile(rb"\nhost:[ \t]*(\[[^\]\s]*\]|[^\[:\s]*)[:\s]", re.IGNORECASE)
_FOR_PROXY = re.compile(rb"(?:CONNECT |[A-Z]{3,10} (?i:https?|ftp)://)([^/?#\s]+)[/?#\s]")
_FORWARDED_FOR = re.compile(rb"\nx-forwarded-for:[ \t]*([][0-9a-f.:]{2,53})[,\s]", re.IGNORECASE)
_HEAD_END = re.compile(rb"\n\r?\n")
_LAST_CHUNK = re.compile(rb"(?:^|\n)0\r\n\r\n")
_HEADER = re.compile(rb"([^:]{1,64}):[ \t]*([^\r]*)\r?")


class Message(msgspec.Struct, frozen=True):
    first_line: bytes
    headers: Mapping[bytes, bytes]
    """In their order, by name in lower case. One that is cut is left out."""
    whole: bool
    """All headers are there."""
    body: bytes
    """Without the messages that follow on the same connection."""


def message(stream: bytes) -> Message:
    end = _HEAD_END.search(stream)
    head, body = (stream[: end.start() + 1], stream[end.end() :]) if end else (stream, b"")
    first_line, _, lines = head.partition(b"\n")
    headers = _headers(lines)
    # The answer to HEAD has all the headers of a body that it lacks.
    is_next_answer = first_line.startswith(b"HTTP/1.") and body.startswith(b"HTTP/1.")
    body = _own_part(body, headers) if body and not is_next_answer else b""
    return Message(first_line.rstrip(b"\r"), headers, end is not None, body)


def _own_part(rest: bytes, headers: Mapping[bytes, bytes]) -> bytes:
    """Of what follows a head (RFC 9112, section 6.3)."""
    if b"transfer-encoding" in headers:
        last = _LAST_CHUNK.search(rest)
        return rest[: last.end()] if last else rest
    if (length := declared_length(headers)) is not None:
        return rest[:length]
    return b"" if START.match(rest) else rest


def declared_length(headers: Mapping[bytes, bytes]) -> int | None:
    """Some programs pad it with zeros or spaces. Only nine digits count."""
    digits = headers.get(b"content-length", b"").rstrip()
    return int(digits.lstrip(b"0")[:9] or 0) if digits.isdigit() else None


@lru_cache(1 << 10)
def _headers(lines: bytes) -> Mapping[bytes, bytes]:
    """A client mostly sends a server the same set. Where it does not, most of the lines are still the same."""
    return dict(filter(None, map(_header, lines.split(b"\n")[:-1])))


@lru_cache(1 << 12)
def _header(line: bytes) -> tuple[bytes, bytes] | None:
    found = _HEADER.fullmatch(line)
    return (found[1].lower(), found[2]) if found else None


def final_response(stream: bytes) -> Message | None:
    """The one behind any "100 Continue"."""
    if stream.startswith((b"HTTP/1.1 100", b"HTTP/1.0 100")):
        end = _HEAD_END.search(stream)
        stream = stream[end.end() :] if end else b""
    return message(stream) if stream.startswith(b"HTTP/1.") else None


def names(stream: bytes) -> tuple[bytes, bool, str | None]:
    """The server, whether the request is for a proxy to pass on, and the client that it claims to be for.

    Each counts only with the byte that ends it.
    """
    head_end = stream.find(b"\r\n\r\n")
    head = stream if head_end < 0 else stream[: head_end + 2]
    host, client = _host_and_client(head.partition(b"\n")[2])
    target = _FOR_PROXY.match(head)
    return (_host_of(target[1]), True, client) if target else (host, False, client)


@lru_cache(1 << 10)
def _host_and_client(lines: bytes) -> tuple[bytes, str | None]:
    host, forwarded = _HOST.search(b"\n" + lines), _FORWARDED_FOR.search(b"\n" + lines)
    return host[1].strip(b"[]") if host else b"", _address(forwarded[1]) if forwarded else None


def _host_of(authority: bytes) -> bytes:
    """Without the user and the port of ``user:password@host:port``."""
    host = authority.rpartition(b"@")[2]
    return host[1:].partition(b"]")[0] if host.startswith(b"[") else host.partition(b":")[0]


@lru_cache(4096)
def _address(text: bytes) -> str | None:
    """Some proxies add the client's port."""
    bare = re.sub(rb"^\[(.*)\](?::\d+)?$|^([\d.]+):\d+$", rb"\1\2", text)
    try:
        return str(ipaddress.ip_address(bare.decode("ascii")))
    except ValueError:
        return None
