"""The latest reports in brief, so that an incident's totals can start before its first signal."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from zeekml.detectors.servers import domain_of
from zeekml.detectors.signals import SOURCE, TARGET, Signal
from zeekml.features.activity import Activity, texts

KEPT = 1 << 18
END_OF = {SOURCE: 0, TARGET: 1}


class Brief(NamedTuple):
    source: str
    target: str
    uid: str
    server: str | None
    """Only if the connection itself names it."""
    client: str | None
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


_TEXTS = ("source", "target", "uid", "server", "client")
_NARROW = {"port": "u2", "protocol": "u2", "outcome": "u1"} | dict.fromkeys(_TEXTS, "O")
_AS_IN_ACTIVITY = ("source", "target", "uid", "client", "port", "protocol", "outcome", "is_first", "start", "latest")
_HASHES = ("source_hash", "target_hash")
"""By end. They make it quick to find a host's reports."""
_DNS = 53


def name_number(server: str | None, client: str | None) -> int:
    return hash((server, client)) if server or client else 0


def below_number(server: str | None, port: int) -> int | None:
    """For a lookup, the ``name_number`` of all names below its domain, as in ``*.example.com``."""
    return _below_number(server) if server and port == _DNS else None


@lru_cache(1 << 15)
def _below_number(name: str) -> int:
    return name_number(f"*.{domain_of(name)}", None)


class Recent:
    """A ring, in columns. Rows are known by their slot in it."""

    def __init__(self) -> None:
        kinds = Brief.__annotations__ | _NARROW | dict.fromkeys(_HASHES, int)
        self._columns = {name: np.zeros(0, kind) for name, kind in kinds.items()}
        self.is_counted = np.zeros((2, KEPT), bool)
        """For the source's incident, and for the target's."""
        self._added = 0
        self._in_latest_batch = 0

    def add(self, activity: Activity) -> np.ndarray:
        """Returns each report's slot."""
        a, size = activity, len(activity)
        sizes = np.array([a.bytes_sent - a.bytes_sent_before, a.bytes_received - a.bytes_received_before]).clip(0)
        rows = {name: getattr(a, name) for name in _AS_IN_ACTIVITY} | {
            "server": np.where(a.is_named, a.server, np.array(None)),
            "goes_on": ~a.has_ended,
            "reported": a.time,
            "packets": (a.packets_sent + a.packets_received - a.packets_before).clip(0),
            "orig_bytes": np.where(a.is_swapped, sizes[1], sizes[0]),
            "resp_bytes": np.where(a.is_swapped, sizes[0], sizes[1]),
            "source_hash": np.fromiter(map(hash, a.source.tolist()), int, size),
            "target_hash": np.fromiter(map(hash, a.target.tolist()), int, size),
        }
        slots = (self._added + np.arange(size)) % KEPT
        self._added, self._in_latest_batch = self._added + size, size
        self._grow()
        for name, column in self._columns.items():
            column[slots] = rows[name]
        self.is_counted[:, slots] = False
        return slots

    def _grow(self) -> None:
        """A small capture never needs the whole ring."""
        if len(self._columns["uid"]) < min(self._added, KEPT):
            for name, column in self._columns.items():
                self._columns[name] = np.zeros(min(8 * self._added, KEPT), column.dtype)
                self._columns[name][: len(column)] = column

    def have_hosts(self, slots: np.ndarray, hosts: set[str]) -> np.ndarray:
        """For the sources and for the targets of these slots: whether each is one of the hosts."""
        return np.isin([self._columns[name][slots] for name in _HASHES], list(map(hash, hosts)))

    def at(self, slots: np.ndarray) -> Iterator[tuple[int, Brief]]:
        rows = zip(*(self._columns[name][slots].tolist() for name in Brief._fields), strict=True)
        return zip(slots.tolist(), map(Brief._make, rows), strict=True)

    def uncounted(self, signal: Signal, since: int) -> np.ndarray:
        """The slots of the earlier reports that the signal may be about, in order."""
        end, columns = END_OF[signal.role], self._columns
        slots = np.flatnonzero(columns[_HASHES[end]][: self._added] == hash(signal.host))
        slots = slots[~self.is_counted[end, slots] & (columns["start"][slots] >= since)]
        if signal.peer:
            slots = slots[columns[_HASHES[1 - end]][slots] == hash(signal.peer)]
        if signal.indirect:
            slots = slots[self._are_about(signal, slots)]
        reported = columns["reported"][slots]
        age = (self._added - 1 - slots) % KEPT
        has_come = (age >= self._in_latest_batch) | (reported < signal.time)
        return slots[has_come][np.argsort(reported[has_come], kind="stable")]

    def _are_about(self, signal: Signal, slots: np.ndarray) -> np.ndarray:
        """For reports to a resolver or a proxy: whether each has the signal's name, or is one of its examples."""
        uids, servers, clients, ports = (self._columns[name][slots] for name in ("uid", "server", "client", "port"))
        are_about = (servers == signal.server) & (clients == signal.client)
        if signal.server and signal.server.startswith("*."):
            below = map(below_number, servers.tolist(), ports.tolist())
            are_about |= texts(list(below)) == name_number(signal.server, signal.client)
        return are_about | np.fromiter(map(set(signal.uids).__contains__, uids.tolist()), bool, len(uids))
