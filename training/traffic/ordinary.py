"""Ordinary connections that the public captures are short of, above all Windows and machine HTTP."""

import json
from random import Random
from urllib.parse import quote_plus

from training.traffic import messages, text
from training.traffic.messages import browser, request, response, tool
from training.traffic.sessions import Generator, Session
from zeekml.sensors.batch import ICMP, UDP

_ASSETS = {
    "png": ("image/png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"),
    "jpg": ("image/jpeg", b"\xff\xd8\xff\xe0\0\x10JFIF\0\x01"),
    "gif": ("image/gif", b"GIF89a"),
    "css": ("text/css", b"\x1f\x8b\x08\0\0\0\0\0"),
    "js": ("application/javascript", b"\x1f\x8b\x08\0\0\0\0\0"),
    "pdf": ("application/pdf", b"%PDF-1.5\n"),
}


def site(rng: Random) -> tuple[str, int]:
    """The Host header and port of a public or an internal web server."""
    if rng.random() < 0.6:
        return text.host_name(rng), 80
    host, port = (
        rng.choice((text.private_address(rng), text.private_address(rng), "localhost")),
        rng.choice((80, 80, 8080, 8000, 3000, 8081)),
    )
    return host + f":{port}" * (port != 80), port


def path(rng: Random) -> str:
    return (
        "/"
        + text.words(rng, 1, 3, "/")
        + rng.choice(("", "", "/", ".html", ".php", ".php", ".aspx", ".jsp", ".action"))
    )


def form(rng: Random, last_value: str | None = None) -> str:
    def value() -> str:
        return rng.choice(
            (str(rng.randrange(5000)), quote_plus(text.words(rng, 1, 3)), text.hexadecimal(rng, 8, 32), "true", "en")
        )

    names = rng.sample(
        ("id", "q", "page", "name", "user", "file", "lang", "action", "cat", "url", *text.WORDS[::9]), rng.randint(1, 4)
    )
    return "&".join(f"{name}={last_value if last_value and name == names[-1] else value()}" for name in names)


def browsing(rng: Random) -> Session:
    (host, port), client, turns = site(rng), browser(rng), []
    for _ in range(rng.randint(1, 3)):
        if rng.random() < 0.5:
            extension, (kind, magic) = rng.choice(list(_ASSETS.items()))
            asked = request(rng, client, host, f"/{text.words(rng, 1, 4, '/')}.{extension}", referer=True)
            answer = response(rng, magic + rng.randbytes(rng.randint(40, 6000)), kind)
        else:
            body = form(rng).encode() if rng.random() < 0.25 else b""
            target = rng.choice(("/", path(rng), f"{path(rng)}?{form(rng)}"))
            asked = request(rng, client, host, target, body, referer=bool(body) or rng.random() < 0.7)
            answer = response(rng, messages.page(rng), status=rng.choice((200,) * 8 + (302, 404)))
        turns += [(0, asked), (1, answer)]
    return Session(port, turns)


def api_call(rng: Random) -> Session:
    def document() -> bytes:
        fields = {
            rng.choice(text.WORDS): rng.choice((rng.randrange(999), text.words(rng, 1, 3), True))
            for _ in range(rng.randint(1, 20))
        }
        return json.dumps(fields).encode()

    host, port = site(rng)
    target = rng.choice(
        (
            "/",
            "/healthz",
            "/metrics",
            "/index.html",
            f"/api/v{rng.randint(1, 3)}/{text.words(rng, 1, 2, '/')}",
            f"{path(rng)}?{form(rng)}",
        )
    )
    asked = request(rng, tool(rng), host, target, document() if rng.random() < 0.3 else b"", "application/json")
    answer = response(rng, document(), "application/json") if rng.random() < 0.6 else response(rng, messages.page(rng))
    return Session(port, [(0, asked), (1, answer)])


