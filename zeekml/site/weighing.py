"""Weighs signals by what is usual at the site. docs/site.md gives the rules in words."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from zeekml.detectors.servers import DYNAMIC, RARITY, kind_of_server
from zeekml.detectors.signals import ENOUGH, FAINT, SOURCE, Crowd, Signal
from zeekml.features.activity import Activity
from zeekml.incidents.kinds import BY_NUMBER, GUESSING, LATERAL, SCAN
from zeekml.site.habits import Habits, Standing
from zeekml.site.memory import Memory
from zeekml.site.roles import GO_BETWEENS, MANAGER, MONITOR, Role
from zeekml.site.uses import ANY, DOUBTFUL, FAILING, PLAIN, UNSCORED, Sighting, Use, is_own, sightings

USUAL = 2.0
"""Taken off for what many hosts have long been doing. So a strength of 5 is never cleared."""
USUAL_CLIENT = 1.0
"""Taken off where only the client is usual, as with a peer-to-peer program."""
NEW_SERVER, NEW_CLIENT = 0.25, 0.75
"""Added for a new and rare server, and again if the client or the service is new and rare too."""
GO_BETWEEN = 0.25
"""What is left of a doubt about a host that acts for many."""
MOSTLY = 0.8
SCORED_OR_NOT = PLAIN, DOUBTFUL, UNSCORED

Facts = dict[str, str | int | float]


def weigh(signals: list[Signal], activity: Activity, memory: Memory) -> list[Signal]:
    """The signals are those of this activity, which the memory has learnt."""
    if not signals:
        return signals
    memory.catch_up()
    connections = _Connections(activity)
    with memory.guarded():
        signals = [_weigh(signal, connections, memory) if signal.role == SOURCE else signal for signal in signals]
    return signals


def _weigh(signal: Signal, connections: "_Connections", memory: Memory) -> Signal:
    habits = memory.habits(signal.time)
    roles = memory.roles(signal.host, signal.time)
    if signal.label in (*BY_NUMBER, LATERAL):
        job = next((role for role in roles if _is_its_job(signal, role, habits)), None)
        return _changed(signal, FAINT, {"job": job.name}) if job else _by_stale_password(signal, habits, memory)
    if sighting := connections.behind(signal):
        signal = _by_server(signal, sighting, habits)
    if acts_as := next((role.name for role in roles if role.name in GO_BETWEENS), None):
        share = GO_BETWEEN if signal.strength < ENOUGH else 1
        return _changed(signal, signal.strength * share, {"acts_as": acts_as})
    return signal


class _Connections:
    def __init__(self, activity: Activity) -> None:
        self._activity = activity

    @cached_property
    def _rows(self) -> dict[str, int]:
        """By uid, of the connections that the site's hosts began. The first report of each is the one that counts."""
        rows = np.flatnonzero(is_own(self._activity))[::-1]
        return dict(zip(self._activity.uid[rows].tolist(), rows.tolist(), strict=True))

    def behind(self, signal: Signal) -> Sighting | None:
        row = self._rows.get(signal.connection.uid) if signal.connection else None
        if row is None:
            return None
        sighting = Sighting._make(next(sightings(self._activity, np.array([row]))))
        # A later report has no names, but its detector has kept them.
        return sighting._replace(server=signal.server, indirect=signal.indirect) if signal.server else sighting


def _is_its_job(signal: Signal, role: Role, habits: Habits) -> bool:
    """Whether a monitor or a management server only does what it always does."""
    contacts = signal.all_contacts()
    on_its_ports = [contact for contact in contacts if contact.port in role.ports]
    if not contacts or len(on_its_ports) < MOSTLY * len(contacts):
        return False
    if role.name == MONITOR and signal.label == SCAN and not signal.peer:
        return True
    known = sum(habits.has_reached(signal.host, contact.target, contact.port) for contact in on_its_ports)
    if role.name == MANAGER and signal.label == LATERAL:
        return bool(signal.peer) or 2 * known >= len(contacts)
    # Its hosts may be down, and a check or a short command can look like a failed login.
    is_in_vain = signal.label == SCAN or (signal.label == GUESSING and signal.facts.get("how") == "brief")
    return is_in_vain and known >= MOSTLY * len(contacts)


