"""Servers of each standing. Their names come from public lists, or are made like those."""

import string
from collections.abc import Callable
from random import Random

from training.defaults.names import entries
from training.pairs.example import Server
from training.traffic import text

Maker = Callable[[Random], Server]

_DYNAMIC = ("duckdns.org", "ddns.net", "hopto.org", "no-ip.biz", "zapto.org", "sytes.net", "dyndns.org", "linkpc.net")
_CHEAP = ("top", "xyz", "ru", "biz", "info", "pw", "su", "cc", "tk", "cn", "site", "online", "shop", "com", "net")


def popular(rng: Random) -> Server:
    return Server(text.address(rng), rng.choice(entries("cisco_top20k")))


def listed(rng: Random) -> Server:
    return Server(text.address(rng), rng.choice(entries("google-chrome-crux-1million")))


def unlisted(rng: Random) -> Server:
    """The front of one real name and the back of another: a small firm's, or a site that was broken into."""
    front, back = (str(listed(rng).name).removeprefix("www.") for _ in range(2))
    ending = back.partition(".")[2] if back.count(".") == 1 else "com"
    label = front.partition(".")[0][: rng.randint(4, 9)] + back.partition(".")[0][-rng.randint(3, 7) :]
    return Server(text.address(rng), f"{rng.choice(('', '', 'www.', 'api.', 'mail.', 'app.'))}{label}.{ending}")


def rented(rng: Random) -> Server:
    provider = rng.choice(("cloudfront.net", "s3.amazonaws.com", "azurewebsites.net", "herokuapp.com", "akamaihd.net"))
    return Server(
        text.address(rng), f"{rng.choice((text.token(rng, 6, 14).lower(), text.words(rng, 1, 3, '-')))}.{provider}"
    )


def throwaway(rng: Random) -> Server:
    label = str(unlisted(rng).name).split(".")[-2] + text.token(rng, 0, 2, string.digits)
    return Server(text.address(rng), f"{label}.{rng.choice(_CHEAP)}")


def generated(rng: Random) -> Server:
    return Server(text.address(rng), text.generated_domain(rng))


def dynamic(rng: Random) -> Server:
    label = str(throwaway(rng).name).partition(".")[0]
    return Server(text.address(rng), f"{label}.{rng.choice(_DYNAMIC)}")


def bare(rng: Random) -> Server:
    return Server(text.address(rng), None)


def inside(rng: Random) -> Server:
    site = rng.choice((".corp", ".local", "", f".{str(unlisted(rng).name).partition('.')[2]}", f".{text.domain(rng)}"))
    return Server(text.private_address(rng), rng.choice(text.WORDS) + site, inside=True)


def bare_inside(rng: Random) -> Server:
    return Server(text.private_address(rng), None, inside=True)


def impostor(rng: Random) -> Server:
    """It goes by a popular name that does not lead to it."""
    return bare_inside(rng)._replace(name=popular(rng).name, resolves=False)


def address_teller(rng: Random) -> Server:
    return Server(text.address(rng), rng.choice(entries("whats-my-ip")))


def one_of(rng: Random, weights: dict[Maker, float]) -> Server:
    return rng.choices(list(weights), list(weights.values()))[0](rng)


TRUSTED: dict[Maker, float] = {popular: 5, listed: 2, rented: 0.7, inside: 1.5, bare_inside: 2}
PUBLIC: dict[Maker, float] = {popular: 5, listed: 2}
DOUBTFUL: dict[Maker, float] = {bare: 4, unlisted: 2, throwaway: 2, generated: 1, dynamic: 1}
ANY: dict[Maker, float] = {**TRUSTED, unlisted: 2, bare: 0.7, throwaway: 0.3, dynamic: 0.1}


def odd_port(rng: Random) -> int:
    return rng.choice((4444, 8080, 8443, rng.randint(1025, 9999), rng.randint(1025, 9999), rng.randint(10_000, 65_000)))


def web_port(rng: Random, server: Server) -> int:
    has_odd_port = rng.random() < (0.35 if server.inside or not server.name else 0.05)
    return rng.choice((8080, 8000, 443, odd_port(rng))) if has_odd_port else 80
