"""One made-up session, as the facts' code would be given it, and the server that it is with."""

from random import Random
from typing import NamedTuple

from msgspec.structs import replace

from zeekml.features.protocols.service import identify
from zeekml.features.surroundings import Surroundings
from zeekml.features.talks import Talk
from zeekml.sensors.batch import OPENING_BYTES, SESSION_BYTES, TCP


class Example(NamedTuple):
    talk: Talk
    around: Surroundings

    def one_sided(self) -> "Example":
        """As a sensor sees it that gets only the client's packets."""
        talk = self.talk
        return self._replace(talk=replace(talk, said=b"") if talk.server_first else replace(talk, answers=()))


class Server(NamedTuple):
    address: str
    name: str | None
    inside: bool = False
    resolves: bool = True
    """The name really leads to the address."""

    def host_header(self, port: int) -> str:
        return (self.name or self.address) + f":{port}" * (port != 80)


class Exchange(NamedTuple):
    server: Server
    port: int
    said: bytes
    answer: bytes = b""
    protocol: int = TCP
    server_first: bool = False
    asked_own_address: bool = False

    def example(self, rng: Random) -> Example:
        """With what is known of any client, ordinary or not."""
        said = self.said[: OPENING_BYTES if self.protocol == TCP else SESSION_BYTES]
        room = max(SESSION_BYTES - len(said), 0) if self.protocol == TCP else SESSION_BYTES
        answers = (self.answer[:room],) if self.answer and room else ()
        service = identify((said + self.answer)[:SESSION_BYTES], self.protocol, (50_000, self.port))
        talk = Talk(self.protocol, service, said, answers, len(said), self.server_first)
        # A client may have had the address since before the sensor started.
        sees_lookups, was_cached, is_curious = rng.random() < 0.7, rng.random() < 0.1, rng.random() < 0.02
        around = Surroundings(
            self.port,
            server_inside=self.server.inside,
            looked_up_as=self.server.name if sees_lookups and self.server.resolves and not was_cached else None,
            sees_lookups=sees_lookups,
            asked_own_address=self.asked_own_address or is_curious,
        )
        return Example(talk, around)


class Pair(NamedTuple):
    """They differ in what makes one of them an attack, and in nothing else."""

    ordinary: Exchange
    attack: Exchange
