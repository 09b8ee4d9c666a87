"""What a capture adds to a report: the models' inputs, and the first things that were said."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


class Turn(NamedTuple):
    """What one side sent before the other spoke."""

    from_server: bool
    data: bytes
    """As far as it was captured without a hole."""
    size: int


class Mark(NamedTuple):
    turn: int
    start: int
    stop: int
    reason: int
    """Its number among the exhibit's reasons."""


class Field(NamedTuple):
    """Something that was decoded."""

    name: str
    value: str
    reasons: list[int]


class Session(NamedTuple):
    """One connection's first payload, or a later exchange."""

    score: float
    service: str
    turns: list[Turn]
    image: bytes
    """The session image, without its padding."""
    packets: list[list[float]]
    """Each has a direction, a size, a gap and TCP's flags."""
    reasons: list[str]
    marks: list[Mark]
    fields: list[Field]
    span: tuple[int, int] | None
    """The bytes of the image that decided, for a model that takes no facts."""


class WindowImage(NamedTuple):
    score: float
    first: int
    last: int
    flows: int
    channels: np.ndarray


@dataclass
class Exhibits:
    threshold: float
    sessions: dict[tuple[str, int, str], Session] = field(default_factory=dict)
    """By incident, and by the connection's start and uid."""
    windows: dict[str, WindowImage] = field(default_factory=dict)
    """By incident."""
    seen: set[str] = field(default_factory=set)
    """The incidents that have some connection in the capture."""
