"""Facts about a TLS handshake. Versions, ciphers and extensions are left out, as they tell the client's age."""

from functools import lru_cache

from zeekml.features.facts.base import Facts
from zeekml.features.name_lists import name_lists
from zeekml.features.protocols import certificate, tls


class HelloFacts(Facts, frozen=True):
    whole_hello: bool = False
    nameless_hello: bool = False
    offers_web: bool = False
    """It says by ALPN that it would speak HTTP."""
    offers_other: bool = False
    greases: bool = False
    """It has made-up values, as most browsers send to keep servers tolerant."""


class CertificateFacts(Facts, frozen=True):
    certificate_seen: bool = False
    lone_certificate: bool = False
    self_signed: bool = False
    issuer_oddness: float = 0
    issuer_placeholder: bool = False
    """It is empty, or what a tool suggests when it makes a certificate."""
    issuer_empty: bool = False
    subject_is_domain: bool = False
    never_expires: bool = False
    """It is good for centuries."""
    client_certificate: bool = False
    """The client shows one too, as those of VPNs, managed devices and peer-to-peer programs do."""


_PLACEHOLDERS = (b"widgits", b"some-state", b"default c", b"localhost", b"example", b"my company", b"test")


def hello_facts(said: bytes, is_named: bool) -> HelloFacts:
    hello = tls.hello_of(said)
    offers_web = b"http/1" in hello.protocols or b"\x02h2" in hello.protocols
    offers_other = bool(hello.protocols) and not offers_web
    return HelloFacts(hello.whole, hello.whole and not is_named, offers_web, offers_other, hello.greases)


@lru_cache(1 << 12)
def certificate_facts(chain: tls.Chain, is_mutual: bool) -> CertificateFacts:
    leaf = certificate.read(chain.first)
    return _leaf_facts(leaf, chain.is_alone, is_mutual) if leaf else CertificateFacts()


@lru_cache(1 << 11)
def _leaf_facts(leaf: certificate.Certificate, is_alone: bool, is_mutual: bool) -> CertificateFacts:
    issuer = b" ".join(leaf.issuer).lower()
    return CertificateFacts(
        certificate_seen=True,
        lone_certificate=is_alone,
        self_signed=leaf.subject == leaf.issuer,
        issuer_oddness=max((name_lists().oddness(part[:24]) for part in leaf.issuer), default=0),
        issuer_placeholder=not issuer.strip() or any(word in issuer for word in _PLACEHOLDERS),
        issuer_empty=not issuer.strip(),
        subject_is_domain=any(b"." in part.strip(b".") and b" " not in part for part in leaf.subject or ()),
        never_expires=leaf.valid_days > 200 * 365,
        client_certificate=is_mutual,
    )
