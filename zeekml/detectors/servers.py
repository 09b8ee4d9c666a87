"""What kind of server a host talks to, as far as public lists of names can tell."""

from functools import lru_cache

import numpy as np

from zeekml.features.activity import Activity
from zeekml.features.facts.name import name_facts
from zeekml.features.facts.shapes import switches
from zeekml.features.name_lists import LISTED, POPULAR, name_lists, registered_domain

INSIDE, WELL_KNOWN, KNOWN, RENTED, UNKNOWN, UNNAMED, DYNAMIC = (
    "inside", "popular", "listed", "rented", "unlisted", "unnamed", "dynamic"
)  # fmt: skip

RARITY = {INSIDE: 0, WELL_KNOWN: 0, KNOWN: 0, RENTED: 1, UNKNOWN: 1, UNNAMED: 1, DYNAMIC: 2}
"""How much each kind speaks against the host."""
IN_WORDS = {
    RENTED: "anyone can rent such a name",
    UNKNOWN: "the domain is in no list of known sites",
    UNNAMED: "the server has no name",
    DYNAMIC: "the name is from a dynamic DNS service",
}
FEW_HOSTS = 3
"""A server that more of the site's hosts use in the same way belongs to some ordinary program."""
DOUBTFUL = -3
"""A session is doubtful from this many log-odds below the session model's threshold."""
ODDNESS, SWITCHES = 2, 3
"""A label is oddly spelt from so many bits of ``NameLists.oddness``, or so many changes between letters and digits."""
PLACE = "server", "source", "target", "target_inside", "indirect"
"""The columns of an ``Activity`` that ``kind_of_server`` takes."""


def kind_of_server(name: str | None, source: str, target: str, target_inside: bool, indirect: bool) -> str:
    """With ``indirect``, the target is a resolver or a proxy, so its place says nothing about the server."""
    if indirect:
        return kind_of_name(name) if name else INSIDE
    if target_inside or _are_neighbours(source, target):
        return INSIDE
    kind = kind_of_name(name) if name else UNNAMED
    return UNKNOWN if kind == INSIDE else kind


def are_well_known(activity: Activity) -> np.ndarray:
    """For each row, whether it has a popular name. Most do, and detectors skip those before their loops."""
    named, are_known = np.flatnonzero(activity.server.astype(bool)), np.zeros(len(activity), bool)
    names = activity.server[named].tolist()
    well_known = {name for name in set(names) if kind_of_name(name) == WELL_KNOWN}
    are_known[named] = np.fromiter(map(well_known.__contains__, names), bool, len(names))
    return are_known


def _are_neighbours(one: str, other: str) -> bool:
    """In one small subnet, as at a site that has public addresses and has not named them."""
    if ":" in one:
        return one.split(":")[:4] == other.split(":")[:4]
    return one.startswith(other[: other.rfind(".") + 1])


@lru_cache(1 << 15)
def kind_of_name(name: str) -> str:
    if ":" in name or not name.strip("0123456789."):
        return UNNAMED
    facts = name_facts(name)
    if facts.local:
        return INSIDE
    if facts.dynamic:
        return DYNAMIC
    if facts.rank == POPULAR:
        return WELL_KNOWN
    if registered_domain(name, any_ending=True) is None:
        return KNOWN  # An ending such as co.nz, which lists leave out as nobody can have it.
    return RENTED if facts.rented else KNOWN if facts.rank == LISTED else UNKNOWN


def domain_of(name: str) -> str:
    """The registered domain, or the last two labels of a name with a made-up ending."""
    return registered_domain(name) or ".".join(name.split(".")[-2:])


def is_oddly_spelt(domain: str) -> bool:
    label = domain.partition(".")[0].encode()
    return not label.startswith(b"xn--") and (name_lists().oddness(label) >= ODDNESS or switches(label) >= SWITCHES)
