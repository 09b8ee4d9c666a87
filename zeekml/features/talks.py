"""What the two sides of each session said, as far as every kind of sensor keeps it."""

import msgspec
import numpy as np

from zeekml.features.openings import Openings
from zeekml.features.protocols.service import Service
from zeekml.sensors.batch import OPENING_DATAGRAMS, SESSION_BYTES, TCP


class Talk(msgspec.Struct, frozen=True, gc=False):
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


def talks_of(openings: Openings, services: list[Service]) -> list[Talk]:
    """Takes one of ``services`` for each opening."""
    is_stream, turns = openings.protocols == TCP, openings.first_turns
    first_turn = np.abs(turns)
    most_said = np.maximum(first_turn * is_stream, SESSION_BYTES).tolist()
    said = [messages[0][:most] if messages else b"" for messages, most in zip(openings.said, most_said, strict=True)]
    answers = [each[: OPENING_DATAGRAMS // 2] for each in openings.answers(SESSION_BYTES - first_turn * is_stream)]
    first_turn = np.where(is_stream, first_turn, np.fromiter(map(len, said), np.int64, len(said)))
    protocols, server_first = openings.protocols.tolist(), (turns < 0).tolist()
    return list(map(Talk, protocols, services, said, answers, first_turn.tolist(), server_first))
