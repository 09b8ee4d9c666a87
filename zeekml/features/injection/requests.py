"""Takes requests apart into their path, parameters, headers and body.

Most lines of a request have been seen before, so what was found in a line is remembered.
"""

import re
from functools import lru_cache

from zeekml.features.injection import names
from zeekml.features.injection.bodies import in_body, without_chunks
from zeekml.features.injection.decoding import from_form, without_percent
from zeekml.features.injection.findings import CLEAR, NO_INJECTION, NOTHING, Finding, Injection
from zeekml.features.injection.paths import traversal_in
from zeekml.features.injection.prefilter import is_plain
from zeekml.features.injection.rules import verbose
from zeekml.features.injection.scanners import scanner_in
from zeekml.features.injection.values import in_document, in_field, in_form, in_value
from zeekml.features.injection.webshells import encrypted_order_in, tunnel_in

_CUT = "_"
"""Stands for what is missing at the end, so that half of "&identity=1" is not the command "id"."""

_REQUEST_LINE = re.compile(rb"[\r\n]{0,4}([A-Z][A-Z-]{2,15} (?=/|\w{3,5}://|\S{1,300} HTTP/)|\$\{)")
"""Servers log a method that they don't know, so a look-up may stand in its place."""
_NEXT_REQUEST = re.compile(rb"(?:GET|POST|PUT|HEAD|DELETE|OPTIONS|PATCH) /[^\r\n]{0,300} HTTP/1\.[01]\r\n")
_LENGTH = re.compile(rb"\ncontent-length:[ \t]*(\d{1,12})")
_EVER_NEW_HEADERS = ("if-modified-since", "date", "if-none-match", "if-range", "range", "content-length")
_TAG_DATE_OR_NUMBER = verbose(
    r"""(?: W/ )? "[\w:+/=.-]*" | \w{3}, \s \d\d \s \w{3} [\d :]{15} GMT | (?: bytes= )? [\d,-]+"""
)
_CALLS_WINDOWS_SHELL = verbose(r"\. (?i: exe \? /c [+%] )")
_COOKIES = verbose(r"[\w.%\[\]-]* = [^;]* (?: ; \s? [\w.%\[\]-]* = [^;]* )* ;?")


def injection_in(requests: bytes) -> Injection:
    """The surest finding in what a client sent from the start of a request. It may be cut anywhere."""
    found, at = NO_INJECTION, 0
    while method := _REQUEST_LINE.match(requests, at):
        head, body_start = _head(requests, method.start(1))
        first_line, _, headers = head.partition(b"\n")
        found = max(found, _in_request_line(first_line), _in_headers(headers))
        if body_start >= len(requests):
            break
        head = head.lower()
        body, at = _body(requests, head, body_start)
        if body:
            found = max(found, _in_body(head.decode("latin-1"), body).at("body"))
    return found


def _in_body(head: str, body: str) -> Finding:
    file_name = head.split(" ", 2)[1] if head.startswith("put ") else ""
    return max(in_body(body, file_name), encrypted_order_in(head, body))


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


@lru_cache(2048)
def _in_request_line(line: bytes) -> Injection:
    text = line.decode("latin-1").rstrip("\r")
    if text.startswith("${"):
        return in_document(text.lower()).at("path")
    target = text.partition(" ")[2]
    if target[-9:-3] == " HTTP/":
        target = target[:-9]
    path, _, query = target.partition("?")
    found = _in_path(path).at("path")
    if _CALLS_WINDOWS_SHELL.search(target):
        return Finding(CLEAR, "command").at("path")
    return max(found, max(in_form(query), tunnel_in(query)).at("parameter")) if query else found


def _in_path(path: str) -> Finding:
    decoded = without_percent(path)
    if is_plain(decoded):
        return NOTHING
    text = without_percent(decoded).lower()
    found = max(traversal_in(text, is_url_path=True), in_document(text))
    if found.kind == "traversal" and "%2e" in path.lower():
        found = max(found, Finding(CLEAR, "traversal"))
    # A value may be any of the segments, and may have slashes of its own.
    for value in {decoded, *decoded.split("/")[1:]}:
        in_segment = in_value(names.UNKNOWN, value)
        if in_segment.kind != "traversal":
            found = max(found, in_segment.if_clear() if ";" in path else in_segment)
    return found


@lru_cache(1024)
def _in_headers(lines: bytes) -> Injection:
    return max(map(_in_header, lines.splitlines()), default=NO_INJECTION)


@lru_cache(4096)
def _in_header(line: bytes) -> Injection:
    name, _, value = line.decode("latin-1").partition(":")
    name, value = name.lower(), value.strip()
    if name in _EVER_NEW_HEADERS and _TAG_DATE_OR_NUMBER.fullmatch(value):
        return NO_INJECTION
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
    if is_plain(from_form(header.replace("; ", "&"))):
        return NOTHING
    found = max(in_field(cookie.lstrip()) for cookie in header.split(";"))
    if _COOKIES.fullmatch(header):
        return found
    # Some semicolon belongs to a value.
    return max(found, in_value("", from_form(header.split("=", 1)[-1])))
