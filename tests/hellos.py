"""What TLS and QUIC clients send first, made without any of the code that reads it."""

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF, HKDFExpand

_QUIC = {
    1: ("c300000001", "38762cf7f55934b34d179ae6a4c80cadccbb7f0a", b"quic"),
    2: ("d36b3343cf", "0dede3def700a6db819381be6e269dcbf9bd2ed9", b"quicv2"),
}
"""How an Initial with a four-byte packet number begins, the salt, and the start of the keys' labels."""


def sized(data, size=2):
    return len(data).to_bytes(size, "big") + data


def hello(rng, name, mark=b""):
    """About 2,000 bytes, with the extensions in any order. ``mark`` is in the session id."""
    sizes = {51: 1263, 0xFE0D: 282, 41: 200, 13: 18, 10: 12, 16: 14, 43: 7, 45: 2, 5: 5, 23: 0, 35: 0, 18: 0}
    bodies = {kind: rng.randbytes(size) for kind, size in sizes.items()} | {0: sized(b"\0" + sized(name.encode()))}
    extensions = [kind.to_bytes(2, "big") + sized(body) for kind, body in bodies.items()]
    rng.shuffle(extensions)
    start = b"\x03\x03" + rng.randbytes(32) + sized(mark.ljust(32), 1) + sized(b"\x13\x01" * 16) + b"\x01\0"
    return b"\x01" + sized(start + sized(b"".join(extensions)), 3)


def records(message, size=1 << 14):
    return b"".join(b"\x16\x03\x01" + sized(message[at : at + size]) for at in range(0, len(message), size))


def _number(value):
    return (0x4000 | value).to_bytes(2, "big")


def crypto_frame(place, data):
    return b"\x06" + _number(place) + _number(len(data)) + data


def initial(frames, version, connection_id, number, keyed_by=None, token=b"", padded_to=1162):
    start, salt, prefix = _QUIC[version]
    secret = HKDF(SHA256(), 32, bytes.fromhex(salt), _label(b"client in", 32)).derive(keyed_by or connection_id)
    key, nonce, header_key = (
        HKDFExpand(SHA256(), size, _label(prefix + name, size)).derive(secret)
        for name, size in ((b" key", 16), (b" iv", 12), (b" hp", 16))
    )
    frames = frames.ljust(padded_to, b"\0")
    header = bytes.fromhex(start) + sized(connection_id, 1) + b"\0" + sized(token, 1) + _number(len(frames) + 20)
    header += number.to_bytes(4, "big")
    body = AESGCM(key).encrypt((int.from_bytes(nonce, "big") ^ number).to_bytes(12, "big"), frames, header)
    mask = Cipher(algorithms.AES(header_key), modes.ECB()).encryptor().update(body[:16])
    over_header = bytes([mask[0] & 15]) + bytes(len(header) - 5) + mask[1:5]
    return bytes(a ^ b for a, b in zip(header, over_header, strict=True)) + body


def _label(label, size):
    return size.to_bytes(2, "big") + sized(b"tls13 " + label, 1) + b"\0"


def scattered(rng, message, version, count=2):
    """Initials with the message in shuffled pieces, between pings and padding, as Chrome sends it."""
    pieces = [crypto_frame(at, message[at : at + 90]) + b"\x01\0\0" for at in range(0, len(message), 90)]
    rng.shuffle(pieces)
    connection_id = rng.randbytes(8)
    return [initial(b"".join(pieces[number::count]), version, connection_id, number) for number in range(count)]
