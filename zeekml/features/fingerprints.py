"""Tells client programs apart by how they speak, whatever their version. A fingerprint is a checksum, not payload."""

import re
import zlib
from functools import lru_cache

from zeekml.features.protocols import tls
from zeekml.features.talks import Talk

_AGENT = re.compile(rb"\nuser-agent:[ \t]*([^\r\n]*)[\r\n]", re.IGNORECASE)


def fingerprint_of(talk: Talk) -> str | None:
    """Such as "http:1c291ca3". None for a protocol whose clients all look alike."""
    service = talk.service.name
    if service == "ssl":
        return _of_ciphers(tls.ciphers_of(talk.said))
    if service == "http":
        agent = _AGENT.search(talk.said)
        return of_agent(agent[1] if agent else b"")
    return None


@lru_cache(4096)
def of_agent(user_agent: bytes) -> str:
    """Zeek's http.log gives the same one."""
    return f"http:{zlib.crc32(user_agent.strip().translate(None, b'0123456789._')):08x}"


@lru_cache(4096)
def _of_ciphers(ciphers: bytes) -> str:
    return f"ssl:{zlib.crc32(ciphers):08x}"
