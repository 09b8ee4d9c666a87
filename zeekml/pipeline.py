"""The path from a batch to its verdicts, shared by the worker, ``scan`` and everything built on them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from zeekml.detectors import all_detectors
from zeekml.detectors.base import Context, Detector
from zeekml.detectors.behaviour import Behaviour
from zeekml.detectors.session import SessionDetector
from zeekml.detectors.signals import Signal
from zeekml.features.activity import Activity
from zeekml.features.extract import Features, extract
from zeekml.features.flow import COLUMN
from zeekml.features.packet_activity import activity_of
from zeekml.features.surroundings import Lookups
from zeekml.incidents.joining import Incidents
from zeekml.incidents.ledger import Ledger
from zeekml.incidents.news import Evidence, News
from zeekml.incidents.reminders import Reminders
from zeekml.output.outcome import Tally
from zeekml.output.rows import Verdicts
from zeekml.sensors.batch import CARRIER, END, FIRST, OWN_ORIGINATOR, SESSION, SESSION_BYTES, Batch
from zeekml.sensors.capture.times import NEW_TIMELINE_STEP
from zeekml.settings import Settings
from zeekml.site.told import ToldFindings
from zeekml.site.weighing import weigh

AnyDetector = TypeVar("AnyDetector", bound=Detector)


@dataclass(frozen=True)
class Step:
    """All that was worked out for one batch."""

    features: Features
    activity: Activity
    news: list[News]
    verdicts: Verdicts
    pipeline: "Pipeline"

    def of(self, kind: type[AnyDetector]) -> AnyDetector:
        """A detector holds its scores for this batch until the next."""
        return self.pipeline.detector(kind)


class Pipeline:
    """Holds all that is remembered of one stream of batches. ``settings`` may change between batches."""

    def __init__(self, settings: Settings, observe: Callable[[Step], object] = lambda step: None) -> None:
        self.settings = settings
        self.tally = Tally()
        self.finished = False
        """The last batch has come."""
        self._observe = observe
        self._context = Context(settings, self.tally, self._take, Verdicts())
        self._signals: list[Signal] = []
        self.kinds = all_detectors()
        self.incidents = Incidents(self.kinds)
        self._begin_timeline()

    def _begin_timeline(self) -> None:
        self._has_ended, self._latest = False, 0
        self._ledger, self._lookups = Ledger(), Lookups()
        self.detectors = {name: kind(self._context) for name, kind in self.kinds.items()}

    def detector(self, kind: type[AnyDetector]) -> AnyDetector:
        found = self.detectors[kind.name]
        assert isinstance(found, kind)
        return found

    def process(self, batch: Batch) -> Verdicts:
        step = self.detect(batch)
        self.conclude(step, step.news, batch.clock)
        return step.verdicts

    def detect(self, batch: Batch) -> Step:
        """The half that every worker does, for its share of the hosts."""
        # A sensor whose clock steps back far ends its timeline, and starts another.
        if self._has_ended and batch.reported.min(initial=END) < self._latest - NEW_TIMELINE_STEP:
            self._begin_timeline()
        self._has_ended = batch.clock == END or (self._has_ended and not len(batch))
        self._latest = int(batch.reported.max(initial=self._latest))
        features, self._signals = extract(batch), []
        self._context.verdicts = Verdicts()
        self._context.surroundings = self._lookups.surroundings(features, self.settings.networks)
        for detector in self.detectors.values():
            detector.observe(features)
        margins = self.detector(SessionDetector).margins()
        activity = activity_of(features, self._lookups.given, margins, self.settings.networks)
        self._count(features)
        return Step(features, activity, self._watch(activity), self._context.verdicts, self)

    def process_activity(self, activity: Activity) -> Verdicts:
        """For a sensor without packets. Only the detectors of behaviour run."""
        verdicts = Verdicts()
        self.incidents.add(self._watch(activity))
        self.incidents.advance(activity.clock, verdicts)
        self.tally.seen += int(np.count_nonzero(activity.is_first))
        self.tally.first = int(activity.start.min(initial=self.tally.first))
        self.tally.last = int(activity.start.max(initial=self.tally.last))
        return verdicts

    def _watch(self, activity: Activity) -> list[News]:
        for detector in self.detectors.values():
            if isinstance(detector, Behaviour):
                detector.watch(activity)
        signals, self._signals = self._signals, []
        if memory := self.settings.site:
            self.incidents.reminders = self.incidents.reminders or Reminders(ToldFindings(memory))
            memory.learn(activity)
            signals = weigh(signals, activity, memory)
            memory.save_if_due(is_last=activity.clock == END)
        evidence = [Evidence.of(signal, self.settings.networks) for signal in signals]
        return [*evidence, *self._ledger.count(activity, evidence)]

    def conclude(self, step: Step, news: list[News], clock: int) -> None:
        """The half that one worker does for all. ``news`` is complete up to ``clock``."""
        self.incidents.add(news)
        self.incidents.advance(clock, step.verdicts)
        self.finished = clock == END
        self._observe(step)

    def _take(self, signal: Signal) -> bool:
        if self.settings.allowlist.overrules(signal):
            return False
        self._signals.append(signal)
        return True

    def _count(self, features: Features) -> None:
        batch, tally = features.batch, self.tally
        is_new = batch.has(FIRST | OWN_ORIGINATOR)
        flow, one_sided, captured = features.own.flow, features.packets.one_sided, features.own.length
        longest = np.maximum(flow[:, COLUMN["Fwd Pkt Len Max"]], flow[:, COLUMN["Bwd Pkt Len Max"]] * ~one_sided)
        expected = np.minimum(longest, SESSION_BYTES) * batch.has(SESSION)
        tally.seen += int(np.count_nonzero(is_new))
        tally.unreadable += int(np.count_nonzero(is_new & ~features.is_readable & ~batch.has(CARRIER)))
        tally.payload_cut += int(np.count_nonzero((expected > 0) & (captured == 0)))
        tally.cut_short += int(np.count_nonzero((captured > 0) & (captured < expected)))
        tally.one_sided += int(np.count_nonzero(is_new & one_sided))
        tally.two_sided += int(np.count_nonzero(is_new & ~one_sided & (flow[:, COLUMN["Tot Bwd Pkts"]] > 0)))
        tally.first = int(batch.starts.min(initial=tally.first))
        tally.last = int(batch.starts.max(initial=tally.last))
