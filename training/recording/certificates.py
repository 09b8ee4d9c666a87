"""Certificates shaped like public ones, from an authority that only the scene trusts."""

import datetime
import random
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import AuthorityInformationAccessOID, ExtendedKeyUsageOID

from training.recording.host import Host, write

BUNDLE = Path("/etc/ssl/certs/ca-certificates.crt")
AUTHORITIES = ("Northlight Trust", "Meridian Certification", "Open Anchor", "Keystone Digital")
DOMAIN_VALIDATED = x509.ObjectIdentifier("2.23.140.1.2.1")

Key = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey


@dataclass(frozen=True)
class Credentials:
    chain: Path
    key: Path


@dataclass(frozen=True)
class _Party:
    name: x509.Name
    key: Key


class Authority:
    def __init__(self, chance: random.Random) -> None:
        self._random = chance
        company = chance.choice(AUTHORITIES)
        self._site = company.lower().replace(" ", "") + ".com"
        root = self._party(f"CN={company} Root G2,O={company},C=US")
        self._issuer = self._party(f"CN={company} TLS CA {chance.randrange(1, 12)},O={company},C=US")
        self._intermediate = _sign(self._issuer, root, 1825, _authority_extensions() + self._public_extensions())
        Host().run(f"rm -r {BUNDLE.parent}")
        self.root = write(BUNDLE.parent / "root.pem", _sign(root, root, 7300, _authority_extensions()))
        Host().run(f"openssl rehash {BUNDLE.parent}; cp {self.root} {BUNDLE}")

    def issue(self, *names: str) -> Credentials:
        server = self._party(f"CN={names[0]}")
        extensions = _server_extensions(names) + self._public_extensions()
        certificate = _sign(server, self._issuer, self._random.choice((90, 90, 365, 397)), extensions)
        return _save(names[0], certificate + self._intermediate, server.key)

    def self_signed(self, name: str) -> Credentials:
        server = self._party(f"CN={name}")
        return _save(f"self-signed-{name}", _sign(server, server, 3650, _server_extensions((name,))), server.key)

    def _party(self, name: str) -> _Party:
        elliptic = self._random.random() < 0.4
        key = ec.generate_private_key(ec.SECP256R1()) if elliptic else rsa.generate_private_key(65537, 2048)
        return _Party(x509.Name.from_rfc4514_string(name), key)

    def _public_extensions(self) -> list[x509.ExtensionType]:
        issuer = x509.UniformResourceIdentifier(f"http://crt.{self._site}/ca.crt")
        revoked = x509.UniformResourceIdentifier(f"http://crl.{self._site}/ca.crl")
        return [
            x509.AuthorityInformationAccess([x509.AccessDescription(AuthorityInformationAccessOID.CA_ISSUERS, issuer)]),
            x509.CRLDistributionPoints([x509.DistributionPoint([revoked], None, None, None)]),
            x509.CertificatePolicies([x509.PolicyInformation(DOMAIN_VALIDATED, None)]),
        ]


def _authority_extensions() -> list[x509.ExtensionType]:
    return [x509.BasicConstraints(ca=True, path_length=None), _key_usage(signs_certificates=True)]


def _server_extensions(names: tuple[str, ...]) -> list[x509.ExtensionType]:
    return [
        x509.BasicConstraints(ca=False, path_length=None),
        _key_usage(signs_certificates=False),
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]),
        x509.SubjectAlternativeName(map(x509.DNSName, names)),
    ]


def _key_usage(signs_certificates: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        content_commitment=False,
        key_encipherment=not signs_certificates,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=signs_certificates,
        crl_sign=signs_certificates,
        encipher_only=False,
        decipher_only=False,
    )


def _sign(subject: _Party, issuer: _Party, days: int, extensions: list[x509.ExtensionType]) -> str:
    start = datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(days=days // 3)
    builder = x509.CertificateBuilder(
        issuer_name=issuer.name,
        subject_name=subject.name,
        public_key=subject.key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=start,
        not_valid_after=start + datetime.timedelta(days=days),
    )
    identifiers = [
        x509.SubjectKeyIdentifier.from_public_key(subject.key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer.key.public_key()),
    ]
    for extension in extensions + identifiers:
        builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints | x509.KeyUsage))
    return builder.sign(issuer.key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()


def _save(name: str, chain: str, key: Key) -> Credentials:
    text = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()
    return Credentials(write(f"tls/{name}.pem", chain), write(f"tls/{name}.key", text))
