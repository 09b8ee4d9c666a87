"""Puts fragmented IP datagrams together again."""

import struct
from dataclasses import dataclass, field

from zeekml.sensors.batch import SECOND

TIMEOUT = 300 * SECOND
MAX_BYTES = 64 << 20
"""Held for unfinished datagrams. Beyond it, the older half is given up."""
_OVERHEAD = 400
_MAX_DATAGRAM = 65_535


@dataclass(slots=True)
class _Unfinished:
    began: int
    pieces: dict[int, bytes] = field(default_factory=dict)
    fragments: int = 0
    received: int = 0
    header: bytes = b""
    length: int | None = None


class Reassembler:
    """Takes fragments in any order, and returns each datagram with its last missing piece."""

    def __init__(self) -> None:
        self._unfinished: dict[bytes, _Unfinished] = {}
        self._held = 0
        self.unused = 0
        """How many of the fragments so far are part of no finished datagram."""

    def add(self, time: int, fragment: bytes, body: int, length: int) -> bytes | None:
        """``body`` is the offset behind the IP headers, and ``length`` the fragment's full length.

        Of a fragment that the capture cut short, only a first one is of use: it stands for its datagram.
        """
        self.unused += 1
        if fragment[0] >> 4 == 6:
            if len(fragment) < body + 8:
                return None
            protocol, place = struct.unpack_from("!BxH", fragment, body)
            key, offset, more = fragment[8:40] + fragment[body + 4 : body + 8], place & ~7, place & 1
            header, body = fragment[:6] + bytes([protocol]) + fragment[7:40], body + 8
        else:
            (place,) = struct.unpack_from("!H", fragment, 6)
            key, offset, more = fragment[12:20] + fragment[4:6], (place & 0x1FFF) * 8, place & 0x2000
            header = fragment[:body]
        piece = fragment[body:]
        if len(fragment) < length:
            return self._finished(_datagram(header, piece, length - body), 1) if offset == 0 else None

        if key in self._unfinished and time - self._unfinished[key].began > TIMEOUT:
            self._forget(key)
        entry = self._unfinished.setdefault(key, _Unfinished(time))
        entry.fragments += 1
        if offset not in entry.pieces:
            entry.pieces[offset] = piece
            entry.received += len(piece)
            self._held += len(piece) + _OVERHEAD
        if offset == 0:
            entry.header = header
        if not more:
            entry.length = offset + len(piece)
        if entry.header and entry.length is not None and entry.received >= entry.length:
            whole = _join(entry.pieces)
            if len(whole) >= entry.length or entry.received > 2 * _MAX_DATAGRAM:
                self._forget(key)
                return self._finished(_datagram(entry.header, whole[: entry.length], entry.length), entry.fragments)
        if self._held > MAX_BYTES:
            for old in list(self._unfinished)[: len(self._unfinished) // 2 + 1]:
                self._forget(old)
        return None

    def _finished(self, datagram: bytes | None, fragments: int) -> bytes | None:
        if datagram:
            self.unused -= fragments
        return datagram

    def _forget(self, key: bytes) -> None:
        entry = self._unfinished.pop(key)
        self._held -= entry.received + _OVERHEAD * len(entry.pieces)


def _join(pieces: dict[int, bytes]) -> bytes:
    """The bytes up to the first hole."""
    whole = bytearray()
    for offset in sorted(pieces):
        if offset > len(whole):
            break
        whole += pieces[offset][len(whole) - offset :]
    return bytes(whole)


def _datagram(header: bytes, body: bytes, length: int) -> bytes | None:
    if len(header) + length > _MAX_DATAGRAM:
        return None
    if header[0] >> 4 == 6:
        return header[:4] + struct.pack("!H", length) + header[6:] + body
    return header[:2] + struct.pack("!H", len(header) + length) + header[4:6] + bytes(2) + header[8:] + body
