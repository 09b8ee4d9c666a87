"""A batch as Zeek sends it: the ``Batch`` record of ``zeek_scripts/messages.zeek``."""

import re
import socket
from itertools import chain
from typing import NamedTuple

import numpy as np
import orjson
import pybase64

from zeekml.errors import MessageError
from zeekml.sensors.batch import END, SECOND, Batch

MAX_CONNECTIONS = 65_536

_ID = re.compile(
    r"orig_h=([^,]{2,45}), orig_p=(\d{1,5})/\w+, resp_h=([^,]{2,45}), resp_p=(\d{1,5})/\w+, proto=(\d{1,5})"
)


class Request(NamedTuple):
    sensor: str
    number: int
    clock: int
    log_all: bool
    session_threshold: float
    window_threshold: float
    uids: str
    ids: str
    moments: str
    numbers: str
    totals: str
    times: str
    separator: str
    frames: str

    def thresholds(self) -> dict[str, float]:
        given = {"session": self.session_threshold, "window": self.window_threshold}
        return {kind: threshold for kind, threshold in given.items() if threshold >= 0}

    def batch(self) -> Batch:
        try:
            return self._batch()
        except (IndexError, OSError, OverflowError, TypeError, ValueError) as error:
            raise MessageError(f"a batch cannot be read: {error!s:.200}") from error

    def _batch(self) -> Batch:
        uids, ids = self.uids.split(), _ID.findall(self.ids)
        orig_h, orig_p, resp_h, resp_p, protocol = zip(*ids, strict=True) if ids else [()] * 5
        hosts = list(chain.from_iterable(zip(orig_h, resp_h, strict=True)))
        for host in set(hosts):
            socket.inet_pton(socket.AF_INET6 if ":" in host else socket.AF_INET, host)
        endpoints = np.fromstring(" ".join(orig_p + resp_p + protocol), np.int64, sep=" ").reshape(3, -1)
        starts, exported = (
            np.rint(_column(self.moments, np.float64, 1 << 33) * SECOND).astype(np.int64).reshape(-1, 2).T
        )
        counts, duties = _column(self.numbers, np.int64, 1 << 16).reshape(-1, 2).T
        times = _column(self.times, np.int64, END)
        totals, given = np.zeros((len(uids), 4), np.int64), _column(self.totals, np.int64, END).reshape(-1, 5)
        totals[given[:, 0]] = given[:, 1:]

        frames, separator = pybase64.b64decode(self.frames), pybase64.b64decode(self.separator)
        lengths = np.fromiter(map(len, frames.split(separator) if len(times) else ()), np.int64)
        ends = np.cumsum(lengths + len(separator)) - len(separator)
        if not (
            len(uids) == len(ids) == len(starts) == len(counts) <= MAX_CONNECTIONS
            and counts.sum() == len(times) == len(lengths)
            and endpoints.max(initial=0) < 1 << 16
            and self.uids.isascii()
        ):
            raise ValueError("its columns do not fit together")

        # Zeek goes on collecting until its next tick; what came after the wait does not count.
        connection = np.repeat(np.arange(len(uids)), counts)
        in_time = times < exported[connection]
        return Batch(
            clock=self.clock,
            uids=uids,
            hosts=hosts,
            ports=endpoints[:2].T,
            protocols=endpoints[2],
            starts=starts,
            exported=exported,
            duties=duties,
            totals=totals,
            packet_counts=np.bincount(connection[in_time], minlength=len(uids)),
            times=times[in_time],
            frame_starts=(ends - lengths)[in_time],
            frame_ends=ends[in_time],
            frames=frames,
        )


def _column(text: str, kind: type, limit: int) -> np.ndarray:
    """Zeek prints a vector of numbers as JSON would."""
    numbers: np.ndarray = np.fromiter(orjson.loads(text), kind)
    if not ((numbers >= 0) & (numbers < limit)).all():
        raise ValueError("a number is out of range")
    return numbers
