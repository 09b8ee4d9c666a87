"""Sliding windows over the flows that each host starts, and over those that it receives."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from zeekml.features.extract import Features
from zeekml.features.flow import NAMES
from zeekml.features.images import WINDOW_SIZE, WINDOW_STRIDE, mirrored
from zeekml.features.sessions import PRIVILEGED
from zeekml.sensors.batch import FIRST, MINUTE, OWN_ORIGINATOR, OWN_RESPONDER, SECOND
from zeekml.site.hosts import HOST_BYTES, identities
from zeekml.state import Table

SOURCE, TARGET = 0, 1
"""A window's side: its host sent the flows' first packets, or received them."""

SLOW_FLOWS = 56
SLOW_WAIT = 5 * SECOND
"""A window that has ``SLOW_FLOWS`` new flows closes after this long, full or not."""
FORGET = 15 * MINUTE
"""After this long without a flow, a host starts afresh."""
MAX_FLOWS = 150_000
MAX_HOSTS = 50_000
"""On each side."""

ROW = np.dtype(
    [
        ("flow", "f4", len(NAMES)),
        ("start", "i8"),
        ("identities", "i8", 2),
        ("ports", "u2", 2),
        ("hosts", HOST_BYTES, 2),
        ("uid", "S22"),
        ("is_reaction", "?"),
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
    fresh: int = 0
    """How many of the last flows were in no window before."""

    @classmethod
    def of(cls, side: int, rows: np.ndarray) -> "Window":
        return cls(0, "", side, [rows.tobytes()])

    @property
    def rows(self) -> np.ndarray:
        return np.frombuffer(b"".join(self.parts), ROW)


@dataclass(slots=True)
class _Recent:
    """One side of one host."""

    rows: list[bytes] = field(default_factory=list)
    fresh: int = 0
    due: int = 0


class Windows:
    """The windows that come out depend on the flows alone, not on how they were batched."""

    def __init__(self) -> None:
        self._sides = [
            Table(_Recent, FORGET, MAX_HOSTS, lambda recent: len(recent.rows), MAX_FLOWS) for _ in (SOURCE, TARGET)
        ]
        self._timers: deque[tuple[int, str, int]] = deque()

    def add(self, features: Features) -> list[Window]:
        """Take a batch, and return the windows that closed up to its clock."""
        return self.slide(_entries(features), features.batch.clock)

    def slide(self, entries: Iterator[tuple[bytes, int, int, str]], clock: int) -> list[Window]:
        """Each entry is a ``ROW``, when it was reported, and the side and the host whose window it joins."""
        closed: list[Window] = []
        timers = self._timers
        for row, now, side, host in entries:
            if timers and timers[0][0] <= now:
                self._run_timers(now, closed)
            table = self._sides[side]
            recent = table.put(host, table.get(host, now) or _Recent(), now)
            recent.rows.append(row)
            recent.fresh += 1
            if recent.fresh == SLOW_FLOWS:
                recent.due = now + SLOW_WAIT
                timers.append((recent.due, host, side))
            elif recent.fresh >= WINDOW_STRIDE and len(recent.rows) >= WINDOW_SIZE:
                closed.append(_close(now, host, side, recent))
        self._run_timers(clock, closed)
        return closed

    def _run_timers(self, now: int, closed: list[Window]) -> None:
        while self._timers and self._timers[0][0] <= now:
            due, host, side = self._timers.popleft()
            recent = self._sides[side].get(host, due)
            if recent and recent.due == due:
                closed.append(_close(due, host, side, recent))


def _close(now: int, host: str, side: int, recent: _Recent) -> Window:
    window = Window(now, host, side, recent.rows[-WINDOW_SIZE:], recent.fresh)
    del recent.rows[: SLOW_FLOWS - WINDOW_SIZE]
    recent.fresh = recent.due = 0
    return window


def flow_rows(features: Features) -> np.ndarray:
    """Every report of a batch as a ``ROW``."""
    rows = np.empty(len(features.batch), ROW)
    rows["flow"] = features.own.flow
    rows["start"] = features.batch.starts
    rows["identities"] = identities(features.ends)
    rows["ports"] = features.ports
    rows["hosts"] = features.ends
    rows["uid"] = features.batch.uids
    rows["is_reaction"] = features.is_reaction
    return rows


def _entries(features: Features) -> Iterator[tuple[bytes, int, int, str]]:
    """A connection joins two windows with its first report, or one if the other host is another worker's."""
    batch = features.batch
    # Per report and side: 0 where that side is the sensor's originator, and 1 where it is the responder.
    end = np.where(features.packets.swapped[:, None], [1, 0], [0, 1])
    is_own = batch.marks[:, None] & np.where(end, OWN_RESPONDER, OWN_ORIGINATOR) > 0
    joining = np.flatnonzero(batch.has(FIRST) & features.is_readable)
    row, side = np.nonzero(is_own[joining])
    report = joining[row]

    rows = flow_rows(features).view(f"V{ROW.itemsize}")[joining].tolist()
    return zip(
        map(rows.__getitem__, row.tolist()),
        batch.reported[report].tolist(),
        side.tolist(),
        map(features.hosts.__getitem__, (2 * report + end[report, side]).tolist()),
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
    rows = np.frombuffer(b"".join(joined), ROW)
    sizes = np.array(list(map(len, joined))) // ROW.itemsize
    first = np.cumsum(sizes) - sizes
    window = np.repeat(np.arange(len(windows)), sizes)
    side = np.repeat([each.side for each in windows], sizes)

    peer = np.where(side == SOURCE, rows["identities"][:, TARGET], rows["identities"][:, SOURCE])
    source_port, port = rows["ports"].T.astype(np.int64)
    gap = np.abs(np.diff(rows["start"], prepend=0)) / SECOND
    gap[first] = gap[first + 1]
    columns = {
        "side": side,
        "size": sizes[window],
        "gap": gap,
        "same_peer": _count_alike(window, peer),
        "same_port": _count_alike(window, port),
        "same_service": _count_alike(window, peer + port),
        "same_source_port": _count_alike(window, source_port),
        "from_service": source_port < PRIVILEGED,
    }
    context = np.array([columns[name] for name in CONTEXT_FIELDS], np.float32).T
    padded = first[:, None] + np.array([mirrored(size, WINDOW_SIZE) for size in sizes.tolist()])
    return Stacked(rows["flow"][padded], context[padded])


def _count_alike(window: np.ndarray, key: np.ndarray) -> np.ndarray:
    """For each flow, how many in its window have its key. Ports stay below the shift, and hashes rarely collide."""
    _, inverse, counts = np.unique(key + (window << 20), return_inverse=True, return_counts=True)
    return counts[inverse]
