"""Counts the notices that a threshold would raise, by running the policy again on stored scores."""

from collections.abc import Iterable

import numpy as np

from zeekml.policy.evidence import Evidence
from zeekml.sensors.batch import END

Scored = tuple[int, str, str, float]
"""A connection's time of export, originator, responder and score."""


def session_notices(connections: Iterable[Scored], threshold: float) -> int:
    """``connections`` are those of one capture, in the order of their export."""
    evidence: Evidence[None] = Evidence()
    notices = 0
    for now, host, destination, score in connections:
        if score >= threshold:
            evidence.add(now, host, destination, "", score, threshold, None)
            notices += len(evidence.ready(now))
    return notices + len(evidence.ready(END))


def threshold_for(benign: np.ndarray, rate: float, weights: np.ndarray | None = None) -> float:
    """The lowest of the benign scores that at most this share of them exceed."""
    order = np.argsort(-benign, kind="stable")
    weights = np.ones(len(benign)) if weights is None else weights
    above = np.cumsum(weights[order]) / weights.sum()
    return float(benign[order[min(int(np.searchsorted(above, rate * (1 + 1e-9), side="right")), len(order) - 1)]])
