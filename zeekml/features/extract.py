"""Computes all that detectors know about the reports of a batch."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from zeekml.features.arrays import is_among, run_starts
from zeekml.features.exchanges import cut_exchanges
from zeekml.features.flow import COLUMN
from zeekml.features.one_sided import are_one_sided, with_answers
from zeekml.features.openings import Openings
from zeekml.features.packets import Packets, decode
from zeekml.features.protocols.service import Service, identify
from zeekml.features.sessions import Sessions
from zeekml.features.talks import Talk, talks_of
from zeekml.sensors.batch import ICMP, ICMP6, LATER, SESSION, TCP, Batch
from zeekml.sensors.headers import ACK, RST, SYN
from zeekml.site.hosts import HOST_BYTES, on_vlan

_TOTALS = [COLUMN[name] for name in ("Tot Fwd Pkts", "Tot Bwd Pkts", "TotLen Fwd Pkts", "TotLen Bwd Pkts")]
_OTHER_WAY_ROUND = [1, 0, 3, 2]
ICMP_ERRORS = {ICMP: (3, 4, 5, 11, 12), ICMP6: (1, 2, 3, 4, 137)}
_ANSWER = b"HTTP/1."
ECHO_REPLY = {ICMP: 0, ICMP6: 129}


@dataclass(frozen=True)
class Features:
    """One row per report of ``batch``, except in ``sessions``.

    A report's source sent the connection's first SYN, or else its first packet. That is nearly always the sensor's
    originator, which is partly a guess from port numbers.
    """

    batch: Batch
    packets: Packets
    ports: np.ndarray
    """The source's and the target's."""
    own: Sessions
    """Each report's packets as they came, with or without payload."""
    sessions: Sessions
    """All that has payload to be scored: first payloads, and then later exchanges."""
    openings: list[Openings]
    """Together, they have one for each of ``sessions``."""

    @cached_property
    def hosts(self) -> list[str]:
        """As ``Batch.hosts``, but each with its VLAN: the names by which detectors and incidents know hosts."""
        batch = self.batch
        if not batch.vlans:
            return batch.hosts
        return [on_vlan(host, batch.vlans[index // 2]) for index, host in enumerate(batch.hosts)]

    @cached_property
    def ends(self) -> np.ndarray:
        """The source and the target, as bytes."""
        hosts = np.array(self.hosts, HOST_BYTES).reshape(-1, 2)
        return np.where(self.packets.swapped[:, None], hosts[:, ::-1], hosts)

    @cached_property
    def services(self) -> list[Service]:
        """One for each of ``sessions``."""
        sessions, batch = self.sessions, self.batch
        protocols = batch.protocols[sessions.report].tolist()
        ports = zip(*batch.ports[sessions.report].T.tolist(), strict=True)
        said = chain.from_iterable(openings.said for openings in self.openings)
        return list(map(identify, sessions.texts.tolist(), protocols, ports, said))

    @cached_property
    def talks(self) -> list[Talk]:
        """One for each of ``sessions``."""
        talks: list[Talk] = []
        for openings in self.openings:
            talks += talks_of(openings, self.services[len(talks) :][: len(openings.connections)])
        return talks

    @cached_property
    def totals(self) -> np.ndarray:
        """As ``Batch.totals``, filled in from the packets where the sensor left that to us."""
        shown = self.own.flow[:, _TOTALS].astype(np.int64)
        shown[self.packets.one_sided, 1::2] = 0
        shown = np.where(self.packets.swapped[:, None], shown[:, _OTHER_WAY_ROUND], shown)
        return np.where(self.batch.totals.any(axis=1, keepdims=True), self.batch.totals, shown)

    @cached_property
    def latest(self) -> np.ndarray:
        """As ``Batch.latest``, filled in likewise."""
        latest = np.maximum(self.batch.latest, self.batch.starts)
        np.maximum.at(latest, self.packets.connection, self.packets.time)
        return latest

    @cached_property
    def is_readable(self) -> np.ndarray:
        return self.own.flow[:, COLUMN["Tot Fwd Pkts"]] > 0

    @cached_property
    def is_icmp_error(self) -> np.ndarray:
        protocols, kind = self.batch.protocols, self.batch.ports[:, 0]
        return np.any([(protocols == icmp) & is_among(kind, errors) for icmp, errors in ICMP_ERRORS.items()], axis=0)

    @cached_property
    def is_reaction(self) -> np.ndarray:
        """The source only reacted to a packet that is not here: with an ICMP error or reply, a reset or a SYN-ACK."""
        packets, protocols = self.packets, self.batch.protocols
        first, flags = run_starts(packets.connection), np.zeros(len(protocols), np.int64)
        flags[packets.connection[first]] = packets.flags[first]
        tcp_reaction = (protocols == TCP) & ~packets.opened & ((flags & RST > 0) | (flags & (SYN | ACK) == SYN | ACK))
        echo_reply = np.any([(protocols == icmp) & (self.ports[:, 0] == kind) for icmp, kind in ECHO_REPLY.items()], 0)
        return (tcp_reaction | echo_reply | self.is_icmp_error) & ~self.batch.has(LATER)

    @cached_property
    def source_serves(self) -> np.ndarray:
        """Without a handshake, the first packet may be a web server's answer."""
        is_answer = self.own.texts.astype(f"S{len(_ANSWER)}") == _ANSWER
        return is_answer & ~self.packets.opened & ~self.batch.has(LATER)

    def flow_table(self) -> np.ndarray:
        """The 78 features with every destination port, for people."""
        table = self.own.flow.copy()
        table[:, COLUMN["Dst Port"]] = self.ports[:, 1]
        return table

    def first_sessions(self) -> Sessions:
        """Those of ``sessions`` that are a connection's first payload."""
        return self.sessions.take(slice(self.count_first_sessions()))

    def count_first_sessions(self) -> int:
        return int(np.count_nonzero(self.batch.has(SESSION)[self.sessions.report]))

    def late_starters(self) -> int:
        """How many connections have their first payload in a later exchange, as their first packets had none."""
        has_session = np.bincount(self.sessions.report, minlength=len(self.batch)) > 0
        return int(np.count_nonzero(has_session & self.batch.has(LATER) & ~self.batch.totals_before[:, 2:].any(axis=1)))


def extract(batch: Batch) -> Features:
    packets = decode(batch)
    one_sided = are_one_sided(packets) & ~batch.has(LATER)
    if one_sided.any():
        packets = with_answers(packets, one_sided)
    ports = np.where(packets.swapped[:, None], batch.ports[:, ::-1], batch.ports)
    own = Sessions.of(packets, np.arange(len(batch)), batch.protocols, ports)
    sessions = own.take(np.flatnonzero(batch.has(SESSION) & (own.length > 0)))
    openings = [Openings(packets, sessions.report, batch.protocols[sessions.report])]
    if exchanges := cut_exchanges(batch, packets):
        report = exchanges.report
        later = Sessions.of(exchanges.packets, report, batch.protocols[report], ports[report])
        spoken = np.flatnonzero(later.length)
        sessions = sessions.followed_by(later.take(spoken))
        openings.append(Openings(exchanges.whole, spoken, batch.protocols[report[spoken]]))
    return Features(batch, packets, ports, own, sessions, openings)
