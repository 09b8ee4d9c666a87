"""Finds the copies of packets that mirror ports deliver, whatever their link header, VLAN tag or TTL."""

import numpy as np

from zeekml.sensors.batch import SECOND
from zeekml.sensors.headers import Bytes, Network

COPY_WAIT = SECOND // 20
"""A copy comes within this time. A retransmission takes longer, and in IPv4 it also has another id."""

_BODY_BYTES = 32
"""These hold the transport header with its checksum, and so stand for the whole packet."""
_MAX_REMEMBERED = 1 << 16
_MIX = np.uint64(0x9E3779B97F4A7C15)
_FACTORS = _MIX * np.arange(3, 21, 2, dtype=np.uint64)
_HEADER_BYTES = 40


def _mask(size: int, *kept: range) -> np.ndarray:
    """Words that leave only those of so many bytes."""
    return np.array([0xFF * any(at in each for each in kept) for at in range(size)], np.uint8).view(np.uint64)


_LASTING = np.array([_mask(_HEADER_BYTES, range(2, 8), range(12, 20)), _mask(_HEADER_BYTES, range(4, 6), range(8, 40))])
"""Of an IPv4 header: the length, the id, the fragment's place and the addresses. Of IPv6: the length and addresses."""
_KEEP_FIRST = np.array([_mask(_BODY_BYTES, range(count)) for count in range(_BODY_BYTES + 1)])


def fingerprints(buffer: Bytes, start: np.ndarray, ip: Network, captured_end: np.ndarray) -> np.ndarray:
    """A hash of what neither a switch nor a router changes in each datagram."""
    present = np.minimum(captured_end, ip.end) - ip.body
    header = _mixed(buffer, start, _LASTING.take(ip.v6, axis=0))
    body = _mixed(buffer, ip.body, _KEEP_FIRST.take(present, axis=0, mode="clip"))
    return header @ _FACTORS[: header.shape[1]] + body @ _FACTORS[header.shape[1] :]


def _mixed(buffer: Bytes, at: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """A row of words from each offset: what its mask leaves of them, with their bits stirred."""
    words = buffer.field(at, f"V{masks.itemsize * masks.shape[1]}").view(np.uint64).reshape(masks.shape)
    words &= masks
    words *= _MIX
    words ^= words >> np.uint64(29)
    return words


def are_copies(prints: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Per packet: an earlier one is the same. Of a steady stream of equal packets, one in each ``COPY_WAIT`` stays."""
    is_copy = np.zeros(len(prints), bool)
    in_order = np.sort(prints)
    is_repeat = in_order[1:] == in_order[:-1]
    if not is_repeat.any():
        return is_copy
    # A stable sort is slow, so it is left for the few packets that have an equal.
    rows = np.sort(np.argsort(prints)[np.append(is_repeat, False) | np.append(False, is_repeat)])
    order = rows[np.argsort(prints[rows], kind="stable")]
    in_order, times = prints[order], times[order]
    follows = np.concatenate([[False], (in_order[1:] == in_order[:-1]) & (np.abs(np.diff(times)) < COPY_WAIT)])
    stream_began = times[np.flatnonzero(~follows)[np.cumsum(~follows) - 1]]
    period = np.abs(times - stream_began) // COPY_WAIT
    is_copy[order] = follows & (period == np.roll(period, 1))
    return is_copy


class Copies:
    """For packets that come in chunks: it remembers the last of one chunk for the next."""

    def __init__(self) -> None:
        self.count = 0
        self._prints, self._times = np.zeros(0, np.uint64), np.zeros(0, np.int64)

    def among(self, prints: np.ndarray, times: np.ndarray) -> np.ndarray:
        if not len(prints):
            return np.zeros(0, bool)
        known = len(self._prints)
        prints, times = np.concatenate([self._prints, prints]), np.concatenate([self._times, times])
        is_copy = are_copies(prints, times)
        self._prints, self._times = prints[~is_copy], times[~is_copy]
        self.count += int(np.count_nonzero(is_copy[known:]))
        return is_copy[known:]

    def end_chunk(self, now: int) -> None:
        recent = np.flatnonzero(np.abs(now - self._times) < 2 * COPY_WAIT)[-_MAX_REMEMBERED:]
        self._prints, self._times = self._prints[recent], self._times[recent]
