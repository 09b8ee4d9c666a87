"""Finds the part of a connection that its score rests on, by blanking parts and scoring again."""

from collections.abc import Mapping

import numpy as np

from zeekml.scoring.models import Model
from zeekml.sensors.batch import SESSION_BYTES

SPAN, STEP = 56, 28


Part = range | None
"""A span of payload bytes, or None for the packet pattern."""


def spans(length: int) -> list[range]:
    return [range(start, min(start + SPAN, length)) for start in range(0, max(length - STEP, 1), STEP)]


def scores_without(model: Model, inputs: Mapping[str, np.ndarray], parts: list[Part]) -> np.ndarray:
    """The score of one connection with each part set to zero."""
    variants = {name: np.repeat(value, len(parts), axis=0) for name, value in inputs.items()}
    payload = variants["image"].reshape(-1, SESSION_BYTES)
    for row, part in enumerate(parts):
        if part is None:
            variants["packets"][row] = variants["flow"][row] = 0
        else:
            payload[row, part.start : part.stop] = 0
    return model.score_sessions(variants).score


def decisive(model: Model, inputs: Mapping[str, np.ndarray], length: int) -> Part:
    """The part whose removal lowers the score most. ``inputs`` hold one connection, with ``length`` payload bytes."""
    parts: list[Part] = [*spans(length), None] if model.takes("image") else [None]
    scores = np.nan_to_num(scores_without(model, inputs, parts), nan=1)
    return parts[int(scores.argmin())]
