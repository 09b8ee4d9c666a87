"""Counts the notices that thresholds would raise, by making the incidents again from stored signals."""

from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np
from msgspec.structs import replace

from zeekml.detectors import all_detectors
from zeekml.incidents.joining import Incidents
from zeekml.incidents.news import Evidence
from zeekml.output.rows import Verdicts
from zeekml.sensors.batch import END

_detectors = cache(all_detectors)


def count_notices(evidence: Iterable[Evidence], thresholds: Mapping[str, float]) -> int:
    return len(rejudged(evidence, thresholds).notices)


def rejudged(evidence: Iterable[Evidence], thresholds: Mapping[str, float]) -> Verdicts:
    """``evidence`` is that of one capture. ``thresholds`` go by detector; one that has none counts as it is."""
    incidents, out = Incidents(_detectors()), Verdicts()
    for each in evidence:
        signal, threshold = each.signal, thresholds.get(each.signal.detector)
        if threshold is None:
            incidents.add([each])
        elif signal.score >= threshold:
            strength = _detectors()[signal.detector].strength_at(signal, threshold)
            incidents.add([replace(each, signal=replace(signal, strength=strength))])
    incidents.advance(END, out)
    return out


def threshold_for(benign: np.ndarray, rate: float, weights: np.ndarray | None = None) -> float:
    """The lowest of the benign scores that at most this share of them exceed."""
    order = np.argsort(-benign, kind="stable")
    weights = np.ones(len(benign)) if weights is None else weights
    above = np.cumsum(weights[order]) / weights.sum()
    return float(benign[order[min(int(np.searchsorted(above, rate * (1 + 1e-9), side="right")), len(order) - 1)]])
