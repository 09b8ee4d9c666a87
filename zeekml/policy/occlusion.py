"""Finds the part of a connection that its score rests on, by blanking parts and scoring again."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from zeekml.batch import SESSION_BYTES
from zeekml.scoring.models import Model

SPAN, STEP = 56, 28


class Decisive(NamedTuple):
    """The part whose removal lowers the score most: payload bytes, or else the packet pattern."""

    span: range | None
    score_without: float

    def describe(self) -> str:
        if self.span is None:
            return "the sizes and timing of the packets"
        return f"payload bytes {self.span.start}-{self.span.stop - 1}"


def spans(length: int) -> list[range]:
    return [range(start, min(start + SPAN, length)) for start in range(0, max(length - STEP, 1), STEP)]


def scores_without(model: Model, inputs: Mapping[str, np.ndarray], parts: list[range | None]) -> np.ndarray:
    """The score of one connection with each part set to zero. ``None`` is the packet pattern."""
    variants = {name: np.repeat(value, len(parts), axis=0) for name, value in inputs.items()}
    payload = variants["image"].reshape(-1, SESSION_BYTES)
    for row, part in enumerate(parts):
        if part is None:
            variants["packets"][row] = variants["flow"][row] = 0
        else:
            payload[row, part.start : part.stop] = 0
    return model.score_sessions(variants).score


def decisive(model: Model, inputs: Mapping[str, np.ndarray], length: int) -> Decisive:
    """``inputs`` hold one connection, which has ``length`` bytes of payload."""
    parts: list[range | None] = [*spans(length), None]
    scores = scores_without(model, inputs, parts)
    return Decisive(parts[int(scores.argmin())], float(scores.min()))
