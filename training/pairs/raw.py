"""Pairs of sessions in programs' own protocols, in mail and FTP, and in pings."""

import json
from random import Random

from training.pairs import contents, servers
from training.pairs.example import Exchange, Pair
from training.traffic import text
from zeekml.sensors.batch import ICMP, TCP, UDP

_ANYWHERE = servers.DOUBTFUL | {servers.bare_inside: 5, servers.listed: 1}


def _port(rng: Random) -> int:
    return rng.choice((servers.odd_port(rng),) * 4 + (443, 80))


def _message(rng: Random, body: bytes) -> bytes:
    """Behind its length, or a program's own mark, or neither."""
    return rng.choice((len(body).to_bytes(4, "little"), b"%d\0" % len(body), rng.randbytes(4) + bytes(4), b"")) + body


def _ordinary_text(rng: Random) -> bytes:
    lines = (
        f"{rng.choice(text.WORDS).upper()} {text.words(rng, 0, 5)}\r\n",
        f"{text.words(rng, 2, 9, rng.choice('|,;#'))}\n",
        f"{text.computer(rng)} {text.words(rng, 1, 6)}\n",
        contents.document(rng)[0].decode(),
    )
    return rng.choice(lines).encode()


def shell(rng: Random) -> Pair:
    """A command shell on a bare socket, wherever it is."""
    greeting, order = contents.shell_greeting(rng).encode(), f"{contents.command(rng)}\n".encode()
    said, answer = rng.choice(((greeting, order), (greeting, b""), (order, contents.shell_output(rng).encode())))
    attack = Exchange(servers.one_of(rng, _ANYWHERE), _port(rng), said, answer, server_first=rng.random() < 0.4)
    twin = attack._replace(said=_ordinary_text(rng), answer=_ordinary_text(rng) if answer else b"")
    return Pair(twin._replace(server=servers.one_of(rng, servers.ANY)), attack)


def stage(rng: Random) -> Pair:
    """A program comes down a bare socket."""
    size = rng.choice((b"", rng.randbytes(3) + b"\0"))
    attack = Exchange(servers.one_of(rng, _ANYWHERE), _port(rng), size + contents.stager(rng), server_first=True)
    twin = attack._replace(said=size + contents.ordinary_file(rng)[1], server=servers.one_of(rng, servers.ANY))
    return Pair(twin, attack)


def introduction(rng: Random) -> Pair:
    """A remote-access tool tells its controller whom it has caught."""
    details = contents.victim(rng, rng.choice(("|", "|'|'|", "<|>", "\0", "#", "::")))
    said = _message(rng, details.encode(rng.choice(("ascii", "ascii", "utf-16-le"))))
    attack = Exchange(servers.one_of(rng, servers.DOUBTFUL), _port(rng), said, rng.randbytes(rng.randint(0, 20)))
    twins = (
        attack._replace(server=servers.one_of(rng, servers.TRUSTED)),
        attack._replace(said=_message(rng, _ordinary_text(rng)), server=servers.one_of(rng, servers.ANY)),
    )
    return Pair(rng.choice(twins), attack)


def own_cipher(rng: Random) -> Pair:
    """Bytes of no known protocol go to a doubtful server over TCP. Games and chat do the same with known ones."""
    said, answer = (_message(rng, rng.randbytes(rng.randint(8, 600))) for _ in range(2))
    server = servers.one_of(rng, {servers.dynamic: 4, servers.bare: 2, servers.throwaway: 1, servers.generated: 1})
    attack = Exchange(server, _port(rng), said, rng.choice((answer, b"")), server_first=rng.random() < 0.15)
    twins = (
        attack._replace(server=servers.one_of(rng, servers.TRUSTED)),
        attack._replace(server=servers.one_of(rng, servers.TRUSTED | {servers.unlisted: 3})),
        attack._replace(server=servers.one_of(rng, {servers.bare: 3, servers.popular: 1}), protocol=UDP),
    )
    return Pair(rng.choice(twins) if server.name else attack, attack)


