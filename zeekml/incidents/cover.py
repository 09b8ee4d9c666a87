"""The narrowest allow-list rules that cover an incident's signals."""

import ipaddress
import socket
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile

import msgspec

from zeekml.detectors.signals import Contact, Signal
from zeekml.incidents.allowlist import COVERED_SHARE
from zeekml.incidents.rules import label_term
from zeekml.site.hosts import address_of, vlan_of

MAX_PORTS = 8
MAX_RULES = 64
"""Beyond this, an incident's rules are merged into wider ones."""


class Cover(msgspec.Struct, frozen=True):
    """A rule. A field that is empty has no term."""

    label: str
    source: str
    target: str
    """Both are addresses or subnets."""
    server: str
    ports: tuple[str, ...]
    """Or one protocol."""
    client: str
    vlan: str

    @classmethod
    def of(cls, signal: Signal) -> "Cover":
        contacts = _core(signal.all_contacts())
        return cls(
            label=label_term(signal.label),
            source=_common_subnet({address_of(contact.source) for contact in contacts}),
            target=_common_subnet({address_of(contact.target) for contact in contacts}),
            server=signal.server or "",
            ports=_common_ports(contact.port for contact in contacts),
            client=signal.client or "",
            vlan=vlan_of(signal.host),
        )

    def merged(self, other: "Cover") -> "Cover":
        """One rule for both, which have the same label."""
        if other == self:
            return self
        return Cover(
            label=self.label,
            source=_common_subnet(_bounds(self.source, other.source)),
            target=_common_subnet(_bounds(self.target, other.target)),
            server=_common_name(self.server, other.server),
            ports=_common_ports(self.ports + other.ports) if self.ports and other.ports else (),
            client=_common_subnet(_bounds(self.client, other.client)),
            vlan=self.vlan if self.vlan == other.vlan else "",
        )

    def text(self) -> str:
        keyed = {"src": self.source, "dst": self.target, "name": self.server, "client": self.client, "vlan": self.vlan}
        terms = [f"{key}={value}" for key, value in keyed.items() if value]
        return " ".join([*terms, *self.ports, f"label={self.label}"])


def add_cover(covers: dict[str, Cover], signal: Signal, cover: Cover) -> None:
    """A signal about one peer has a rule of its own. Those about many share one, which grows."""
    name = f"{cover.label} {signal.role} {signal.host} {signal.peer} {cover.server} {cover.client}"
    _merge_into(covers, name, cover)
    for coarser in (lambda each: f"{each.label} {each.source} {each.ports}", lambda each: each.label):
        if len(covers) > MAX_RULES:
            narrow = list(covers.values())
            covers.clear()
            for each in narrow:
                _merge_into(covers, coarser(each), each)


def _merge_into(covers: dict[str, Cover], name: str, cover: Cover) -> None:
    covers[name] = covers.get(name, cover).merged(cover)


def _core(contacts: Sequence[Contact]) -> Sequence[Contact]:
    """Without the few strays that would widen the rule and that the allow-list forgives."""
    if len(contacts) < 2:
        return contacts
    needed = COVERED_SHARE * sum(contact.connections for contact in contacts)
    for field in range(3):
        counts: Counter[object] = Counter()
        for contact in contacts:
            counts[contact[field]] += contact.connections
        value, count = counts.most_common(1)[0]
        if count >= needed:
            contacts = [contact for contact in contacts if contact[field] == value]
    return contacts


def _bounds(*subnets: str) -> set[str]:
    """The first and last addresses, or none if a subnet is missing and so stands for all."""
    return {str(ipaddress.ip_network(subnet)[end]) for subnet in subnets for end in (0, -1)} if all(subnets) else set()


def _common_subnet(addresses: set[str]) -> str:
    if len(addresses) < 2:
        return next(iter(addresses), "")
    packed = [socket.inet_pton(socket.AF_INET6 if ":" in address else socket.AF_INET, address) for address in addresses]
    if len(set(map(len, packed))) > 1:
        return ""
    low, high = min(packed), max(packed)
    length = 8 * len(low) - (int.from_bytes(low, "big") ^ int.from_bytes(high, "big")).bit_length()
    return str(ipaddress.ip_network((low, length), strict=False)) if length else ""


def _common_ports(ports: Iterable[str]) -> tuple[str, ...]:
    distinct = set(ports)
    if len(distinct) <= MAX_PORTS and all("/" in port for port in distinct):
        return tuple(sorted(distinct))
    protocols = {port.rpartition("/")[2] for port in distinct}
    return tuple(filter(None, protocols)) if len(protocols) == 1 else ()


def _common_name(one: str, other: str) -> str:
    """The names below a domain that both are below, if it is more than a top-level one."""
    if one == other:
        return one
    parents = zip(*(reversed(name.split(".")[1:]) for name in (one, other)), strict=False)
    shared = [label for label, _ in takewhile(lambda pair: pair[0] == pair[1], parents)]
    return "*." + ".".join(reversed(shared)) if len(shared) > 1 else ""
