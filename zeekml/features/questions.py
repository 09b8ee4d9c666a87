"""The DNS queries and the HTTP requests among a batch's packets, each with how it was answered."""

import re
import zlib
from functools import lru_cache

import numpy as np

from zeekml.features.activity import NO_ANSWER, Query, Request
from zeekml.features.extract import Features
from zeekml.features.openings import Openings
from zeekml.features.protocols import dns
from zeekml.features.protocols.service import DNS_PORTS, clean_name
from zeekml.sensors.batch import LATER, SESSION, TCP

MAX_PATH = 512

_DNS_HEADER = 12
_LONGEST_QUERY = 300
_LONGEST_FORM = 1024
_IS_ANSWER, _CODE = 0x8000, 0x000F
_REQUEST_LINE = re.compile(rb"([A-Z]{3,10}) (\S{1,%d})" % MAX_PATH)
_AUTHORIZATION = re.compile(rb"uthorization: (?:Basic (\S+)|Digest .*?response=\W?(\w+))")
_PASSWORD = re.compile(rb'(?:pass(?:word|wd)?|pwd)(?:%5d|\])?(?:=|": ?")([^&"\s]+)')
_USER = re.compile(rb'(?:user(?:name)?|log(?:in)?|mail)(?:%5d|\])?(?:=|": ?")([^&"\s]+)')
_HTTP = int.from_bytes(b"HTTP", "big")
_STATUS_AT = len(b"HTTP/1.1 ")


def queries_of(features: Features) -> list[Query]:
    """A query that is sent again within one report counts once."""
    batch, packets, buffer = features.batch, features.packets, features.packets.buffer
    is_dns = ((features.ports[:, 1] == DNS_PORTS[0]) | (batch.ports[:, 1] == DNS_PORTS[0])) & (
        batch.has(SESSION) | batch.has(LATER)
    )
    rows = np.flatnonzero(is_dns[packets.connection] & (packets.payload_captured > _DNS_HEADER))
    report, start = packets.connection[rows], packets.payload_start[rows]
    end = start + packets.payload_captured[rows].clip(max=_LONGEST_QUERY)
    # Over TCP a message comes behind its length, unless that had a segment of its own.
    has_length = (batch.protocols[report] == TCP) & (buffer.u16(start) == packets.payload_length[rows] - 2)
    start = start + 2 * has_length
    exchange, flags = report << 16 | buffer.u16(start), buffer.u16(start + 2)
    is_answer = flags & _IS_ANSWER > 0
    codes = dict(zip(exchange[is_answer].tolist(), (flags[is_answer] & _CODE).tolist(), strict=True))

    asked = np.flatnonzero(~is_answer)
    asked = asked[np.argsort(batch.reported[report[asked]], kind="stable")]
    found = {}
    for key, row, a, b in zip(*(column[asked].tolist() for column in (exchange, report, start, end)), strict=True):
        question = dns.question(buffer.data[a:b])
        if name := clean_name(question.name):
            found[key, name] = Query(row, name, question.kind, codes.get(key, NO_ANSWER))
    return list(found.values())


def requests_of(features: Features) -> list[Request]:
    """One for each session that begins with a request."""
    reports = features.sessions.report
    statuses = np.concatenate([_statuses(openings) for openings in features.openings])
    is_http = np.array([service.name == "http" for service in features.services], bool)
    sessions = np.flatnonzero(is_http)
    sessions = sessions[np.argsort(features.batch.reported[reports[sessions]], kind="stable")]
    found = []
    columns = sessions.tolist(), reports[sessions].tolist(), statuses[sessions].tolist()
    for session, row, status in zip(*columns, strict=True):
        if request := _read_request(features.talks[session].said):
            method, path, credentials, is_form = request
            found.append(Request(row, method, path, status, credentials, is_form))
    return found


@lru_cache(1 << 10)
def _read_request(said: bytes) -> tuple[str, str, int, bool] | None:
    line = _REQUEST_LINE.match(said)
    return (line[1].decode(), line[2].decode("latin-1"), *credentials_in(said, line[2])) if line else None


def credentials_in(request: bytes, path: bytes) -> tuple[int, bool]:
    """As the last fields of ``Request``."""
    (head, _, body), query = request.partition(b"\r\n\r\n"), path.partition(b"?")[2]
    if query or body:
        parameters = (query + b"&" + body[:_LONGEST_FORM]).lower()
        if password := _PASSWORD.search(parameters):
            return zlib.crc32(b" ".join([password[1], *_USER.findall(parameters)])), True
    header = _AUTHORIZATION.search(head)
    return zlib.crc32(header[0]) if header else 0, False


def _statuses(openings: Openings) -> np.ndarray:
    """Of each opening's first answer, not counting "100 Continue"."""
    packets = openings.packets
    rows = np.flatnonzero(packets.payload_captured >= _STATUS_AT + 3)
    rows = rows[packets.first_word(rows) == _HTTP]
    digits = packets.buffer.u8(packets.payload_start[rows, None] + _STATUS_AT + np.arange(3)) - ord("0")
    status = digits @ np.array([100, 10, 1])
    is_final = ((digits >= 0) & (digits <= 9)).all(axis=1) & (status > 100)
    statuses = np.full(packets.connections, NO_ANSWER)
    statuses[packets.connection[rows[is_final]][::-1]] = status[is_final][::-1]
    return statuses[openings.connections]
