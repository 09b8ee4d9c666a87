"""Weighs signals by what is usual at the site. docs/site.md gives the rules in words."""

from zeekml.detectors.signals import ENOUGH, SOURCE, Signal
from zeekml.features.activity import Activity
from zeekml.incidents.kinds import BY_NUMBER, LATERAL
from zeekml.site.by_role import by_role
from zeekml.site.by_server import by_server
from zeekml.site.memory import Memory
from zeekml.site.roles import GO_BETWEENS
from zeekml.site.signal_connections import Connections

GO_BETWEEN = 0.25
"""What is left of a doubt about a host that acts for many."""


def weigh(signals: list[Signal], activity: Activity, memory: Memory) -> list[Signal]:
    """The signals are those of this activity, which the memory has learnt."""
    if not signals:
        return signals
    memory.catch_up()
    connections = Connections(activity)
    with memory.guarded():
        signals = [_weigh(signal, connections, memory) if signal.role == SOURCE else signal for signal in signals]
    return signals


def _weigh(signal: Signal, connections: Connections, memory: Memory) -> Signal:
    habits = memory.habits(signal.time)
    roles = memory.roles(signal.host, signal.time)
    if signal.label in (*BY_NUMBER, LATERAL):
        return by_role(signal, roles, connections, habits, memory)
    if sighting := connections.behind(signal):
        signal = by_server(signal, sighting, habits)
    if acts_as := next((role.name for role in roles if role.name in GO_BETWEENS), None):
        share = GO_BETWEEN if signal.strength < ENOUGH else 1
        return signal.weighed(signal.strength * share, {"acts_as": acts_as})
    return signal
