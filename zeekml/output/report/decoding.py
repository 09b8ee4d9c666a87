"""Takes a session apart for a reader: into the two sides' turns, and into the fields of binary protocols."""

from itertools import groupby
from urllib.parse import unquote_plus

import numpy as np

from zeekml.features.extract import Features
from zeekml.features.injection import PHRASES, injection_in
from zeekml.features.protocols import certificate, dns, tls
from zeekml.features.talks import Talk
from zeekml.output.report.exhibits import Field, Mark, Turn
from zeekml.output.report.marks import ABOUT_NAME
from zeekml.output.story.traffic import RECORD_TYPES, result_in_words
from zeekml.scoring.reasons import INJECTION
from zeekml.sensors.batch import OPENING_BYTES, SESSION_BYTES, TCP
from zeekml.sensors.headers import RST

MAX_TURNS = 6
_SEQUENCES = 1 << 32
_ABOUT_TYPE = ("asks_text", "asks_raw_data")


def turns_of(features: Features, session: int) -> list[Turn]:
    """The first is as long as the models read it, and the others as long as a session image."""
    protocol = features.talks[session].protocol
    is_served_first = bool(features.source_serves[features.sessions.report[session]])
    for openings in features.openings:
        if session < len(openings.connections):
            break
        session -= len(openings.connections)
    packets, connection = openings.packets, openings.connections[session]
    rows = range(*np.searchsorted(packets.connection, [connection, connection + 1]).tolist())
    spoken = [row for row in rows if packets.payload_length[row] and not packets.flags[row] & RST]
    if protocol == TCP:
        firsts = {(bool(packets.backward[row]), int(packets.sequence[row])): row for row in reversed(spoken)}
        runs = [list(run) for _, run in groupby(sorted(firsts.values()), key=packets.backward.__getitem__)]
    else:
        runs = [[row] for row in spoken]

    turns: list[Turn] = []
    for run in runs[:MAX_TURNS]:
        # Sequence numbers can wrap, so places are counted from well before the first to arrive.
        places = (packets.sequence[run] - packets.sequence[run[0]] + _SEQUENCES // 2) % _SEQUENCES
        data, end = b"", int(places.min())
        for place, row in sorted(zip(places.tolist(), run, strict=True)):
            start, captured = int(packets.payload_start[row]), int(packets.payload_captured[row])
            if place <= end < place + captured:
                data, end = data + packets.buffer.data[start + end - place : start + captured], place + captured
        size = int((places + packets.payload_length[run]).max() - places.min())
        from_server = bool(packets.backward[run[0]]) != is_served_first
        turns.append(Turn(from_server, data[: SESSION_BYTES if turns else OPENING_BYTES], size))
    return turns


def fields_of(talk: Talk, keys: list[str], turns: list[Turn], marks: list[Mark]) -> list[Field]:
    """``keys`` are the session's reasons."""

    def because(*wanted: str) -> list[int]:
        return [number for number, key in enumerate(keys) if key in wanted]

    service, name = talk.service.name, talk.service.server
    if service == "dns":
        query, reply = (dns.without_length(m) if talk.protocol == TCP else m for m in (talk.said, talk.answer))
        kind, answer = dns.query_type(query), dns.answer(reply)
        result = ", ".join(answer.addresses) or result_in_words(answer.code) if answer else "none seen"
        return [
            Field("Query", name or "unreadable", because(*ABOUT_NAME, "data_in_name")),
            Field("Type", RECORD_TYPES.get(kind, str(kind)), because(*_ABOUT_TYPE)),
            Field("Answer", result, []),
        ]
    if service in ("ssl", "quic"):
        fields = [Field("Server name", name or "none", because(*ABOUT_NAME))]
        if (hello := tls.hello_of(talk.said)).whole:
            fields.append(
                Field("Offers", ", ".join(_protocols(hello.protocols)) or "no protocol", because("no_browser"))
            )
        if (chain := tls.certificates(talk.answer)) and (leaf := certificate.read(chain.first)):
            fields.append(Field("Certificate", _in_words(leaf), because("placeholder", "self_signed", "never_expires")))
        return fields
    if INJECTION in keys:
        number = keys.index(INJECTION)
        parts = [turns[mark.turn].data[mark.start : mark.stop] for mark in marks if mark.reason == number]
        found = PHRASES.get(injection_in(talk.said).kind, "an attack")
        decoded = [unquote_plus(unquote_plus(part.decode("latin-1"))) for part in parts]
        return [Field("Holds", found, [number]), *(Field("Decoded", text, [number]) for text in decoded)]
    return []


def _protocols(extension: bytes) -> list[str]:
    """Of ALPN: behind the list's length, each comes behind its own."""
    names, at = [], 2
    while at < len(extension):
        names.append(extension[at + 1 : at + 1 + extension[at]].decode("latin-1"))
        at += 1 + extension[at]
    return names


def _in_words(leaf: certificate.Certificate) -> str:
    issuer, subject = (b", ".join(name or ()).decode(errors="replace") for name in (leaf.issuer, leaf.subject))
    return f"{f'for {subject}; ' * bool(subject)}issued by {issuer or 'no one'}; good for {leaf.valid_days:,} days"
