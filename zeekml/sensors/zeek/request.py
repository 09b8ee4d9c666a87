"""A batch as Zeek sends it: a header, a line of text for each column, and the frames.

Zeek prints a vector of numbers as JSON would.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
import orjson

from zeekml.errors import MessageError
from zeekml.sensors.batch import END, SECOND, Batch
from zeekml.site.hosts import packed, vlan_name

MAX_CONNECTIONS = 65_536

_NO_FRAMES = np.zeros((2, 0), np.int64)
_ID = re.compile(
    r"orig_h=([^,]{2,45}), orig_p=(\d{1,5})/\w+, resp_h=([^,]{2,45}), resp_p=(\d{1,5})/\w+, proto=(\d{1,5})"
)
_CONTEXT = re.compile(r"ctx=\[([^\]]*)\]")
_TAGS = [re.compile(rf"\b{name}=(\d{{1,4}})\b") for name in ("vlan", "inner_vlan")]


Count = Annotated[int, msgspec.Meta(ge=0, le=END)]


class Header(msgspec.Struct):
    sensor: str
    number: Count
    clock: Count
    sensors: Count
    workers: list[str]
    local_nets: str
    log_all: bool
    session_threshold: float
    window_threshold: float
    packet_budget: Count
    is_live: bool
    budget: Count
    worker: str
    leads: bool
    spooled: str

    def thresholds(self) -> dict[str, float]:
        given = {"session": self.session_threshold, "window": self.window_threshold}
        return {kind: threshold for kind, threshold in given.items() if threshold >= 0}


class Request(NamedTuple):
    header: Header
    frames: bytes
    separator: str
    """In hex. It stands between the frames."""
    uids: str
    ids: str
    moments: str
    """Per report: when the connection began, and when the report was due."""
    marks: str
    totals: str
    progress: str
    """Both are as in ``zeek_scripts/sensor/state.zeek``, each behind the place of its report."""
    times: str
    """A list per report with its packets' times. The reports are in groups."""
    relayed: list[str]

    @classmethod
    def of(cls, header: Header, columns: str, frames: bytes) -> "Request":
        try:
            first, ids, moments, marks, totals, progress, times, *relayed = columns.split("\n")
        except ValueError as error:
            raise MessageError("a batch lacks some of its columns") from error
        separator, _, uids = first.partition(" ")
        return cls(header, frames, separator, uids, ids, moments, marks, totals, progress, times, relayed)

    def batch(self) -> Batch:
        try:
            return self._batch()
        except (IndexError, OSError, OverflowError, TypeError, ValueError) as error:
            raise MessageError(f"a batch cannot be read: {error!s:.200}") from error

    def _batch(self) -> Batch:
        uids = self.uids.split()
        hosts, ports, protocols = self._endpoints()
        vlans = list(map(_vlan, _CONTEXT.findall(self.ids))) if "vlan=" in self.ids else []
        starts, reported = _microseconds(orjson.loads(self.moments)).reshape(-1, 2).T
        marks = _column(orjson.loads(self.marks), np.int64, 1 << 16)
        totals, progress = _for_some(self.totals, len(uids), 4), _for_some(self.progress, len(uids), 5)
        per_report = list(chain.from_iterable(orjson.loads(self.times)))
        packet_counts = np.fromiter(map(len, per_report), np.int64)
        times = _microseconds(chain.from_iterable(per_report))

        frame_starts, frame_ends = (
            _frame_bounds(self.frames, bytes.fromhex(self.separator)) if len(times) else _NO_FRAMES
        )
        if not (
            len(uids) == len(ports) == len(starts) == len(marks) == len(packet_counts) <= MAX_CONNECTIONS
            and len(vlans) in (0, len(uids))
            and len(times) == len(frame_ends)
            and self.uids.isascii()
        ):
            raise ValueError("its columns do not fit together")
        return Batch(
            clock=self.header.clock,
            packet_budget=self.header.packet_budget,
            uids=uids,
            hosts=hosts,
            vlans=vlans,
            ports=ports,
            protocols=protocols,
            starts=starts,
            reported=reported,
            marks=marks,
            totals=totals,
            totals_before=progress[:, 1:],
            latest=progress[:, 0],
            packet_counts=packet_counts,
            times=times,
            frame_starts=frame_starts,
            frame_ends=frame_ends,
            frames=self.frames,
        )

    def _endpoints(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        ids = _ID.findall(self.ids)
        orig_h, orig_p, resp_h, resp_p, protocol = zip(*ids, strict=True) if ids else [()] * 5
        hosts = list(chain.from_iterable(zip(orig_h, resp_h, strict=True)))
        for host in set(hosts):
            packed(host)
        numbers = np.fromstring(" ".join(orig_p + resp_p + protocol), np.int64, sep=" ").reshape(3, -1)
        if numbers.max(initial=0) >= 1 << 16:
            raise ValueError("a port is out of range")
        return hosts, numbers[:2].T, numbers[2]


def _frame_bounds(frames: bytes, separator: bytes) -> np.ndarray:
    """Where each starts, and where each ends. Splitting would copy them all."""
    data = np.frombuffer(frames, np.uint8)
    found = np.flatnonzero(data[: max(len(data) - len(separator) + 1, 0)] == separator[0])
    for offset, byte in enumerate(separator[1:], 1):
        found = found[data[found + offset] == byte]
    if (np.diff(found) < len(separator)).any():
        raise ValueError("its separators overlap")
    return np.array([np.append(0, found + len(separator)), np.append(found, len(data))])


@lru_cache(4096)
def _vlan(context: str) -> str:
    outer, inner = (int(found[1]) if (found := tag.search(context)) else None for tag in _TAGS)
    return vlan_name(outer, inner)


def _for_some(text: str, reports: int, width: int) -> np.ndarray:
    """A row per report, from entries that each begin with their report's place. The others have zeros."""
    given = _column(orjson.loads(text), np.int64, END).reshape(-1, 1 + width)
    table = np.zeros((reports, width), np.int64)
    table[given[:, 0]] = given[:, 1:]
    return table


def _microseconds(seconds: Iterable[float]) -> np.ndarray:
    return np.rint(_column(seconds, np.float64, 1 << 33) * SECOND).astype(np.int64)


def _column(values: Iterable[float], kind: type, limit: int) -> np.ndarray:
    numbers: np.ndarray = np.fromiter(values, kind)
    if not ((numbers >= 0) & (numbers < limit)).all():
        raise ValueError("a number is out of range")
    return numbers
