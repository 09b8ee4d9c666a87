"""The server name in the Initial packets of a QUIC client (RFC 9000, RFC 9001, and RFC 9369 for version 2).

They carry a TLS ClientHello, in pieces and in any order. They are encrypted, but with keys that follow from the
connection ID in the first one's header.
"""

import hmac
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from zeekml.features.protocols import tls
from zeekml.features.protocols.stream import Piece, up_to_first_hole

MAX_PACKETS = 16
"""Bounds the work that one connection can cause."""

_LONG_HEADER = 0x80
_LONGEST_NUMBER, _SAMPLE = 4, 16
_PING, _ACK, _ACK_WITH_ECN, _CRYPTO = 1, 2, 3, 6
_NOT_PADDING = re.compile(rb"[^\x00]")


class _Version(NamedTuple):
    initial_type: int
    salt: bytes
    label: bytes


_VERSIONS = {
    bytes.fromhex("00000001"): _Version(0, bytes.fromhex("38762cf7f55934b34d179ae6a4c80cadccbb7f0a"), b"quic"),
    bytes.fromhex("6b3343cf"): _Version(1, bytes.fromhex("0dede3def700a6db819381be6e269dcbf9bd2ed9"), b"quicv2"),
}


class _Initial(NamedTuple):
    version: _Version
    connection_id: bytes
    header: bytes
    """Up to the packet number."""
    body: bytes


class _Keys(NamedTuple):
    payload: bytes
    nonce: bytes
    header: bytes


class _Reader:
    """Raises ``EOFError`` rather than return less than was asked for."""

    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def take(self, size: int) -> bytes:
        start, self.at = self.at, self.at + size
        if self.at > len(self.data):
            raise EOFError
        return self.data[start : self.at]

    def number(self) -> int:
        """Its first two bits say whether it has 1, 2, 4 or 8 bytes."""
        size_bits, first = divmod(self.take(1)[0], 64)
        return int.from_bytes(bytes([first]) + self.take(2**size_bits - 1), "big")


def has_long_header(packet: bytes) -> bool:
    """As all packets of a handshake do."""
    return packet[1:5] in _VERSIONS and packet[0] & _LONG_HEADER > 0


def server_name(datagrams: Iterable[bytes]) -> bytes:
    """Empty unless all of the name is there. A packet that is cut short cannot be verified, and counts as lost."""
    keys: _Keys | None = None
    pieces: list[Piece] = []
    for packet in islice(chain.from_iterable(map(_initials, datagrams)), MAX_PACKETS):
        # The keys stay when the server picks another connection ID, unless it has the client start again.
        frames = _decrypt(packet, keys) if keys else None
        if frames is None:
            own_keys = _client_keys(packet.version, packet.connection_id)
            if (frames := _decrypt(packet, own_keys)) is None:
                continue
            keys = own_keys
        pieces += _crypto_frames(frames)
        if name := tls.read_hello(up_to_first_hole(pieces)).name:
            return name
    return b""


def _initials(datagram: bytes) -> Iterator[_Initial]:
    """A datagram may hold several packets. Those of other types come behind the Initials."""
    with suppress(EOFError):
        while has_long_header(datagram):
            reader = _Reader(datagram)
            packet_type = reader.take(1)[0] >> 4 & 3
            version = _VERSIONS[reader.take(4)]
            if packet_type != version.initial_type:
                return
            connection_id = reader.take(reader.take(1)[0])
            reader.take(reader.take(1)[0])  # the client's own connection ID
            reader.take(reader.number())  # a token
            length = reader.number()
            header = datagram[: reader.at]
            yield _Initial(version, connection_id, header, reader.take(length))
            datagram = datagram[reader.at :]


def _client_keys(version: _Version, connection_id: bytes) -> _Keys:
    """RFC 9001, section 5.2."""
    secret = _expand(hmac.digest(version.salt, connection_id, "sha256"), b"client in", 32)
    return _Keys(
        payload=_expand(secret, version.label + b" key", 16),
        nonce=_expand(secret, version.label + b" iv", 12),
        header=_expand(secret, version.label + b" hp", 16),
    )


def _expand(secret: bytes, label: bytes, size: int) -> bytes:
    """TLS's HKDF-Expand-Label, for no more than one block and without a context."""
    label = b"tls13 " + label
    return hmac.digest(secret, bytes([0, size, len(label)]) + label + b"\x00\x01", "sha256")[:size]


def _decrypt(packet: _Initial, keys: _Keys) -> bytes | None:
    """The packet's frames, or None if these are not its keys. RFC 9001, sections 5.3 and 5.4."""
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers import Cipher, aead, algorithms, modes

    sample = packet.body[_LONGEST_NUMBER : _LONGEST_NUMBER + _SAMPLE]
    if len(sample) < _SAMPLE:
        return None
    # The packet number is masked, and so is its size, in the last bits of the first byte.
    mask = Cipher(algorithms.AES(keys.header), modes.ECB()).encryptor().update(sample)
    first_byte = packet.header[0] ^ (mask[0] & 0x0F)
    number_size = (first_byte & 3) + 1
    number = _xor(packet.body[:number_size], mask[1 : 1 + number_size])

    header = bytes([first_byte]) + packet.header[1:] + number
    try:
        return aead.AESGCM(keys.payload).decrypt(_xor(keys.nonce, number), packet.body[number_size:], header)
    except InvalidTag:
        return None


def _xor(data: bytes, mask: bytes) -> bytes:
    """A shorter mask applies to the last bytes."""
    return (int.from_bytes(data, "big") ^ int.from_bytes(mask, "big")).to_bytes(len(data), "big")


def _crypto_frames(frames: bytes) -> Iterator[Piece]:
    reader = _Reader(frames)
    with suppress(EOFError):
        while frame := _NOT_PADDING.search(frames, reader.at):
            reader.at = frame.start()
            frame_type = reader.number()
            if frame_type == _CRYPTO:
                place = reader.number()
                yield place, reader.take(reader.number())
            elif frame_type in (_ACK, _ACK_WITH_ECN):
                _largest, _delay, ranges, _first_range = [reader.number() for _ in range(4)]
                for _ in range(2 * ranges + 3 * (frame_type == _ACK_WITH_ECN)):
                    reader.number()
            elif frame_type != _PING:
                return
