"""Data that is taken out of a site, and ordinary large transfers."""

from functools import partial
from random import Random

from training.traffic import text
from training.traffic.outbound.parts import Scene, beats, connection, neighbour, outside_address, tls, unlisted_domain
from training.traffic.packets import Packet, udp

MEGABYTE = 1_000_000


def upload(
    rng: Random,
    host: str,
    name: str | None = "",
    server: str = "",
    pieces: int = 1,
    megabytes: int = 0,
    port: int = 443,
) -> list[Packet]:
    """``name`` is None for a client that sends none. What is left empty is drawn at random."""
    name, server = unlisted_domain(rng) if name == "" else name, server or outside_address(rng)
    size, time, packets = (megabytes or rng.randint(55, 70)) * MEGABYTE // pieces, 0.0, []
    for _ in range(pieces):
        packets += connection(rng, time, host, (server, port), tls(rng, name, size, 300))
        time = packets[-1][0] + rng.expovariate(1 / 120)
    return packets


def backups(rng: Random, host: str) -> list[Packet]:
    """To a server of the site, and by rsync to one outside."""
    return upload(rng, host, None, neighbour(0)) + upload(rng, host, None, port=873)


def shared_backup_service(rng: Random, host: str) -> list[Packet]:
    """Other hosts have sent their small share to the little-known provider before this one's turn comes."""
    name, server = unlisted_domain(rng), outside_address(rng)
    others = [packet for number in range(4) for packet in upload(rng, neighbour(number), name, server, megabytes=6)]
    return others + [(time + 600, packet) for time, packet in upload(rng, host, name, server)]


def download(rng: Random, host: str) -> list[Packet]:
    return connection(rng, 0, host, (outside_address(rng), 443), tls(rng, unlisted_domain(rng), 500, 60 * MEGABYTE))


def call(rng: Random, host: str) -> list[Packet]:
    """The host shares its screen, and so sends far more than it gets."""
    ends, frame = ((host, text.ephemeral_port(rng)), (outside_address(rng), 8801)), b"\x80\x60" + rng.randbytes(30_000)
    sent, heard = udp(*ends, frame), udp(*ends[::-1], frame[:200])
    return [packet for time in beats(rng, 0.5, 2000) for packet in ((time, sent), (time + 0.1, heard))]


ATTACKS: dict[str, Scene] = {
    "upload to an unlisted name": upload,
    "upload to an address": partial(upload, name=None),
    "upload in 60 pieces": partial(upload, pieces=60),
}
ORDINARY: dict[str, Scene] = {
    "backups": backups,
    "a backup service": shared_backup_service,
    "popular storage": partial(upload, name="content.dropboxapi.com"),
    "a download": download,
    "a call": call,
}
