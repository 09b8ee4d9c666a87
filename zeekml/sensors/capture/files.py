"""Reads pcap and pcapng, compressed or not, as chunks of frames.

dpkt parses the options of pcapng's interfaces, and is imported only for those, as that is slow. Packet records are only
stepped over here and read as columns, because an object per packet would cost more than all the rest of a scan.
"""

import io
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zeekml.errors import CaptureError
from zeekml.sensors.batch import SECOND
from zeekml.sensors.capture import foreign
from zeekml.sensors.capture.compressed import unpacked
from zeekml.sensors.headers import Bytes

STDIN = Path("-")
CHUNK_BYTES = 4 << 20
MAX_RECORD_BYTES = 16 << 20
_LAST_TIME = (1 << 32) * SECOND - 1

# Magic number: byte order, ticks per microsecond, length of a record's header.
_PCAP = {
    0xA1B2C3D4: (">", 1, 16),
    0xA1B23C4D: (">", 1000, 16),
    0xA1B2CD34: (">", 1, 24),
    0xD4C3B2A1: ("<", 1, 16),
    0x4D3CB2A1: ("<", 1000, 16),
    0x34CDB2A1: ("<", 1, 24),
}
_SECTION, _INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _PACKET = 0x0A0D0D0A, 1, 2, 3, 6
"""The types of pcapng's blocks."""


@dataclass(frozen=True)
class Frames:
    """Frames in capture order. Offsets count from the start of the buffer."""

    buffer: Bytes
    time: np.ndarray
    link_type: np.ndarray
    start: np.ndarray
    captured_end: np.ndarray
    wire_end: np.ndarray


