"""Gives the hosts of a capture the addresses of the site."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, count
from random import Random

import numpy as np

from benchmarks.week import clips
from benchmarks.week.clips import Clip
from benchmarks.week.site import BROADCAST, ROLE_BY_PORT, Host, Site
from zeekml.sensors.batch import HOUR

CLIENT, PEER = 1, 2
"""Stand-ins for addresses, which each play replaces."""
LONGEST_RUN, MOST_CONNECTIONS = HOUR, 200
_UNUSED = clips.number("10.9.0.1")


def a_client(clip: Clip, rng: Random) -> int | None:
    """One that begins more connections is more likely.

    It is from the capture's own network if any is. Strangers that call at a public host are mostly scanners.
    """
    hosts = clips.firsts(clip)["hosts"]
    sources = list(filter(clips.is_one_host, hosts[:, 0].tolist()))
    if not sources:
        return None
    busiest = Counter(filter(clips.is_one_host, hosts.ravel().tolist())).most_common(1)[0][0]
    own = [source for source in sources if clips.is_private(source) or source >> 16 == busiest >> 16]
    return rng.choice(own or sources)


def run_of(clip: Clip, client: int) -> Clip:
    """The first connections that this host begins."""
    first = clips.firsts(clip)
    run = clips.only(clip, first["connection"][first["hosts"][:, 0] == client][:MOST_CONNECTIONS])
    return run[run["reported"] < LONGEST_RUN]


def settled(clip: Clip, client: int, site: Site, others: Sequence[Host], rng: Random, by_role: bool = True) -> Clip:
    """The client becomes ``CLIENT``, and its lookups go to the resolver. Outside addresses stay.

    Its neighbours become the server for their port, else one of ``others`` each, else addresses that nobody has.
    """
    hosts, ports = clip["hosts"], clip["ports"][:, 1]
    spare = chain((host.address for host in rng.sample(others, len(others))), count(_UNUSED))
    roles = dict(ROLE_BY_PORT) if by_role else {}

    def place(address: int) -> int:
        if not clips.is_one_host(address):
            return BROADCAST if clips.is_private(address) else address
        if not clips.is_private(address) and address >> 8 != client >> 8:
            return address
        role = roles.pop(int(ports[(hosts == address).any(axis=1).argmax()]), None)
        return site.the(role).address if role else next(filter(clips.is_one_host, spare))

    distinct, which = np.unique(hosts, return_inverse=True)
    places = [CLIENT if address == client else place(address) for address in distinct.tolist()]
    moved = clip.copy()
    moved["hosts"] = np.array(places)[which].reshape(-1, 2)
    # A capture from a loopback interface has one address at both ends.
    to_itself = (hosts == client).all(axis=1)
    moved["hosts"][to_itself, 1] = next(spare)
    moved["hosts"][clips.are_lookups(clip) & (hosts[:, 0] == client), 1] = site.the("resolver").address
    return moved
