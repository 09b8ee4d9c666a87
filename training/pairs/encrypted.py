"""Pairs of TLS sessions. Both sides have the same libraries, old and new, so only server and certificate differ."""

import struct
from dataclasses import dataclass, replace
from random import Random

from training.pairs import servers
from training.pairs.example import Exchange, Pair, Server
from training.traffic import text

_AUTHORITIES = (
    ("US", "Let's Encrypt", "R3"),
    ("US", "DigiCert Inc", "www.digicert.com", "DigiCert SHA2 High Assurance Server CA"),
    ("GB", "Greater Manchester", "Salford", "Sectigo Limited", "Sectigo RSA Domain Validation Secure Server CA"),
    ("US", "Amazon", "Amazon RSA 2048 M02"),
)
_START_OF_CERTIFICATE = 16
"""Enough to tell that a client has one. More would take the room of the answer, which really comes before it."""
Name = tuple[str, ...]


@dataclass(frozen=True)
class Certificate:
    issuer: Name
    subject: Name
    years: int
    chain: int


@dataclass(frozen=True)
class Handshake:
    seed: float
    server: Server
    port: int
    certificate: Certificate | None
    """None with TLS 1.3, which hides it."""
    sends_name: bool = True
    is_browser: bool = False
    is_mutual: bool = False

    def exchange(self) -> Exchange:
        rng = Random(self.seed)
        name = self.server.name if self.sends_name else None
        answer = _record(_message(2, b"\3\3" + rng.randbytes(rng.choice((38, 70, 85)))))
        if self.certificate:
            answer += _certificates(rng, self.certificate)
        said = _record(_hello(rng, name, self.is_browser))
        if self.is_mutual:
            said += _certificates(rng, _home_made(rng))[:_START_OF_CERTIFICATE]
        return Exchange(self.server, self.port, said, answer)


def _sized(data: bytes, width: int) -> bytes:
    return len(data).to_bytes(width, "big") + data


def _record(messages: bytes) -> bytes:
    return b"\x16\3\3" + _sized(messages, 2)


def _message(kind: int, body: bytes) -> bytes:
    return bytes([kind]) + _sized(body, 3)


def _hello(rng: Random, name: str | None, is_browser: bool) -> bytes:
    extensions = {kind: bytes(rng.randrange(16)) for kind in rng.sample(range(17, 60), rng.randint(2, 12))}
    offers_web, greases = is_browser or rng.random() < 0.2, is_browser and rng.random() < 0.6
    ciphers = b"\x0a\x0a" * greases + b"\xc0\x2f" * rng.choice((4, 9, 12, 15, 18, 21, 26, 31, 45))
    if offers_web:
        extensions[16] = _sized(b"\2h2\x08http/1.1", 2)
    if name:
        extensions[0] = _sized(b"\0" + _sized(name.encode(), 2), 2)
    listed = b"".join(struct.pack("!H", kind) + _sized(content, 2) for kind, content in extensions.items())
    return _message(1, b"\3\3" + bytes(33) + _sized(ciphers, 2) + b"\1\0" + _sized(listed, 2))


def _element(tag: int, content: bytes) -> bytes:
    return bytes([tag]) + (_sized(content, 1) if len(content) < 128 else b"\x82" + _sized(content, 2))


def _encoded(rng: Random, certificate: Certificate) -> bytes:
    def name(parts: Name) -> bytes:
        pairs = (_element(0x30, _element(6, b"U\4\3") + _element(12, part.encode())) for part in parts)
        return _element(0x30, b"".join(_element(0x31, pair) for pair in pairs))

    dates = (_element(0x18, b"%d0101000000Z" % year) for year in (2020, 2020 + certificate.years))
    fields = (
        _element(2, rng.randbytes(8)) + _element(0x30, bytes(13)) + name(certificate.issuer),
        _element(0x30, b"".join(dates)) + name(certificate.subject) + _element(0x30, bytes(300)),
    )
    return _element(0x30, _element(0x30, b"".join(fields)) + bytes(280))


def _certificates(rng: Random, certificate: Certificate) -> bytes:
    own = _sized(_encoded(rng, certificate), 3)
    return _record(_message(11, _sized(own + bytes(1200 * (certificate.chain - 1)), 3)))


def _issued(rng: Random, server: Server) -> Certificate:
    return Certificate(
        rng.choice(_AUTHORITIES), (server.name or text.host_name(rng),), rng.randint(0, 2), rng.randint(2, 3)
    )


