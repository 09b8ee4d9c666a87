"""What the two sides of each session said, as far as every kind of sensor keeps it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from zeekml.features.openings import Openings
from zeekml.features.protocols.service import Service
from zeekml.sensors.batch import OPENING_DATAGRAMS, SESSION_BYTES, TCP


class Talk(NamedTuple):
    protocol: int
    service: Service
    said: bytes
    """By the side that spoke first: up to 4,096 bytes of its stream, or its first datagram."""
    answers: tuple[bytes, ...]
    """By the other side: its stream, as far as the session's 784 bytes reach, or its first datagrams."""
    first_turn: int
    """The length of what was said before any answer, captured or not."""
    server_first: bool = False

    @property
    def answer(self) -> bytes:
        return self.answers[0] if self.answers else b""


def talks_of(openings: Openings, protocols: np.ndarray, services: Iterator[Service]) -> Iterator[Talk]:
    """Takes one of ``services`` for each opening."""
    columns = protocols.tolist(), openings, openings.answers(), openings.first_turns().tolist()
    for protocol, opening, answer, turn in zip(*columns, strict=True):
        answers: tuple[bytes, ...]
        if protocol == TCP:
            said, size = opening.stream()[: max(abs(turn), SESSION_BYTES)], abs(turn)
            answers = (answer.stream()[: SESSION_BYTES - size],) if size < SESSION_BYTES and answer.rows else ()
        else:
            said = opening.first_datagram()[:SESSION_BYTES]
            size = len(said)
            answers = answer.first_datagrams(OPENING_DATAGRAMS // 2, SESSION_BYTES)
        yield Talk(protocol, next(services), said, answers, size, turn < 0)
