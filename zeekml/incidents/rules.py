"""Reads one line of an allow-list. docs/tuning.md has the syntax."""

import datetime
import re
from collections import defaultdict
from dataclasses import dataclass

from zeekml.sensors.batch import DAY, END, SECOND
from zeekml.site.networks import parse_network

MAX_TERMS = 16

_PORT = re.compile(r"([0-9]{1,5})(?:/(tcp|udp))?")
_WITH_PORT = re.compile(r"(\[[^\]]*\]|[^:=]+):([0-9]{1,5}(?:/tcp|/udp)?)")
_NAME = re.compile(r"(\*\.)?([a-z0-9_-]{1,63}\.)*(?=[0-9_-]*[a-z])[a-z0-9_-]{1,63}")
_VALUES = {
    "name": re.compile(r"(\*\.)?[a-z0-9._:?-]{1,253}"),
    "label": re.compile(r"[a-z0-9_-]{1,63}"),
    "vlan": re.compile(r"(0|[1-9][0-9]{0,3})(\.[1-9][0-9]{0,3})?"),
}
_PROTOCOLS = ("tcp", "udp", "icmp")
_SHORTEST_LOOSE_PREFIX = {4: 8, 6: 32}
_KEYS = "src, dst, name, label, client, vlan and until"

Subnet = tuple[int, int, int]
"""The IP version, the number of spare bits, and the prefix without them."""
Term = tuple[str, str | Subnet]
"""What it is about, such as "src" or "port", and its value. A plain address is about "host", which is either end."""


@dataclass(frozen=True)
class Rule:
    text: str
    terms: frozenset[Term]
    ports: frozenset[Term]
    """One of these must hold too, if there are any."""
    until: int = END
    """It is for connections that began before this time."""

    def includes(self, other: "Rule", time: int | None = None) -> bool:
        """Whether it allows all that the other does: at that time, or else for as long."""
        protocols = {("protocol", str(port).partition("/")[2]) for _, port in other.ports}
        implied = other.terms | protocols if len(protocols) == 1 else other.terms

        def holds(key: str, value: str | Subnet) -> bool:
            keys = ("host", "src", "dst") if key == "host" else (key,)
            return any(own in keys and (narrow == value or _includes(value, narrow)) for own, narrow in implied)

        def has_port(port: str | Subnet) -> bool:
            return bool(self.ports & {("port", port), ("port", str(port).partition("/")[0])})

        has_ports = not self.ports or (bool(other.ports) and all(has_port(port) for _, port in other.ports))
        in_time = self.until >= other.until if time is None else self.until > time
        return in_time and has_ports and all(holds(*term) for term in self.terms)


def label_term(label: str) -> str:
    """An own model's class may have any name."""
    return re.sub(r"[^a-z0-9_-]", "_", label.lower())[:63]


def parse_rule(line: str) -> Rule | None:
    """None for a line without a rule. Raises ``ValueError`` with the reason."""
    words = line.partition("#")[0].lower().split()
    if not words:
        return None
    if len(words) > MAX_TERMS:
        raise ValueError(f"a rule has at most {MAX_TERMS} terms")
    values: dict[str, set[str | Subnet]] = defaultdict(set)
    for word in words:
        with_port = _WITH_PORT.fullmatch(word)
        for key, value in map(_term, with_port.groups() if with_port else [word]):
            values[key].add(value)
    _refuse_the_impossible(values)
    until = _end_of_day(str(values.pop("until").pop())) if "until" in values else END
    ports = frozenset(("port", port) for port in values.pop("port", ()))
    terms = frozenset((key, value) for key, some in values.items() for value in some)
    if not terms and not ports:
        raise ValueError("a date alone would allow everything")
    return Rule(" ".join(words), terms, ports, until)


def _term(word: str) -> Term:
    key, is_keyed, value = word.partition("=")
    if not is_keyed:
        return _plain_term(word)
    if key == "dst" and _NAME.fullmatch(value.removesuffix(".")):
        return "name", value.removesuffix(".")
    if key in ("src", "dst", "client"):
        return key, _subnet(value, "an address or a subnet")
    if key == "until":
        return key, value
    if key not in _VALUES:
        raise ValueError(f"{key[:80]!a} is no key; there are {_KEYS}")
    if not _VALUES[key].fullmatch(value):
        raise ValueError(f"{value[:80]!a} is no {key}")
    return key, value.removesuffix(".")


def _plain_term(word: str) -> Term:
    if port := _PORT.fullmatch(word):
        if int(port[1]) > 65535:
            raise ValueError(f"{word!a} is above the highest port, 65535")
        return "port", f"{int(port[1])}/{port[2]}" if port[2] else str(int(port[1]))
    if word in _PROTOCOLS:
        return "protocol", word
    if _NAME.fullmatch(word.removesuffix(".")):
        return "name", word.removesuffix(".")
    return "host", _subnet(word, "an address, a subnet, a port or a server name")


def _subnet(word: str, expected: str) -> Subnet:
    try:
        network, address = parse_network(word), parse_network(word.partition("/")[0])
    except ValueError:
        raise ValueError(f"{word[:80]!a} is not {expected}") from None
    if network.prefixlen < _SHORTEST_LOOSE_PREFIX[network.version] and network[0] != address[0]:
        raise ValueError(f"{word!a} would allow all of {network}; if that is meant, write it so")
    spare_bits = network.max_prefixlen - network.prefixlen
    return network.version, spare_bits, int(network[0]) >> spare_bits


def _end_of_day(date: str) -> int:
    try:
        day = datetime.datetime.strptime(date, "%Y-%m-%d").replace(tzinfo=datetime.timezone.utc)
    except ValueError:
        raise ValueError(f"{date[:80]!a} is no date such as 2027-03-31") from None
    return int(day.timestamp()) * SECOND + DAY


def _refuse_the_impossible(values: dict[str, set[str | Subnet]]) -> None:
    """All terms must hold at once, so a list of hosts or names on one line would never match."""
    for key, some in values.items():
        if key not in ("host", "port") and len(_narrowest(some)) > 1:
            raise ValueError(f"no connection has more than one {key}; give each a line of its own")
    ends = values.get("host", set()) | values.get("src", set()) | values.get("dst", set())
    if len(_narrowest(ends)) > 2:
        raise ValueError("a connection has only two ends; give each host a line of its own")
    if len({subnet[0] for subnet in ends}) > 1:
        raise ValueError("no connection is both IPv4 and IPv6; give each address a line of its own")
    for protocol in values.get("protocol", ()):
        ports = [str(port).partition("/")[2] for port in values.get("port", ())]
        if ports and (protocol == "icmp" or not {"", protocol} & set(ports)):
            raise ValueError(f"none of these ports is one of {protocol}")


def _narrowest(values: set[str | Subnet]) -> list[str | Subnet]:
    return [value for value in values if not any(other != value and _includes(value, other) for other in values)]


def _includes(wide: str | Subnet, narrow: str | Subnet) -> bool:
    if isinstance(wide, str) or isinstance(narrow, str):
        return str(wide).startswith("*.") and str(narrow).endswith(str(wide)[1:])
    return wide[0] == narrow[0] and wide[1] >= narrow[1] and narrow[2] >> wide[1] - narrow[1] == wide[2]
