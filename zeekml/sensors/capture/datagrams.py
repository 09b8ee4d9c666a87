"""Turns frames into whole IP datagrams, those inside tunnels included."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from zeekml.errors import CaptureError
from zeekml.sensors import headers
from zeekml.sensors.capture import links, tunnels, unread
from zeekml.sensors.capture.files import Capture, Frames
from zeekml.sensors.capture.fragments import Reassembler
from zeekml.sensors.capture.times import Times
from zeekml.sensors.copies import Copies, fingerprints
from zeekml.sensors.headers import Bytes

MAX_TUNNEL_DEPTH = 3
_COPIES_WORTH_TELLING = 0.05


@dataclass(frozen=True)
class Datagrams:
    """The datagrams of a chunk of frames, in capture order, outer before inner."""

    frames: Frames
    fragmented: np.ndarray
    """Per frame: it holds a fragment."""
    copied: np.ndarray
    """Per frame: it holds a copy of an earlier datagram, which is left out here."""
    buffer: Bytes
    """The frames' buffer, followed by the reassembled datagrams."""
    frame: np.ndarray
    start: np.ndarray
    captured_end: np.ndarray
    wire_end: np.ndarray
    carrier: np.ndarray
    """1 if the datagram is a tunnel, with another packet inside, and else 0."""

    @cached_property
    def ip(self) -> headers.Network:
        return headers.network(self.buffer, self.start, self.captured_end, self.wire_end)

    @cached_property
    def transport(self) -> headers.Transport:
        return headers.transport(self.buffer, self.ip, self.captured_end)


def datagrams(capture: Capture) -> Iterator[Datagrams]:
    """Read the whole capture. Its warnings then count the packets that could not be read, by cause."""
    reassembler, skipped, copies, times = Reassembler(), unread.Unread(), Copies(), Times()
    count = 0
    for frames in times.mended(capture):
        count += len(frames.time)
        chunk = _unwrap(frames, reassembler, skipped, copies)
        skipped.add(_transport_faults(chunk))
        yield chunk
    skipped.counts[unread.UNFINISHED] = reassembler.unused
    if count and skipped.of_unknown_links() == count:
        raise CaptureError(f"{capture.path}: {'; '.join(skipped.warnings())}")
    capture.warnings += skipped.warnings() + times.warnings()
    if copies.count > _COPIES_WORTH_TELLING * count:
        capture.warnings.append(f"{copies.count:,} of {count:,} packets are copies of others, and count only once")


def _unwrap(frames: Frames, reassembler: Reassembler, skipped: unread.Unread, copies: Copies) -> Datagrams:
    buffer = frames.buffer
    fragmented, copied = np.zeros((2, len(frames.time)), bool)
    start = links.behind_link(buffer, frames.link_type, frames.start)
    # The EtherType of such a frame was read from whatever follows it.
    lacks_type = (frames.link_type == links.ETHERNET) & (frames.captured_end < frames.start + 14)
    start[lacks_type] = unread.HEADER_CUT
    layer = np.stack([np.arange(len(start)), start, frames.captured_end, frames.wire_end, np.zeros_like(start)])
    layers = [layer[:, :0]]
    for depth in range(MAX_TUNNEL_DEPTH + 2):
        skipped.add(layer[1])
        layer = layer[:, layer[1] >= 0]
        if not layer.size:
            break
        if depth > MAX_TUNNEL_DEPTH:
            skipped.counts[unread.TOO_DEEP] += layer.shape[1]
            break
        frame, start, captured_end, wire_end, carrier = layer
        ip = headers.network(buffer, start, captured_end, wire_end)
        buffer = _with_lengths(buffer, start, ip)
        readable = ip.valid & (ip.end <= wire_end)
        if not readable.all():
            skipped.add(_why_unreadable(ip, start, captured_end, wire_end)[~readable])
        prints, times = fingerprints(buffer, start, ip, captured_end), frames.time[frame]
        is_piece, is_copy = readable & ip.fragment, np.zeros_like(readable)
        is_copy[is_piece] = copies.among(prints[is_piece], times[is_piece])
        pieces = np.flatnonzero(is_piece & ~is_copy)
        if len(pieces):
            fragmented[frame[pieces]] = True
            buffer = _reassemble(buffer, frames.time, layer, pieces, ip, reassembler)
            ip = headers.network(buffer, start, captured_end, wire_end)
        whole = ip.valid & ~ip.fragment & (ip.end <= wire_end)
        inner, carrier[:] = tunnels.inside(buffer, ip, whole)
        # Different packets of a tunnel can begin alike, so they are judged by what they carry.
        is_plain = whole & ~is_piece & (carrier == 0)
        is_copy[is_plain] = copies.among(prints[is_plain], times[is_plain])
        copied[frame[is_copy]] = True
        layers.append(layer[:, whole & ~is_copy])
        layer = np.stack([frame, inner, np.minimum(captured_end, ip.end), ip.end, np.zeros_like(inner)])
    copies.end_chunk(int(frames.time[-1]) if len(frames.time) else 0)
    table = np.concatenate(layers, axis=1)
    if len(layers) > 2:
        table = table[:, np.argsort(table[0], kind="stable")]
    return Datagrams(frames, fragmented, copied, buffer, *table)


def _why_unreadable(
    ip: headers.Network, start: np.ndarray, captured_end: np.ndarray, wire_end: np.ndarray
) -> np.ndarray:
    is_cut = (captured_end < wire_end) & (np.maximum(ip.body, start + 20) > captured_end)
    return np.select([ip.valid, is_cut], [unread.TOO_LONG, unread.HEADER_CUT], unread.IMPOSSIBLE)


def _transport_faults(chunk: Datagrams) -> np.ndarray:
    """For each datagram that a sensor will pass over, the cause."""
    ip, captured_end = chunk.ip, chunk.captured_end
    is_cut = (captured_end < ip.end) & (captured_end < ip.body + headers.FIXED_HEADER[ip.protocol])
    return np.where(is_cut[~chunk.transport.valid], unread.TRANSPORT_CUT, unread.IMPOSSIBLE_TRANSPORT)


def _with_lengths(buffer: Bytes, start: np.ndarray, ip: headers.Network) -> Bytes:
    """Fill in the IP lengths that segmentation offload left at zero; sensors cut frames, and would lose them."""
    at = start + 2 + 2 * ip.v6
    rows = np.flatnonzero(ip.valid & (buffer.u16(at) == 0))
    if not len(rows):
        return buffer
    data = np.frombuffer(buffer.data, np.uint8, buffer.size).copy()
    data[at[rows]], data[at[rows] + 1] = np.divmod(np.minimum(ip.end - start - 40 * ip.v6, 0xFFFF)[rows], 256)
    return Bytes(data.tobytes())


def _reassemble(
    buffer: Bytes,
    times: np.ndarray,
    layer: np.ndarray,
    pieces: np.ndarray,
    ip: headers.Network,
    reassembler: Reassembler,
) -> Bytes:
    """Append finished datagrams to the buffer, and point the rows of their last fragments at them."""
    parts, size = [buffer.data], len(buffer.data)
    for row in pieces.tolist():
        frame, start, captured_end = layer[:3, row].tolist()
        body, end = int(ip.body[row]), int(ip.end[row])
        fragment = buffer.data[start : min(captured_end, end)]
        whole = reassembler.add(int(times[frame]), fragment, body - start, end - start)
        if whole is None:
            layer[2, row] = start
            continue
        layer[1:4, row] = size, size + len(whole), size + max(len(whole), end - start)
        parts.append(whole)
        size += len(whole)
    return Bytes(*parts)
