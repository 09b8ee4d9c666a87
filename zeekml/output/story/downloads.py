"""The kinds of download that can infect a host: by the type that Zeek logs, and by their first bytes."""

import re

from zeekml.features.protocols import http

_OFFICE = "application/vnd.openxmlformats-officedocument."
_KINDS: dict[str, tuple[tuple[bytes, ...], tuple[str, ...]]] = {
    "a Windows program": ((b"MZ",), ("application/x-dosexec",)),
    "a Linux program": ((b"\x7fELF",), ("application/x-executable", "application/x-sharedlib")),
    "a script": ((b"#!/",), ("text/x-shellscript", "text/x-perl", "text/x-python")),
    "a Flash file": ((b"CWS", b"FWS", b"ZWS"), ("application/x-shockwave-flash",)),
    "a Java class": ((b"\xca\xfe\xba\xbe",), ("application/x-java-applet",)),
    "an Office document or installer": (
        (b"\xd0\xcf\x11\xe0", b"{\\rt"),
        ("application/msword", "text/rtf", f"{_OFFICE}wordprocessingml.document", f"{_OFFICE}spreadsheetml.sheet"),
    ),
    "an archive": (
        (b"PK\x03\x04", b"Rar!", b"7z\xbc\xaf"),
        ("application/zip", "application/java-archive", "application/x-rar", "application/x-7z-compressed"),
    ),
}
BY_TYPE = {mime: kind for kind, (_, types) in _KINDS.items() for mime in types}
_CHUNK_SIZE = re.compile(rb"\A[0-9a-fA-F]{1,8}\r\n")


def download_in(answer: bytes) -> str:
    """Of what a web server sent. Empty for anything else."""
    response = http.final_response(answer)
    body = _CHUNK_SIZE.sub(b"", response.body) if response else b""
    return next((kind for kind, (starts, _) in _KINDS.items() if body.startswith(starts)), "")
