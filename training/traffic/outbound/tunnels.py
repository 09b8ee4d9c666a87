"""Tunnels through DNS and ICMP, and ordinary lookups and pings that resemble them."""

import base64
import struct
from functools import partial
from random import Random

from training.traffic import messages, text
from training.traffic.messages import AAAA, CNAME, MX, NULL, TXT, A
from training.traffic.outbound.parts import (
    RESOLVER,
    Scene,
    beats,
    connection,
    datagrams,
    lookup,
    neighbour,
    outside_address,
    tls,
    unlisted_domain,
)
from training.traffic.packets import Packet, exchange, icmp


def _answer(rng: Random, kind: int, domain: str) -> bytes:
    if kind in (A, AAAA):
        return rng.randbytes(4 if kind == A else 16)
    if kind in (CNAME, MX):
        return b"\0\x0a" * (kind == MX) + messages.dns_name(f"{text.hexadecimal(rng, 20, 60)}.{domain}")
    cargo = text.encoded(rng, 10, 150).encode()
    return bytes([len(cargo)]) + cargo


def through_dns(
    rng: Random,
    host: str,
    kind: int = TXT,
    size: int | None = None,
    period: float = 0.5,
    one_flow: bool = False,
    count: int = 200,
) -> list[Packet]:
    """``size`` is the number of bytes in each query."""
    domain, size, port = unlisted_domain(rng), size or rng.randint(20, 100), text.ephemeral_port(rng)
    encode, packets = rng.choice((base64.b16encode, base64.b32encode)), []
    for number, time in enumerate(beats(rng, period, count, 0.9)):
        cargo = encode(rng.randbytes(size)).decode().rstrip("=").lower()
        name = ".".join([*(cargo[at : at + 60] for at in range(0, len(cargo), 60)), str(number), domain])
        turns = messages.lookup(rng, name, kind, [_answer(rng, kind, domain)])
        packets += exchange(time, (host, port if one_flow else text.ephemeral_port(rng)), (RESOLVER, 53), turns)
    return packets


def download_through_dns(rng: Random, host: str) -> list[Packet]:
    """The names only count, and the answers carry the data."""
    domain, packets = unlisted_domain(rng), []
    for number, time in enumerate(beats(rng, 1, 80, 0.5)):
        turns = messages.lookup(rng, f"{number}.get.{domain}", TXT, [b"\xf0" + text.encoded(rng, 180, 180).encode()])
        packets += datagrams(rng, time, host, (RESOLVER, 53), turns)
    return packets


def _echoes(host: str, server: str, echoes: list[tuple[float, bytes, bytes]]) -> list[Packet]:
    packets = []
    for time, asked, answer in echoes:
        packets += [(time, icmp(host, server, 8, 0, asked)), (time + 0.02, icmp(server, host, 0, 0, answer))]
    return packets


def through_icmp(rng: Random, host: str) -> list[Packet]:
    def cargo() -> bytes:
        return rng.randbytes(rng.randint(20, 900))

    return _echoes(host, outside_address(rng), [(time, cargo(), cargo()) for time in beats(rng, 0.5, 200, 0.9)])


def upload_through_icmp(rng: Random, host: str, period: float = 1) -> list[Packet]:
    """Each request has the size of a usual ping, and the server's system echoes it."""
    size = rng.choice((48, 56, 64))
    chunks = [(time, rng.randbytes(size)) for time in beats(rng, period, 120, 0.1)]
    return _echoes(host, outside_address(rng), [(time, chunk, chunk) for time, chunk in chunks])


def pings(rng: Random, host: str) -> list[Packet]:
    """As Linux and Windows fill them; large ones; a search for the largest size; and some with random filling."""

    def stamped(time: float, filling: bytes) -> bytes:
        return struct.pack("<QQ", int(time), int(time % 1 * 1e6)) + filling

    noise, packets = rng.randbytes(48), []
    for fill in (
        lambda time: stamped(time, bytes(range(16, 56))),
        lambda time: b"abcdefghijklmnopqrstuvwabcdefghi",
        lambda time: stamped(time, bytes(at % 256 for at in range(16, 1400))),
        lambda time: stamped(time, bytes(at % 256 for at in range(16, 1000 + int(time)))),
        lambda time: stamped(time, noise),
    ):
        packets += _echoes(host, outside_address(rng), [(time, fill(time), fill(time)) for time in beats(rng, 1, 400)])
    return packets


