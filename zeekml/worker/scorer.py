"""Answers batches. Of several workers, each detects for its own hosts, and the lead makes the incidents of all."""

import time
from collections import defaultdict
from dataclasses import replace
from functools import lru_cache

import msgspec

from zeekml.folders import SitePlace
from zeekml.incidents.joining import Incidents
from zeekml.incidents.news import News
from zeekml.output.columns import as_json
from zeekml.output.rows import Verdicts
from zeekml.pipeline import Pipeline
from zeekml.sensors.batch import END
from zeekml.sensors.zeek import wire
from zeekml.sensors.zeek.request import Request
from zeekml.site.memory import Memory
from zeekml.site.networks import Networks

PATIENCE = 10.0
"""Time is not held up for a sensor that has been silent for so many seconds."""
CHECKPOINT_INTERVAL = 5.0

_networks = lru_cache(4)(Networks)


class Relay(msgspec.Struct):
    """What a worker found in one batch. It goes back to that batch's sensor, and from there to the lead."""

    worker: str
    sensor: str
    number: int
    clock: int
    news: list[News]


class Clocks:
    """Packet time has only passed once it has for all sensors."""

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._heard: dict[str, tuple[float, int]] = {}
        self._numbers: dict[str, int] = {}

    def hear(self, sensor: str, number: int, clock: int) -> None:
        """A batch that another worker left unanswered comes late, and says nothing about the time."""
        if not self._heard:
            self._began = time.monotonic()
        if number > self._numbers.get(sensor, -1):
            self._numbers[sensor], self._heard[sensor] = number, (time.monotonic(), clock)

    def earliest(self, sensors: int) -> int:
        recently = time.monotonic() - PATIENCE
        if not self._heard or (len(self._heard) < sensors and self._began > recently):
            return 0
        clocks = [clock for heard, clock in self._heard.values() if heard > recently or clock == END]
        return min(clocks, default=max(clock for _, clock in self._heard.values()))


class Scorer:
    def __init__(self, pipeline: Pipeline, name: str, site: SitePlace | None = None) -> None:
        self.pipeline = pipeline
        self.leads = False
        self._site = site
        self._name = name
        self._clocks: dict[str, Clocks] = defaultdict(Clocks)
        """By worker: how far its news is complete."""
        self._checkpoint_due = 0.0

    def take_over(self, saved: list[str]) -> None:
        """Go on with the incidents that the lead before left open."""
        self.pipeline.incidents = Incidents(self.pipeline.kinds)
        self.pipeline.incidents.take_over(saved)

    def answer(self, request: Request) -> wire.Reply:
        pipeline, settings, header = self.pipeline, self.pipeline.settings, request.header
        settings.log_all, settings.overrides = header.log_all, header.thresholds()
        settings.networks = _networks(header.local_nets)
        if self._site and not settings.site and (path := self._site.path(header.is_live)):
            settings.site = Memory(path, must_work=False)
        if settings.site:
            settings.site.is_live = header.is_live
        budget, self.leads = pipeline.incidents.budget, header.leads
        budget.limit, budget.records = header.budget, settings.site if header.is_live else None
        seen_before, missing_before = pipeline.tally.seen, pipeline.tally.missing_scores
        own_clocks = self._clocks[self._name]
        own_clocks.hear(header.sensor, header.number, header.clock)
        step = pipeline.detect(replace(request.batch(), clock=own_clocks.earliest(header.sensors)))

        conclusions = relay = None
        if header.leads:
            news = step.news + self._relayed_news(request)
            clock = min(self._clocks[worker].earliest(header.sensors) for worker in {self._name, *header.workers})
            pipeline.conclude(step, news, clock)
            conclusions = self._conclusions(step.verdicts)
        else:
            relay = wire.as_text(Relay(self._name, header.sensor, header.number, header.clock, step.news))
        return wire.Reply(
            worker=self._name,
            sensor=header.sensor,
            number=header.number,
            scored=pipeline.tally.seen - seen_before,
            missing_scores=pipeline.tally.missing_scores - missing_before,
            connections=list(map(as_json, step.verdicts.connections)),
            drafts=list(map(as_json, step.verdicts.drafts)),
            windows=list(map(as_json, step.verdicts.windows)),
            conclusions=conclusions,
            relay=relay,
        )

    def _relayed_news(self, request: Request) -> list[News]:
        news = []
        for text in request.relayed:
            relay = msgspec.json.decode(text, type=Relay)
            self._clocks[relay.worker].hear(relay.sensor, relay.number, relay.clock)
            news += relay.news
        return news

    def _conclusions(self, verdicts: Verdicts) -> str | None:
        is_due = time.monotonic() >= self._checkpoint_due
        if is_due:
            self._checkpoint_due = time.monotonic() + CHECKPOINT_INTERVAL
        still_open, closed = self.pipeline.incidents.checkpoints(all_changes=is_due)
        conclusions = wire.Conclusions(
            incidents=list(map(as_json, verdicts.incidents)),
            notices=list(map(as_json, verdicts.notices)),
            checkpoints=[wire.Checkpoint(key, saved, as_json(closing)) for key, saved, closing in still_open],
            closed=closed,
        )
        return wire.as_text(conclusions) if any(msgspec.structs.astuple(conclusions)) else None
