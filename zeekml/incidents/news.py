"""What the maker of incidents is told. With several workers, this is what travels to the one that leads."""

from collections import Counter

import msgspec
from msgspec.structs import replace

from zeekml.detectors.signals import Signal
from zeekml.incidents.cover import Cover
from zeekml.incidents.totals import Totals
from zeekml.sensors.batch import SECOND
from zeekml.site.networks import EXTERNAL, Networks

_CONTACTS_FOR_DIRECTION = 16


class Origin(msgspec.Struct, frozen=True):
    """All that decides which incident a signal belongs to, and with it the connections that it is about."""

    kind: str
    host: str
    role: str
    peer: str | None
    client: str | None
    outcome: int
    direction: str


class Evidence(msgspec.Struct, frozen=True, tag=True):
    """A signal that the allow-list has let pass."""

    signal: Signal
    origin: Origin
    cover: Cover

    @classmethod
    def of(cls, signal: Signal, networks: Networks) -> "Evidence":
        contacts = signal.all_contacts()
        sample = contacts[:: len(contacts) // _CONTACTS_FOR_DIRECTION + 1]
        directions = Counter(networks.direction(contact.source, contact.target) for contact in sample)
        direction = directions.most_common(1)[0][0] if directions else EXTERNAL
        origin = Origin(signal.kind, signal.host, signal.role, signal.peer, signal.client, signal.outcome, direction)
        return cls(replace(signal, contacts=()), origin, Cover.of(signal))

    @property
    def time(self) -> int:
        return self.signal.time


class Growth(msgspec.Struct, frozen=True, tag=True):
    """What the connections that signals are about have added in the second up to ``time``."""

    time: int
    origin: Origin
    totals: Totals


def whole_second(time: int) -> int:
    """Rounded up. Growth is added up, and incidents are looked at, on these alone, so that the two are in step."""
    return -(-time // SECOND) * SECOND


News = Evidence | Growth
