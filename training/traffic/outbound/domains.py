"""Malware that tries generated domains, and ordinary hosts whose lookups fail or are rare."""

import string
from collections.abc import Callable
from functools import partial
from random import Random

from training.traffic import messages, text
from training.traffic.outbound.parts import RESOLVER, Scene, beats, datagrams, lookup, outside_address, unlisted_domain
from training.traffic.packets import Packet


def _hexadecimal(rng: Random) -> str:
    return f"{text.hexadecimal(rng, 12, 12)}.top"


def _dynamic(rng: Random) -> str:
    return f"{text.token(rng, 9, 14, string.ascii_lowercase)}.ddns.net"


def trying(
    rng: Random, host: str, make: Callable[[Random], str] = text.generated_domain, period: float = 1, fails: bool = True
) -> list[Packet]:
    """Between its tries, the host's user browses."""
    sinkhole, packets = outside_address(rng), []
    for time in beats(rng, period, 80, 0.5):
        packets += lookup(rng, time, host, make(rng), None if fails else sinkhole)
        packets += lookup(
            rng, time + 0.3, host, rng.choice(("www.google.com", "en.wikipedia.org")), outside_address(rng)
        )
    return packets


def typing_errors(rng: Random, host: str) -> list[Packet]:
    packets = []
    for time in beats(rng, 600, 40, 0.9):
        letters = list(rng.choice(("wikipedia", "facebook", "linkedin", "microsoft", "booking", "youtube")))
        letters[rng.randrange(len(letters))] = rng.choice(string.ascii_lowercase)
        packets += lookup(rng, time, host, f"www.{''.join(letters)}.com")
        packets += lookup(rng, time + 9, host, unlisted_domain(rng), outside_address(rng))
    return packets


def browser_probes(rng: Random, host: str) -> list[Packet]:
    """Three random names whenever the network changes, bare and with each search suffix."""
    suffixes, packets = ("", ".lan", ".belkin", f".{unlisted_domain(rng)}"), []
    for time in beats(rng, 300, 60, 0.9):
        for label in (text.token(rng, 7, 15, string.ascii_lowercase) for _ in range(3)):
            packets += [packet for suffix in suffixes for packet in lookup(rng, time, host, label + suffix)]
    return packets


def search_suffixes(rng: Random, host: str) -> list[Packet]:
    """Every name is first tried below the site's own domains."""
    own, packets = unlisted_domain(rng), []
    for time in beats(rng, 2, 300, 0.9):
        name = text.host_name(rng) if rng.random() < 0.7 else f"d{text.hexadecimal(rng, 13, 13)}.cloudfront.net"
        for suffix in (f"eu.{own}", own, "svc.cluster.local"):
            packets += lookup(rng, time, host, f"{name}.{suffix}")
        packets += lookup(rng, time + 0.1, host, name, outside_address(rng))
    return packets


def crawler(rng: Random, host: str) -> list[Packet]:
    """Or a resolver. Of thousands of rare domains, some have lapsed and some are spelt oddly."""
    packets = []
    for time in beats(rng, 0.5, 2000, 0.9):
        name = text.generated_domain(rng) if rng.random() < 0.05 else unlisted_domain(rng)
        packets += lookup(rng, time, host, name, outside_address(rng) if rng.random() < 0.75 else None)
    return packets


def spam_filter(rng: Random, host: str) -> list[Packet]:
    """A mail server checks whether the made-up domains of senders exist."""
    packets = []
    for time in beats(rng, 5, 200, 0.9):
        name = text.generated_domain(rng)
        packets += datagrams(rng, time, host, (RESOLVER, 53), messages.lookup(rng, name, messages.MX))
        packets += lookup(rng, time + 0.1, host, name)
    return packets


ATTACKS: dict[str, Scene] = {
    "generated domains": trying,
    "generated domains, hexadecimal": partial(trying, make=_hexadecimal),
    "generated domains, from a dictionary": partial(trying, make=unlisted_domain),
    "generated dynamic names": partial(trying, make=_dynamic),
    "generated domains, one every 10 minutes": partial(trying, period=600),
    "generated domains that all resolve": partial(trying, fails=False),
}
ORDINARY: dict[str, Scene] = {
    "typing errors": typing_errors,
    "a browser's probes": browser_probes,
    "search suffixes": search_suffixes,
    "a crawler": crawler,
    "a spam filter": spam_filter,
}