def _home_made(rng: Random) -> Certificate:
    word = rng.choice(text.WORDS)
    issuer = rng.choice(
        (
            ("AU", "Some-State", "Internet Widgits Pty Ltd"),
            ("localhost",),
            (f"{word.title()} {rng.choice(('Server', 'Server CA', 'CA'))}",),
            (text.token(rng, 4, 16),),
            ("US", text.token(rng, 2, 2).upper(), word.title(), text.words(rng, 1, 3).title(), text.domain(rng)),
        )
    )
    return Certificate(issuer, issuer, rng.choice((1, 1, 3, 10, 20)), 1)


def _private_authority(rng: Random, server: Server) -> Certificate:
    """As device makers and firms have."""
    firm = text.words(rng, 1, 2).title()
    subject = firm, server.name or text.host_name(rng)
    return Certificate(("US", firm, f"{firm} Root CA"), subject, rng.choice((1, 5, 20)), rng.randint(1, 2))


def self_signed(rng: Random) -> Pair:
    """A program trusts a doubtful outside server whose certificate nobody vouches for."""
    server, port = servers.one_of(rng, servers.DOUBTFUL), rng.choice((443, servers.odd_port(rng)))
    attack = Handshake(rng.random(), server, port, _home_made(rng), sends_name=rng.random() < 0.6)
    common = servers.one_of(rng, servers.ANY | {servers.bare: 4})
    twins = (
        replace(attack, server=rng.choice((servers.inside, servers.bare_inside))(rng)),
        replace(attack, server=servers.popular(rng), sends_name=True),
        replace(attack, server=common, certificate=_issued(rng, common)),
        replace(attack, server=common, certificate=_private_authority(rng, common)),
    )
    # Peer-to-peer programs, VPN clients and test set-ups do just the same.
    is_alike = not server.name and rng.random() < 0.5
    return Pair((attack if is_alike else rng.choice(twins)).exchange(), attack.exchange())


def mutual(rng: Random) -> Pair:
    """Peer-to-peer programs and VPNs know each other by certificates that nobody vouches for. Few attack tools do."""
    nobody = Certificate(("",), ("",), 10, 1)
    certificate, port = rng.choice((_home_made(rng), nobody)), rng.choice((443, servers.odd_port(rng)))
    attack = Handshake(rng.random(), servers.bare(rng), port, certificate, is_mutual=rng.random() < 0.15)
    return Pair(replace(attack, is_mutual=True).exchange(), attack.exchange())


def careless_certificate(rng: Random) -> Pair:
    """Attack tools make certificates that name nobody or never expire. Their servers may be relays inside."""
    server = servers.one_of(rng, servers.DOUBTFUL | {servers.bare_inside: 4})
    usual = _home_made(rng)
    nobody = ("",) * rng.randint(1, 6)
    careless, port = rng.choice(
        (
            (replace(usual, issuer=nobody, subject=nobody), rng.choice((443, servers.odd_port(rng)))),
            (replace(usual, years=7000), servers.odd_port(rng)),
        )
    )
    attack = Handshake(rng.random(), server, port, careless, sends_name=False)
    # So do some devices, on the usual port.
    twins = replace(attack, certificate=usual), replace(attack, certificate=replace(usual, years=7000), port=443)
    return Pair(replace(rng.choice(twins), server=servers.bare_inside(rng)).exchange(), attack.exchange())


def doubtful_name(rng: Random) -> Pair:
    """The certificate is a real one, or hidden. But the name is generated, or it is dynamic and the port is odd."""
    make, port = rng.choice(((servers.dynamic, servers.odd_port(rng)), (servers.generated, 443)))
    server = make(rng)
    certificate = _issued(rng, server) if rng.random() < 0.5 else None
    attack = Handshake(rng.random(), server, port, certificate, sends_name=port == 443 or rng.random() < 0.5)
    twins = (
        replace(attack, server=servers.one_of(rng, servers.TRUSTED | {servers.unlisted: 2})),
        replace(attack, server=servers.one_of(rng, servers.TRUSTED | {servers.unlisted: 2})),
        replace(attack, is_browser=True, sends_name=True),
        # Anonymity networks make up both the name and the certificate.
        replace(attack, certificate=Certificate((f"www.{text.generated_domain(rng)}",), (str(server.name),), 1, 1)),
    )
    return Pair(rng.choice(twins).exchange(), attack.exchange())


def everyday(rng: Random) -> Exchange:
    server = servers.one_of(rng, servers.ANY | {servers.unlisted: 5, servers.bare: 2, servers.dynamic: 0.02})
    certificate = rng.choice((None, _home_made(rng) if server.inside else _issued(rng, server)))
    port = 443 if rng.random() < 0.7 else servers.odd_port(rng)
    return Handshake(rng.random(), server, port, certificate, rng.random() < 0.9, rng.random() < 0.4).exchange()
