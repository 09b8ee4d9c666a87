"""A sample from captures, which are replayed."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from zeekml.detectors.session import SessionDetector
from zeekml.errors import ZeekMLError
from zeekml.evaluation.calibration.cases import Case, Cases, Sample, Thresholds
from zeekml.evaluation.observe import observed_days
from zeekml.incidents.crowds import Crowds
from zeekml.incidents.news import Evidence
from zeekml.incidents.severity import LOW
from zeekml.output.rows import sub_keys
from zeekml.parallel import each
from zeekml.pipeline import Step
from zeekml.replay.engines import replay
from zeekml.scoring import drift
from zeekml.sensors.batch import FIRST
from zeekml.sensors.capture.files import Capture
from zeekml.settings import Options, load_once


class _Seen(NamedTuple):
    cases: list[Case]
    histogram: np.ndarray
    connections: int
    days: float


def from_captures(captures: list[Path], engine: str, options: Options, thresholds: Thresholds) -> Sample:
    seen = list(each(partial(_see, engine=engine, options=options, thresholds=thresholds), captures, "captures"))
    days, histogram = sum(part.days for part in seen), np.sum([part.histogram for part in seen], axis=0)
    if not histogram.any() or not days:
        raise ZeekMLError(
            "these captures are too little to calibrate on: they need at least two connections, one with payload"
        )
    cases, shares = [case for part in seen for case in part.cases], (histogram / histogram.sum()).round(6).tolist()
    return Sample(thresholds, cases, days, sum(part.connections for part in seen), shares)


def _see(path: Path, engine: str, options: Options, thresholds: Thresholds) -> _Seen:
    starts, histograms = [], []
    evidence: list[Evidence] = []

    def take(step: Step) -> None:
        batch, firsts = step.features.batch, len(step.features.first_sessions())
        starts.append(batch.starts[batch.has(FIRST)])
        histograms.append(drift.histogram(step.of(SessionDetector).scores.score[:firsts]))
        evidence.extend(_in_brief(news) for news in step.news if isinstance(news, Evidence))

    outcome = replay(Capture(path), engine, replace(load_once(options), overrides=thresholds._asdict()), observe=take)
    if outcome.tally.missing_scores:
        raise ZeekMLError(f"{path}: a model gives NaN or infinity for some of this traffic, so it cannot be calibrated")
    notices = Counter(sub_keys(notice.sub)["incident"] for notice in outcome.notices)
    cases = [Case(row, notices[row.incident], thresholds) for row in outcome.incidents if row.severity != LOW]
    # Crowds are of many hosts, so they are weighed before the evidence is dealt out.
    finder = Cases(cases)
    for weighed in map(Crowds().weigh, sorted(evidence, key=lambda each: each.time)):
        for case in finder.of(weighed):
            case.add(weighed)
    return _Seen(cases, np.sum(histograms, axis=0), outcome.tally.seen, observed_days(np.concatenate(starts)))


def _in_brief(evidence: Evidence) -> Evidence:
    return msgspec.structs.replace(evidence, signal=msgspec.structs.replace(evidence.signal, connection=None, uids=()))
