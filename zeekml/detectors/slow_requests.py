"""A client that ties up a web server with requests that it never finishes, as Slowloris does."""

import numpy as np

from zeekml.detectors.attempts import Attempt, Attempts
from zeekml.detectors.base import Context
from zeekml.detectors.behaviour import Behaviour
from zeekml.detectors.floods import WEB_PORTS
from zeekml.detectors.signals import Signal
from zeekml.features.activity import Activity
from zeekml.incidents.kinds import FLOOD
from zeekml.sensors.batch import MINUTE, SECOND, TCP
from zeekml.state import Table

LIMIT = 40
"""Connections to one server within ``MEMORY``. A browser opens six."""
MEMORY = 5 * MINUTE
SHORTEST = 8 * SECOND
FEWEST_PACKETS = 7
"""A whole request to a server that hangs takes fewer, with its handshake and its end."""
MOST_BYTES_PER_PACKET = 150
MAX_PAIRS = 5_000
MAX_SIZE = 100_000


class SlowRequestDetector(Behaviour):
    name = "slow_requests"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._pairs = Table(Attempts, MEMORY, MAX_PAIRS, Attempts.size, MAX_SIZE)

    def watch(self, activity: Activity) -> None:
        sent, packets = activity.bytes_sent, activity.packets_sent
        dribbles = (packets >= FEWEST_PACKETS) & (sent > 0) & (sent <= MOST_BYTES_PER_PACKET * packets)
        is_held = (activity.latest - activity.start >= SHORTEST) & (activity.packets_received > 0)
        is_web = (activity.protocol == TCP) & np.isin(activity.port, WEB_PORTS)
        rows = activity.in_order(activity.owns_source & is_web & is_held & dribbles & (activity.bytes_received == 0))
        for attempt in map(Attempt._make, activity.columns(rows, *Attempt._fields)):
            pair, now = f"{attempt.source} {attempt.target}", attempt.time
            held = self._pairs.get(pair, now)
            if held is None or held.is_stale(now, MEMORY):
                held = Attempts(now)
            self._pairs.put(pair, held, now)
            if held.is_new(attempt.uid) and held.fail(attempt, 1, LIMIT):
                self.report(held.signal(FLOOD, {}))

    @staticmethod
    def describe(signal: Signal) -> str:
        facts = signal.facts
        return f"{facts['failures']} requests, begun within {facts['took']}, were sent bit by bit and never answered"
