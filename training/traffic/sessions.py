"""What a generator of single connections returns, and how it becomes packets."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

from training.traffic import text
from training.traffic.packets import Packet, Route, Turn, conversation, exchange, icmp
from zeekml.sensors.batch import ICMP, TCP, UDP
from zeekml.sensors.headers import FIN, RST


class Session(NamedTuple):
    port: int
    turns: list[Turn]
    protocol: int = TCP

    def packets(self, rng: Random, start: float, client: str, server: str, route: Route | None = None) -> list[Packet]:
        route = route or Route.random(rng)
        ends = (client, text.ephemeral_port(rng)), (server, self.port)
        if self.protocol == UDP:
            return exchange(start, *ends, self.turns, route.round_trip)
        if self.protocol == ICMP:
            return [
                (start + index * route.think, icmp(ends[side][0], ends[1 - side][0], 0 if side else 8, 0, payload))
                for index, (side, payload) in enumerate(self.turns)
            ]
        sequences = rng.getrandbits(32), rng.getrandbits(32)
        return conversation(start, *ends, self.turns, route, rng.choice((FIN, FIN, FIN, RST, 0, 0)), sequences)


Generator = Callable[[Random], Session]
