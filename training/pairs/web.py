"""Pairs of HTTP sessions: malware's check-ins and downloads, and web shells that encrypt their orders."""

from dataclasses import dataclass, replace
from random import Random
from urllib.parse import quote

from training.pairs import clients, contents, servers
from training.pairs.contents import BINARY, FORM
from training.pairs.example import Exchange, Pair, Server
from training.traffic import messages, ordinary, text


@dataclass(frozen=True)
class Visit:
    """All that is not named here follows from ``seed``, and so is the same on both sides of a pair."""

    seed: float
    client: clients.Client
    server: Server
    target: str
    body: contents.Typed = (b"", "")
    answer: contents.Typed = (b"", "text/html")
    cookie: str = ""
    referer: bool = False

    def exchange(self) -> Exchange:
        rng = Random(self.seed)
        version, status = rng.choice(("1.1",) * 12 + ("1.0",)), rng.choice((200,) * 12 + (404, 302))
        answer = _response(rng, *self.answer, status)
        port = servers.web_port(rng, self.server)
        agent, headers = self.client
        client = agent, [*headers[:-1], f"Cookie: {self.cookie}" * bool(self.cookie), headers[-1]]
        host = self.server.host_header(port)
        asked = messages.request(rng, client, host, self.target, *self.body, self.referer, version)
        return Exchange(self.server, port, asked, answer)


def _response(rng: Random, body: bytes, kind: str, status: int) -> bytes:
    whole = messages.response(rng, body, kind, status)
    if rng.random() < 0.25:
        head = f"HTTP/1.1 200 OK\r\nDate: {messages.date(rng)}\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}"
        return f"{head}\r\n\r\n".encode() + body
    return whole


def _pair(attack: Visit, ordinary: Visit) -> Pair:
    return Pair(ordinary.exchange(), attack.exchange())


def check_in(rng: Random) -> Pair:
    """Opaque data, or the victim's details, go to a doubtful server."""
    client, server = clients.headless(rng), servers.one_of(rng, servers.DOUBTFUL)
    path = contents.folder(rng) + contents.stem(rng) + rng.choice((".php", ".php", ".php", "", "/"))
    # A known site may have been broken into, or be a free host. Its own programs seldom post to a bare script.
    if is_script := path.endswith(".php"):
        server = servers.one_of(
            rng, servers.DOUBTFUL | {servers.listed: 1.5, servers.rented: 0.7, servers.popular: 0.2}
        )
    details = "id=" + contents.victim(rng, f"&{text.token(rng, 1, 3)}=")
    data = rng.choice((contents.opaque(rng), contents.opaque(rng), details.encode()))
    if data.isascii() and rng.random() < 0.3:
        query = quote(data[:200], safe="=&/").replace("%20", "+")
        target, body = f"{path}?{text.token(rng, 1, 5)}={query}", (b"", "")
    else:
        target, body = path, (data, rng.choice((FORM, FORM, BINARY)))
    orders = (
        rng.choice((b"", b"OK", contents.opaque(rng))),
        rng.choice(("text/html", "text/html", "text/plain", BINARY)),
    )
    attack = Visit(rng.random(), client, server, target, body, orders)
    plain = replace(attack, target=path, body=contents.readable(rng), answer=contents.document(rng))
    twins = (
        replace(attack, server=servers.popular(rng) if is_script else servers.one_of(rng, servers.PUBLIC)),
        replace(plain, server=servers.one_of(rng, servers.TRUSTED)),
        replace(plain, client=clients.program(rng), server=servers.one_of(rng, servers.ANY)),
        replace(attack, client=clients.program(rng), server=servers.one_of(rng, servers.TRUSTED)),
    )
    return _pair(attack, rng.choice(twins))


def download(rng: Random) -> Pair:
    """A client that hides what it is asks a doubtful server for a program or a script. Honest tools do so daily."""
    client = clients.headless(rng)
    folder = rng.choice((contents.folder(rng),) * 4 + ("/wp-content/uploads/", "/wp-includes/"))
    path = folder + contents.stem(rng)
    extension, content = rng.choice(
        (
            (rng.choice((".exe", ".exe", ".dll", ".bin", ".msi")), contents.program(rng)),
            (rng.choice((".exe", ".dll", ".bin")), contents.program(rng)),
            (rng.choice((".ps1", ".vbs", ".sh", ".txt", "")), contents.script(rng)),
        )
    )
    kind = rng.choice((BINARY, "application/x-msdownload", "text/plain"))
    attack = Visit(
        rng.random(), client, servers.one_of(rng, servers.DOUBTFUL), path + extension, answer=(content, kind)
    )
    other, file, other_kind = contents.ordinary_file(rng)
    twins = (
        replace(attack, server=servers.one_of(rng, servers.TRUSTED)),
        replace(
            attack,
            client=clients.program(rng),
            server=servers.one_of(rng, servers.ANY | {servers.unlisted: 8, servers.bare: 3}),
        ),
        replace(attack, target=f"{path}.{other}", answer=(file, other_kind), server=servers.one_of(rng, servers.ANY)),
        replace(attack, client=messages.browser(rng), referer=True, server=servers.one_of(rng, servers.ANY)),
    )
    return _pair(attack, rng.choice(twins))


