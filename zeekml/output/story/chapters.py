"""Deals a case's connections out to chapters: one for each server, and one for each scan, flood or guessing."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from zeekml.detectors.servers import (
    DYNAMIC,
    KNOWN,
    RARITY,
    UNKNOWN,
    domain_of,
    is_oddly_spelt,
    kind_of_name,
    kind_of_server,
)
from zeekml.features.activity import SERVED
from zeekml.features.name_lists import registered_domain
from zeekml.features.protocols.service import DNS_PORTS
from zeekml.incidents.cover import Cover
from zeekml.incidents.incident import MAX_NAMES
from zeekml.incidents.kinds import BY_NUMBER, LATERAL, SCAN
from zeekml.output.story.cases import SAME_TIME, Case, is_during
from zeekml.output.story.connections import Connection, is_address

SERVER, DOMAIN, GENERATED, CROWD, OTHER = "server", "domain", "generated", "crowd", "other"
"""A server that there is evidence about; the lookups below a domain; those of many made-up domains; an attack that
consists of many connections; and a server that the host also called."""
MAX_OTHERS = 60
"""Of little-known servers, and again of the rest."""
MAX_NOTABLE = 16

_RELAY = re.compile(r" through ([0-9a-f.:]+)")


@dataclass
class Chapter:
    kind: str
    subject: str
    """A name, or else an address. Empty for ``GENERATED`` and ``CROWD``."""
    labels: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    addresses: list[str] = field(default_factory=list)
    relays: list[str] = field(default_factory=list)
    """The proxies, or for lookups the resolvers, that passed it on."""
    ports: list[str] = field(default_factory=list)
    covers: list[Cover] = field(default_factory=list)
    connections: list[Connection] = field(default_factory=list)
    lookups: list[Connection] = field(default_factory=list)
    """Of a server's name."""
    first: int = 0
    is_timed: bool = True
    """If not, it began at some time before ``first``."""
    is_weak: bool = False
    """The incident only notes it, as it does a host's ordinary timers."""
    is_notable: bool = False
    """There is no evidence about it, but a program came from it, or few have heard of it. Detectors miss some."""

    @property
    def is_evidence(self) -> bool:
        return self.kind != OTHER and not self.is_weak

    @property
    def flagged(self) -> list[Connection]:
        return [each for each in (*self.lookups, *self.connections) if each.label]


def chapters_of(case: Case) -> list[Chapter]:
    """In order of time."""
    story = _Story(case)
    for connection in sorted(case.connections, key=lambda each: each.start):
        story.place(connection)
    chapters = sorted(story.finish(), key=lambda chapter: chapter.first)
    doubts = [(_doubt(chapter), chapter) for chapter in chapters if not chapter.is_evidence]
    for doubt, chapter in sorted(doubts, key=lambda pair: -pair[0])[:MAX_NOTABLE]:
        chapter.is_notable = doubt > 0
    return chapters


def _doubt(chapter: Chapter) -> int:
    if any(each.download for each in chapter.connections):
        return 4
    if not chapter.connections:
        return int(any(_obscurity(each) > 1 for each in chapter.lookups[:1]))
    obscurity = _obscurity(chapter.connections[0])
    return obscurity and 1 + obscurity


def _obscurity(connection: Connection) -> int:
    """0 for a server that is inside or popular, 1 for one among the top million, and 2 for any other."""
    indirect = connection.indirect or connection.is_lookup
    kind = kind_of_server(connection.name, connection.source, connection.target, connection.stays_inside, indirect)
    return 2 if RARITY[kind] else int(kind == KNOWN)


def is_wide(case: Case, cover: Cover) -> bool:
    """Whether the rule is about many connections, and not about what is said to one server."""
    return cover.label in BY_NUMBER or not case.is_culprit or (cover.label == LATERAL and not is_address(cover.target))