class Capture:
    """A capture to be read once. ``warnings`` says afterwards what was wrong with it."""

    def __init__(self, path: Path, progress: Callable[[int], object] = lambda position: None) -> None:
        self.path = path
        self.warnings: list[str] = []
        self.damaged = False
        """Reading had to stop before the end."""
        self._progress = progress
        self._files = ExitStack()
        self._cut_short = False
        self._failure: CaptureError | None = None
        try:
            self._chunks = self._open()
        except CaptureError:
            self._files.close()
            raise

    def _open(self) -> Iterator[Frames]:
        try:
            file = sys.stdin.buffer if self.path == STDIN else self._files.enter_context(self.path.open("rb"))
            assert isinstance(file, io.BufferedReader)
            self._file, self._stream = file, unpacked(file)
        except OSError as error:
            raise CaptureError(f"{self.path}: {error.strerror or error}") from error
        self._head = self._read(24)
        magic = int.from_bytes(self._head[:4], "big")
        if magic in _PCAP and len(self._head) == 24:
            return self._pcap(*_PCAP[magic])
        if magic == _SECTION and len(self._head) == 24:
            return self._pcapng()
        if not self._head:
            cause = "the compressed data ends before the first packet" if self._cut_short else "the file is empty"
        else:
            cause = foreign.what_it_is(self._head + self._read(foreign.HEAD_BYTES), self.path.name)
        raise CaptureError(f"{self.path}: {cause}")

    def __iter__(self) -> Iterator[Frames]:
        began = False
        with self._files:
            try:
                for chunk in self._chunks:
                    began = True
                    yield chunk
            except CaptureError as error:
                if not began:
                    raise
                self.damaged = True
                self.warnings.append(f"{str(error).removeprefix(f'{self.path}: ')}; it was scanned only up to there")
        if self._cut_short:
            self.warnings.append("the capture ends in the middle of a packet; it was scanned up to there")

    @property
    def is_cut_short(self) -> bool:
        """Known once it has been read."""
        return self._cut_short

    def close(self) -> None:
        """Only needed for a capture that is not read."""
        self._files.close()

    def _read(self, size: int) -> bytes:
        """Read in pieces, so that what precedes a cut or damage is kept. Damage is raised once that is used up."""
        pieces = []
        try:
            while size > 0 and not self._failure and (piece := self._stream.read1(size)):
                pieces.append(piece)
                size -= len(piece)
        except EOFError:
            self._cut_short = True
        except OSError as error:
            self._failure = CaptureError(f"{self.path}: {error.strerror or error}")
        if self._failure and not pieces:
            raise self._failure
        if self._file.seekable():
            self._progress(self._file.tell())
        return b"".join(pieces)

    def _damaged(self, what: str) -> CaptureError:
        return CaptureError(f"{self.path}: the capture is damaged: {what}")

    def _pcap(self, order: str, ticks: int, record_header: int) -> Iterator[Frames]:
        link_type = struct.unpack_from(order + "I", self._head, 20)[0] & 0xFFFF
        captured_length = struct.Struct(order + "8xI").unpack_from
        rest = b""
        while more := self._read(CHUNK_BYTES):
            buffer = Bytes(rest, more)
            data, offsets, at, last = buffer.data, [], 0, buffer.size - record_header
            while at <= last:
                offsets.append(at)
                at += record_header + captured_length(data, at)[0]
            claimed = 0
            if at > buffer.size:
                claimed = at - offsets[-1]
                at = offsets.pop()
            if offsets:
                records = np.array(offsets)
                seconds, fraction, captured, wire = _words(buffer, records, order, 4)
                time = seconds * SECOND + fraction // ticks
                yield _frames(buffer, time, np.full_like(time, link_type), records + record_header, captured, wire)
            if claimed > MAX_RECORD_BYTES:
                raise self._damaged(f"a packet claims {claimed:,} bytes")
            rest = data[at : buffer.size]
        self._cut_short |= bool(rest)

    def _pcapng(self) -> Iterator[Frames]:
        order, data = "<", self._head
        interfaces: list[tuple[int, int, int]] = []
        while more := self._read(CHUNK_BYTES):
            data += more
            buffer, at, last = Bytes(data), 0, len(data) - 12
            offsets: list[int] = []
            block_header = struct.Struct(order + "II").unpack_from
            while at <= last:
                kind, length = block_header(data, at)
                if kind != _PACKET:
                    if offsets and kind in (_SECTION, _INTERFACE):
                        yield self._packet_blocks(buffer, offsets, order, interfaces)
                        offsets = []
                    if kind == _SECTION:
                        order, interfaces = "<" if data[at + 8] == 0x4D else ">", []
                        block_header = struct.Struct(order + "II").unpack_from
                        length = block_header(data, at)[1]
                if not 12 <= length <= min(MAX_RECORD_BYTES, len(data) - at):
                    break
                if kind in (_PACKET, _OLD_PACKET):
                    offsets.append(at)
                elif kind == _INTERFACE:
                    interfaces.append(self._interface(data[at : at + length], order))
                elif kind == _SIMPLE_PACKET:
                    raise CaptureError(f"{self.path}: its packets have no times (simple packet blocks)")
                at += length
            if offsets:
                yield self._packet_blocks(buffer, offsets, order, interfaces)
            if at <= last and not 12 <= length <= MAX_RECORD_BYTES:
                raise self._damaged(f"a block claims {length:,} bytes")
            data = data[at:]
        self._cut_short |= bool(data)

    def _interface(self, block: bytes, order: str) -> tuple[int, int, int]:
        """Link type, ticks per second, and seconds to add to every time."""
        import dpkt

        ng = dpkt.pcapng
        try:
            parsed = (ng.InterfaceDescriptionBlockLE if order == "<" else ng.InterfaceDescriptionBlock)(block)
            options = {option.code: option.data for option in parsed.opts}
            (resolution,) = options.get(ng.PCAPNG_OPT_IF_TSRESOL, b"\x06")
            (offset,) = struct.unpack(order + "q", options.get(ng.PCAPNG_OPT_IF_TSOFFSET, bytes(8)))
        except (dpkt.Error, struct.error, ValueError) as error:
            raise self._damaged("an interface block cannot be read") from error
        ticks = (2 if resolution & 0x80 else 10) ** (resolution & 0x7F)
        if ticks > 10**12:
            raise self._damaged("an interface counts time in less than picoseconds")
        return parsed.linktype, ticks, offset

    def _packet_blocks(
        self, buffer: Bytes, offsets: list[int], order: str, interfaces: list[tuple[int, int, int]]
    ) -> Frames:
        blocks = np.array(offsets)
        kind, length, interface, high, low, captured, wire = _words(buffer, blocks, order, 7)
        interface = np.where(kind == _OLD_PACKET, buffer.field(blocks + 8, order + "u2"), interface)
        if interface.max() >= len(interfaces) or (captured > length - 32).any():
            raise self._damaged("a packet block contradicts itself or names no interface")
        link_type, ticks, offset = np.array(interfaces)[interface].T
        seconds, fraction = np.divmod(high << 32 | low, ticks)
        time = (seconds + offset) * SECOND + fraction * SECOND // ticks
        return _frames(buffer, time, link_type, blocks + 28, captured, wire)


def _words(buffer: Bytes, at: np.ndarray, order: str, count: int) -> np.ndarray:
    return buffer.field(at, f"V{4 * count}").view(order + "u4").reshape(-1, count).T.astype(np.int64)


def _frames(
    buffer: Bytes, time: np.ndarray, link_type: np.ndarray, start: np.ndarray, captured: np.ndarray, wire: np.ndarray
) -> Frames:
    return Frames(
        buffer, time.clip(0, _LAST_TIME), link_type, start, start + captured, start + np.maximum(wire, captured)
    )
