"""The key and certificate that Zeek and its workers share.

Both ends present the one certificate and trust no other, so whoever cannot read the key cannot attach. The same key
signs what they say on the bus.
"""

import datetime
import hashlib
import hmac
import os
import ssl
import tempfile
from pathlib import Path

from zeekml.errors import ZeekMLError
from zeekml.folders import state_folder

KEY, CERTIFICATE = "key.pem", "certificate.pem"


def ensure(folder: Path) -> None:
    """Make credentials in ``folder``, for its owner's eyes only, unless it has some."""
    if (folder / CERTIFICATE).exists():
        return
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "zeekml")])
    # The key is the secret, and is replaced by deleting the folder. An expiry would only blind a sensor.
    valid = datetime.datetime(2000, 1, 1), datetime.datetime(9999, 12, 31)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *valid)
    pem = serialization.Encoding.PEM
    contents = {
        KEY: key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
        CERTIFICATE: certificate.sign(key, hashes.SHA256()).public_bytes(pem),
    }
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for file_name, content in contents.items():
        with open(os.open(folder / file_name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content)


def client_context(folder: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    try:
        context.load_verify_locations(folder / CERTIFICATE)
        context.load_cert_chain(folder / CERTIFICATE, folder / KEY)
    except OSError as error:
        raise ZeekMLError(f"{folder}: cannot use {CERTIFICATE} and {KEY}: {error.strerror}") from error
    return context


def new_folder() -> Path:
    """For one run's credentials and spool. A cleaner of temporary files might remove them from under a running
    Zeek, and then another user could put their own in their place."""
    parent = state_folder()
    try:
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix="run-", dir=parent))
    except OSError:
        # A service's user often has no home to write to, but Zeek writes its logs here.
        return Path(tempfile.mkdtemp(prefix=".zeekml-", dir=Path.cwd()))


class Signer:
    """As ``sign`` in ``zeek_scripts/bus.zeek``, where there is SHA-256 but no HMAC."""

    def __init__(self, folder: Path) -> None:
        self._secret = _sha256("".join((folder / KEY).read_text("ascii").split("\n")))

    def sign(self, purpose: str, text: str) -> str:
        return _sha256(self._secret + _sha256(f"{self._secret}{purpose}:{text}"))

    def has_signed(self, purpose: str, text: str, signature: str) -> bool:
        return hmac.compare_digest(self.sign(purpose, text).encode(), signature.encode())


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
