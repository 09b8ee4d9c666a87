"""Facts about a TLS handshake. Versions, ciphers and extensions are left out, as they tell the client's age."""

from typing import NamedTuple

from zeekml.features.name_lists import name_lists
from zeekml.features.protocols import certificate, tls


class HandshakeFacts(NamedTuple):
    whole_hello: bool = False
    nameless_hello: bool = False
    offers_web: bool = False
    """It says by ALPN that it would speak HTTP."""
    offers_other: bool = False
    greases: bool = False
    """It has made-up values, as most browsers send to keep servers tolerant."""
    certificate_seen: bool = False
    lone_certificate: bool = False
    self_signed: bool = False
    issuer_parts: int = 0
    issuer_oddness: float = 0
    issuer_placeholder: bool = False
    """It is empty, or what a tool suggests when it makes a certificate."""
    subject_is_domain: bool = False
    never_expires: bool = False
    """It is good for over fifty years."""


_PLACEHOLDERS = (b"widgits", b"some-state", b"default c", b"localhost", b"example", b"my company", b"test")


def handshake_facts(said: bytes, answer: bytes, is_named: bool) -> HandshakeFacts:
    hello = tls.hello_of(said)
    offers_web = b"http/1" in hello.protocols or b"\x02h2" in hello.protocols
    facts = HandshakeFacts(
        hello.whole,
        hello.whole and not is_named,
        offers_web,
        bool(hello.protocols) and not offers_web,
        hello.greases,
    )
    chain = tls.certificates(answer)
    leaf = chain and certificate.read(chain.first)
    if not chain or not leaf:
        return facts
    issuer = b" ".join(leaf.issuer).lower()
    return facts._replace(
        certificate_seen=True,
        lone_certificate=chain.is_alone,
        self_signed=leaf.subject == leaf.issuer,
        issuer_parts=len(leaf.issuer),
        issuer_oddness=max((name_lists().oddness(part[:24]) for part in leaf.issuer), default=0),
        issuer_placeholder=not issuer.strip() or any(word in issuer for word in _PLACEHOLDERS),
        subject_is_domain=any(b"." in part.strip(b".") and b" " not in part for part in leaf.subject or ()),
        never_expires=leaf.valid_days > 50 * 365,
    )
