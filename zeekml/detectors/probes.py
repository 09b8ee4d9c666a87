"""Which connections may be a scanner's probes, and how much each would say. An ordinary failure weighs 1."""

from typing import NamedTuple

import numpy as np

from zeekml.features.activity import RESET, SILENT, Activity
from zeekml.features.sessions import PRIVILEGED
from zeekml.sensors.batch import ICMP, ICMP6, TCP, UDP

SOUGHT, UNUSUAL, EVERYDAY = 1.5, 0.5, 0.1
OBSOLETE = 7.5
"""ICMP's requests for the time, the network and its mask. Only tools that fingerprint a host still send them."""

_SOUGHT_PORTS = (21, 22, 23, 25, 110, 111, 135, 139, 143, 445, 1433, 1521, 2323, 3306, 3389, 5432, 5900, 5985, 6379)
_EVERYDAY_PORTS = (53, 80, 123, 443, 853, 3478, 5223, 5228, 19302)
"""Clients call these on many outside servers."""
_HIGH_PORTS_OF_BOTH = (1434, 1900, 2049, 5060, 5353, 11211)
_HIGH_TCP_PORTS = (1080, 2375, 3128, 5555, 7547, 8000, 8080, 8443, 9200, 27017)
_OBSOLETE_ICMP = (13, 15, 17)
_TRACEROUTE = 33434, 33600
_DELIVERY_OPTIMIZATION = 7680
"""Windows asks its neighbours for updates there, and most are asleep."""
_DNS = 53
_SAMPLE = 5
_EPHEMERAL = 32768
_MOST_DATAGRAMS = 4
"""More are a one-way stream."""


def _is_one_of(*ports: int) -> np.ndarray:
    return np.isin(np.arange(1 << 16), ports)


_IS_SOUGHT, _IS_EVERYDAY = _is_one_of(*_SOUGHT_PORTS), _is_one_of(*_EVERYDAY_PORTS)
_IS_DHCP = _is_one_of(67, 68, 546, 547)
"""Its answers go to other addresses than the requests came from, so they look like attempts that get none."""
_IS_KNOWN_UDP = _is_one_of(*range(PRIVILEGED), *_HIGH_PORTS_OF_BOTH)
_IS_KNOWN_TCP = _IS_KNOWN_UDP | _is_one_of(*_SOUGHT_PORTS, *_HIGH_TCP_PORTS)


class Probes(NamedTuple):
    """One item for each row of an ``Activity``."""

    failed: np.ndarray
    answered: np.ndarray
    in_sweep: np.ndarray
    """Its weight among the hosts that were tried on its port."""
    in_port_scan: np.ndarray
    """Its weight among the ports that were tried on its host."""
    is_outward: np.ndarray
    may_be_peer: np.ndarray
    is_one_sided: np.ndarray
    """Its source had an answer that the sensor did not see."""

    @classmethod
    def of(cls, activity: Activity) -> "Probes":
        port, source_port, protocol = activity.port, activity.source_port, activity.protocol
        is_tcp, is_udp, is_icmp = protocol == TCP, protocol == UDP, (protocol == ICMP) | (protocol == ICMP6)
        is_known, is_sought = np.where(is_udp, _IS_KNOWN_UDP[port], _IS_KNOWN_TCP[port]), _IS_SOUGHT[port] & is_tcp
        is_obsolete = (protocol == ICMP) & np.isin(source_port, _OBSOLETE_ICMP)
        is_attempt = activity.is_attempt & (~is_icmp | activity.is_ping | is_obsolete)
        is_attempt &= ~(is_udp & (port >= _TRACEROUTE[0]) & (port < _TRACEROUTE[1]))
        # Without its start, a connection may be a server's late word to a client, or a scan with odd flags.
        is_attempt &= ~activity.is_midstream | (is_known & (activity.bytes_sent == 0))
        is_attempt &= ~(is_udp & _IS_KNOWN_UDP[source_port] & ~is_known)
        is_attempt &= ~(is_udp & _IS_DHCP[source_port] & _IS_DHCP[port])

        # A health check completes the handshake, and may then reset it.
        is_refused = (activity.outcome == RESET) & (activity.packets_sent <= activity.packets_received)
        is_silent = (activity.outcome == SILENT) & (is_tcp | is_icmp | (activity.packets_sent <= _MOST_DATAGRAMS))
        failed = is_attempt & (is_silent | is_refused & (activity.bytes_sent == 0) | is_obsolete)
        answered = is_attempt & ~failed & (activity.outcome != SILENT)

        is_outward = ~activity.target_inside
        is_everyday = is_outward & _IS_EVERYDAY[port] & ~is_icmp
        # Most of a site's connections are of this kind. A sample of them outweighs the few that fail.
        answered &= ~(is_everyday | is_udp & (port == _DNS)) | (source_port % _SAMPLE == 0)
        may_be_peer = is_outward & ~is_known & ~is_everyday & (is_tcp | is_udp)
        # A sweep goes by addresses. Where only one direction is seen, no query or time request has an answer.
        is_no_sweep = failed & (activity.server.astype(bool) & ~activity.indirect | is_everyday & is_udp)
        is_no_sweep |= activity.is_midstream & is_silent | (port == _DELIVERY_OPTIMIZATION)
        in_sweep = np.select([is_no_sweep, is_everyday, may_be_peer, is_sought], [0, EVERYDAY, UNUSUAL, SOUGHT], 1)
        # Calls and file transfers agree on passing ports, and some of those fail.
        is_passing = is_udp & ~is_known | is_tcp & (port >= _EPHEMERAL)
        is_service = (is_tcp | is_udp) & is_known
        in_port_scan = np.select([is_obsolete, is_passing, is_service], [OBSOLETE, EVERYDAY, SOUGHT], 1)
        is_one_sided = is_attempt & activity.is_one_sided
        return cls(failed, answered | is_one_sided, in_sweep, in_port_scan, is_outward, may_be_peer, is_one_sided)
