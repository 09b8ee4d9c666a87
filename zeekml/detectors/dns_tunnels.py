"""A host that sends or fetches data through DNS: it keeps telling one domain things that it has not told it before."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from zeekml.detectors.base import Context
from zeekml.detectors.behaviour import Behaviour, signal_about
from zeekml.detectors.servers import FEW_HOSTS, RARITY, WELL_KNOWN, are_well_known, domain_of, kind_of_name
from zeekml.detectors.signals import ENOUGH, FAINT, Crowd, Signal
from zeekml.features.activity import Activity, Query, Report
from zeekml.features.facts.name import name_facts
from zeekml.features.facts.shapes import switches
from zeekml.features.name_lists import name_lists, registered_domain
from zeekml.features.protocols import dns
from zeekml.incidents.phrases import how_long
from zeekml.sensors.batch import HOUR, MINUTE
from zeekml.state import Table

NAMES, BYTES = 15, 600
"""So many new names below a rare domain, carrying so much, earn a notice."""
IF_KNOWN = 10
"""Below a listed domain, or one of the site's own, it takes this many times as much."""
EARLY = 1 / 4
"""This share makes a low incident. That also shows in time whether many hosts use the domain."""
LONG_LABEL = 24
LONG_PREFIX = 80
"""No block list or search suffix makes a name this long before its domain."""
SAME_FLOW = 3
"""After so many sampled queries of one flow in a row have carried data, those in between are taken to as well."""
MEMORY, TELL_AGAIN = 3 * HOUR, 10 * MINUTE
KEPT_LABELS = 64
MAX_DOMAINS, MAX_LABELS, MAX_FLOWS = 30_000, 300_000, 10_000

_PLAIN_TYPES = frozenset((dns.A, dns.AAAA, dns.NS, dns.SOA, dns.PTR, 43, 48, 64, 65, 257))
"""Their answers hold little, or are what resolvers and browsers ask for anyway: DS, DNSKEY, SVCB, HTTPS and CAA."""
_FIELDS = "time", "source", "uid", "port", "server"
_QUERY_OVERHEAD = 18
"""A query's bytes besides its name."""


@dataclass(slots=True)
class _Channel:
    first: int
    uid: str = ""
    """Of the latest connection."""
    untold_connections: int = 0
    names: int = 0
    sent: int = 0
    fetched: int = 0
    labels: dict[int, None] = field(default_factory=dict)
    """The hashes of the latest, oldest first."""
    told_at: int = 0
    told_strength: float = 0

    def learn(self, prefix: str) -> int:
        """Returns how many of its characters are in labels that are new."""
        new = [label for label in prefix.split(".") if hash(label) not in self.labels]
        self.labels |= dict.fromkeys(map(hash, new))
        while len(self.labels) > KEPT_LABELS:
            del self.labels[next(iter(self.labels))]
        return sum(map(len, new))


@dataclass(slots=True)
class _Flow:
    """The sampled queries of one flow since the last that could carry nothing."""

    query: Query | None = None
    queries: int = 0
    size: int = 0
    new: int = 0

    def add(self, query: Query, new: int) -> None:
        self.query, self.queries, self.new = query, self.queries + 1, self.new + new
        self.size += len(query.name) + _QUERY_OVERHEAD