def _by_stale_password(signal: Signal, habits: Habits, memory: Memory) -> Signal:
    """A program of the site that has long failed to log in, slowly and at one server, has an old password."""
    if not signal.facts.get("may_be_stale") or not signal.peer or len(signal.ports) != 1:
        return signal
    host, server, port = signal.host, signal.peer, signal.ports[0]
    memory.learn_use(Use(server, port, ANY, FAILING, host, is_inside=False), signal.time)
    is_own_habit = habits.is_habit_of(host, server, port, [FAILING])
    if is_own_habit or habits.of_sessions(server, port, ANY, [FAILING]).is_usual:
        return _changed(signal, FAINT, {"stale_password": 1})
    return signal


def _by_server(signal: Signal, sighting: Sighting, habits: Habits) -> Signal:
    use = sighting.uses()[0]
    kind = kind_of_server(sighting.server, use.host, sighting.target, sighting.target_inside, sighting.indirect)
    if kind != DYNAMIC:
        alike = _alike(signal, use, bool(RARITY[kind]), habits)
        if alike.is_usual:
            return _changed(signal, _less(signal, USUAL), {"usual_hosts": alike.hosts} | _age(alike, habits))
        if _is_usual_client(signal, use, habits):
            return _changed(signal, _less(signal, USUAL_CLIENT), {"usual_client": 1})
        if _is_usual_upload(signal, use, habits):
            return _changed(signal, FAINT, {"usual_upload": 1})
    if not RARITY[kind]:
        return signal

    server = habits.of_server(use.server)
    # Nothing is learnt of a server that never answers, so its age is not known.
    if not server.is_new or not server.hosts:
        return signal
    facts, strength = {"new_hosts": server.hosts} | _age(server, habits), signal.strength
    if server.is_new_and_rare and strength > FAINT:
        strength += NEW_SERVER
        means = habits.of_client(use.fingerprint, SCORED_OR_NOT) if use.fingerprint else habits.of_service(use.port)
        if means.is_new_and_rare:
            strength += NEW_CLIENT
            facts["new_means"] = "client" if use.fingerprint else "port"
    return replace(_changed(signal, strength, facts), crowds=tuple(_crowds_of_new(signal, use.server)))


def _alike(signal: Signal, use: Use, is_rare: bool, habits: Habits) -> Standing:
    """The hosts that do the same. Anyone can put a server behind a popular name, and a much-used server of the site
    can be attacked. So there it takes the same client, and sessions that the model doubts just as much."""
    if not is_rare or signal.label == "web":
        return habits.of_sessions(use.server, use.port, use.fingerprint, [DOUBTFUL])
    if signal.detector == "session":
        return habits.of_sessions(use.server, use.port, use.fingerprint, [DOUBTFUL, UNSCORED])
    return habits.of_use(use.server, use.port)


def _is_usual_client(signal: Signal, use: Use, habits: Habits) -> bool:
    """The model doubts this program on most of the hosts that have it."""
    if signal.detector != "session" or signal.label == "web" or not use.fingerprint:
        return False
    doubted = habits.of_client(use.fingerprint, [DOUBTFUL])
    return doubted.is_usual and doubted.hosts >= MOSTLY * habits.of_client(use.fingerprint, [PLAIN, DOUBTFUL]).hosts


def _is_usual_upload(signal: Signal, use: Use, habits: Habits) -> bool:
    if signal.detector != "uploads" or not habits.is_habit_of(use.host, use.server, use.port, SCORED_OR_NOT):
        return False
    return int(signal.facts["sent"]) <= 2 * habits.usually_sends(use.host)


def _crowds_of_new(signal: Signal, server: str) -> Iterator[Crowd]:
    """That many hosts do the same does not excuse what is new, as malware spreads too."""
    for crowd in signal.crowds:
        if crowd.member != signal.host:
            yield crowd
        # What is more than enough is told for every host, and what is less is not told anyway.
        elif signal.strength == ENOUGH and crowd.is_of_server:
            yield crowd._replace(name=f"new: {crowd.name}", may_be_outbreak=True)
        elif signal.strength == ENOUGH:
            # Old habits are no measure for it. It is ordinary only where many new servers are like it.
            yield Crowd(f"new: {crowd.name}", server, crowd.most)


def _less(signal: Signal, discount: float) -> float:
    """The remains of many ordinary things must not add up to a notice."""
    return signal.strength - discount if signal.strength - discount >= ENOUGH else FAINT


def _age(standing: Standing, habits: Habits) -> Facts:
    return {"known_for": habits.now - standing.since}


def _changed(signal: Signal, strength: float, facts: Facts) -> Signal:
    """What is cleared stays in the log, and no longer counts as one of a crowd."""
    crowds = signal.crowds if strength >= min(signal.strength, ENOUGH) else ()
    return replace(signal, strength=max(strength, FAINT), site=signal.site | facts, crowds=crowds)
