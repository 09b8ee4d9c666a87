"""Implants that check in, and ordinary programs that run on a timer."""

from functools import partial
from random import Random

from training.traffic import messages, text
from training.traffic.outbound.parts import (
    PROXY,
    RESOLVER,
    Scene,
    beats,
    connection,
    datagrams,
    held_open,
    lookup,
    neighbour,
    outside_address,
    record,
    tls,
    unlisted_domain,
)
from training.traffic.packets import Packet, tcp
from zeekml.sensors.headers import SYN

HOURS = 3600


def _times(rng: Random, period: float | None = None, jitter: float | None = None, missed: float = 0) -> list[float]:
    """For an hour and a half, or 48 beats if those take longer."""
    period = period or rng.uniform(20, 200)
    jitter = rng.uniform(0, 0.3) if jitter is None else jitter
    return list(beats(rng, period, max(48, int(1.5 * HOURS / period)), jitter, missed))


def over_tls(
    rng: Random,
    host: str,
    period: float | None = None,
    jitter: float | None = None,
    missed: float = 0,
    name: str | None = "",
    server: str = "",
) -> list[Packet]:
    """``name`` is None for a client that sends none. An empty name or server is drawn at random."""
    name, server = unlisted_domain(rng) if name == "" else name, server or outside_address(rng)
    said, heard = rng.randint(100, 900), rng.randint(50, 400)
    packets = lookup(rng, 0, host, name, server) if name else []
    for time in _times(rng, period, jitter, missed):
        packets += connection(rng, time, host, (server, 443), tls(rng, name, said + rng.randrange(16), heard))
    return packets


def to_dynamic_name(rng: Random, host: str) -> list[Packet]:
    return over_tls(rng, host, name=f"{text.words(rng, 2, 2, '')}.{rng.choice(('duckdns.org', 'ddns.net'))}")


def with_retries(rng: Random, host: str) -> list[Packet]:
    """Each beat is three connections within some seconds."""
    name, server = unlisted_domain(rng), (outside_address(rng), 443)
    times = [time + delay for time in _times(rng, rng.uniform(200, 600)) for delay in (0, 3, 9)]
    return [packet for time in times for packet in connection(rng, time, host, server, tls(rng, name, 200, 90))]


def to_inside_controller(rng: Random, host: str) -> list[Packet]:
    """Now and then it is given a task, and sends a large result."""
    packets = []
    for number, time in enumerate(_times(rng, jitter=rng.uniform(0.08, 0.3))):
        result = rng.randint(100_000, 300_000) if number % 15 == 9 else 200
        packets += connection(rng, time, host, (neighbour(99), 443), tls(rng, None, result, 90))
    return packets


def through_proxy(rng: Random, host: str) -> list[Packet]:
    name, packets = unlisted_domain(rng), []
    opening = [
        (0, f"CONNECT {name}:443 HTTP/1.1\r\nHost: {name}:443\r\n\r\n".encode()),
        (1, b"HTTP/1.1 200 OK\r\n\r\n"),
    ]
    for time in _times(rng):
        packets += connection(rng, time, host, (PROXY, 3128), opening + tls(rng, name, 300, 120))
    return packets


def to_dead_server(rng: Random, host: str) -> list[Packet]:
    server, packets = (outside_address(rng), rng.randint(1100, 9000)), []
    for time in _times(rng):
        attempt = tcp((host, text.ephemeral_port(rng)), server, SYN, rng.getrandbits(32))
        packets += [(time + delay, attempt) for delay in (0, 3, 9)]
    return packets


def on_one_connection(rng: Random, host: str) -> list[Packet]:
    asked = messages.request(rng, messages.tool(rng), unlisted_domain(rng), "/news")
    answer = messages.response(rng, b"none")
    later = [(time, asked, answer) for time in _times(rng, rng.uniform(10, 90))]
    return held_open(rng, host, (outside_address(rng), 80), [(0, asked), (1, answer)], later)


def heartbeats(rng: Random, host: str, period: float | None = None, name: str = "", port: int = 443) -> list[Packet]:
    name, server, size = name or unlisted_domain(rng), outside_address(rng), rng.randint(20, 200)
    times = beats(rng, period := period or rng.uniform(5, 120), max(30, int(3 * HOURS / period)), rng.uniform(0, 0.3))
    later = [(time, record(rng, size), record(rng, 24)) for time in times]
    return held_open(rng, host, (server, port), tls(rng, name, 400, 200), later)


def as_lookups(rng: Random, host: str) -> list[Packet]:
    name, idle = f"{text.hexadecimal(rng, 8, 8)}.{unlisted_domain(rng)}", outside_address(rng)
    return [packet for time in _times(rng) for packet in lookup(rng, time, host, name, idle)]


def time_sync(rng: Random, host: str) -> list[Packet]:
    """With servers that it knows by address, and one that it looks up each time."""
    name, packets = f"ntp.{unlisted_domain(rng)}", []
    for is_named in (False, False, False, True):
        server = outside_address(rng)
        for time in beats(rng, 64, 200, 0.03):
            turns = [(0, b"\x23" + bytes(39) + rng.randbytes(8)), (1, b"\x24\2" + rng.randbytes(46))]
            packets += lookup(rng, time, host, name, server) if is_named else []
            packets += datagrams(rng, time + 0.1, host, (server, 123), turns)
    return packets