class _Story:
    def __init__(self, case: Case) -> None:
        self._case = case
        told = " ".join([*(row.reason for row in case.history), *(notice.msg for notice in case.notices)])
        self._relays = {address.rstrip(":") for address in _RELAY.findall(told)}
        self._relays |= {each.target for each in case.connections if each.indirect and not each.is_lookup}
        self._chapters: dict[tuple[str, str], Chapter] = {}
        self._by_address: dict[str, Chapter] = {}
        self._others: Counter[bool] = Counter()
        self._tunnels = {cover.server.removeprefix("*.") for cover in case.covers if cover.label == "tunnel"}
        self._looked_up_as = {c.target: c.name for c in case.connections if c.name and not c.is_named}
        self._open_chapters()
        self._crowds = [chapter for chapter in self._chapters.values() if chapter.kind == CROWD]

    def _open_chapters(self) -> None:
        """Named servers come first, so that their addresses and their lookups join them."""
        case = self._case
        leads: list[tuple[bool, str, str, tuple[str, ...], str]] = [
            (each.is_lookup, each.name * each.is_named, each.target, (each.port_name,), each.label)
            for each in case.connections
            if each.label
        ]
        # Not all that goes to port 53 is DNS.
        raw = {each.target for each in case.connections if each.port == DNS_PORTS[0] and not each.is_lookup}
        raw -= {each.target for each in case.connections if each.is_lookup}
        for cover in case.covers:
            if is_wide(case, cover):
                self._chapter(CROWD, "", cover.label, key=cover.label).covers.append(cover)
            elif cover.server or is_address(cover.target):
                is_lookup = any(port.startswith("53/") for port in cover.ports) and cover.target not in raw
                leads.append(
                    (is_lookup, cover.server, cover.target * is_address(cover.target), cover.ports, cover.label)
                )
        for is_lookup, name, target, ports, label in sorted(dict.fromkeys(leads), key=lambda x: (x[0], not x[1])):
            if is_lookup:
                self._open_lookup(name, target, ports, label)
            else:
                self._open_server(name, target, ports, label)

        # Beyond 64 rules, they no longer name each server.
        known = {name for each in self._chapters.values() for name in (each.subject, *each.names, *each.addresses)}
        known |= {domain_of(name) for name in known if name and not is_address(name)}
        if not any(chapter.kind == CROWD for chapter in self._chapters.values()):
            for server in (server for server in case.row.servers if server not in known):
                self._open_server(*(("", server) if is_address(server) else (server, "")), (), "")

    def _chapter(self, kind: str, subject: str, label: str = "", key: str = "") -> Chapter:
        chapter = self._chapters.setdefault((kind, key or subject), Chapter(kind, subject))
        _extend(chapter.labels, [label])
        return chapter

    def _open_server(self, name: str, target: str, ports: Iterable[str], label: str) -> None:
        """Here and for lookups, what comes twice is sorted out at the end."""
        known = None if name else self._by_address.get(target)
        subject = known.subject if known else name or self._looked_up_as.get(target, target)
        chapter = self._chapter(SERVER, subject, label)
        is_relayed = target in self._relays
        chapter.names += [subject] if name or not is_address(subject) else []
        (chapter.relays if is_relayed else chapter.addresses).append(target)
        chapter.ports += ports
        if not (name and is_relayed):
            self._by_address.setdefault(target, chapter)

    def _open_lookup(self, name: str, resolver: str, ports: Iterable[str], label: str) -> None:
        if (SERVER, name) in self._chapters:
            self._chapter(SERVER, name, label)
            return
        domain = domain_of(name.removeprefix("*.")) if name else ""
        if "dga" in self._case.row.labels and name and domain not in self._tunnels:
            chapter = self._chapter(GENERATED, "", label)
        else:
            chapter = self._chapter(DOMAIN, domain, label)
        chapter.names.append(name)
        chapter.relays.append(resolver)
        chapter.ports += ports

    def place(self, connection: Connection) -> None:
        chapter = self._evidence_for(connection) or self._crowd_for(connection) or self._other_for(connection)
        if chapter is None:
            return
        if connection.is_lookup and chapter.kind in (SERVER, OTHER):
            chapter.lookups.append(connection)
        else:
            chapter.connections.append(connection)

    def _evidence_for(self, connection: Connection) -> Chapter | None:
        name, find = connection.name, self._chapters.get
        if name and (chapter := find((SERVER, name))):
            return chapter
        if connection.is_lookup or connection.indirect:
            chapter = find((DOMAIN, domain_of(name) if name else "")) if connection.is_lookup else None
            # A tunnel that goes straight to its server needs no domain.
            if not chapter and connection.is_lookup and not registered_domain(name):
                chapter = find((DOMAIN, ""))
            generated = find((GENERATED, ""))
            return chapter or (generated if generated and self._is_generated(connection) else None)
        chapter = self._by_address.get(connection.target)
        if chapter and (not connection.is_named or is_address(chapter.subject)):
            return chapter
        return None

    def _is_generated(self, lookup: Connection) -> bool:
        if not lookup.name or not lookup.is_lookup:
            return False
        is_doubtful = lookup.is_missing or is_oddly_spelt(domain_of(lookup.name))
        is_rare = kind_of_name(lookup.name) in (UNKNOWN, DYNAMIC)
        # The incident ends with its last signal, and the tries go on after that.
        has_begun = lookup.start >= self._case.row.first_ts - SAME_TIME
        return bool(lookup.label) or (has_begun and is_rare and is_doubtful)

    def _crowd_for(self, connection: Connection) -> Chapter | None:
        if not self._crowds or not is_during(self._case, connection.start):
            return None
        return next((each for each in self._crowds if any(self._covers(c, connection) for c in each.covers)), None)

    def _covers(self, cover: Cover, connection: Connection) -> bool:
        """As the incident's totals count them: all with one peer, or else those on the attack's ports."""
        row = self._case.row
        peer, own = (cover.target, connection.target) if self._case.is_culprit else ("", "")
        if is_address(peer):
            return peer == own
        # Amid a sweep or a flood of empty connections, a conversation is the host's ordinary business.
        is_empty_attack = cover.label == SCAN or row.resp_bytes < row.connections
        if is_empty_attack and connection.outcome == SERVED:
            return False
        return not cover.ports or bool({connection.port_name, connection.transport} & set(cover.ports))

    def _other_for(self, connection: Connection) -> Chapter | None:
        if not self._case.is_culprit or (connection.is_lookup and not connection.name):
            return None
        subject = connection.name or connection.target
        if (OTHER, subject) not in self._chapters:
            is_obscure = _obscurity(connection) > 1
            if self._others[is_obscure] >= MAX_OTHERS and not connection.download:
                return None
            self._others[is_obscure] += 1
        return self._chapter(OTHER, subject)

    def finish(self) -> Iterator[Chapter]:
        case, filled = self._case, [crowd for crowd in self._crowds if crowd.connections]
        for chapter in self._chapters.values():
            if chapter.kind == CROWD and filled and not chapter.connections:
                # Two detectors had different names for the same connections.
                _extend(filled[0].labels, chapter.labels)
                continue
            if chapter.kind != CROWD:
                _add_ends(chapter)
            steps = self._steps_of(chapter)
            starts = [each.start for each in (*chapter.lookups[:1], *chapter.connections[:1])]
            starts += steps
            if len(self._chapters) - self._others.total() == 1 and chapter.kind != OTHER:
                starts.append(case.row.first_ts)
            chapter.first, chapter.is_timed = min(starts, default=case.row.last_ts), bool(starts)
            chapter.is_weak = 0 < len(case.steps) < MAX_NAMES and not (steps or chapter.flagged)
            yield chapter

    def _steps_of(self, chapter: Chapter) -> list[int]:
        """Their times."""
        if chapter.kind == OTHER:
            return []
        if chapter.kind == CROWD:
            return [step.time for step in self._case.steps if step.label in chapter.labels]
        subjects = {chapter.subject, *chapter.names, *chapter.addresses}
        if chapter.kind != SERVER:
            subjects |= {*map(domain_of, chapter.names), *chapter.relays}
        return [step.time for step in self._case.steps if step.subject in subjects and step.label in chapter.labels]


def _add_ends(chapter: Chapter) -> None:
    connections = chapter.connections
    _extend(chapter.names, (each.name for each in (*chapter.lookups, *connections)))
    _extend(chapter.addresses, (each.target for each in connections if not (each.indirect or each.is_lookup)))
    _extend(chapter.relays, (each.target for each in connections if each.indirect or each.is_lookup))
    _extend(chapter.ports, (each.port_name for each in connections))
    chapter.addresses = [address for address in chapter.addresses if address not in chapter.relays]


def _extend(some: list[str], more: Iterable[str]) -> None:
    """Each stays once."""
    some[:] = dict.fromkeys(filter(None, [*some, *more]))