def everyday(rng: Random) -> Exchange:
    """Games, chat, file sharing and devices speak their own protocols, often to bare addresses."""

    def fields() -> bytes:
        kinds = rng.randbytes(rng.randint(1, 200)), bytes(rng.randint(1, 60)), rng.randbytes(2), _ordinary_text(rng)
        return _message(rng, b"".join(rng.choices(kinds, k=rng.randint(1, 6))))

    server = servers.one_of(rng, servers.ANY | {servers.bare: 12, servers.unlisted: 4, servers.dynamic: 0})
    said = fields()
    answer = rng.choice((b"", fields(), said[:8] + fields()))
    return Exchange(server, _port(rng), said, answer, rng.choice((TCP, TCP, UDP)), rng.random() < 0.15)


def mining(rng: Random) -> Pair:
    def call(method: str, params: object) -> bytes:
        return json.dumps({"id": 1, "method": method, "params": params}).encode() + b"\n"

    wallet = text.token(rng, 30, 95)
    said = rng.choice((call("mining.subscribe", [wallet]), call("login", {"login": wallet, "pass": "x", "agent": "m"})))
    server = servers.one_of(rng, servers.DOUBTFUL | servers.PUBLIC)
    attack = Exchange(server, _port(rng), said, contents.document(rng)[0])
    twin = attack._replace(said=call(text.words(rng, 1, 2, "."), [wallet]), server=servers.one_of(rng, servers.ANY))
    return Pair(twin, attack)


def chat(rng: Random) -> Pair:
    """IRC with a doubtful server, on a port that is not IRC's."""
    nick = text.token(rng, 3, 10)
    said, answer = f"NICK {nick}\r\nUSER {nick} 0 * :{nick}\r\n".encode(), b":irc NOTICE AUTH :Looking up\r\n"
    attack = Exchange(servers.one_of(rng, servers.DOUBTFUL), _port(rng), said, answer)
    return Pair(attack._replace(server=servers.one_of(rng, servers.ANY), port=6667), attack)


def loot(rng: Random) -> Pair:
    """A stealer finds out its victim's address, and then mails or uploads to a little-known server."""
    port, banner, answer = rng.choice(
        ((587, b"220 ESMTP\r\n", b"EHLO pc\r\n"), (21, b"220 Welcome\r\n", b"USER a\r\n"))
    )
    server = servers.one_of(rng, {servers.unlisted: 3, servers.throwaway: 1, servers.listed: 1, servers.bare: 0.5})
    attack = Exchange(server, port, banner, answer, TCP, server_first=True, asked_own_address=True)
    twins = attack._replace(asked_own_address=False), attack._replace(server=servers.popular(rng))
    return Pair(rng.choice(twins), attack)


def ping_cargo(rng: Random) -> Pair:
    """A ping carries a shell, a packet, or text that its reply does not repeat."""
    packet = b"\x45\0\0\x54" + rng.randbytes(2) + b"\x40\0\x40\x06" + rng.randbytes(rng.randint(40, 700))
    words = text.words(rng, 10, 80).encode()
    said, answer = rng.choice(
        ((contents.shell_greeting(rng).encode(), b"whoami\n"), (packet, packet), (words, words), (words, words[::-1]))
    )
    server = servers.one_of(rng, {servers.bare: 2, servers.bare_inside: 1})
    size = len(said)
    filler = rng.choice(
        (
            (b"abcdefghijklmnopqrstuvw" * 40)[:size],
            (rng.randbytes(16) + bytes(range(16, 256)) * 4)[:size],
            bytes(size),
            (text.token(rng, 8, 60).encode() * 100)[:size],
            rng.randbytes(size),
            f"{text.words(rng, 2, 7)} monitor".encode()[:60],
        )
    )
    return Pair(Exchange(server, 0, filler, filler, ICMP), Exchange(server, 0, said, answer, ICMP))
