"""Rewrites any capture as the one form that Zeek reads without trouble.

That is uncompressed pcap of Ethernet frames, with fragments reassembled, unusual link layers and tunnels taken off,
stray times mended, no copies, and no cut record at the end.
"""

import struct
from collections.abc import Iterator

import numpy as np

from zeekml.sensors import headers
from zeekml.sensors.batch import SECOND
from zeekml.sensors.capture import links, tunnels, unread
from zeekml.sensors.capture.datagrams import Datagrams, datagrams
from zeekml.sensors.capture.files import Capture

_SNAP_LENGTH = 262_144
_LAST_TIME = (1 << 31) * SECOND - 1
"""Zeek takes later times for negative ones."""
_RECORD = np.dtype([("header", "<u4", 4), ("addresses", "V12"), ("ether_type", ">u2")])


def plain_pcap(capture: Capture) -> Iterator[bytes]:
    """The capture as a pcap stream, in pieces."""
    yield struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, _SNAP_LENGTH, links.ETHERNET)
    late = 0
    for chunk in datagrams(capture):
        late += int((chunk.frames.time > _LAST_TIME).sum())
        yield _records(chunk)
    if late:
        cause = "Zeek cannot read times after January 2038; use --engine builtin, or shift them with `editcap -t`"
        capture.warnings.append(unread.sentence(late, cause))


def _has_unusual_header(chunk: Datagrams) -> np.ndarray:
    """Per frame: more than Ethernet and two VLAN tags comes before its outermost datagram."""
    frames = chunk.frames
    outermost = np.flatnonzero(np.diff(chunk.frame, prepend=-1))
    frame = chunk.frame[outermost]
    length = chunk.start[outermost] - frames.start[frame]
    is_tagged = np.isin(chunk.buffer.u16(frames.start[frame] + 12), links.VLAN[:3])
    unusual = frames.link_type != links.ETHERNET
    unusual[frame] |= np.where(is_tagged, length > 22, length > 14)
    return unusual


def _needs_unwrapping(chunk: Datagrams) -> np.ndarray:
    """Per frame: it holds a fragment, or a tunnel that Zeek does not open."""
    rows = np.flatnonzero(chunk.carrier)
    ip = headers.network(chunk.buffer, chunk.start[rows], chunk.captured_end[rows], chunk.wire_end[rows])
    needs = chunk.fragmented.copy()
    needs[chunk.frame[rows[~tunnels.zeek_opens(chunk.buffer, ip)]]] = True
    return needs


def _records(chunk: Datagrams) -> bytes:
    frames = chunk.frames
    unwrap = _needs_unwrapping(chunk)
    as_is = ~_has_unusual_header(chunk) & ~unwrap
    start, captured_end, wire_end = frames.start.copy(), frames.captured_end.copy(), frames.wire_end.copy()

    # Any other frame gives way to one of its datagrams: the outermost, or if it is to be unwrapped the innermost.
    rows = np.flatnonzero(~as_is[chunk.frame] & ~(unwrap[chunk.frame] & (chunk.carrier > 0)))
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
    kept = kept[(frames.time[kept] <= _LAST_TIME) & ~chunk.copied[kept]]
    head_at = len(chunk.buffer.data) + kept * _RECORD.itemsize
    starts = np.stack([head_at, start[kept]], axis=1).ravel()
    ends = np.stack([head_at + 16 + added[kept], (start + captured - added)[kept]], axis=1).ravel()
    data = chunk.buffer.data + heads.tobytes()
    return b"".join([data[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)])