def system_service(rng: Random) -> Session:
    """Certificate checks, updates and connectivity probes."""
    crypto = (
        f"Microsoft-CryptoAPI/{rng.choice(('6.1', '6.3', '10.0'))}",
        ["Connection: Keep-Alive", "Accept: */*", "User-Agent: {agent}", "Host: {host}"],
    )
    probe = "Microsoft NCSI", ["Connection: Close", "User-Agent: {agent}", "Host: {host}"]
    update = (
        rng.choice(("Microsoft BITS/7.8", "Microsoft-Delivery-Optimization/10.0", "Windows-Update-Agent")),
        [
            "Connection: Keep-Alive",
            "Accept: */*",
            f"Range: bytes=0-{rng.randrange(99999)}",
            "User-Agent: {agent}",
            "Host: {host}",
        ],
    )
    apt = (
        "Debian APT-HTTP/1.3 (2.6.1)",
        ["Host: {host}", "Cache-Control: max-age=0", "Accept: text/*", "User-Agent: {agent}"],
    )
    signed = b"\x30\x82" + rng.randbytes(rng.randint(400, 1800))
    client, host, target, kind, body = rng.choice(
        (
            (
                crypto,
                f"ocsp.{text.domain(rng)}",
                "/MFEwTzBNMEswSTAJBgUrDgMCGgUABB" + quote_plus(text.encoded(rng, 60, 60)),
                "application/ocsp-response",
                signed,
            ),
            (crypto, f"crl.{text.domain(rng)}", f"/{text.words(rng, 1, 3, '/')}.crl", "application/pkix-crl", signed),
            (probe, "www.msftconnecttest.com", "/connecttest.txt", "text/plain", b"Microsoft Connect Test"),
            (
                update,
                f"download.{text.domain(rng)}",
                f"/{text.words(rng, 2, 4, '/')}/{text.hexadecimal(rng, 32, 40)}.cab",
                "application/octet-stream",
                b"MSCF" + rng.randbytes(4000),
            ),
            (
                apt,
                f"deb.{text.domain(rng)}",
                f"/debian/dists/{rng.choice(text.WORDS)}/InRelease",
                "text/plain",
                b"-----BEGIN PGP SIGNED MESSAGE-----\n" + text.words(rng, 50, 400).encode(),
            ),
        )
    )
    return Session(80, [(0, request(rng, client, host, target)), (1, response(rng, body, kind))])


def telemetry(rng: Random) -> Session:
    """Devices and apps that call home with opaque data, through HTTP libraries of their own."""
    host, port = site(rng) if rng.random() < 0.7 else (text.private_address(rng), rng.randint(1025, 50000))
    agent = rng.choice(
        (
            f"{text.words(rng, 1, 2, '').title()}/{rng.randrange(9)}.{rng.randrange(30)}",
            f"Dalvik/2.1.0 (Linux; U; Android {rng.randint(5, 14)})",
            "Linux/3.4 UPnP/1.0",
        )
    )
    extras = (
        "User-Agent: {agent}",
        "Accept: */*",
        "Connection: close",
        "Accept-Encoding: gzip",
        f"Authorization: Basic {text.encoded(rng, 8, 20)}",
    )
    template = ["Host: {host}", *rng.sample(extras, rng.randint(0, 3))]
    opaque = rng.choice((quote_plus(text.encoded(rng, 20, 250)), text.hexadecimal(rng, 12, 120)))
    target = f"/{text.words(rng, 1, 3, '/')}{rng.choice(('', '', '.cgi', '.xml'))}"
    tag = rng.choice(text.WORDS)
    body = rng.choice(
        (b"", b"", form(rng, opaque).encode(), f'<?xml version="1.0"?><{tag}>{opaque[:30]}</{tag}>'.encode())
    )
    asked = request(rng, (agent, template), host, target if body else f"{target}?{form(rng, opaque)}", body)
    answer = rng.choice((b"", b"ok", b'{"code":0}', text.encoded(rng, 10, 200).encode()))
    return Session(
        port, [(0, asked), (1, response(rng, answer, rng.choice(("text/plain", "application/json", "text/html"))))]
    )


def name_lookup(rng: Random) -> Session:
    name = text.host_name(rng)
    if rng.random() < 0.2:
        name = rng.choice(
            (
                f"d{text.token(rng, 12, 13).lower()}.cloudfront.net",
                f"{text.hexadecimal(rng, 8, 32)}.{name}",
                f"{text.words(rng, 2, 4, '-')}-{rng.randrange(10**9)}.us-east-1.elb.amazonaws.com",
            )
        )
    kind, size = rng.choice(((messages.A, 4), (messages.A, 4), (messages.AAAA, 16)))
    answers = [rng.randbytes(size) for _ in range(rng.choice((1, 1, 2, 4)))] if rng.random() < 0.9 else None
    return Session(53, messages.lookup(rng, name, kind, answers), UDP)


def ping(rng: Random) -> Session:
    payload = rng.choice(
        (
            b"abcdefghijklmnopqrstuvwabcdefghi",
            rng.randbytes(8) + bytes(range(8, rng.choice((56, 56, 120, 250)))),
            bytes(rng.choice((8, 32, 64, 1000))),
        )
    )
    return Session(0, [(0, payload), (1, payload)] * rng.randint(1, 4), ICMP)


GENERATORS: tuple[Generator, ...] = (
    browsing,
    browsing,
    browsing,
    api_call,
    system_service,
    telemetry,
    telemetry,
    name_lookup,
    name_lookup,
    ping,
)
