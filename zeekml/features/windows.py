"""Sliding windows over the flows that each host starts, and over those that it receives."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zeekml.features.extract import Features
from zeekml.features.flow import COLUMN, NAMES
from zeekml.features.images import WINDOW_SIZE, WINDOW_STRIDE, mirrored
from zeekml.sensors.batch import ORIG_WINDOW, RESP_WINDOW, SECOND

SOURCE, TARGET = 0, 1
"""A window's side: its host sent the flows' first packets, or received them."""

SLOW_FLOWS = 56
SLOW_WAIT = 5 * SECOND
"""A window that has ``SLOW_FLOWS`` new flows closes after this long, full or not."""
FORGET = 900 * SECOND
"""After this long without a flow, a host starts afresh."""
MAX_FLOWS = 300_000
MAX_HOSTS = 100_000

ROW = np.dtype(
    [
        ("flow", "f4", len(NAMES)),
        ("start", "i8"),
        ("identities", "i8", 2),
        ("ports", "u2", 2),
        ("hosts", "S39", 2),
        ("uid", "S22"),
    ]
)
"""A flow in a window. Pairs are source, then target. Identities are hashes of the hosts."""

CONTEXT_FIELDS = ("side", "size", "gap", "same_peer", "same_port", "same_service", "same_source_port", "from_service")


class Window(NamedTuple):
    closed: int
    host: str
    side: int
    parts: Sequence[bytes]
    """Shared with the host's other windows. Thousands can close at once, so each is joined only when used."""

    @classmethod
    def of(cls, side: int, rows: np.ndarray) -> "Window":
        return cls(0, "", side, [rows.tobytes()])

    @property
    def rows(self) -> np.ndarray:
        return np.frombuffer(b"".join(self.parts), ROW)


class _Host:
    __slots__ = ("due", "fresh", "last", "rows")

    def __init__(self) -> None:
        self.rows: list[bytes] = []
        self.fresh = self.last = self.due = 0


class Windows:
    """The windows that come out depend on the flows alone, not on how they were batched."""

    def __init__(self) -> None:
        self._hosts: tuple[dict[str, _Host], dict[str, _Host]] = ({}, {})
        self._timers: deque[tuple[int, str, int, _Host]] = deque()
        self._held = 0

    def add(self, features: Features) -> list[Window]:
        """Take a batch, and return the windows that closed up to its clock."""
        closed: list[Window] = []
        timers = self._timers
        for row, now, side, name in _entries(features):
            if timers and timers[0][0] <= now:
                self._run_timers(now, closed)
            host = self._hosts[side].get(name)
            if host is None or now - host.last > FORGET:
                self._held -= len(host.rows) if host else 0
                host = self._hosts[side][name] = _Host()
            host.rows.append(row)
            host.last = now
            host.fresh += 1
            self._held += 1
            if host.fresh >= SLOW_FLOWS:
                if host.fresh == SLOW_FLOWS:
                    host.due = now + SLOW_WAIT
                    timers.append((host.due, name, side, host))
                elif host.fresh >= WINDOW_STRIDE and len(host.rows) >= WINDOW_SIZE:
                    closed.append(self._close(now, name, side, host))
        self._run_timers(features.batch.clock, closed)
        if self._held > MAX_FLOWS or sum(map(len, self._hosts)) > MAX_HOSTS:
            self._evict()
        return closed

    def _run_timers(self, now: int, closed: list[Window]) -> None:
        while self._timers and self._timers[0][0] <= now:
            due, name, side, host = self._timers.popleft()
            if host.due == due and host.fresh >= SLOW_FLOWS:
                closed.append(self._close(due, name, side, host))

    def _close(self, now: int, name: str, side: int, host: _Host) -> Window:
        window = Window(now, name, side, host.rows[-WINDOW_SIZE:])
        self._held -= len(host.rows)
        del host.rows[: SLOW_FLOWS - WINDOW_SIZE]
        self._held += len(host.rows)
        host.fresh = host.due = 0
        return window

    def _evict(self) -> None:
        """Go down to two thirds of both caps. Each flow held counts as a second of being recent, so the
        one-flow hosts of a spoofed flood go before a slow scanner does."""
        entries = [(hosts, name, host) for hosts in self._hosts for name, host in hosts.items()]
        worth = np.array([host.last + len(host.rows) * SECOND for _, _, host in entries])
        for gone, index in enumerate(np.argsort(worth, kind="stable").tolist()):
            if self._held <= MAX_FLOWS * 2 // 3 and len(entries) - gone <= MAX_HOSTS * 2 // 3:
                break
            hosts, name, host = entries[index]
            del hosts[name]
            self._held -= len(host.rows)
            host.rows, host.fresh = [], 0


