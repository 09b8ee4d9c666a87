"""Facts about the server's name: the one in the session, or else the one that its address was looked up by."""

import re
from functools import lru_cache
from typing import NamedTuple

from zeekml.features.facts.shapes import switches
from zeekml.features.name_lists import LISTED, UNLISTED, name_lists, registered_domain

_LOCAL_ENDINGS = frozenset(
    """local localdomain localhost lan home corp internal intranet intra private domain svc box router arpa invalid
    test""".split()
)
_SERVICE_LABEL = re.compile(r"(?:^|\.)_[a-z]")
_ADDRESS_INSIDE = re.compile(r"(?:^|[a-z.-])(?:\d{1,3}[.-]){3}\d{1,3}[.-]|(?:[0-9a-f]\.){16}")


class NameFacts(NamedTuple):
    named: bool = False
    local: bool = False
    """It has no dot, an ending that sites use for themselves, or a domain that cannot exist."""
    rank: int = UNLISTED
    """0 if the domain is in no public list, 1 if it is among the top million, 2 among the top twenty thousand."""
    rented: bool = False
    """It is below a hosting or cloud provider's domain, and has rank 1 unless it is popular itself."""
    dynamic: bool = False
    tells_address: bool = False
    ending_standing: float = 0
    """As ``NameLists.standing``; 0.35 for com."""
    domain_length: int = 0
    domain_oddness: float = 0
    domain_switches: int = 0
    """These three are of the label that its owner chose."""
    prefix_length: int = 0
    prefix_longest_label: int = 0
    prefix_oddness: float = 0
    prefix_switches: int = 0
    """These four are of all that comes before that label."""
    illegal_characters: int = 0
    service_label: bool = False
    """Such as _domainkey or _ldap."""
    holds_address: bool = False
    """As reverse and reputation lookups do."""


NO_NAME = NameFacts()
_STANDING_OF_UNKNOWN = 0.3


@lru_cache(1 << 14)
def name_facts(name: str) -> NameFacts:
    ending = name.rpartition(".")[2]
    if "." not in name or ending in _LOCAL_ENDINGS or "?" in "".join(name.split(".")[-2:]):
        return NameFacts(named=True, local=True, ending_standing=_STANDING_OF_UNKNOWN)
    domain = registered_domain(name) or ".".join(name.split(".")[-2:])
    prefix = name[: -len(domain) - 1].encode() if name != domain else b""
    lists, rank, rented, is_dynamic, gives_names, *spelling = name_lists(), *_about_domain(domain)
    return NameFacts(
        True,
        False,
        rank,
        rented,
        is_dynamic or (gives_names and prefix not in (b"", b"www")),
        lists.tells_address(name),
        lists.standing(ending) or _STANDING_OF_UNKNOWN,
        *spelling,
        len(prefix),
        max(map(len, prefix.split(b"."))),
        lists.oddness(prefix),
        switches(prefix),
        min(name.count("?"), 8),
        bool(_SERVICE_LABEL.search(name)),
        bool(_ADDRESS_INSIDE.search(name)),
    )


@lru_cache(1 << 14)
def _about_domain(domain: str) -> tuple[int, bool, bool, bool, int, float, int]:
    """Its rank; whether it is rented, is a dynamic name, or gives out such names; and how its label is spelt."""
    lists, (label, _, parent) = name_lists(), domain.partition(".")
    has_owner = "." in parent
    is_dynamic, gives_names = has_owner and lists.is_dynamic(parent), lists.is_dynamic(domain)
    rented = has_owner and not is_dynamic and lists.rank(parent) != UNLISTED
    rank = UNLISTED if is_dynamic or gives_names else max(lists.rank(domain), LISTED * rented)
    if rented:  # The provider may have chosen the label.
        return rank, True, False, False, 0, 0, 0
    return rank, False, is_dynamic, gives_names, len(label), lists.oddness(label.encode()), switches(label.encode())
