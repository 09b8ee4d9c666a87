"""Facts about bytes of no protocol that is known, and about what an ICMP message carries."""

import re
from functools import lru_cache

import numpy as np

from zeekml.features.facts.base import Facts
from zeekml.features.facts.shapes import (
    MACHINE_CODE,
    PROGRAM,
    SAMPLE,
    is_shell,
    plain,
    printable_share,
    randomness,
    victim_details,
)
from zeekml.features.talks import Talk

_MINING = re.compile(
    r'"method":\s*"(?:mining\.|eth_submitlogin|eth_getwork)|"method":\s*"login".*"(?:agent|pass)"|"job_id":',
    re.DOTALL | re.ASCII,
)
"""The Stratum protocol and its relatives."""
_SEPARATOR = re.compile(rb"\||<[|*]>|::|~|\^|#|@@")
_TLS_RECORD = re.compile(rb"[\x14-\x17]\x03[\x00-\x04]|\x80.\x01\x03[\x00-\x03]", re.DOTALL)
_INNER_PACKET = re.compile(rb"(?:....)?\x45[\x00-\x10]....[\x00\x40]\x00.[\x01\x06\x11]", re.DOTALL)
_STAMP = 16
"""A ping may begin with a time of that many bytes."""


class RawFacts(Facts, frozen=True):
    server_first: bool
    said_length: int
    said_printable: float
    said_randomness: float
    said_zeros: float
    states_length: bool
    """It begins with its own length, in four bytes or in digits."""
    json_or_xml: bool
    tls_record: bool
    separators: int
    replied: bool
    reply_printable: float
    reply_randomness: float
    reply_echoes: bool
    """It begins as the first message did."""
    shell: bool
    carries_program: bool
    mining: bool
    tells_of_victim: int


class PingFacts(Facts, frozen=True):
    ping_length: int
    ping_filler: float
    """The share of bytes that repeat or count on from the one before, as pings fill their space."""
    ping_printable: float
    ping_randomness: float
    ping_reply_differs: bool
    ping_inner_packet: bool
    ping_shell: bool


def raw_facts(talk: Talk) -> RawFacts:
    said, answer = talk.said[: talk.first_turn], talk.answer
    sample, text = said[:SAMPLE], plain(talk.said[:1024] + b"\n" + answer)
    printable = printable_share(said)
    return RawFacts(
        server_first=talk.server_first,
        said_length=min(talk.first_turn, 1024),
        said_printable=round(printable, 2),
        said_randomness=randomness(said),
        said_zeros=round(sample.count(0) / max(len(sample), 1), 2),
        states_length=_states_length(said, talk.first_turn),
        json_or_xml=said[:2] in (b'{"', b"<?", b"{ ", b"{\n"),
        tls_record=bool(_TLS_RECORD.match(said)),
        separators=len(_SEPARATOR.findall(sample)) if printable > 0.8 else 0,
        replied=bool(answer),
        reply_printable=round(printable_share(answer), 2),
        reply_randomness=randomness(answer),
        reply_echoes=len(said) >= 4 and answer[:4] == said[:4],
        shell=is_shell(text),
        carries_program=_is_program(said)
        or _is_program(answer)
        or (printable < 0.9 and bool(MACHINE_CODE.search(said[:1024]))),
        mining=bool(_MINING.search(text)),
        tells_of_victim=victim_details(text),
    )


def _is_program(message: bytes) -> bool:
    return len(message) > 200 and bool(PROGRAM.match(message))


def _states_length(message: bytes, length: int) -> bool:
    digits = len(message[:7]) - len(message[:7].lstrip(b"0123456789"))
    stated = int(message[:digits]) if digits else int.from_bytes(message[:4], "little")
    return length > 8 and 0 <= length - stated <= 12


@lru_cache(1 << 11)
def ping_facts(talk: Talk) -> PingFacts:
    """The model asks for them, and then the activity does."""
    said = talk.said
    cargo = said[_STAMP:] if len(said) >= 2 * _STAMP else said
    steps = np.diff(np.frombuffer(cargo[:SAMPLE], np.uint8))
    is_pattern = len(set(cargo)) <= 4 or cargo.find(cargo[:16], 1, 80) > 0
    return PingFacts(
        ping_length=len(said),
        ping_filler=1 if is_pattern else round(np.count_nonzero(steps <= 1) / len(steps), 2),
        ping_printable=round(printable_share(said), 2),
        ping_randomness=randomness(cargo),
        ping_reply_differs=bool(talk.answer) and talk.answer[_STAMP:64] != said[_STAMP:64],
        ping_inner_packet=bool(_INNER_PACKET.match(said)),
        ping_shell=is_shell(plain(said + b"\n" + talk.answer)),
    )
