"""Weighs a signal by how old and widespread, or how new and rare, its server and its client are."""

from collections.abc import Iterator

from msgspec.structs import replace

from zeekml.detectors.servers import DYNAMIC, RARITY, kind_of_server
from zeekml.detectors.signals import ENOUGH, FAINT, Crowd, Signal
from zeekml.site.habits import Habits, Standing
from zeekml.site.uses import DOUBTFUL, PLAIN, UNSCORED, Sighting, Use

USUAL = 2.0
"""Taken off for what many hosts have long been doing. So a strength of 5 is never cleared."""
USUAL_CLIENT = 1.0
"""Taken off where only the client is usual, as with a peer-to-peer program."""
NEW_SERVER, NEW_CLIENT = 0.25, 0.75
"""Added for a new and rare server, and again if the client or the service is new and rare too."""
MOSTLY = 0.8
SCORED_OR_NOT = PLAIN, DOUBTFUL, UNSCORED

Facts = dict[str, str | int | float]


def by_server(signal: Signal, sighting: Sighting, habits: Habits) -> Signal:
    use = sighting.uses()[0]
    kind = kind_of_server(sighting.server, use.host, sighting.target, sighting.target_inside, sighting.indirect)
    if kind != DYNAMIC:
        alike = _alike(signal, use, bool(RARITY[kind]), habits)
        if alike.is_usual:
            usual: Facts = {"usual_hosts": alike.hosts}
            return _with_one_voice(signal).weighed(_less(signal, USUAL), usual | _age(alike, habits))
        if _is_usual_client(signal, use, habits):
            return signal.weighed(_less(signal, USUAL_CLIENT), {"usual_client": 1})
        if _is_usual_upload(signal, use, habits):
            return signal.weighed(FAINT, {"usual_upload": 1})
    if not RARITY[kind]:
        return signal

    server = habits.of_server(use.server)
    # Nothing is learnt of a server that never answers, so its age is not known.
    if not server.hosts:
        return signal
    # One that has answered at last may have been called for long.
    if not server.is_new or signal.first_ts < habits.old_before:
        return _with_one_voice(signal)
    facts, strength = {"new_hosts": server.hosts} | _age(server, habits), signal.strength
    if server.is_new_and_rare and strength > FAINT:
        strength += NEW_SERVER
        means = habits.of_client(use.fingerprint, SCORED_OR_NOT) if use.fingerprint else habits.of_service(use.port)
        if means.is_new_and_rare:
            strength += NEW_CLIENT
            facts["new_means"] = "client" if use.fingerprint else "port"
    return replace(signal.weighed(strength, facts), crowds=tuple(_crowds_of_new(signal, use.server, kind)))


def _alike(signal: Signal, use: Use, is_rare: bool, habits: Habits) -> Standing:
    """The hosts that do the same. Anyone can put a server behind a popular name, and a much-used server of the site
    can be attacked. So there it takes the same client, and sessions that the model doubts just as much."""
    if not is_rare or signal.label == "web":
        return habits.of_sessions(use.server, use.port, use.fingerprint, [DOUBTFUL])
    if signal.detector == "session":
        return habits.of_sessions(use.server, use.port, use.fingerprint, [DOUBTFUL, UNSCORED])
    if use.fingerprint:
        return habits.of_sessions(use.server, use.port, use.fingerprint, SCORED_OR_NOT)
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


def _with_one_voice(signal: Signal) -> Signal:
    """What the memory does not excuse is still told for one of the hosts that share it."""
    return replace(signal, crowds=tuple(crowd._replace(may_be_outbreak=crowd.is_of_server) for crowd in signal.crowds))


def _crowds_of_new(signal: Signal, server: str, kind: str) -> Iterator[Crowd]:
    """That many hosts do the same does not excuse what is new, as malware spreads too."""
    # What is strong is told for every host, and what is less than enough is not told anyway.
    is_in_doubt = ENOUGH <= signal.strength < ENOUGH + USUAL and kind != DYNAMIC
    for crowd in signal.crowds:
        if crowd.member != signal.host:
            yield crowd
        elif is_in_doubt and crowd.is_of_server:
            yield crowd._replace(name=f"new: {crowd.name}", may_be_outbreak=True)
        elif is_in_doubt:
            # Old habits are no measure for it. It is ordinary only where many new servers are like it.
            yield Crowd(f"new: {crowd.name}", server, crowd.most)


def _less(signal: Signal, discount: float) -> float:
    """The remains of many ordinary things must not add up to a notice."""
    return signal.strength - discount if signal.strength - discount >= ENOUGH else FAINT


def _age(standing: Standing, habits: Habits) -> Facts:
    return {"known_for": habits.now - standing.since}