class DnsTunnelDetector(Behaviour):
    name = "dns_tunnels"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._channels = Table(_Channel, MEMORY, MAX_DOMAINS, lambda channel: len(channel.labels), MAX_LABELS)
        self._flows = Table(_Flow, HOUR, MAX_FLOWS)

    def watch(self, activity: Activity) -> None:
        a = activity
        is_own = a.owns_source & (a.source_inside | ~a.target_inside) & ~a.to_group
        carriers: dict[int, list[Query]] = {}
        for query in a.queries:
            if _may_carry(query.name, query.kind):
                carriers.setdefault(query.row, []).append(query)
        sampled = np.bincount(np.array([query.row for query in a.queries], int), minlength=len(a))
        is_wanted = np.where(a.port == 53, ~a.is_first, a.server.astype(bool) & ~are_well_known(a))
        is_wanted[list(carriers)] = True
        rows = a.in_order(is_own & is_wanted)
        for row, (now, host, uid, port, server) in zip(rows.tolist(), a.columns(rows, *_FIELDS), strict=True):
            if port != 53:
                # A host that goes on to visit such names is using a CDN, or the site's own machines.
                self._channels.pop(f"{host} {_parts(server)[1]}")
                continue
            own = carriers.get(row, [])
            if len(own) < sampled[row]:
                self._flows.pop(uid)
            if own or self._flows.get(uid, now):
                self._take(a.report(row), own, int(sampled[row]), is_whole=a.from_logs)

    def _take(self, report: Report, carriers: list[Query], sampled: int, is_whole: bool) -> None:
        now = report.time
        is_followed = not is_whole and len(carriers) == sampled and (report.packets_sent > 1 or not report.is_first)
        flow = self._flows.get(report.uid, now) or _Flow()
        for query in carriers:
            if new := self._channel(report, query).learn(_parts(query.name)[0]):
                flow.add(query, new)
                self._add(report, query, 1, new)
        if is_followed and flow.query:
            self._flows.put(report.uid, flow, now)
            # The flow's totals tell how many more such queries went by unread.
            unread = _asked(report) * flow.queries // flow.size - sampled
            if flow.queries >= SAME_FLOW and unread > 0:
                self._add(report, flow.query, unread, unread * flow.new // flow.queries)

    def _channel(self, report: Report, query: Query) -> _Channel:
        key, now = f"{report.source} {_parts(query.name)[1]}", report.time
        return self._channels.put(key, self._channels.get(key, now) or _Channel(report.start), now)

    def _add(self, report: Report, query: Query, names: int, sent: int) -> None:
        channel = self._channel(report, query)
        channel.untold_connections += report.is_first and report.uid != channel.uid
        channel.uid, channel.names, channel.sent = report.uid, channel.names + names, channel.sent + sent
        if query.kind not in _PLAIN_TYPES and query.code != dns.NO_SUCH_NAME and report.packets_received:
            # An answer repeats its query.
            answer = report.bytes_received // report.packets_received - report.bytes_sent // max(report.packets_sent, 1)
            channel.fetched += names * max(answer, 0)
        self._judge(channel, report._replace(server=query.name, service="dns", indirect=True), _parts(query.name)[1])

    def _judge(self, channel: _Channel, report: Report, domain: str) -> None:
        needed = 1 if not domain or RARITY[kind_of_name(report.server or domain)] else IF_KNOWN
        share = min(channel.names / NAMES, (channel.sent + channel.fetched) / BYTES) / needed
        strength = ENOUGH if share >= 1 else FAINT if share >= EARLY else 0
        if not strength or (strength <= channel.told_strength and report.time - channel.told_at < TELL_AGAIN):
            return
        channel.told_at, channel.told_strength = report.time, strength
        facts: dict[str, str | int | float] = {
            "service": "dns",
            "names": channel.names,
            "sent": channel.sent,
            "fetched": channel.fetched,
            "duration": max(report.latest - channel.first, 0),
        }
        crowd = Crowd(f"data in lookups below {domain}", report.source, FEW_HOSTS, is_of_server=True)
        signal = signal_about(
            report,
            label="tunnel",
            strength=strength,
            facts=facts,
            server=f"*.{domain}" if domain else None,
            first_ts=min(channel.first, report.start),
            connections=channel.untold_connections,
            crowds=(crowd,),
        )
        channel.untold_connections = 0
        self.report(signal)

    @staticmethod
    def describe(signal: Signal) -> str:
        facts = signal.facts
        answers = f" and fetched {facts['fetched']:,}" if facts["fetched"] else ""
        return (
            f"about {facts['names']:,} new names in {how_long(int(facts['duration']))}"
            f" carried {facts['sent']:,} bytes out{answers}"
        )


def _asked(report: Report) -> int:
    return report.bytes_sent - report.bytes_sent_before


@lru_cache(1 << 14)
def _parts(name: str) -> tuple[str, str]:
    """What comes before the domain, and the domain. A tunnel that goes straight to its server may have none."""
    domain = domain_of(name)
    if not registered_domain(name) and max(map(len, domain.split("."))) >= LONG_LABEL:
        return name, ""
    return name[: -len(domain) - 1], domain


@lru_cache(1 << 14)
def _may_carry(name: str, record_type: int) -> bool:
    """Whether the name looks like encoded data, or the answer has room for some."""
    # Nobody but its owner gets a popular domain's lookups. Only a tunnel that borrows the name asks for raw data.
    if (kind_of_name(name) == WELL_KNOWN and record_type != dns.NULL) or name.endswith(".arpa"):
        return False
    prefix = _parts(name)[0]
    if len(prefix) >= LONG_PREFIX:
        return True
    facts = name_facts(name)
    if not prefix or facts.service_label or facts.holds_address or _is_domain(prefix):
        return False
    return record_type not in _PLAIN_TYPES or any(map(_is_encoded, prefix.split(".")))


def _is_domain(prefix: str) -> bool:
    """Block lists and search suffixes put a whole other name before their own, as in example.com.dbl."""
    labels = prefix.split(".")
    return any(label in ("com", "net", "org", "local") for label in labels[1:])


def _is_encoded(label: str) -> bool:
    """A host's name has words or hyphens, and the names that browsers probe with are up to 15 letters."""
    if len(label) >= LONG_LABEL:
        return True
    if len(label) < 8 or "-" in label or (label.isalpha() and len(label) <= 15):
        return False
    return switches(label.encode()) >= 3 or label.isdigit() or name_lists().oddness(label.encode()) > 0