def disguised_download(rng: Random) -> Pair:
    """A program, or one that is encrypted, under the name of a picture or of nothing. The site may be a known one."""
    server = servers.one_of(rng, servers.DOUBTFUL | {servers.listed: 1, servers.bare_inside: 2})
    extension, file, kind = contents.ordinary_file(rng)
    if rng.random() < 0.6:
        path, kind = f"{contents.folder(rng)}{text.token(rng, 2, 9)}", rng.choice((BINARY, BINARY, "text/html"))
    else:
        path = f"{contents.folder(rng)}{contents.stem(rng)}.{extension}"
    content = rng.choice((contents.stager(rng), contents.stager(rng), rng.randbytes(900)))
    attack = Visit(rng.random(), clients.headless(rng), server, path, answer=(content, kind))
    twins = (
        replace(attack, answer=(file, kind), server=servers.one_of(rng, servers.ANY)),
        replace(attack, answer=(rng.randbytes(900), kind), server=servers.one_of(rng, servers.PUBLIC)),
        replace(
            attack,
            answer=(rng.randbytes(900), kind),
            client=clients.program(rng),
            server=servers.one_of(rng, servers.ANY),
        ),
    )
    return _pair(attack, rng.choice(twins))


def remote_class(rng: Random) -> Pair:
    """A Java server that was told to look an object up fetches its code. Real applications come as archives."""
    client = (
        f"Java/{rng.choice(('1.8.0_181', '11.0.2', '17.0.9'))}",
        ["User-Agent: {agent}", "Host: {host}", "Accept: text/html"],
    )
    path, server = (
        contents.folder(rng) + contents.stem(rng),
        servers.one_of(rng, servers.DOUBTFUL | {servers.bare_inside: 2}),
    )
    code = b"\xca\xfe\xba\xbe\0\0\0\x34" + rng.randbytes(500), rng.choice((BINARY, "application/java-vm"))
    attack = Visit(rng.random(), client, server, f"{path}.class", answer=code)
    return _pair(attack, replace(attack, target=f"{path}.jar", answer=(b"PK\3\4" + rng.randbytes(500), BINARY)))


def poll(rng: Random) -> Pair:
    """An implant poses as a browser, and hides who it is in a cookie or in the path. It may be relayed inside."""
    server = servers.one_of(rng, servers.DOUBTFUL | {servers.impostor: 3, servers.bare_inside: 3})
    path = contents.folder(rng) + rng.choice(text.WORDS) + rng.choice(("", "", ".js", ".gif", ".php", ".html"))
    secret = text.encoded(rng, 20, 200)
    cookie = rng.choice((secret, f"{rng.choice(('session', 'SID', '_id'))}={text.encoded(rng, 60, 200)}", ""))
    target = path if cookie else "/" + text.token(rng, 30, 160, text.LETTERS_AND_DIGITS + "-_") + rng.choice(("", "/"))
    orders = rng.choice((b"", b"", rng.randbytes(rng.randint(16, 900)))), rng.choice((BINARY, "text/html"))
    attack = Visit(rng.random(), clients.posing(rng), server, target, answer=orders, cookie=cookie)
    named = "; ".join(f"{rng.choice(text.WORDS)}={text.token(rng, 4, 40)}" for _ in range(rng.randint(0, 4)))
    twins = (
        replace(
            attack,
            target=path,
            cookie=named,
            answer=contents.document(rng),
            server=servers.one_of(rng, servers.TRUSTED),
        ),
        replace(attack, server=servers.popular(rng)),
        replace(attack, client=messages.browser(rng), referer=True, server=servers.one_of(rng, servers.ANY)),
        replace(attack, client=clients.program(rng), server=servers.one_of(rng, servers.TRUSTED)),
    )
    return _pair(attack, rng.choice(twins))


def encrypted_shell(rng: Random) -> Pair:
    """One page of a web server is posted nothing but ciphertext, and answers likewise."""
    client = rng.choice((messages.browser, messages.browser, clients.posing))(rng)
    path = contents.folder(rng) + contents.stem(rng) + rng.choice((".php", ".jsp", ".jsp", ".aspx", ".ashx"))
    sealed = text.encoded(rng, 100, 6000)
    data = rng.choice(
        (sealed.encode(), rng.randbytes(len(sealed)), f"{rng.choice(text.WORDS)}={quote(sealed, '')}".encode())
    )
    server = servers.one_of(rng, {servers.bare_inside: 3, servers.inside: 1, servers.bare: 1, servers.unlisted: 1})
    body, answer = (data, rng.choice((FORM, FORM, BINARY))), (contents.opaque(rng), "text/html")
    attack = Visit(rng.random(), client, server, path, body, answer, referer=rng.random() < 0.5)
    twins = (
        replace(attack, body=contents.readable(rng), answer=(messages.page(rng), "text/html")),
        replace(attack, body=contents.readable(rng), answer=contents.document(rng)),
        replace(
            attack,
            body=(rng.randbytes(len(sealed)), BINARY),
            target=path.rpartition(".")[0],
            answer=contents.document(rng),
        ),
    )
    return _pair(attack, rng.choice(twins))


