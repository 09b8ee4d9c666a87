"""Pairs of DNS lookups: data in a name, beside the long and random names that are ordinary."""

import string
from random import Random

from training.pairs import servers
from training.pairs.example import Exchange, Pair
from training.traffic import messages, text
from training.traffic.messages import AAAA, CNAME, MX, NULL, TXT, A
from zeekml.sensors.batch import UDP

_SRV, _PTR = 33, 12
_ALPHABETS = ("0123456789abcdef", string.ascii_lowercase + "234567", text.LETTERS_AND_DIGITS + "-_")


def _lookup(rng: Random, name: str, kind: int) -> Exchange:
    (_, query), (_, answer) = messages.lookup(
        rng, name[-250:].lstrip("."), kind, [bytes(4)] if rng.random() < 0.8 else None
    )
    return Exchange(servers.bare_inside(rng), 53, query, answer, UDP)


def _zone(server: servers.Server) -> str:
    return ".".join(str(server.name).split(".")[-3:]).removeprefix("www.")


def tunnel(rng: Random) -> Pair:
    """Virus scanners and content networks put data into names too, but below popular domains, or little of it."""
    data, width = text.token(rng, 45, 190, rng.choice(_ALPHABETS)), rng.randint(30, 63)
    prefix = ".".join(data[at : at + width] for at in range(0, len(data), width))
    kind, seed = rng.choice((A, TXT, TXT, NULL, CNAME, MX)), rng.random()
    zone = _zone(servers.one_of(rng, {servers.unlisted: 2, servers.throwaway: 2, servers.dynamic: 0.3}))
    usual_kind = kind if kind != NULL else A
    twin = rng.choice((f"{prefix}.{_zone(servers.popular(rng))}", f"{prefix[: rng.randint(4, 36)].strip('.')}.{zone}"))
    return Pair(_lookup(Random(seed), twin, usual_kind), _lookup(Random(seed), f"{prefix}.{zone}", kind))


def everyday(rng: Random) -> Exchange:
    """Also all that mail servers ask about strangers."""
    server = servers.one_of(rng, servers.PUBLIC | {servers.unlisted: 5, servers.throwaway: 1, servers.dynamic: 0.3})
    zone, reversed_address = _zone(server), ".".join(reversed(server.address.split(".")))
    selector = rng.choice(("selector1", "default", text.token(rng, 2, 32).lower(), text.token(rng, 32, 32).lower()))
    name, kind = rng.choice(
        (
            (str(server.name), rng.choice((A, AAAA, MX, TXT, CNAME))),
            (f"{selector}._domainkey.{zone}", TXT),
            (f"_dmarc.{zone}", TXT),
            (f"_ldap._tcp.{text.hexadecimal(rng, 32, 32)}.domains._msdcs.{zone}", _SRV),
            (f"{text.hexadecimal(rng, 56, 56)}._openpgpkey.{zone}", TXT),
            (f"{reversed_address}.{rng.choice(('bl', 'list', 'zen'))}.{zone}", rng.choice((A, TXT))),
            (f"{'.'.join(text.hexadecimal(rng, 32, 32))}.bl.{zone}", A),
            (f"{reversed_address}.in-addr.arpa", _PTR),
            (f"{servers.popular(rng).name}.{zone}", A),
            (f"{text.token(rng, 7, 15, string.ascii_lowercase)}.{zone}", A),
        )
    )
    return _lookup(rng, name, kind)