def cdn(rng: Random, host: str) -> list[Packet]:
    """Long made-up names below well-known domains, and below an unknown one whose servers the host then visits."""
    own, packets = unlisted_domain(rng), []
    for time in beats(rng, 2, 400, 0.9):
        domain = rng.choice(("googlevideo.com", "cloudfront.net", "safeframe.googlesyndication.com", own))
        name, server = f"{text.hexadecimal(rng, 24, 40)}.{domain}", outside_address(rng)
        packets += lookup(rng, time, host, name, server)
        packets += connection(rng, time + 0.1, host, (server, 443), tls(rng, name, 300, 900)) if domain == own else []
    return packets


def mail_server(rng: Random, host: str) -> list[Packet]:
    """It asks block lists about each sender's address and domain, and fetches keys."""
    block_list, provider, packets = unlisted_domain(rng), unlisted_domain(rng), []
    for time in beats(rng, 3, 300, 0.9):
        key = b"\xf0v=DKIM1; p=" + text.encoded(rng, 171, 171).encode() + b";"
        for name, kind, answers in (
            (f"{outside_address(rng)}.bl.{block_list}", rng.choice((A, TXT)), None),
            (f"{text.domain(rng)}.dbl.{block_list}", A, None),
            (f"{text.token(rng, 32, 32).lower()}._domainkey.{provider}", TXT, [key]),
            (f"{outside_address(rng)}.in-addr.arpa", 12, None),
        ):
            packets += datagrams(rng, time, host, (RESOLVER, 53), messages.lookup(rng, name, kind, answers))
    return packets


def reputation(rng: Random, host: str) -> list[Packet]:
    """Virus scanners ask about files' hashes: a well-known one, and an unknown one that several hosts have."""
    vendor, packets = unlisted_domain(rng), []
    for time in beats(rng, 2, 300, 0.9):
        name = f"a-0.19-{text.hexadecimal(rng, 8, 8)}.{text.token(rng, 26, 26).lower()}.avqs.mcafee.com"
        packets += lookup(rng, time, host, name, "127.129.0.128")
        asker = rng.choice((host, *map(neighbour, range(7))))
        packets += lookup(rng, time, asker, f"{text.hexadecimal(rng, 40, 40)}.hash.{vendor}")
    return packets


def dns_server(rng: Random, host: str) -> list[Packet]:
    """It forwards all its clients' lookups from one port, and outsiders ask it about names that it does not have."""
    upstream, own, packets = (outside_address(rng), 53), unlisted_domain(rng), []
    for time in beats(rng, 0.2, 2000, 0.9):
        name = text.host_name(rng) if rng.random() < 0.9 else f"{text.hexadecimal(rng, 32, 32)}.{text.domain(rng)}"
        packets += exchange(time, (host, 40_053), upstream, messages.lookup(rng, name, A, [rng.randbytes(4)]))
        packets += lookup(rng, time, outside_address(rng), f"{text.token(rng, 8, 20)}.{own}", None, host)
    return packets


ATTACKS: dict[str, Scene] = {
    **{
        f"DNS tunnel, {name} records": partial(through_dns, kind=kind)
        for name, kind in {"A": A, "AAAA": AAAA, "CNAME": CNAME, "MX": MX, "NULL": NULL, "TXT": TXT}.items()
    },
    "DNS tunnel in one flow": partial(through_dns, one_flow=True),
    "DNS tunnel, 8 bytes every 5 minutes": partial(through_dns, kind=A, size=8, period=300, count=120),
    "download through DNS": download_through_dns,
    "ICMP tunnel": through_icmp,
    "upload in pings": upload_through_icmp,
    "upload in pings, one every 2 minutes": partial(upload_through_icmp, period=120),
}
ORDINARY: dict[str, Scene] = {
    "pings": pings,
    "CDN lookups": cdn,
    "a mail server's lookups": mail_server,
    "reputation lookups": reputation,
    "a DNS server": dns_server,
}
