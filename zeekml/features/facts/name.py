"""Facts about the server's name: the one in the session, or else the one that its address was looked up by."""

import re
from functools import lru_cache

from msgspec.structs import replace

from zeekml.features.facts.base import Facts
from zeekml.features.facts.shapes import switches
from zeekml.features.name_lists import LISTED, UNLISTED, name_lists, registered_domain

_LOCAL_ENDINGS = frozenset(
    """local localdomain localhost lan home corp internal intranet intra private domain svc box router arpa invalid
    test""".split()
)
_SERVICE_LABEL = re.compile(r"(?:^|\.)_[a-z]")
_ADDRESS_INSIDE = re.compile(r"(?:^|[a-z.-])(?:\d{1,3}[.-]){3}\d{1,3}[.-]|(?:[0-9a-f]\.){16}")


class NameFacts(Facts, frozen=True):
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
    return replace(
        _domain_facts(domain, prefix not in (b"", b"www")),
        tells_address=name_lists().tells_address(name),
        prefix_length=len(prefix),
        prefix_longest_label=max(map(len, prefix.split(b"."))),
        prefix_oddness=name_lists().oddness(prefix),
        prefix_switches=switches(prefix),
        illegal_characters=min(name.count("?"), 8),
        service_label="_" in name and bool(_SERVICE_LABEL.search(name)),
        holds_address=name.count(".") + name.count("-") >= 4 and bool(_ADDRESS_INSIDE.search(name)),
    )


@lru_cache(1 << 14)
def _domain_facts(domain: str, has_prefix: bool) -> NameFacts:
    lists, (label, _, parent) = name_lists(), domain.partition(".")
    facts = NameFacts(named=True, ending_standing=lists.standing(domain.rpartition(".")[2]) or _STANDING_OF_UNKNOWN)
    # The list of public suffixes knows only some of those who give out names.
    is_dynamic = ("." in parent and lists.is_dynamic(parent)) or (has_prefix and lists.is_dynamic(domain))
    if not is_dynamic and "." in parent and lists.rank(parent) != UNLISTED:
        # The provider may have chosen the label, so its spelling says nothing.
        return replace(facts, rank=max(lists.rank(domain), LISTED), rented=True)
    return replace(
        facts,
        rank=UNLISTED if is_dynamic else lists.rank(domain),
        dynamic=is_dynamic,
        domain_length=len(label),
        domain_oddness=lists.oddness(label.encode()),
        domain_switches=switches(label.encode()),
    )
