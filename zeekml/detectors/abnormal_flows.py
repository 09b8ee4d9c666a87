"""Reads a flagged window: which flows are abnormal, who is behind them, and what became of them."""

from collections import Counter
from functools import cached_property

import numpy as np

from zeekml.detectors.signals import Contact, port_name
from zeekml.features.activity import EMPTY, RESET, SERVED, SILENT
from zeekml.features.arrays import is_among
from zeekml.features.flow import COLUMN
from zeekml.features.sessions import PRIVILEGED
from zeekml.features.windows import SOURCE, TARGET, Window
from zeekml.sensors.batch import SECOND, TCP, UDP
from zeekml.site.hosts import is_group, may_be_broadcast
from zeekml.site.networks import Networks

DOMINANT = 0.8
"""A host with this share of the abnormal flows is their one source, or their one target."""
FEW_PORTS = 4
ORDINARY_RATE = {SOURCE: 100, TARGET: 500}
"""Flows a second that a client may start, and that a server may get."""
HARMFUL_RATE = 5
"""Packets a second. Fewer cannot hurt any host."""
CHECK_RATE = 2
"""Health checks a second, of one service."""
RETRY_RATE = {SOURCE: 20, TARGET: 50}
"""Tries a second that a broken service gets: from one client, and from all that are outside the site."""
RETRIES = 3
"""A scanner tries each port of a host once or twice."""
PING_RATE = 200
"""Packets a second, to one host."""
GUESS_RATE = 0.5
"""Connections a second. Slower ones have the shape of any program that polls."""
PEER_PORTS = 8
"""A host that calls so many unusual ports, each on another host, runs a peer-to-peer program."""
_FEWEST_FLOWS = 16
DATAGRAM_SERVICES = (53, 123, 161, 162, 443, 514, 1812, 1813, 2055, 5060, 8125)


def outcomes(flow: np.ndarray) -> np.ndarray:
    """What became of each flow, from its 78 features."""
    sent, received = flow[:, COLUMN["TotLen Fwd Pkts"]] > 0, flow[:, COLUMN["TotLen Bwd Pkts"]] > 0
    is_silent = flow[:, COLUMN["Tot Bwd Pkts"]] == 0
    is_reset = (flow[:, COLUMN["RST Flag Cnt"]] > 0) & ~received
    return np.where(is_silent, SILENT, np.where(is_reset, RESET, np.where(sent & received, SERVED, EMPTY)))


