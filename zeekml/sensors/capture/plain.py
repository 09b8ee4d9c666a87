"""Rewrites any capture as the one form that Zeek reads without trouble.

That is uncompressed pcap of Ethernet frames, with fragments reassembled and no cut record at the end.
"""

import struct
from collections.abc import Iterator

import numpy as np

from zeekml.sensors.batch import SECOND
from zeekml.sensors.capture import links
from zeekml.sensors.capture.datagrams import Datagrams, datagrams
from zeekml.sensors.capture.files import Capture

_SNAP_LENGTH = 262_144
_RECORD = np.dtype([("header", "<u4", 4), ("addresses", "V12"), ("ether_type", ">u2")])


def plain_pcap(capture: Capture) -> Iterator[bytes]:
    """The capture as a pcap stream, in pieces."""
    yield struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, _SNAP_LENGTH, links.ETHERNET)
    for chunk in datagrams(capture):
        yield _records(chunk)


def _records(chunk: Datagrams) -> bytes:
    frames = chunk.frames
    as_is = (frames.link_type == links.ETHERNET) & ~chunk.fragmented
    start, captured_end, wire_end = frames.start.copy(), frames.captured_end.copy(), frames.wire_end.copy()

    # Any other frame gives way to one of its datagrams: the outermost, unless that hides a fragment.
    rows = np.flatnonzero(~as_is[chunk.frame] & ~(chunk.fragmented[chunk.frame] & (chunk.carrier > 0)))
    replaced, first = np.unique(chunk.frame[rows], return_index=True)
    rows = rows[first]
    start[replaced] = chunk.start[rows]
    captured_end[replaced] = chunk.captured_end[rows]
    wire_end[replaced] = chunk.wire_end[rows]

    added = np.where(as_is, 0, 14)
    captured = np.minimum(captured_end - start + added, _SNAP_LENGTH)
    heads = np.zeros(len(start), _RECORD)
    heads["header"] = np.stack([*np.divmod(frames.time, SECOND), captured, wire_end - start + added], axis=1)
    heads["ether_type"] = np.where(chunk.buffer.u8(start) >> 4 == 6, links.IPV6, links.IPV4)

    kept = np.union1d(np.flatnonzero(as_is), replaced)
    head_at = len(chunk.buffer.data) + kept * _RECORD.itemsize
    starts = np.stack([head_at, start[kept]], axis=1).ravel()
    ends = np.stack([head_at + 16 + added[kept], (start + captured - added)[kept]], axis=1).ravel()
    data = chunk.buffer.data + heads.tobytes()
    return b"".join([data[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)])
