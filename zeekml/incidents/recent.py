"""The latest reports in brief, so that an incident's totals can start before its first signal."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from zeekml.detectors.servers import domain_of
from zeekml.detectors.signals import SOURCE, TARGET, Signal
from zeekml.features.activity import Activity
from zeekml.site.hosts import HOST_BYTES, identities

KEPT = 1 << 18
END_OF = {SOURCE: 0, TARGET: 1}


class Brief(NamedTuple):
    source: bytes
    target: bytes
    uid: bytes
    name: int
    """As from ``name_number``."""
    below: int
    """For a lookup, the same of all names below its domain, as in ``*.example.com``."""
    port: int
    protocol: int
    outcome: int
    is_first: bool
    goes_on: bool
    start: int
    latest: int
    reported: int
    packets: int
    orig_bytes: int
    resp_bytes: int
    """These three are since the connection's previous report."""


_NARROW = {"source": HOST_BYTES, "target": HOST_BYTES, "uid": "S22", "port": "u2", "protocol": "u2", "outcome": "u1"}
BRIEF = np.dtype([(name, _NARROW.get(name, kind)) for name, kind in Brief.__annotations__.items()])


def name_number(server: str | None, client: str | None) -> int:
    return hash((server, client)) if server or client else 0


@lru_cache(1 << 15)
def _below_number(name: str) -> int:
    return name_number(f"*.{domain_of(name)}", None)


class Recent:
    """A ring. Rows are known by their slot in it."""

    def __init__(self) -> None:
        self.rows = np.zeros(KEPT, BRIEF)
        self.is_counted = np.zeros((2, KEPT), bool)
        """For the source's incident, and for the target's."""
        self._identities = np.zeros((2, KEPT), np.int64)
        self._added = 0
        self._in_latest_batch = 0

    def add(self, activity: Activity) -> np.ndarray:
        """Returns each report's slot."""
        rows = np.zeros(len(activity), BRIEF)
        for name in ("source", "target", "uid", "port", "protocol", "outcome", "is_first", "start", "latest"):
            rows[name] = getattr(activity, name)
        named = np.flatnonzero(activity.is_named | activity.client.astype(bool))
        servers = activity.server[named]
        servers[~activity.is_named[named]] = None
        rows["name"][named] = list(map(name_number, servers.tolist(), activity.client[named].tolist()))
        lookups = np.flatnonzero(activity.is_named & (activity.port == 53))
        rows["below"][lookups] = list(map(_below_number, activity.server[lookups].tolist()))
        rows["goes_on"], rows["reported"] = ~activity.has_ended, activity.time
        rows["packets"] = (activity.packets_sent + activity.packets_received - activity.packets_before).clip(0)
        sizes = np.array(
            [activity.bytes_sent - activity.bytes_sent_before, activity.bytes_received - activity.bytes_received_before]
        ).clip(0)
        rows["orig_bytes"], rows["resp_bytes"] = np.where(activity.is_swapped, sizes[::-1], sizes)

        slots = (self._added + np.arange(len(rows))) % KEPT
        self._added, self._in_latest_batch = self._added + len(rows), len(rows)
        self.rows[slots] = rows
        self.is_counted[:, slots] = False
        self._identities[:, slots] = identities(rows["source"]), identities(rows["target"])
        return slots

    def at(self, slots: np.ndarray) -> Iterator[tuple[int, Brief]]:
        return zip(slots.tolist(), map(Brief._make, self.rows[slots].tolist()), strict=True)

    def uncounted(self, signal: Signal, since: int) -> np.ndarray:
        """The slots of the earlier reports that the signal may be about, in order."""
        end = END_OF[signal.role]
        host, peer = identities(np.array([signal.host, signal.peer or ""], HOST_BYTES))
        slots = np.flatnonzero(self._identities[end, : self._added] == host)
        slots = slots[~self.is_counted[end, slots]]
        if signal.peer:
            slots = slots[self._identities[1 - end, slots] == peer]
        if signal.indirect:
            name = name_number(signal.server, signal.client)
            has_name = (self.rows["name"][slots] == name) | (self.rows["below"][slots] == (name or -1))
            slots = slots[has_name | np.isin(self.rows["uid"][slots], np.array(signal.uids, "S"))]
        reported = self.rows["reported"][slots]
        age = (self._added - 1 - slots) % KEPT
        is_still_to_come = (age < self._in_latest_batch) & (reported >= signal.time)
        wanted = (self.rows["start"][slots] >= since) & ~is_still_to_come
        return slots[wanted][np.argsort(reported[wanted], kind="stable")]