class AbnormalFlows:
    @classmethod
    def of(cls, window: Window, by_flow: np.ndarray | None) -> "AbnormalFlows":
        """``by_flow`` has the model's score for each flow. Without it, all are abnormal."""
        rows = window.rows
        is_fresh = np.arange(len(rows)) >= len(rows) - window.fresh
        if by_flow is None:
            return cls(rows, is_fresh)
        by_flow = by_flow[: len(rows)]
        is_abnormal = by_flow >= min(0.5, np.sort(by_flow)[-_FEWEST_FLOWS])
        return cls(rows.compress(is_abnormal), is_fresh[is_abnormal])

    def __init__(self, rows: np.ndarray, is_fresh: np.ndarray) -> None:
        self.rows = rows
        self.is_fresh = is_fresh
        """Per flow: it was in no window before."""
        self.source, self.sources = self._hosts(SOURCE)
        self.target, self.targets = self._hosts(TARGET)
        self.outcomes = np.bincount(outcomes(self.rows["flow"]), minlength=SERVED + 1)

    def fresh(self) -> "AbnormalFlows":
        """Those that were in no window before, if they are enough to go by."""
        is_enough = _FEWEST_FLOWS <= self.is_fresh.sum() < len(self.rows)
        return AbnormalFlows(self.rows.compress(self.is_fresh), self.is_fresh[self.is_fresh]) if is_enough else self

    def by_victim(self) -> list["AbnormalFlows"]:
        """One part for each target, if a few of them have nearly all the flows. A sweep of many stays whole."""
        targets = self.rows["identities"][:, TARGET]
        distinct, counts = np.unique(targets, return_counts=True)
        is_victim = counts >= _FEWEST_FLOWS
        if is_victim.sum() < 2 or counts[is_victim].sum() < DOMINANT * len(targets):
            return [self]
        return [AbnormalFlows(self.rows[targets == one], self.is_fresh[targets == one]) for one in distinct[is_victim]]

    def _hosts(self, side: int) -> tuple[str | None, int]:
        """The dominant one, and how many there are."""
        _, first, counts = np.unique(self.rows["identities"][:, side], return_index=True, return_counts=True)
        is_dominant = counts.max() >= DOMINANT * len(self.rows)
        return self.rows["hosts"][first[counts.argmax()], side].decode() if is_dominant else None, len(counts)

    @cached_property
    def contacts(self) -> tuple[Contact, ...]:
        alike = Counter(zip(*self.rows["hosts"].T.tolist(), self._services, strict=True))
        names = {service: port_name(*service) for service in set(self._services)}
        return tuple(
            Contact(source.decode(), target.decode(), names[service], count)
            for (source, target, service), count in alike.items()
        )

    @cached_property
    def _services(self) -> list[tuple[int, int]]:
        """Each flow's port and protocol."""
        protocols = self.rows["flow"][:, COLUMN["Protocol"]].astype(int).tolist()
        return list(zip(self.rows["ports"][:, TARGET].tolist(), protocols, strict=True))

    @cached_property
    def ports(self) -> Counter[str]:
        ports: Counter[str] = Counter()
        for service, count in Counter(self._services).items():
            ports[port_name(*service)] += count
        return ports

    def few_ports(self) -> tuple[str, ...]:
        """Those of nearly all flows, or none if it takes more than a few."""
        main = dict(self.ports.most_common(FEW_PORTS))
        return tuple(sorted(main)) if sum(main.values()) >= 0.9 * len(self.rows) else ()

    def are_a_trickle(self) -> bool:
        """Whether they come too slowly to do harm by their number."""
        return self._rate(self.rows["flow"][:, COLUMN["Tot Fwd Pkts"]].sum()) < HARMFUL_RATE

    def are_chatter(self, side: int) -> bool:
        """Whether they go to multicast or broadcast addresses, at a usual rate. Nobody is meant to answer those."""
        if self._rate(len(self.rows)) >= ORDINARY_RATE[side]:
            return False
        datagrams = (contact for contact in self.contacts if not contact.port.endswith("/tcp"))
        to_groups = sum(
            each.connections
            for each in datagrams
            if is_group(each.target) or (each.port.endswith("/udp") and may_be_broadcast(each.source, each.target))
        )
        return 2 * to_groups > len(self.rows)

    def are_health_checks(self) -> bool:
        """Whether nearly all are handshakes that were completed and closed, with a few services, at an easy pace."""
        return self._is_check.mean() >= DOMINANT and bool(self.few_ports()) and self._busiest_rate() <= CHECK_RATE

    def are_retries(self, side: int, networks: Networks) -> bool:
        """Whether they knock at the same doors over and over, as clients and monitors do while a service is down."""
        is_knock = self._is_check | self._has_syn & (outcomes(self.rows["flow"]) <= RESET)
        if is_knock.mean() < DOMINANT:
            return False
        if side == SOURCE or self.source:
            return len(self.rows) >= RETRIES * len(self.contacts) and self._busiest_rate() <= RETRY_RATE[SOURCE]
        rate = self._rate(len(self.rows))
        is_usual = rate <= RETRY_RATE[TARGET] or (rate <= ORDINARY_RATE[TARGET] and self.are_from_inside(networks))
        return is_usual and bool(self.few_ports())

    def are_from_inside(self, networks: Networks) -> bool:
        from_inside = sum(contact.connections for contact in self.contacts if contact.source in networks)
        return from_inside >= DOMINANT * len(self.rows)

    def are_calls_to_outside(self, networks: Networks) -> bool:
        """Whether they go to one service on many outside hosts, at a usual rate.

        A device without a line does that, and so does a node of a peer-to-peer network. Only a longer memory of who
        answered tells them from a scanner, and ``scans`` has one.
        """
        outward = sum(contact.connections for contact in self.contacts if contact.target not in networks)
        is_spread = self.target is None and self.targets > FEW_PORTS and outward >= DOMINANT * len(self.rows)
        is_usual = self._has_syn.mean() >= DOMINANT and self._rate(len(self.rows)) < ORDINARY_RATE[SOURCE]
        return is_spread and is_usual and bool(self.few_ports())

    def are_polls(self) -> bool:
        """Whether they come slowly, or ask each service the same over and over. Passwords differ in length."""
        sizes, contacts = self.rows["flow"][:, COLUMN["TotLen Fwd Pkts"]], len(self.contacts)
        are_alike = sizes.all() and len(np.unique(sizes)) <= contacts <= len(sizes) / RETRIES
        return bool(are_alike) or self._rate(len(self.rows)) < GUESS_RATE

    def are_answered_pings(self) -> bool:
        """At a rate that a monitoring service reaches when all its stations ask at once."""
        is_answered = self.ports["icmp"] >= DOMINANT * len(self.rows) and self.outcomes[SILENT] <= len(self.rows) / 10
        return is_answered and self._rate(self.rows["flow"][:, COLUMN["Tot Fwd Pkts"]].sum()) < PING_RATE

    @property
    def _has_syn(self) -> np.ndarray:
        return self.rows["flow"][:, COLUMN["SYN Flag Cnt"]] > 0

    @cached_property
    def _is_check(self) -> np.ndarray:
        flow = self.rows["flow"]
        is_completed = (flow[:, COLUMN["SYN Flag Cnt"]] == 2) & (flow[:, COLUMN["Tot Bwd Pkts"]] > 0)
        is_closed = flow[:, COLUMN["FIN Flag Cnt"]] + flow[:, COLUMN["RST Flag Cnt"]] > 0
        return is_completed & is_closed & (flow[:, COLUMN["TotLen Fwd Pkts"]] == 0)

    def _busiest_rate(self) -> float:
        return self._rate(max(contact.connections for contact in self.contacts))

    def are_calls_to_peers(self, window: Window) -> bool:
        """Whether they go to many hosts that each have a high port of their own, and some such hosts talk back."""
        ports, everything = self.rows["ports"][:, TARGET], window.rows
        is_scattered = len(self.contacts) * DOMINANT <= self.targets and len(self.ports) >= PEER_PORTS
        talks = (outcomes(everything["flow"]) == SERVED) & (everything["ports"][:, TARGET] >= PRIVILEGED)
        partners = len(np.unique(everything["identities"][talks, TARGET]))
        return is_scattered and (ports >= PRIVILEGED).mean() >= DOMINANT and partners >= FEW_PORTS

    def _rate(self, total: float) -> float:
        """Per second, while the densest half of the flows began. So a few early ones do not thin out a burst."""
        return total / 2 * SECOND / max(self._densest_half, 1)

    @cached_property
    def _densest_half(self) -> int:
        starts, half = np.sort(self.rows["start"]), len(self.rows) // 2
        return int((starts[half:] - starts[: len(starts) - half]).min())

    def may_only_lack_answers(self, window: Window) -> bool:
        """Whether they could be ordinary flows, whose answers take a way that the sensor does not see.

        A handshake shows from one side whether it was answered. A datagram does not, nor a packet from the middle of
        a connection. So where no datagram is seen to be answered, only their rate speaks against such flows to a
        usual service, or from one client to many servers.
        """
        if len(self.rows) * SECOND >= ORDINARY_RATE[window.side] * int(np.ptp(self.rows["start"])):
            return False
        everything, flow = window.rows["flow"], self.rows["flow"]
        if everything[everything[:, COLUMN["Protocol"]] != TCP, COLUMN["Tot Bwd Pkts"]].any():
            return False
        is_unproven = (outcomes(flow) == SILENT) & (flow[:, COLUMN["SYN Flag Cnt"]] == 0)
        is_udp = flow[:, COLUMN["Protocol"]] == UDP
        is_to_service = (is_udp & is_among(self.rows["ports"][:, TARGET], DATAGRAM_SERVICES)).mean() > 0.5
        is_like_use = is_to_service or (window.side == SOURCE and self.target is None)
        return bool(is_like_use and is_unproven.mean() > 0.5)

    def are_reactions(self, to_flood: bool) -> bool:
        """Whether their senders only answered. In a flood, datagrams from a service's port are answers too."""
        is_reaction = self.rows["is_reaction"]
        if to_flood:
            source_port, port = self.rows["ports"].T
            is_udp = self.rows["flow"][:, COLUMN["Protocol"]] == UDP
            is_reaction = is_reaction | (is_udp & (source_port < PRIVILEGED) & (port >= PRIVILEGED))
        return bool(is_reaction.mean() > 0.5)
