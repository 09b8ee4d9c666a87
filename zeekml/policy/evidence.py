"""Gathers flagged connections per host, and decides when they amount to an incident."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from zeekml.sensors.batch import SECOND

ENOUGH = 3.0
"""A flagged connection weighs 1, plus the log-odds by which it passes the threshold. A host's evidence
is the sum over its destinations of the heaviest connection to each, so one odd program that keeps
calling its server adds nothing by repetition."""
MEMORY = 600 * SECOND
"""Evidence is dropped when a host has had no flagged connection for this long."""
GATHER = 5 * SECOND
"""Once there is enough, the notice waits this long for the rest of the burst."""
QUIET = 3600 * SECOND
"""An incident that goes on is reported again after this long."""
MAX_HOSTS = 10_000
MAX_DESTINATIONS = 64
EXAMPLES = 5

Item = TypeVar("Item")


def log_odds(score: float) -> float:
    score = min(max(score, 1e-6), 1 - 1e-6)
    return math.log(score / (1 - score))


@dataclass
class Case(Generic[Item]):
    """What is known against one host."""

    host: str
    strongest: Item
    score: float
    last: int = 0
    connections: int = 0
    uids: list[str] = field(default_factory=list)
    weights: dict[str, float] = field(default_factory=dict)
    due: int | None = None


class Evidence(Generic[Item]):
    def __init__(self) -> None:
        self._cases: dict[str, Case[Item]] = {}
        self._gathering: deque[Case[Item]] = deque()

    def add(self, now: int, host: str, destination: str, uid: str, score: float, threshold: float, item: Item) -> None:
        """Count a flagged connection. Times must not decrease."""
        case = self._cases.pop(host, None)
        if case is None or (now - case.last > MEMORY if case.due is None else now - case.due > QUIET):
            case = Case(host, item, score)
        self._cases[host] = case
        if len(self._cases) > MAX_HOSTS:
            del self._cases[next(iter(self._cases))]
        if case.due is not None and now >= case.due:
            return
        case.last = now
        case.connections += 1
        if score > case.score:
            case.strongest, case.score = item, score
        if len(case.uids) < EXAMPLES:
            case.uids.append(uid)
        if destination in case.weights or len(case.weights) < MAX_DESTINATIONS:
            weight = 1 + log_odds(score) - log_odds(threshold)
            case.weights[destination] = max(weight, case.weights.get(destination, 0))
        if case.due is None and sum(case.weights.values()) >= ENOUGH and len(self._gathering) < MAX_HOSTS:
            case.due = now + GATHER
            self._gathering.append(case)

    def ready(self, now: int) -> list[Case[Item]]:
        """The cases to report by now; each is returned once."""
        cases = []
        while self._gathering and (self._gathering[0].due or 0) <= now:
            cases.append(self._gathering.popleft())
        return cases
