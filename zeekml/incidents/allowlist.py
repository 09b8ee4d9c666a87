"""The allow-list: one rule per line, and a rule matches when all of its terms do."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from zeekml.detectors.signals import Contact, Signal
from zeekml.incidents.rules import Rule, Term, label_term, parse_rule
from zeekml.site.hosts import address_of, vlan_of
from zeekml.site.networks import parse_address
from zeekml.textfile import read_text

MAX_BYTES = 16 << 20
COVERED_SHARE = 0.9
"""Of a signal's connections: one allowed port does not excuse a scan."""


class AllowList:
    """``problems`` names the lines that could not be read; all others apply."""

    def __init__(self, text: str = "", origin: str = "allow-list") -> None:
        self.problems: list[str] = []
        self.rules: list[Rule] = []
        self.hits: Counter[str] = Counter()
        self._lines: dict[str, int] = {}
        self._hits_told: Counter[str] = Counter()
        self._by_rarest_term: dict[Term, list[Rule]] = defaultdict(list)
        self._spare_bits: dict[tuple[str, int], set[int]] = defaultdict(set)
        for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1):
            try:
                if rule := parse_rule(line):
                    self._add(rule)
                    self._lines.setdefault(rule.text, number)
            except ValueError as error:
                self.problems.append(f"{origin}, line {number}: {error}")

    @classmethod
    def load(cls, path: Path) -> "AllowList":
        return cls(read_text(path, MAX_BYTES), str(path))

    def _add(self, rule: Rule) -> None:
        self.rules.append(rule)
        in_order = sorted(rule.terms, key=str)
        rarest = [min(in_order, key=lambda term: len(self._by_rarest_term.get(term, ())))] if in_order else rule.ports
        for term in rarest:
            self._by_rarest_term[term].append(rule)
        for key, value in rule.terms:
            if not isinstance(value, str):
                self._spare_bits[key, value[0]].add(value[1])

    def new_hits_by_line(self) -> list[tuple[int, int]]:
        """Since the last call."""
        told, self._hits_told = self._hits_told, self.hits.copy()
        return [(self._lines[rule], hits) for rule, hits in (self.hits - told).items()]

    def overrules(self, signal: Signal) -> bool:
        """Counts a hit for the rule that covers the most."""
        if not self.rules:
            return False
        contacts = signal.all_contacts()
        shared = list(self._facts_of_signal(signal))
        covered: Counter[str] = Counter()
        for contact in contacts:
            if rule := self._rule_for([*shared, *self._facts_of_contact(contact)], signal.ts):
                covered[rule.text] += contact.connections
        if not covered or covered.total() < COVERED_SHARE * sum(contact.connections for contact in contacts):
            return False
        self.hits[covered.most_common(1)[0][0]] += 1
        return True

    def _rule_for(self, facts: list[Term], time: int) -> Rule | None:
        known = set(facts)
        for fact in facts:
            for rule in self._by_rarest_term.get(fact, ()):
                if known >= rule.terms and (not rule.ports or known & rule.ports) and time < rule.until:
                    return rule
        return None

    def _facts_of_signal(self, signal: Signal) -> Iterator[Term]:
        yield "label", label_term(signal.label)
        vlan = vlan_of(signal.host) or "0"
        yield from (("vlan", vlan), ("vlan", vlan.partition(".")[0]))
        if signal.client:
            yield from self._subnets_of("client", signal.client)
        if signal.server:
            labels = signal.server.split(".")
            yield "name", signal.server
            yield from (("name", "*." + ".".join(labels[depth:])) for depth in range(1, len(labels)))

    def _facts_of_contact(self, contact: Contact) -> Iterator[Term]:
        for key, host in (("src", contact.source), ("dst", contact.target)):
            yield from self._subnets_of(key, host)
            yield from self._subnets_of("host", host)
        number, _, protocol = contact.port.rpartition("/")
        yield "protocol", protocol
        if number:
            yield from (("port", number), ("port", contact.port))

    def _subnets_of(self, key: str, host: str) -> Iterator[Term]:
        """Those of the sizes that some rule has."""
        for spare_bits in self._spare_bits.get((key, 6 if ":" in host else 4), ()):
            address = parse_address(address_of(host))
            yield key, (address.version, spare_bits, int(address) >> spare_bits)
