"""What every detector is, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar

from msgspec.structs import replace

from zeekml.detectors.signals import Signal
from zeekml.features.extract import Features
from zeekml.features.surroundings import Surroundings
from zeekml.output.outcome import Tally
from zeekml.output.rows import Verdicts
from zeekml.sensors.batch import SECOND
from zeekml.settings import Settings


@dataclass
class Context:
    settings: Settings
    """Its fields may change between batches."""
    tally: Tally
    take: Callable[[Signal], bool]
    verdicts: Verdicts
    """Of the batch at hand, for a detector that has a log of its own."""
    surroundings: list[Surroundings] = field(default_factory=list)
    """One for each session of the batch at hand."""


class Detector(ABC):
    """Takes reports and the passing of time, and emits signals. It remembers things in ``zeekml.state.Table``s."""

    name: ClassVar[str]
    note: ClassVar[str | None] = None
    """The type of the notices that its signals lead to, unless that goes by their label."""
    guesses_labels: ClassVar[bool] = False
    """If so, all its signals count as one kind of attack, and a change of label is no news."""
    gather: ClassVar[int] = 5 * SECOND
    """A row or a notice waits this long, and then until a whole second, for the rest of a burst."""

    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    def observe(self, features: Features) -> None:
        """Called for every batch, with or without reports. Time has passed up to ``features.batch.clock``.

        With several workers, a connection may also come to the responder's, without its first payload's session.
        """

    @staticmethod
    def describe(signal: Signal) -> str:
        """The signal's facts in an analyst's words. The host, the peer and the totals are added to them."""
        return ", ".join(f"{name} {value}" for name, value in signal.facts.items())

    @staticmethod
    def strength_at(signal: Signal, threshold: float) -> float:
        """For calibration: what the signal would have weighed under a higher threshold that its score passes."""
        return signal.strength

    def model_name(self) -> str:
        return self.name

    def report(self, signal: Signal) -> bool:
        """Returns False if the allow-list overrules the signal."""
        return self.context.take(self.signed(signal, self.model_name()))

    @classmethod
    def signed(cls, signal: Signal, model: str) -> Signal:
        return replace(signal, detector=cls.name, model=model, kind=cls.name if cls.guesses_labels else signal.label)