def updates(rng: Random, host: str) -> list[Packet]:
    """Many programs of one host, each with a well-known server."""
    names = "update.googleapis.com", "aus5.mozilla.org", "settings-win.data.microsoft.com", "api.snapcraft.io"
    return [packet for name in names for packet in over_tls(rng, host, rng.uniform(60, 900), name=name)]


def telemetry(rng: Random, host: str) -> list[Packet]:
    """A little-known vendor's agent, on several hosts."""
    name, server = unlisted_domain(rng), outside_address(rng)
    hosts = host, *map(neighbour, range(7))
    return [packet for each in hosts for packet in over_tls(rng, each, 120, 0.1, name=name, server=server)]


def monitoring(rng: Random, host: str) -> list[Packet]:
    """Health checks of the site's own servers, by address and by names of its own domain."""
    domain, packets = unlisted_domain(rng), []
    for number in range(6):
        name = f"{rng.choice(text.WORDS)}.{domain}" if number % 2 else None
        for time in beats(rng, 30, 200, 0.2):
            packets += lookup(rng, time, host, name, neighbour(number)) if name else []
            packets += connection(rng, time + 0.1, host, (neighbour(number), 443), tls(rng, name, 80, 200))
    return packets


def scheduled_job(rng: Random, host: str) -> list[Packet]:
    """Each minute it fetches what is new from a server of the site, which is mostly nothing."""
    packets = []
    for time in beats(rng, 60, 90, 0.005):
        news = 200_000 if rng.random() < 0.1 else 50
        packets += connection(rng, time, host, (neighbour(0), 8443), tls(rng, None, 200, news))
    return packets


def uptime_checks(rng: Random, host: str) -> list[Packet]:
    """One host watches many little-known sites."""
    return [packet for _ in range(15) for packet in over_tls(rng, host, 300, 0)]


def syslog(rng: Random, host: str) -> list[Packet]:
    server, packets = (outside_address(rng), 514), []
    for time in beats(rng, 90, 150):
        packets += datagrams(rng, time, host, server, [(0, f"<30>cron: {text.words(rng, 4, 6)}".encode())])
    return packets


def chat(rng: Random, host: str) -> list[Packet]:
    own_server = heartbeats(rng, host, 60, port=5223)
    return (
        own_server + heartbeats(rng, host, 30, "wss-primary.slack.com") + heartbeats(rng, host, 840, "mtalk.google.com")
    )


def resolver(rng: Random, host: str) -> list[Packet]:
    """It repeats a lookup for its clients whenever the answer has expired."""
    name, address, upstream, packets = unlisted_domain(rng), outside_address(rng), outside_address(rng), []
    for time in beats(rng, 60, 150):
        packets += lookup(rng, time, neighbour(rng.randrange(100)), name, address, host)
        packets += lookup(rng, time + 0.005, host, name, address, upstream)
    return packets


def browsing(rng: Random, host: str) -> list[Packet]:
    """Someone works with a little-known site all day."""
    name, server, time, packets = unlisted_domain(rng), outside_address(rng), 0.0, []
    while time < 8 * HOURS:
        time += rng.expovariate(1 / 60)
        packets += lookup(rng, time, host, name, server, RESOLVER)
        packets += connection(rng, time + 0.1, host, (server, 443), tls(rng, name, rng.randint(300, 900), 3000))
    return packets


def office_day(rng: Random, host: str, hosts: int = 150) -> list[Packet]:
    """Every host has some program of its own that calls an unlisted or unnamed server."""
    packets: list[Packet] = []
    for each in (host, *map(neighbour, range(hosts - 1))):
        packets += over_tls(rng, each, rng.choice((120, 300, 900)), 0, name=rng.choice(("", "", None)))
    return packets


ATTACKS: dict[str, Scene] = {
    "check-in every 2 s": partial(over_tls, period=2),
    "check-in every minute, 50% jitter": partial(over_tls, period=60, jitter=0.5),
    "check-in every hour": partial(over_tls, period=HOURS, jitter=0.05),
    "check-in every hour, 50% jitter": partial(over_tls, period=HOURS, jitter=0.5),
    "check-in that misses a fifth of its beats": partial(over_tls, missed=0.2),
    "check-in by address": partial(over_tls, name=None),
    "check-in to a dynamic name": to_dynamic_name,
    "check-in with retries": with_retries,
    "check-in with a controller inside the site": to_inside_controller,
    "check-in through a proxy": through_proxy,
    "check-in to a dead server": to_dead_server,
    "requests on one connection": on_one_connection,
    "heartbeats in one connection": heartbeats,
    "heartbeats a quarter of an hour apart": partial(heartbeats, period=900),
    "check-in by lookups": as_lookups,
}
ORDINARY: dict[str, Scene] = {
    "time sync": time_sync,
    "updates": updates,
    "telemetry": telemetry,
    "monitoring": monitoring,
    "a scheduled job": scheduled_job,
    "uptime checks": uptime_checks,
    "syslog": syslog,
    "chat keep-alives": chat,
    "a resolver's repeated lookups": resolver,
    "browsing": browsing,
    "an office's programs": office_day,
}
