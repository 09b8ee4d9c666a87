"""Ordinary traffic that has the shape of a scan or a flood: many connections, alike, and often without an answer."""

from random import Random

from tests.attempts import HOST, SERVER, client_at, each, health_check, peers, probe, talk
from tests.support import OK, get
from training.traffic.packets import datagram, exchange, icmp, tcp, udp
from zeekml.sensors.batch import ICMP6
from zeekml.sensors.headers import SYN

PUBLIC = "198.51.100.80"


def announce(start, source, group, port, size=120):
    return [(start, udp(client_at(start, source), (group, port), bytes(size)))]


def ping(start, source, target):
    return [(start, icmp(source, target, 8, payload=bytes(56))), (start + 0.02, icmp(target, source, 0, 0, bytes(56)))]


def unanswered(start, target, port, source=HOST):
    """With the retransmissions of an ordinary stack."""
    return [(start + wait, tcp(client_at(start, source), (target, port), SYN, 1000)) for wait in (0, 1, 3)]


def solicit(start, number):
    body = bytes([135, 0, 0, 0]) + bytes(20)
    return [(start, datagram("fe80::1", f"ff02::1:ff00:{number + 1:x}", ICMP6, body))]


def dht(count=400, gap=0.05):
    rng, asked = Random(7), b"d1:ad2:id20:" + bytes(20) + b"e1:q4:ping1:t2:aa1:y1:qe"

    def call(start, number):
        peer = f"{rng.randint(20, 99)}.{rng.randrange(256)}.9.9", rng.choice((6881, rng.randrange(1024, 65_000)))
        return exchange(start, (HOST, 51_413), peer, [(0, asked), (1, asked)][: 1 + (rng.random() < 0.3)])

    return each(count, gap, call)


def nodes(count=300, gap=0.5):
    """Of a network in which all listen on one port."""
    hello = b"\xf9\xbe\xb4\xd9version" + bytes(100)

    def call(start, number):
        peer = f"{20 + number % 70}.{number % 251}.3.4"
        return unanswered(start, peer, 8333) if number % 3 else talk(start, peer, 8333, [(0, hello), (1, hello)])

    return each(count, gap, call)


CHATTER = {
    "many hosts use mDNS": each(400, 0.3, lambda t, n: announce(t, f"10.4.1.{n % 200 + 1}", "224.0.0.251", 5353)),
    "one host uses SSDP": each(400, 0.1, lambda t, n: announce(t, HOST, "239.255.255.250", 1900)),
    "LLMNR over IPv6": each(400, 0.1, lambda t, n: announce(t, f"fe80::{n % 9 + 1}", "ff02::1:3", 5355)),
    "a router looks for neighbours": each(300, 0.05, solicit),
    "broadcasts to everyone": each(400, 0.1, lambda t, n: announce(t, HOST, "255.255.255.255", 1947 + n % 25)),
    "broadcasts in a /25": each(400, 0.1, lambda t, n: announce(t, HOST, "10.4.0.127", 32_412)),
    "many broadcast in a /26": each(400, 0.1, lambda t, n: announce(t, f"10.4.0.{130 + n % 50}", "10.4.0.191", 138)),
    "broadcasts to many ports in a /27": each(300, 1, lambda t, n: announce(t, HOST, "10.4.0.31", 9000 + n % 30)),
}
PINGS = {
    "the world pings a host": each(220, 3.9, lambda t, n: ping(t, f"{20 + n % 70}.{n}.1.1", PUBLIC)),
    "a monitoring service does so at once": each(
        4, 60, lambda t, _: each(90, 0.02, lambda t, n: ping(t, f"{20 + n}.7.1.1", PUBLIC), t)
    ),
    "a site pings one host": each(500, 0.2, lambda t, n: ping(t, f"10.4.{n // 250}.{n % 250 + 1}", PUBLIC)),
}
RETRIES = {
    "a device without a line": each(240, 0.6, lambda t, n: unanswered(t, f"{30 + n * 7 % 45}.1.2.3", 443)),
    "a device whose cloud is gone": each(300, 0.5, lambda t, n: unanswered(t, PUBLIC, 8883)),
    "a device whose three servers are gone": each(300, 0.3, lambda t, n: unanswered(t, f"{30 + n % 3}.1.2.3", 8883)),
    "a device whose resolver is gone": each(400, 0.1, lambda t, n: announce(t, HOST, SERVER, 53, 40)),
    "a program retries a closed port": each(400, 0.1, lambda t, n: probe(t, SERVER, 5432, is_refused=True)),
    "many clients retry a closed port": each(
        600, 0.03, lambda t, n: probe(t, SERVER, 5672, f"10.4.1.{n % 150 + 1}", is_refused=True)
    ),
    "many clients retry a dead host": each(600, 0.05, lambda t, n: unanswered(t, SERVER, 445, f"10.4.1.{n % 150 + 1}")),
    "many clients retry an outside host": each(
        600, 0.05, lambda t, n: unanswered(t, PUBLIC, 443, f"10.4.1.{n % 150 + 1}")
    ),
    "health checks": each(400, 0.1, lambda t, n: health_check(t, f"10.4.7.{n % 20 + 1}", 9000)),
    "health checks, half of them down": each(
        400, 0.1, lambda t, n: (health_check if n % 2 else unanswered)(t, f"10.4.7.{n % 12 + 1}", 9000)
    ),
    "health checks by many balancers": each(400, 0.1, lambda t, n: health_check(t, SERVER, 443, f"10.4.1.{n % 9 + 1}")),
    "health checks of many ports": each(400, 0.1, lambda t, n: health_check(t, SERVER, 30_000 + n % 25)),
    "health checks by HTTP": each(
        300, 0.1, lambda t, n: talk(t, f"10.4.7.{n % 5 + 1}", 8081, [(0, get(b"")), (1, OK)])
    ),
    "peers over TCP": peers(400, 0.1),
    "peers over UDP": dht(),
    "peers on one port": nodes(),
}


def one_after_another(scenes):
    """So far apart that no detector remembers the one before."""
    return [(time + number * 90_000, packet) for number, scene in enumerate(scenes.values()) for time, packet in scene]
