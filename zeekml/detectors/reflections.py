"""A host that many outside servers send long answers to, again and again, although it asked them nothing."""

import numpy as np

from zeekml.detectors.abnormal_flows import FEW_PORTS
from zeekml.detectors.attempts import Attempt, Attempts
from zeekml.detectors.base import Context
from zeekml.detectors.behaviour import Behaviour
from zeekml.detectors.signals import TARGET, Signal, port_name
from zeekml.features.activity import SILENT, Activity
from zeekml.incidents.kinds import FLOOD
from zeekml.sensors.batch import SECOND, UDP
from zeekml.state import Table

SERVERS, BYTES = 10, 300_000
"""So many must send so much within ``MEMORY``. Only the first seconds of each flow are counted."""
MEMORY = 30 * SECOND
FEWEST_ANSWERS, LEAST_SIZE = 3, 400
"""In one flow. Where a sensor sees no questions, a resolver still gets one answer at each of its ports."""
MAX_VICTIMS = 5_000
MAX_SIZE = 100_000

_AMPLIFIERS = (17, 19, 53, 111, 123, 137, 161, 389, 520, 1434, 1900, 3283, 3702, 5353, 11211, 37810, 47808)
"""The ports of services that give anyone a long answer to a short question."""


class ReflectionDetector(Behaviour):
    name = "reflections"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._victims = Table(Attempts, MEMORY, MAX_VICTIMS, Attempts.size, MAX_SIZE)

    def watch(self, activity: Activity) -> None:
        a = activity
        is_unasked = (a.protocol == UDP) & (a.outcome == SILENT) & a.is_first & ~a.source_inside & ~a.to_group
        is_long = (a.packets_sent >= FEWEST_ANSWERS) & (a.bytes_sent >= LEAST_SIZE * a.packets_sent)
        rows = a.in_order(is_unasked & is_long & a.owns_target)
        if not len(rows):
            return
        rows = rows[np.isin(a.source_port[rows], _AMPLIFIERS)]
        attempts = map(Attempt._make, a.columns(rows, *Attempt._fields))
        for attempt, size in zip(attempts, a.bytes_sent[rows].tolist(), strict=True):
            victim, now = attempt.target, attempt.time
            answers = self._victims.get(victim, now)
            if answers is None or answers.is_stale(now, MEMORY):
                answers = Attempts(now)
            self._victims.put(victim, answers, now)
            is_due = answers.fail(attempt, size, BYTES, count=answers.is_new(attempt.source))
            if is_due and answers.failures >= SERVERS:
                ports = tuple(sorted({port_name(each.port, UDP) for each in answers.examples}))
                about = {
                    "host": victim,
                    "role": TARGET,
                    "peer": None,
                    "ports": ports if len(ports) <= FEW_PORTS else (),
                }
                self.report(answers.signal(FLOOD, {"bytes": int(answers.score)}, **about))

    @staticmethod
    def describe(signal: Signal) -> str:
        facts = signal.facts
        return f"{facts['failures']} servers sent {facts['bytes']:,} bytes of unasked answers within {facts['took']}"
