"""Takes requests apart into their path, parameters, headers and body.

Most lines of a request have been seen before, so what was found in a line is remembered.
"""

import re
from functools import lru_cache

from zeekml.features.injection.bodies import in_body, without_chunks
from zeekml.features.injection.decoding import from_form, without_percent
from zeekml.features.injection.findings import CLEAR, NO_INJECTION, NOTHING, Finding, Injection
from zeekml.features.injection.paths import traversal_in
from zeekml.features.injection.rules import verbose
from zeekml.features.injection.scanners import scanner_in
from zeekml.features.injection.values import in_document, in_form, in_value

_CUT = "_"
"""Stands for what is missing at the end, so that half of "&identity=1" is not the command "id"."""

_REQUEST_LINE = re.compile(rb"[A-Z][A-Z-]{2,15} ")
_NEXT_REQUEST = re.compile(rb"(?:GET|POST|PUT|HEAD|DELETE|OPTIONS|PATCH) /[^\r\n]{0,300} HTTP/1\.[01]\r\n")
_LENGTH = re.compile(rb"\ncontent-length:[ \t]*(\d{1,12})")
_PLAIN_PATH = verbose(r"(?: https?:/ )? (?: / [\w~,=@:+!-]* (?: \.[\w~,=@:+!-]+ )* )*")
_SYSTEM_FOLDER = verbose(r"etc/ | \.ini | -inf/ | self/ | 0x")
_TUNNEL = verbose(r"cmd=connect & target=[\w.-]{1,100} & port=\d")


def injection_in(requests: bytes) -> Injection:
    """The surest finding in what a client sent from the start of a request. It may be cut anywhere."""
    found, at = NO_INJECTION, 0
    while _REQUEST_LINE.match(requests, at):
        head, body_start = _head(requests, at)
        first_line, *headers = head.splitlines()
        found = max(found, _in_request_line(first_line), *map(_in_header, headers))
        if body_start >= len(requests):
            break
        body, at = _body(requests, head.lower(), body_start)
        if body:
            path = first_line.decode("latin-1").split(" ")[1].lower() if head.startswith(b"PUT") else ""
            found = max(found, in_body(body, path).at("body"))
    return found


def _head(requests: bytes, start: int) -> tuple[bytes, int]:
    """And where it ends. Servers also take lines that end without a carriage return."""
    end = requests.find(b"\r\n\r\n", start)
    bare_end = requests.find(b"\n\n", start, end if end >= 0 else None)
    if bare_end >= 0:
        return requests[start:bare_end], bare_end + 2
    if end >= 0:
        return requests[start:end], end + 4
    return requests[start:] + _CUT.encode(), len(requests)


def _body(requests: bytes, head: bytes, start: int) -> tuple[str, int]:
    """And where it ends. ``head`` is in lower case."""
    if length := _LENGTH.search(head):
        end = start + int(length[1])
    else:
        following = _NEXT_REQUEST.search(requests, start)
        end = following.start() if following else len(requests)
    body = requests[start:end].decode("latin-1")
    if b"chunked" in head:
        body = without_chunks(body)
    return body + _CUT * (end > len(requests)), end


@lru_cache(4096)
def _in_request_line(line: bytes) -> Injection:
    target = line.decode("latin-1").partition(" ")[2]
    if target[-9:-3] == " HTTP/":
        target = target[:-9]
    path, _, query = target.partition("?")
    found = _in_path(path).at("path")
    return max(found, _in_query(query).at("parameter")) if query else found


def _in_path(path: str) -> Finding:
    if _PLAIN_PATH.fullmatch(path) and not _SYSTEM_FOLDER.search(path.lower()):
        return NOTHING
    decoded = without_percent(path)
    text = without_percent(decoded).lower()
    found = max(traversal_in(text, is_url_path=True), in_document(text))
    if found.kind == "traversal" and "%2e" in path.lower():
        found = max(found, Finding(CLEAR, "traversal"))
    # A value may be any of the segments, and may have slashes of its own.
    for value in {decoded, *decoded.split("/")[1:]}:
        in_segment = in_value("name", value)
        if in_segment.kind != "traversal":
            found = max(found, in_segment.if_clear() if ";" in path else in_segment)
    return found


def _in_query(query: str) -> Finding:
    return Finding(CLEAR, "webshell") if _TUNNEL.match(query) else in_form(query)


@lru_cache(8192)
def _in_header(line: bytes) -> Injection:
    name, _, value = line.decode("latin-1").partition(":")
    name, value = name.lower(), value.strip()
    if name == "cookie":
        found = _in_cookies(value)
    elif name == "referer" and value.startswith("http"):
        page, _, query = value.partition("?")
        found = max(_in_path(page), in_form(query))
    elif name == "authorization":
        found = max(in_value(name, value), in_value(name, value.partition(" ")[2]))
    else:
        found = max(in_value(name, value), in_value("", name), scanner_in(name, value.lower()))
    return found.if_clear().at("header")


def _in_cookies(header: str) -> Finding:
    found = NOTHING
    for cookie in header.split("; "):
        name, has_value, value = cookie.partition("=")
        if has_value and name.replace("-", "_").replace(".", "_").isidentifier():
            found = max(found, in_value(name.lower(), from_form(value)))
        else:
            # The semicolon belonged to a value.
            return max(found, in_value("", from_form(header)), in_value("", from_form(header.partition("=")[2])))
    return found