def flow_rows(features: Features) -> np.ndarray:
    """Every connection of a batch as a ``ROW``."""
    batch = features.batch
    swapped = features.swapped[:, None]
    hosts = np.array(batch.hosts, "S39").reshape(-1, 2)
    identities = np.fromiter(map(hash, batch.hosts), np.int64, len(batch.hosts)).reshape(-1, 2)
    rows = np.empty(len(batch), ROW)
    rows["flow"], rows["start"], rows["ports"], rows["uid"] = (features.flow, batch.starts, features.ports, batch.uids)
    rows["hosts"] = np.where(swapped, hosts[:, ::-1], hosts)
    rows["identities"] = np.where(swapped, identities[:, ::-1], identities)
    return rows


def _entries(features: Features) -> "zip[tuple[bytes, int, int, str]]":
    """Row, time, side and host, for each window that a connection of the batch joins."""
    batch = features.batch
    readable = features.flow[:, COLUMN["Tot Fwd Pkts"]] > 0
    endpoint = features.swapped[:, None] ^ np.array([SOURCE, TARGET])
    duty = np.array([ORIG_WINDOW, RESP_WINDOW])[endpoint]
    connection, side = np.nonzero(batch.duties[:, None] & duty * readable[:, None])
    rows = flow_rows(features).view(f"V{ROW.itemsize}").tolist()
    return zip(
        map(rows.__getitem__, connection.tolist()),
        batch.exported[connection].tolist(),
        side.tolist(),
        map(batch.hosts.__getitem__, (2 * connection + endpoint[connection, side]).tolist()),
        strict=True,
    )


@dataclass(frozen=True)
class Stacked:
    """Windows as arrays of 224 rows each; short ones are padded with their mirror image."""

    flow: np.ndarray
    context: np.ndarray
    """``CONTEXT_FIELDS``: how each flow relates to the others, which the 78 features cannot say.

    The window's side and size; seconds since the flow before; how many flows have this one's peer, its
    port, both, and its source port; and whether it comes from a privileged port.
    """


def stack(windows: list[Window]) -> Stacked:
    joined = [b"".join(window.parts) for window in windows]
    sizes = np.array(list(map(len, joined))) // ROW.itemsize
    sides = np.repeat([window.side for window in windows], sizes)
    rows = np.frombuffer(b"".join(joined), ROW)
    first = np.cumsum(sizes) - sizes
    number = np.repeat(np.arange(len(windows)), sizes)

    peer = rows["identities"][np.arange(len(rows)), 1 - sides]
    source_port, port = rows["ports"].T.astype(np.int64)
    gap = np.abs(np.diff(rows["start"], prepend=0)) / SECOND
    gap[first] = gap[first + 1]
    alike = [_count_alike(number, key) for key in (peer, port, peer + port, source_port)]
    context = np.array([sides, sizes[number], gap, *alike, source_port < 1024], np.float32).T
    padded = first[:, None] + np.array([mirrored(size, WINDOW_SIZE) for size in sizes.tolist()])
    return Stacked(rows["flow"][padded], context[padded])


def _count_alike(window: np.ndarray, key: np.ndarray) -> np.ndarray:
    _, inverse, counts = np.unique(key + (window << 20), return_inverse=True, return_counts=True)
    return counts[inverse]
