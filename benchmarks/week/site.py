"""The site's hosts, and when each is at work. Times count from the start of the week."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from benchmarks.week.clips import number
from zeekml.sensors.batch import DAY, HOUR

START = 1_779_926_400_000_000
"""Midnight before a Thursday, in UTC, which is also the site's time."""
DAYS, WEEKEND = 7, (2, 3)
WEEK = DAYS * DAY
JUDGED = 3 * DAY
"""From here on, notices are counted and attacks are added."""

PUBLIC_RANGE = "198.51.100.0/24"
PUBLIC = number("198.51.100.0")
UPSTREAM_RESOLVER = number("9.9.9.9")
BROADCAST = number("10.1.255.255")

WORKSTATION, PHONE, DEVICE, SERVER, GUEST = "workstation", "phone", "device", "server", "guest"
ROLES = ("resolver", "proxy", "directory", "file server", "database", "monitor", "monitor", "management", "management",
         "backup")  # fmt: skip
PUBLIC_ROLES = ("gateway", "mail server", "web server")
ROLE_BY_PORT = {
    **dict.fromkeys((88, 135, 389, 464, 636, 3268), "directory"),
    **dict.fromkeys((21, 139, 445, 548, 2049), "file server"),
    **dict.fromkeys((25, 110, 143, 465, 587, 993, 995), "mail server"),
    **dict.fromkeys((1433, 1521, 3306, 5432, 6379, 27017), "database"),
    **dict.fromkeys((67, 123, 1900, 5351), "gateway"),
    **dict.fromkeys((162, 514), "monitor"),
}
_SHARES = {SERVER: 0.04, DEVICE: 0.12, PHONE: 0.16}
_GUESTS, _PROXIED, _LEFT_ON = 0.04, 0.1, 0.15
FEWEST_HOSTS = 50

Spans = tuple[tuple[int, int], ...]
ALWAYS: Spans = ((0, WEEK),)


@dataclass(frozen=True)
class Host:
    address: int
    kind: str
    in_use: Spans = ALWAYS
    on: Spans = ALWAYS
    is_proxied: bool = False


class Site:
    def __init__(self, size: int, rng: Random) -> None:
        """``size`` counts addresses. The guests come on top, as they all have the gateway's."""
        self._rng = rng
        self._by_kind: dict[str, list[Host]] = defaultdict(list)
        self.hosts = [Host(number("10.0.0.10") + index, role) for index, role in enumerate(ROLES)]
        self.hosts += [Host(PUBLIC + 10 + index, role) for index, role in enumerate(PUBLIC_ROLES)]
        counts = {kind: round(share * size) for kind, share in _SHARES.items()}
        counts[WORKSTATION] = size - len(self.hosts) - sum(counts.values())
        for kind, network in {WORKSTATION: "10.1", PHONE: "10.2", DEVICE: "10.3", SERVER: "10.4"}.items():
            addresses = (number(f"{network}.{index // 200}.{10 + index % 200}") for index in range(counts[kind]))
            self.hosts += [self._host(address, kind) for address in addresses]
        guests = [self._host(PUBLIC + 10, GUEST) for _ in range(round(_GUESTS * size))]
        for host in self.hosts + guests:
            self._by_kind[host.kind].append(host)

    def all(self, *kinds: str) -> list[Host]:
        return [host for kind in dict.fromkeys(kinds) for host in self._by_kind[kind]]

    def the(self, role: str) -> Host:
        return self._by_kind[role][0]

    def _host(self, address: int, kind: str) -> Host:
        rng = self._rng
        if kind in (DEVICE, SERVER):
            return Host(address, kind)
        days = [day for day in range(DAYS) if rng.random() < (0.04 if day in WEEKEND else 0.9)] or [DAYS - 1]
        usual = rng.uniform(7, 10)
        arrivals = [day * DAY + round((usual + rng.uniform(-0.5, 0.5)) * HOUR) for day in days]
        spans = tuple((arrival, arrival + round(rng.uniform(6, 10) * HOUR)) for arrival in arrivals)
        if kind != WORKSTATION:
            return Host(address, kind, spans, spans)
        return Host(address, kind, spans, ALWAYS if rng.random() < _LEFT_ON else spans, rng.random() < _PROXIED)


def after(spans: Spans, since: int) -> Spans:
    return tuple((max(begin, since), end) for begin, end in spans if end > since)


def moments(rng: Random, spans: Spans, count: int) -> list[int]:
    """At random within the spans; none if there is no span."""
    chosen = rng.choices(spans, [end - begin for begin, end in spans], k=count) if spans else []
    return [rng.randrange(begin, end) for begin, end in chosen]


def beats(rng: Random, spans: Spans, period: int, jitter: float = 0) -> Iterator[int]:
    """A timer that starts anew in each span, within the hour, as a program does when its host is switched on."""
    for begin, end in spans:
        time = begin + rng.randrange(period if end - begin > DAY else min(period, HOUR))
        while time < end:
            yield time
            time += round(period * (1 + rng.uniform(-jitter, jitter)))
