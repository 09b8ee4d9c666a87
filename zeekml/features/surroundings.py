"""Where a session's two ends are, and what its client had looked up before."""

from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from zeekml.features.activity import are_pings, texts
from zeekml.features.extract import Features
from zeekml.features.name_lists import name_lists
from zeekml.features.protocols import dns
from zeekml.features.protocols.service import clean_name
from zeekml.features.talks import Talk
from zeekml.sensors.batch import DAY, FIRST, HOUR, ICMP, ICMP6, LATER, MINUTE, TCP, UDP
from zeekml.site.hosts import address_of
from zeekml.site.networks import Networks
from zeekml.state import Table

MAX_ADDRESSES = 200_000
MAX_CLIENTS = 50_000
JUST_BEFORE = 10 * MINUTE
_NOTHING_KNOWN: tuple[str | None, bool, bool] = None, False, False


class Surroundings(msgspec.Struct, frozen=True, gc=False):
    port: int
    """The server's."""
    server_inside: bool = False
    to_group: bool = False
    midstream: bool = False
    """The start was not seen, or this only answers something that was not. All ICMP but pings counts so."""
    looked_up_as: str | None = None
    """The name for which the client was given the server's address."""
    sees_lookups: bool = False
    """The sensor has seen other addresses that the client was given."""
    asked_own_address: bool = False
    """Just before, the client asked another server what its own public address is."""


class Given(NamedTuple):
    """For each report: what its client's lookups say of the address that it connects to, as in ``Surroundings``."""

    looked_up_as: np.ndarray
    sees_lookups: np.ndarray


@dataclass(slots=True)
class _Client:
    answered: int = 0
    asked_own_address: int = 0
    """When each last happened."""


class Lookups:
    """Remembers each client's own DNS answers, and no other's. So it does not matter how hosts are shared out."""

    def __init__(self) -> None:
        self._names = Table(str, DAY, MAX_ADDRESSES)
        self._clients = Table(_Client, HOUR, MAX_CLIENTS)
        self.given = Given(texts([]), np.zeros(0, bool))
        """Of the latest batch. It is known for the reports with a session, and for all first ones."""

    def surroundings(self, features: Features, networks: Networks) -> list[Surroundings]:
        """One for each of the features' sessions. Call it once for every batch."""
        batch, count = features.batch, len(features.sessions)
        is_unspoken = batch.has(FIRST)
        is_unspoken[features.sessions.report] = False
        # The sessions come first in all these columns, and then the first reports without one.
        reports = np.concatenate([features.sessions.report, np.flatnonzero(is_unspoken)])
        swapped, hosts = features.packets.swapped[reports], texts(features.hosts)
        clients, servers = hosts[2 * reports + swapped].tolist(), hosts[2 * reports + ~swapped].tolist()
        server_inside, to_group = networks.inside_and_groups(servers[:count])

        order = np.argsort(reports, kind="stable")
        order = order[np.append(~to_group, np.ones(len(reports) - count, bool))[order]]
        known = [_NOTHING_KNOWN] * len(reports)
        talks, times = features.talks, batch.reported[reports].tolist()
        for row in order.tolist():
            known[row] = self.look_up(clients[row], servers[row], times[row])
            if row < count and (name := talks[row].service.server):
                self._learn(talks[row], name, clients[row], times[row])
        names, sees_lookups, asked_own_address = map(list, zip(*known, strict=True)) if known else ([], [], [])

        self.given = Given(np.full(len(batch), None), np.zeros(len(batch), bool))
        self.given.looked_up_as[reports[order]] = texts(names)[order]
        self.given.sees_lookups[reports[order]] = np.array(sees_lookups, bool)[order]
        ports, midstream = features.ports[reports[:count], 1], _are_midstream(features)
        columns = ports, server_inside | to_group, to_group, midstream & ~to_group
        return list(map(Surroundings, *(c.tolist() for c in columns), names, sees_lookups, asked_own_address))

    def look_up(self, host: str, server: str, now: int) -> tuple[str | None, bool, bool]:
        """As the last fields of ``Surroundings``."""
        name, client = self._names.get(f"{host} {address_of(server)}", now), self._clients.get(host, now)
        if client is None:
            return name, False, False
        return name, client.answered > 0, client.asked_own_address > 0 and now - client.asked_own_address <= JUST_BEFORE

    def remember(self, host: str, name: str, addresses: list[str], now: int) -> None:
        for address in addresses:
            self._names.put(f"{host} {address}", name, now)
        self._client(host, now).answered = now

    def _client(self, host: str, now: int) -> _Client:
        return self._clients.put(host, self._clients.get(host, now) or _Client(), now)

    def _learn(self, talk: Talk, name: str, host: str, now: int) -> None:
        if talk.service.name != "dns":
            if name_lists().tells_address(name):
                self._client(host, now).asked_own_address = now
            return
        for message in talk.answers:
            message = dns.without_length(message) if talk.protocol == TCP else message
            if (answer := dns.answer(message)) and answer.addresses:
                # One socket may ask about several names.
                asked = name if len(talk.answers) == 1 else clean_name(dns.question(message).name) or name
                self.remember(host, asked, answer.addresses, now)


def _are_midstream(features: Features) -> np.ndarray:
    """For each session."""
    batch, protocols, ports = features.batch, features.batch.protocols, features.ports
    is_unopened = (protocols == TCP) & ~features.packets.opened & ~batch.has(LATER)
    # A datagram from a service's port to a passing one is an answer.
    is_answer = (protocols == UDP) & (ports[:, 0] < 1024) & (ports[:, 1] >= 1024)
    is_other_icmp = ((protocols == ICMP) | (protocols == ICMP6)) & ~are_pings(protocols, batch.ports[:, 0])
    return (is_unopened | is_answer | is_other_icmp | features.is_reaction)[features.sessions.report]
