"""Why a packet has no IP datagram that can be read, and how many packets each cause befell.

A cause is a negative number, so that it can stand in an array of offsets in place of the one that was not found.
"""

from collections import Counter

import numpy as np

NO_IP = -1
"""ARP, spanning tree and the like: nothing is missed, so they are not counted."""
ENCRYPTED_WIFI, AGGREGATED_WIFI, PACKED_PPP, TOO_MANY_TAGS = -2, -3, -4, -5
IMPOSSIBLE, TOO_LONG, HEADER_CUT, UNFINISHED = -6, -7, -8, -9
TOO_DEEP, CLOSED_TUNNEL, CAPWAP = -10, -11, -12
TRANSPORT_CUT, IMPOSSIBLE_TRANSPORT = -13, -14
_ETHER_TYPES, _LINK_TYPES = -1 << 16, -2 << 16

_CAUSES = {
    ENCRYPTED_WIFI: "encrypted Wi-Fi; decrypt it first, for example with airdecap-ng",
    AGGREGATED_WIFI: "aggregated Wi-Fi frames (A-MSDU) are not supported",
    PACKED_PPP: "PPP that is compressed, encrypted or not plain IP",
    TOO_MANY_TAGS: "more than 12 tags or labels",
    IMPOSSIBLE: "impossible IP headers",
    TOO_LONG: "an IP length greater than the frame's",
    HEADER_CUT: "cut off before the end of the IP header",
    TRANSPORT_CUT: "cut off before the end of the TCP, UDP or ICMP header",
    IMPOSSIBLE_TRANSPORT: "impossible TCP, UDP or ICMP headers",
    UNFINISHED: "IP fragments whose datagram was never completed",
    TOO_DEEP: "tunnels nested more than three deep",
    CLOSED_TUNNEL: "a GTP or TZSP tunnel with headers that are not supported",
    CAPWAP: "CAPWAP tunnels are not opened, and count as plain UDP",
}
_ETHER_NAMES = {0x88E5: "MACsec", 0x22F3: "TRILL", 0x8903: "FabricPath", 0x4305: "B.A.T.M.A.N.", 0x892F: "HSR"}
_TYPES_NAMED = 5


def ether_type(kind: np.ndarray) -> np.ndarray:
    """The cause for each unknown EtherType."""
    return _ETHER_TYPES - kind


def link_type(kind: np.ndarray) -> np.ndarray:
    """The cause for each unknown link type."""
    return _LINK_TYPES - kind


def sentence(count: int, cause: str) -> str:
    return f"{count:,} {'packet was' if count == 1 else 'packets were'} not read: {cause}"


class Unread:
    def __init__(self) -> None:
        self.counts: Counter[int] = Counter()

    def add(self, offsets: np.ndarray) -> None:
        """Count the causes among them."""
        causes = offsets[offsets < NO_IP]
        if len(causes):
            distinct, counts = np.unique(causes, return_counts=True)
            self.counts.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))

    def of_unknown_links(self) -> int:
        return sum(count for cause, count in self.counts.items() if cause <= _LINK_TYPES)

    def warnings(self) -> list[str]:
        """One for each cause. Unknown types share one, since damaged frames bring any number of them."""
        found = [sentence(self.counts[cause], text) for cause, text in _CAUSES.items() if self.counts[cause]]
        ranked = self.counts.most_common()
        if links := {_LINK_TYPES - cause: count for cause, count in ranked if cause <= _LINK_TYPES}:
            names = _listed([_link_name(kind) for kind in links])
            cause = f"link type {_listed(list(map(str, links)))} is not supported ({names})"
            found.append(sentence(sum(links.values()), cause))
        if kinds := {_ETHER_TYPES - cause: count for cause, count in ranked if _LINK_TYPES < cause <= _ETHER_TYPES}:
            cause = f"EtherType {_listed(list(map(_ether_name, kinds)))} is not supported, and may carry IP"
            found.append(sentence(sum(kinds.values()), cause))
        return found


def _listed(names: list[str]) -> str:
    more = len(names) - _TYPES_NAMED
    return ", ".join(names[:_TYPES_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _link_name(kind: int) -> str:
    import dpkt

    names = (name for name, value in vars(dpkt.pcap).items() if name.startswith("DLT_") and value == kind)
    return next(names, "no known name").removeprefix("DLT_")


def _ether_name(kind: int) -> str:
    return f"{kind:#06x}" + (f" ({_ETHER_NAMES[kind]})" if kind in _ETHER_NAMES else "")
