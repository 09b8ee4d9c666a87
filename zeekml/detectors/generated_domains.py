"""A host that tries one unlikely domain after another, as malware does to find its controller."""

from dataclasses import dataclass, field
from functools import lru_cache

from zeekml.detectors.base import Context
from zeekml.detectors.behaviour import Behaviour, signal_about
from zeekml.detectors.servers import DYNAMIC, UNKNOWN, is_oddly_spelt, kind_of_name
from zeekml.detectors.signals import ENOUGH, Signal
from zeekml.features.activity import Activity, Query
from zeekml.features.name_lists import name_lists, registered_domain
from zeekml.features.protocols import dns
from zeekml.incidents.phrases import how_long
from zeekml.sensors.batch import HOUR, MINUTE
from zeekml.state import Table

# Each unlisted domain that a host looks up for the first time adds to its score, or takes from it. So a resolver or
# a crawler, most of whose rare domains exist, stays near zero however many it tries.
ODD_AND_MISSING, MISSING, ODD, ORDINARY = 3.0, 1.0, 1.0, -2.0
NEEDED = 30
"""Ten domains that are oddly spelt and do not exist, or thirty that are one of the two."""
LAPSE = 3 / HOUR
"""The score falls by this much as time passes, so that typing errors do not add up."""
SHORTEST = 6
"""Domains with a shorter label are left out. Most are initials, or files and hosts that were taken for domains."""
MEMORY, TELL_AGAIN = 12 * HOUR, 10 * MINUTE
KEPT_DOMAINS = 64
MAX_HOSTS, MAX_DOMAINS = 20_000, 300_000


@dataclass(slots=True)
class _Tries:
    domains: dict[int, None] = field(default_factory=dict)
    """The hashes of the latest, oldest first."""
    score: float = 0
    latest: int = 0
    first: int = 0
    count: int = 0
    missing: int = 0
    odd: int = 0
    """These four are since the score was last zero."""
    told_at: int = 0
    untold: int = 0
    """Lookups since then."""
    example: str = ""
    """All its signals name this one, as they would otherwise count as so many servers."""


class GeneratedDomainDetector(Behaviour):
    name = "generated_domains"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._hosts = Table(_Tries, MEMORY, MAX_HOSTS, lambda tries: len(tries.domains), MAX_DOMAINS)

    def watch(self, activity: Activity) -> None:
        is_own = (activity.owns_source & (activity.source_inside | ~activity.target_inside)).tolist()
        for query in activity.queries:
            if is_own[query.row] and (domain := _rare_domain(query.name)):
                self._add(activity, query, domain)

    def _add(self, activity: Activity, query: Query, domain: str) -> None:
        host, now = activity.source.item(query.row), activity.time.item(query.row)
        tries = self._hosts.put(host, self._hosts.get(host, now) or _Tries(), now)
        if hash(domain) in tries.domains:
            return
        tries.domains[hash(domain)] = None
        if len(tries.domains) > KEPT_DOMAINS:
            del tries.domains[next(iter(tries.domains))]
        # A mail server that asks for a sender's MX or TXT record first is not trying to reach the domain.
        if query.kind not in (dns.A, dns.AAAA):
            return

        tries.score, tries.latest = max(tries.score - LAPSE * (now - tries.latest), 0), now
        if not tries.score:
            tries.first, tries.count, tries.missing, tries.odd = activity.start.item(query.row), 0, 0, 0
        is_missing, is_odd = query.code == dns.NO_SUCH_NAME, is_oddly_spelt(domain)
        weight = (ODD_AND_MISSING if is_odd else MISSING) if is_missing else ODD if is_odd else ORDINARY
        tries.score = min(max(tries.score + weight, 0), 2 * NEEDED)
        tries.count, tries.missing, tries.odd = tries.count + 1, tries.missing + is_missing, tries.odd + is_odd
        tries.untold = min(tries.untold + 1, tries.count)
        if weight > 0 and round(tries.score) >= NEEDED and now - tries.told_at >= TELL_AGAIN:
            tries.told_at, tries.example = now, tries.example or query.name
            report = activity.report(query.row)._replace(server=query.name, service="dns", indirect=True)
            facts: dict[str, str | int | float] = {
                "service": "dns",
                "domains": tries.count,
                "missing": tries.missing,
                "odd": tries.odd,
                "duration": max(report.latest - tries.first, 0),
            }
            self.report(
                signal_about(
                    report,
                    label="dga",
                    strength=ENOUGH,
                    facts=facts,
                    server=tries.example,
                    first_ts=min(tries.first, report.start),
                    connections=tries.untold,
                )
            )
            tries.untold = 0

    @staticmethod
    def describe(signal: Signal) -> str:
        facts = signal.facts
        return (
            f"{facts['domains']:,} unlisted domains tried in {how_long(int(facts['duration']))},"
            f" of which {facts['missing']:,} do not exist and {facts['odd']:,} are spelt like random characters"
        )


@lru_cache(1 << 14)
def _rare_domain(name: str) -> str | None:
    """What someone would have to register for this name to work, if it is in no list and could be registered."""
    kind = kind_of_name(name)
    domain = registered_domain(name) if kind in (UNKNOWN, DYNAMIC) else None
    if not domain:
        return None
    labels = name.split(".")
    # Where a dynamic DNS service is no public suffix, its customers' names begin one label further down.
    if kind == DYNAMIC and name != domain and name_lists().is_dynamic(domain):
        domain = ".".join(labels[-domain.count(".") - 2 :])
    return domain if len(domain.partition(".")[0]) >= SHORTEST else None