def command_output(rng: Random) -> Pair:
    """Whatever was asked, the answer is a shell's."""
    client = rng.choice((messages.browser, messages.tool, clients.posing))(rng)
    target = f"{ordinary.path(rng)}?{ordinary.form(rng)}"
    answer = contents.shell_output(rng).encode(), "text/html"
    attack = Visit(rng.random(), client, servers.one_of(rng, servers.ANY), target, answer=answer)
    return _pair(attack, replace(attack, answer=(text.words(rng, 1, 9).encode(), "text/html")))


def browsing(rng: Random) -> Exchange:
    """People go anywhere, and advertisements have long, random addresses."""
    extension, file, kind = contents.ordinary_file(rng)
    token = text.token(rng, 8, 120)
    target = rng.choice(
        (
            "/",
            ordinary.path(rng),
            f"{ordinary.path(rng)}?{ordinary.form(rng, quote(text.encoded(rng, 10, 300), ''))}",
            f"{contents.folder(rng)}{rng.choice((token, contents.stem(rng)))}.{extension}",
            f"/wp-content/{text.words(rng, 1, 3, '/')}.{rng.choice((extension, 'php'))}",
        )
    )
    body = contents.readable(rng) if rng.random() < 0.2 else (b"", "")
    server, referer = servers.one_of(rng, servers.ANY), bool(body[0]) or rng.random() < 0.7
    return Visit(rng.random(), messages.browser(rng), server, target, body, (file, kind), "", referer).exchange()


def device(rng: Random) -> Exchange:
    """Devices and scripts ask simple questions in any style, also what their own address is."""
    client = rng.choice((clients.program, clients.program, clients.headless, clients.nameless))(rng)
    server = servers.one_of(rng, servers.ANY | {servers.unlisted: 6, servers.bare: 2, servers.address_teller: 0.5})
    target = rng.choice(("/", ordinary.path(rng), f"{ordinary.path(rng)}?{ordinary.form(rng)}", "/description.xml"))
    answer = rng.choice((contents.document(rng), (b"", "text/plain"), (b"ok", "text/html")))
    return Visit(rng.random(), client, server, target, answer=answer).exchange()


def installation(rng: Random) -> Exchange:
    """Administrators' scripts fetch releases and firmware from anywhere, with any library."""
    client = rng.choice((clients.program, clients.program, clients.nameless))(rng)
    release = f"/{text.words(rng, 1, 2, '/')}/v{rng.randrange(9)}.{rng.randrange(30)}/{text.words(rng, 1, 3, '-')}"
    extension, file = rng.choice((("", b"\x7fELF\2\1\1"), (".bin", b""), (".img", b""), (".sh", b"#!/bin/sh\n")))
    content = file + (text.words(rng, 50, 99).encode() if extension == ".sh" else rng.randbytes(900))
    server = servers.one_of(rng, servers.ANY | {servers.unlisted: 8, servers.bare: 3})
    return Visit(rng.random(), client, server, release + extension, answer=(content, BINARY)).exchange()


def streaming(rng: Random) -> Exchange:
    """Players fetch pieces of a film from a cache's bare address, with a long signed token."""
    agent, headers = rng.choice((clients.program, clients.nameless, clients.posing))(rng)
    client = agent, [*headers, f"Range: bytes={rng.randrange(10**6)}-" * (rng.random() < 0.7)]
    name = f"{contents.folder(rng)}{text.token(rng, 4, 40)}.{rng.choice(('mp4', 'ts', 'm4s', 'm3u8'))}"
    target = f"{name}?{ordinary.form(rng, text.hexadecimal(rng, 20, 300))}"
    server, piece = servers.one_of(rng, servers.PUBLIC | {servers.bare: 10}), rng.randbytes(900)
    return Visit(rng.random(), client, server, target, answer=(piece, "video/mp4")).exchange()


def through_proxy(rng: Random) -> Exchange:
    server, agent = servers.one_of(rng, servers.ANY), rng.choice((messages.browser, clients.program))(rng)[0]
    authority = f"{server.name or server.address}:443"
    asked = f"CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\nUser-Agent: {agent}\r\n\r\n"
    answer = b"HTTP/1.1 200 Connection established\r\n\r\n\x16\x03\x03" + rng.randbytes(600)
    return Exchange(servers.bare_inside(rng), 3128, asked.encode(), answer)
