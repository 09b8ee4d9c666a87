"""Finds the copies of packets that mirror ports deliver, whatever their link header, VLAN tag or TTL."""

import numpy as np

from zeekml.sensors.batch import SECOND
from zeekml.sensors.headers import Bytes, Network

COPY_WAIT = SECOND // 20
"""A copy comes within this time. A retransmission takes longer, and in IPv4 it also has another id."""

_BODY_BYTES = 32
"""These hold the transport header with its checksum, and so stand for the whole packet."""
_MAX_REMEMBERED = 1 << 16
_KEEP_FIRST = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_MIX = np.uint64(0x9E3779B97F4A7C15)


def fingerprints(buffer: Bytes, start: np.ndarray, ip: Network, captured_end: np.ndarray) -> np.ndarray:
    """A hash of what neither a switch nor a router changes in each datagram."""
    # In IPv4 that is the length, the id and the fragment's place. In IPv6 it is the length.
    words = [buffer.field(start + 2 + 2 * ip.v6, "<u8") & _KEEP_FIRST[np.where(ip.v6, 2, 6)]]
    words.append(buffer.field(start + np.where(ip.v6, 8, 12), "<u8"))
    if ip.v6.any():
        words += [buffer.field(start + at, "<u8") * ip.v6 for at in (16, 24, 32)]
    present = np.minimum(captured_end, ip.end) - ip.body
    for at in range(0, _BODY_BYTES, 8):
        words.append(buffer.field(ip.body + at, "<u8") & _KEEP_FIRST[(present - at).clip(0, 8)])

    # A word of zeros adds nothing, so IPv4 hashes alike with or without IPv6 beside it.
    factors = [0, 1, 2, 3, 4, 5, 6, 7, 8] if ip.v6.any() else [0, 1, 5, 6, 7, 8]
    hashed = np.zeros(len(start), np.uint64)
    for factor, word in zip(factors, words, strict=True):
        mixed = word * _MIX
        hashed += (mixed ^ mixed >> np.uint64(29)) * np.uint64(int(_MIX) * (2 * factor + 3) % 2**64)
    return hashed


def are_copies(prints: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Per packet: an earlier one is the same. Of a steady stream of equal packets, one in each ``COPY_WAIT`` stays."""
    is_copy = np.zeros(len(prints), bool)
    in_order = np.sort(prints)
    repeated = in_order[1:][in_order[1:] == in_order[:-1]]
    if not len(repeated):
        return is_copy
    rows = np.flatnonzero(repeated.take(np.searchsorted(repeated, prints), mode="clip") == prints)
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
