"""Facts about the answer to an HTTP request, as far as a session's bytes reach into it."""

import re
from functools import lru_cache

from zeekml.features.facts.base import Facts
from zeekml.features.facts.shapes import MACHINE_CODE, PROGRAM, is_script, is_shell, plain, printable_share
from zeekml.features.protocols import http

_CHUNK_SIZE = re.compile(rb"[0-9a-fA-F]{1,8}\r\n")
_KNOWN_FILE = re.compile(
    rb"\x89PNG|GIF8|\xff\xd8\xff|RIFF|\x00\x00\x01\x00|BM|%PDF|\x1f\x8b|PK\x03\x04|MSCF|BZh|\xfd7zXZ|7z\xbc|Rar!|!<arch>"
    rb"|\x30[\x80-\x84]|wOF|\x00\x01\x00\x00|....(?:ftyp|styp|moof)|ID3|[FCZ]WS|OggS|\x47\x40|Cr24|\xed\xab\xee\xdb",
    re.DOTALL,
)
_ENCODED = re.compile(rb"[A-Za-z0-9+/=_-]{32,}")
_FEWEST_BYTES = 8


class ResponseFacts(Facts, frozen=True):
    answered: bool = False
    status_ok: bool = False
    status_missing_page: bool = False
    status_redirect: bool = False
    answer_empty: bool = False
    answer_program: bool = False
    answer_windows_program: bool = False
    answer_java_class: bool = False
    answer_disguised_program: bool = False
    """The request or the answer calls it something else. Only Windows' programs need an extension."""
    answer_script: bool = False
    answer_shell: bool = False
    answer_markup: bool = False
    """HTML, XML or JSON."""
    answer_known_file: bool = False
    answer_opaque: bool = False
    """Binary or encoded, and of no known format."""
    answer_mislabelled: bool = False
    """Opaque, though said to be text or a picture."""


NO_RESPONSE = ResponseFacts()


@lru_cache(1 << 10)
def response_facts(answer: bytes, program_file: bool, no_extension: bool) -> ResponseFacts:
    """The last two are facts of what was asked for."""
    response = http.final_response(answer)
    if not response:
        return NO_RESPONSE
    status, headers, body = response.first_line[9:12], response.headers, response.body
    if b"transfer-encoding" in headers and (size := _CHUNK_SIZE.match(body)):
        body = body[size.end() :]
    kind = headers.get(b"content-type", b"").lower()
    is_text = len(body) >= _FEWEST_BYTES and printable_share(body) > 0.85
    is_program = bool(PROGRAM.match(body) or MACHINE_CODE.match(body))
    is_known = bool(_KNOWN_FILE.match(body)) or b"content-encoding" in headers or status in (b"101", b"206")
    is_markup = is_text and body.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in (b"<", b"{", b"[")
    is_binary = len(body) >= _FEWEST_BYTES and not is_text and not _is_other_alphabet(body)
    is_opaque = not is_program and not is_known and (is_binary or bool(_ENCODED.match(body)))
    is_for_windows = is_program and not body.startswith((b"\x7fELF", b"\xcf\xfa", b"\xca\xfe"))
    is_misnamed = not program_file and (is_for_windows or not no_extension)
    text = plain(body) if is_text else ""
    return ResponseFacts(
        answered=True,
        status_ok=status == b"200",
        status_missing_page=status == b"404",
        status_redirect=status.startswith(b"3"),
        answer_empty=http.declared_length(headers) == 0,
        answer_program=is_program,
        answer_windows_program=is_for_windows,
        answer_java_class=is_program and body.startswith(b"\xca\xfe"),
        answer_disguised_program=is_program and (is_misnamed or kind.startswith((b"image/", b"text/"))),
        answer_script=is_text and not is_markup and is_script(text),
        answer_shell=is_text and is_shell(text),
        answer_markup=is_markup,
        answer_known_file=is_known,
        answer_opaque=is_opaque,
        answer_mislabelled=is_opaque and (kind.startswith((b"text/", b"image/")) or b"javascript" in kind),
    )


def _is_other_alphabet(body: bytes) -> bool:
    """Whether it is UTF-8, but for a character that was cut."""
    return b"\0" not in body and body.decode(errors="replace").count("\ufffd") <= 1
