"""Weighs a rhythm by what else is known of its server. Rhythm alone is ordinary."""

from dataclasses import dataclass

from zeekml.detectors.rhythm import CLEARLY_RHYTHMIC, Rhythm
from zeekml.detectors.servers import (
    DOUBTFUL,
    FEW_HOSTS,
    IN_WORDS,
    KNOWN,
    RARITY,
    UNKNOWN,
    UNNAMED,
    domain_of,
    is_oddly_spelt,
)
from zeekml.detectors.signals import ENOUGH, FAINT, Crowd
from zeekml.features.activity import Report
from zeekml.sensors.batch import HOUR, MINUTE, SECOND, UDP

NEEDED = {
    1: ((10, 30 * MINUTE), (150, 5 * MINUTE)),
    2: ((8, MINUTE),),
    3: ((7, 20 * SECOND),),
}
"""By the number of signs: so many beats over so long earn a notice."""
NEEDED_IF_WEAK = ((12, HOUR),)
"""With one sign, for heartbeats and for attempts that get no answer. Ordinary programs do much of both."""
SHORTEST_PERIOD = 1.5 * SECOND
"""Any busy client has a faster one. There it takes two signs, equal sizes and ``BUSY_BEATS``."""
BUSY_BEATS = 60
DELIBERATE_JITTER = 0.1, 0.6
"""Implants vary their sleep by so much. More is an exact timer that often fails to fire."""
SHORTEST_ODD_LABEL = 8
FEW_SERVERS = 5
"""A host that checks in with more rare servers is a monitor, a proxy or a peer-to-peer client."""
FEW_ALIKE = 10
"""Where more hosts have check-ins with as many signs, those signs are ordinary at the site."""

TIMED_PORTS = frozenset(
    (
        *(37, 123, 319, 320, 4460),  # time
        *(161, 162, 514, 601, 2003, 2055, 4739, 5044, 6343, 6514, 8125, 9997, 10050, 10051),  # monitoring and logs
        *(110, 143, 993, 995),  # mailboxes
        *(1883, 5060, 5061, 5222, 5223, 5228, 5671, 5672, 8883),  # chat, telephones and message queues
        *(500, 1194, 3478, 3544, 4500, 19302, 41641, 51820),  # private networks, and keeping a NAT open
        *(67, 137, 138, 547, 853, 1812, 1813),  # addresses, names and logins
    )
)
TIMED_SERVICES = frozenset(
    (
        "ntp",
        "syslog",
        "snmp",
        "mqtt",
        "xmpp",
        "sip",
        "stun",
        "ssh",
        "irc",
        "bittorrent",
        "imap",
        "pop3",
        "amqp",
        "mysql",
        "postgresql",
        "tds",
        "mongodb",
        "redis",
        "openvpn",
        "wireguard",
    )
)
"""These run on timers by design, so they count only if the session model flags them."""

_SIGNS_IN_WORDS = IN_WORDS | {
    "doubtful": "the session model doubts it",
    "flagged": "the session model flags it",
    "odd": "it is spelt like random characters",
    "tasks": "a few contacts are far larger than the rest",
    "bare": "the client asks for no name",
}


@dataclass(slots=True)
class Series:
    """What is known of one host's contacts with one server, besides their times."""

    kind: str
    """Of server, as in ``zeekml.detectors.servers``."""
    is_timed: bool = False
    is_bare: bool = False
    """TLS or HTTP that names no server."""
    is_odd: bool = False
    """The name is unlisted, and spelt like random characters."""
    takes_tasks: bool = False
    """Bare TLS to a server of the site, mostly idle, at uneven times, and now and then with a large transfer."""
    margin: float | None = None
    """A running mean of the sessions' margins."""
    steady_since: int = 0
    """The rhythm has held from this time on; 0 while there is none."""
    told_at: int = 0
    told_strength: float = 0

    def add_margin(self, margin: float) -> None:
        if margin == margin:  # NaN, for no score, is not equal to itself.
            self.margin = margin if self.margin is None else 0.75 * self.margin + 0.25 * margin

    def note_service(self, report: Report) -> None:
        # Datagrams to a bare address are peer-to-peer programs, games and devices that keep a NAT open.
        keeps_path_open = report.protocol == UDP and self.kind == UNNAMED
        self.is_timed = report.port in TIMED_PORTS or report.service in TIMED_SERVICES or keeps_path_open
        self.is_bare = report.service in ("ssl", "http") and not report.server
        domain = domain_of(report.server or "")
        self.is_odd = self.kind == UNKNOWN and domain.find(".") >= SHORTEST_ODD_LABEL and is_oddly_spelt(domain)

    def is_of_interest(self) -> bool:
        """Whether a rhythm would be worth at least a low incident."""
        return bool(self.signs()) or (self.kind == KNOWN and not self.is_timed)

    def is_flagged(self) -> bool:
        return self.margin is not None and self.margin >= 0

    def signs(self) -> dict[str, int]:
        """Each with its weight. A server that is ordinary in itself takes a doubtful session, and more."""
        if self.is_timed and not self.is_flagged():
            return {}
        signs = {self.kind: RARITY[self.kind]} if RARITY[self.kind] and not self.is_timed else {}
        is_rare = bool(signs)
        if self.is_flagged():
            signs["flagged"] = 2
        elif self.margin is not None and self.margin >= DOUBTFUL:
            signs["doubtful"] = 1
        if self.takes_tasks:
            signs["tasks"] = 1
        if signs and self.is_bare:
            signs["bare"] = 1
        if signs and self.is_odd:
            signs["odd"] = 1
        return signs if is_rare or sum(signs.values()) > 1 else {}

    def strength(self, rhythm: Rhythm, beats: int, now: int, is_weak: bool, has_equal_sizes: bool) -> float:
        """``beats`` are those since ``steady_since``. 0 if it is not even worth a low incident."""
        signs = sum(self.signs().values())
        if rhythm.period < SHORTEST_PERIOD and not (signs > 1 and has_equal_sizes and beats >= BUSY_BEATS):
            return 0
        if not signs:
            return FAINT * self.is_of_interest()
        needed = NEEDED_IF_WEAK if is_weak and signs == 1 else NEEDED[min(signs, max(NEEDED))]
        has_lasted = any(beats >= count and now - self.steady_since >= span for count, span in needed)
        return ENOUGH + signs - 1 if has_lasted and rhythm.bits >= CLEARLY_RHYTHMIC else FAINT

    def crowds(self, rhythm: Rhythm, host: str, server: str) -> tuple[Crowd, ...]:
        """What the session model flags is not excused by being widespread."""
        signs = sum(self.signs().values())
        if self.is_flagged() or not signs:
            return ()
        is_jittered = DELIBERATE_JITTER[0] <= rhythm.jitter <= DELIBERATE_JITTER[1]
        return (
            Crowd(f"check-ins with {server}", host, FEW_HOSTS, is_of_server=True),
            Crowd(f"check-ins of {host} with {signs} signs", server, FEW_SERVERS),
            Crowd(f"check-ins with {signs} signs, jitter {is_jittered}", host, FEW_ALIKE),
        )


def signs_in_words(signs: str) -> list[str]:
    return [_SIGNS_IN_WORDS[sign] for sign in signs.split()]
