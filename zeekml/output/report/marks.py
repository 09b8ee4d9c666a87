"""Finds the bytes that each of a session's reasons is about. What is absent, such as a header, has none."""

import re
from collections.abc import Iterator

from zeekml.features.injection import injection_in
from zeekml.features.injection.findings import LIKELY
from zeekml.features.protocols.service import Service
from zeekml.output.report.exhibits import Mark, Turn
from zeekml.scoring.reasons import INJECTION

ABOUT_NAME = ("dynamic", "impostor", "generated_name", "unlisted", "tells_address", "bare_address", "never_looked_up")


def _header(name: str) -> re.Pattern[bytes]:
    return re.compile(rb"\n(%s:[^\r\n]*)" % name.encode(), re.IGNORECASE)


_TARGET = re.compile(rb"\A[A-Z]{3,10} (\S+)")
_BODY = re.compile(rb"\r?\n\r?\n(.+)", re.DOTALL)
_BODY_START = re.compile(rb"\r?\n\r?\n(.{1,128})", re.DOTALL)
_START = re.compile(rb"\A(.{1,256})", re.DOTALL)
_PARAMETER = re.compile(rb"[^&]+")
_REQUEST, _ANSWER = (False,), (True,)
_EITHER = (False, True)

_PLACES: dict[str, tuple[tuple[bool, ...], list[re.Pattern[bytes]]]] = {
    **dict.fromkeys(ABOUT_NAME, (_REQUEST, [_header("host")])),
    **dict.fromkeys(("poses", "false_browser", "script_host"), (_REQUEST, [_header("user-agent")])),
    **dict.fromkeys(("random_path", "blog_folder"), (_REQUEST, [_TARGET])),
    "script_post": (_REQUEST, [re.compile(rb"\A(POST [^\s?]+)")]),
    "opaque_post": (_REQUEST, [_BODY]),
    "describes_victim": (_REQUEST, [_TARGET, _BODY]),
    "opaque_cookie": (_REQUEST, [_header("cookie")]),
    "answer_disguised_program": (_ANSWER, [_header("content-type"), _BODY_START]),
    **dict.fromkeys(("gets_program", "answer_script", "answer_shell", "answer_opaque"), (_ANSWER, [_BODY_START])),
    **dict.fromkeys(("mining", "irc", "own_protocol", "ping_cargo", "ping_inner_packet"), (_REQUEST, [_START])),
    **dict.fromkeys(("shell", "ping_shell", "carries_program"), (_EITHER, [_START])),
    "ping_reply_differs": (_ANSWER, [_START]),
}
"""For each reason: the sides, and what to mark in the first turn of each."""


def marks_of(keys: list[str], turns: list[Turn], service: Service) -> list[Mark]:
    """``keys`` are of ``zeekml.scoring.reasons.REASONS``."""
    first_turn = {turn.from_server: number for number, turn in reversed(list(enumerate(turns)))}
    marks = []
    for reason, key in enumerate(keys):
        sides, patterns = _PLACES.get(key, (_REQUEST, []))
        for number in (first_turn[side] for side in sides if side in first_turn):
            data = turns[number].data
            if key == INJECTION:
                spans = list(_attacks_in(data))
            elif key in (*ABOUT_NAME, "data_in_name") and service.name != "http":
                spans = list(_name_in(data, service.server))
            else:
                spans = [found.span(1) for pattern in patterns if (found := pattern.search(data))]
            marks += [Mark(number, start, stop, reason) for start, stop in spans]
    return marks


def marks_of_span(span: range, turns: list[Turn], image: bytes) -> list[Mark]:
    """A session image has the turns one after the other, unless packets were lost."""
    said = b"".join(turn.data for turn in turns)
    stop = next((at for at in range(span.stop) if image[at : at + 1] != said[at : at + 1]), span.stop)
    marks, begin = [], 0
    for number, turn in enumerate(turns):
        if max(span.start - begin, 0) < min(stop - begin, len(turn.data)):
            marks.append(Mark(number, max(span.start - begin, 0), min(stop - begin, len(turn.data)), 0))
        begin += len(turn.data)
    return marks


def _name_in(data: bytes, name: str | None) -> Iterator[tuple[int, int]]:
    """DNS has a length in place of each dot."""
    if name and (
        found := re.search(re.escape(name).replace(r"\.", ".").replace(r"\?", ".").encode(), data, re.I | re.S)
    ):
        yield found.span()


def _attacks_in(request: bytes) -> Iterator[tuple[int, int]]:
    """Each part of the request is tried in a request of its own. If none is an attack alone, its whole place is."""
    target, body = _TARGET.search(request), _BODY.search(request)
    head_end = body.start() if body else len(request)
    parts: list[tuple[tuple[int, int], bytes]] = []
    if target:
        path_end = target.start(1) + len(target[1].partition(b"?")[0])
        parts.append(((target.start(1), path_end), b"GET %s HTTP/1.1\r\n\r\n"))
        query = _PARAMETER.finditer(request, path_end + 1, target.end(1))
        parts += [(found.span(), b"GET /?%s HTTP/1.1\r\n\r\n") for found in query]
    headers = re.compile(rb"\n([^\r\n]+)").finditer(request, 0, head_end)
    parts += [(found.span(1), b"GET / HTTP/1.1\r\n%s\r\n\r\n") for found in headers]
    if body:
        parts += [(found.span(), b"POST / HTTP/1.1\r\n\r\n%s") for found in _PARAMETER.finditer(request, body.start(1))]
    spans = [span for span, alone in parts if injection_in(alone % request[slice(*span)]).score >= LIKELY]
    if spans:
        yield from spans
    elif body and injection_in(request).place == "body":
        yield body.span(1)
    else:
        yield 0, len(request.partition(b"\r\n")[0])
