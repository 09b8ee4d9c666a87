"""Where a session's two ends are, and what its client had looked up before."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zeekml.features.extract import Features
from zeekml.features.name_lists import name_lists
from zeekml.features.protocols import dns
from zeekml.features.protocols.service import clean_name
from zeekml.features.talks import Talk
from zeekml.sensors.batch import DAY, FIRST, HOUR, ICMP, ICMP6, LATER, MINUTE, TCP, UDP
from zeekml.site.hosts import address_of
from zeekml.site.networks import Networks, is_group
from zeekml.state import Table

MAX_ADDRESSES = 200_000
MAX_CLIENTS = 50_000
JUST_BEFORE = 10 * MINUTE
_ECHO = {ICMP: 8, ICMP6: 128}


class Surroundings(NamedTuple):
    port: int
    """The server's."""
    client_inside: bool = True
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
    """What a client's lookups say of an address that it connects to, as in ``Surroundings``."""

    name: str | None
    sees_lookups: bool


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
        self.given: dict[int, Given] = {}
        """By report of the latest batch: for those with a session, and for all first ones."""

    def surroundings(self, features: Features, networks: Networks) -> list[Surroundings]:
        """One for each of the features' sessions. Call it once for every batch."""
        batch, reports = features.batch, features.sessions.report
        swapped = features.packets.swapped[reports]
        unopened = (batch.protocols == TCP) & ~features.packets.opened & ~batch.has(LATER)
        ports = features.ports[reports]
        # A datagram from a service's port to a passing one is an answer.
        is_answer = (batch.protocols[reports] == UDP) & (ports[:, 0] < 1024) & (ports[:, 1] >= 1024)
        is_other_icmp = np.any([(batch.protocols == p) & (batch.ports[:, 0] != kind) for p, kind in _ECHO.items()], 0)
        midstream = (unopened | is_other_icmp | features.is_reaction)[reports] | is_answer
        columns = 2 * reports + swapped, 2 * reports + ~swapped, ports[:, 1], midstream, batch.reported[reports]
        rows = list(zip(features.talks, *(column.tolist() for column in columns), strict=True))

        hosts, found = features.hosts, [Surroundings(0)] * len(rows)
        inside = {host: host in networks for host in set(hosts)}
        self.given, unspoken = {}, _unspoken(features)
        for session in np.argsort(reports, kind="stable").tolist():
            talk, source, target, port, is_midstream, now = rows[session]
            self._look_up_before(source // 2, unspoken)
            client, server = hosts[source], hosts[target]
            if is_group(server):
                found[session] = Surroundings(port, inside[client], True, True)
                continue
            before = self._clients.get(client, now)
            found[session] = Surroundings(
                port,
                inside[client],
                inside[server],
                False,
                is_midstream,
                self._names.get(f"{client} {address_of(server)}", now),
                bool(before and before.answered),
                bool(before and before.asked_own_address and now - before.asked_own_address <= JUST_BEFORE),
            )
            self.given[source // 2] = Given(found[session].looked_up_as, found[session].sees_lookups)
            if talk.service.server:
                self._learn(talk, talk.service.server, client, before or _Client(), now)
        self._look_up_before(len(batch), unspoken)
        return found

    def look_up(self, host: str, server: str, now: int) -> Given:
        client = self._clients.get(host, now)
        return Given(self._names.get(f"{host} {address_of(server)}", now), bool(client and client.answered))

    def remember(self, host: str, name: str, addresses: list[str], now: int) -> None:
        for address in addresses:
            self._names.put(f"{host} {address}", name, now)
        self._clients.put(host, self._clients.get(host, now) or _Client(), now).answered = now

    def _look_up_before(self, report: int, unspoken: list[tuple[int, str, str, int]]) -> None:
        while unspoken and unspoken[-1][0] < report:
            earlier, client, server, now = unspoken.pop()
            self.given[earlier] = self.look_up(client, server, now)

    def _learn(self, talk: Talk, name: str, host: str, client: _Client, now: int) -> None:
        if talk.service.name != "dns":
            if name_lists().tells_address(name):
                client.asked_own_address = now
                self._clients.put(host, client, now)
            return
        for message in talk.answers:
            message = dns.without_length(message) if talk.protocol == TCP else message
            if (answer := dns.answer(message)) and answer.addresses:
                # One socket may ask about several names.
                asked = name if len(talk.answers) == 1 else clean_name(dns.query_name(message)) or name
                self.remember(host, asked, answer.addresses, now)


def _unspoken(features: Features) -> list[tuple[int, str, str, int]]:
    """The first reports without a session, last first: each one's number, client, server and time."""
    wanted = features.batch.has(FIRST)
    wanted[features.sessions.report] = False
    reports, hosts = np.flatnonzero(wanted)[::-1], features.hosts
    swapped = features.packets.swapped[reports]
    clients, servers = (map(hosts.__getitem__, (2 * reports + end).tolist()) for end in (swapped, ~swapped))
    return list(zip(reports.tolist(), clients, servers, features.batch.reported[reports].tolist(), strict=True))
