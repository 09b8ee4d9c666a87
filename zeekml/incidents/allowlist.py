"""The allow-list: one rule per line, and a rule matches when all of its terms do.

10.0.0.5                      # a host, at either end
10.1.0.0/16 8443/tcp          # a subnet, together with the responder's port
*.example.com                 # a server name, or the names below it
"""

import ipaddress
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from zeekml.sensors.batch import TCP, UDP
from zeekml.textfile import read_text

MAX_BYTES = 16 << 20
MAX_TERMS = 8

_PORT = re.compile(r"([0-9]{1,5})(?:/(tcp|udp))?")
_NAME = re.compile(r"(\*\.)?([a-z0-9_-]{1,63}\.)*(?=[0-9_-]*[a-z])[a-z0-9_-]{1,63}")
_PROTOCOLS = {"tcp": TCP, "udp": UDP, None: 0}

Term = tuple[str, int, int] | str
"""("v4" or "v6", prefix length, prefix), ("port", number, protocol or 0), or a name."""


@dataclass(frozen=True)
class Rule:
    text: str
    terms: frozenset[Term]


class AllowList:
    """``problems`` names the lines that could not be read; all others apply."""

    def __init__(self, text: str = "", origin: str = "allow-list") -> None:
        self.problems: list[str] = []
        self.hits: Counter[str] = Counter()
        self._hits_told: Counter[str] = Counter()
        self._rules: dict[Term, list[Rule]] = defaultdict(list)
        self._prefix_lengths: dict[str, set[int]] = {"v4": set(), "v6": set()}
        for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1):
            words = line.partition("#")[0].lower().split()
            try:
                if len(words) > MAX_TERMS:
                    raise ValueError(f"a rule has at most {MAX_TERMS} terms")
                terms = [_term(word) for word in words]
            except ValueError as error:
                self.problems.append(f"{origin}, line {number}: {error}")
                continue
            if terms:
                rarest = min(terms, key=lambda term: len(self._rules.get(term, ())))
                self._rules[rarest].append(Rule(" ".join(words), frozenset(terms)))
            for term in terms:
                if term[0] in self._prefix_lengths and not isinstance(term, str):
                    self._prefix_lengths[term[0]].add(term[1])

    @classmethod
    def load(cls, path: Path) -> "AllowList":
        return cls(read_text(path, MAX_BYTES), str(path))

    def __bool__(self) -> bool:
        return bool(self._rules)

    def new_hits(self) -> Counter[str]:
        """Hits since the last call."""
        told, self._hits_told = self._hits_told, self.hits.copy()
        return self.hits - told

    def rule_for(self, hosts: tuple[str, str], port: int, protocol: int, server: str | None = None) -> str | None:
        """The text of a rule that allows this connection."""
        if not self._rules:
            return None
        facts = dict.fromkeys(self._facts(hosts, port, protocol, server))
        matching = (rule for fact in facts for rule in self._rules.get(fact, ()) if facts.keys() >= rule.terms)
        return next((rule.text for rule in matching), None)

    def _facts(self, hosts: tuple[str, str], port: int, protocol: int, server: str | None) -> Iterator[Term]:
        for address in map(ipaddress.ip_address, hosts):
            family = f"v{address.version}"
            for length in self._prefix_lengths[family]:
                yield family, length, int(address) >> address.max_prefixlen - length
        if protocol in (TCP, UDP):
            yield from (("port", port, 0), ("port", port, protocol))
        if server:
            labels = server.split(".")
            yield server
            yield from ("*." + ".".join(labels[depth:]) for depth in range(1, len(labels)))


def _term(word: str) -> Term:
    if port := _PORT.fullmatch(word):
        if int(port[1]) > 65535:
            raise ValueError(f"{word!a} is above the highest port, 65535")
        return "port", int(port[1]), _PROTOCOLS[port[2]]
    if _NAME.fullmatch(word.removesuffix(".")):
        return word.removesuffix(".")
    try:
        network = ipaddress.ip_network(re.sub(r"^\[(.*)\]", r"\1", word), strict=False)
    except ValueError:
        raise ValueError(f"{word[:80]!a} is not an address, a subnet, a port or a server name") from None
    spare_bits = network.max_prefixlen - network.prefixlen
    return f"v{network.version}", network.prefixlen, int(network.network_address) >> spare_bits
