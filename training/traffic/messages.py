"""HTTP and DNS messages, in the styles of common clients and servers."""

import struct
import time
from random import Random

from training.traffic import text

A, CNAME, NULL, MX, TXT, AAAA = 1, 5, 10, 15, 16, 28

SERVERS = (
    "nginx", "nginx/1.18.0 (Ubuntu)", "nginx/1.10.3", "Apache", "Apache/2.4.41 (Ubuntu)", "Apache/2.2.15 (CentOS)",
    "Microsoft-IIS/7.5", "Microsoft-IIS/10.0", "cloudflare", "LiteSpeed", "openresty", "AmazonS3", "Jetty(9.4.z)",
    "Apache-Coyote/1.1", "lighttpd/1.4.55", "gunicorn", "Apache/2.4.39 (Win64) OpenSSL/1.1.1b PHP/7.3.4",
)  # fmt: skip
LANGUAGES = ("en-US", "en-US", "en-us", "en-GB", "de-DE", "zh-CN", "fr-FR", "pt-BR")
_STATUS = {
    200: "OK",
    204: "No Content",
    302: "Found",
    304: "Not Modified",
    403: "Forbidden",
    404: "Not Found",
    500: "Internal Server Error",
}


def windows(rng: Random) -> str:
    return "Windows NT " + rng.choice(("5.1", "6.1", "6.1; WOW64", "6.3; WOW64", "10.0; Win64; x64", "10.0; WOW64"))


def old_explorer(rng: Random) -> str:
    extras = (
        "SLCC2",
        ".NET CLR 2.0.50727",
        ".NET CLR 3.5.30729",
        ".NET CLR 3.0.30729",
        "Media Center PC 6.0",
        ".NET4.0C",
        ".NET4.0E",
    )
    parts = [
        f"MSIE {rng.choice((6, 7, 7, 8))}.0",
        windows(rng),
        f"Trident/{rng.choice((4, 7))}.0",
        *extras[rng.randint(0, 7) :],
    ]
    return f"Mozilla/4.0 (compatible; {'; '.join(parts)})"


def browser(rng: Random) -> tuple[str, list[str]]:
    """A user agent, and the headers that this browser sends in its order, with {host} and {agent} left open."""
    system = rng.choice((windows(rng), windows(rng), "X11; Linux x86_64", "Macintosh; Intel Mac OS X 10_15_7"))
    version = rng.randint(30, 135)
    language = rng.choice(LANGUAGES)
    page = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
    style = rng.randrange(3)
    if style == 0:
        agent = (
            f"Mozilla/5.0 ({system}) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{version}"
            f".0.{rng.randint(1000, 6999)}.{rng.randrange(200)} Safari/537.36"
        )
        upgrade = ["Upgrade-Insecure-Requests: 1"] * rng.randint(0, 1)
        accept = (
            page if upgrade else rng.choice(("*/*", "image/webp,image/apng,image/*,*/*;q=0.8", "text/css,*/*;q=0.1"))
        )
        return agent, [
            "Host: {host}",
            "Connection: keep-alive",
            *upgrade,
            "User-Agent: {agent}",
            f"Accept: {accept}",
            "{referer}",
            "Accept-Encoding: gzip, deflate",
            f"Accept-Language: {language},en;q=0.9",
        ]
    if style == 1:
        agent = f"Mozilla/5.0 ({system}; rv:{version}.0) Gecko/20100101 Firefox/{version}.0"
        return agent, [
            "Host: {host}",
            "User-Agent: {agent}",
            f"Accept: {rng.choice((page, '*/*'))}",
            f"Accept-Language: {language},en;q=0.5",
            "Accept-Encoding: gzip, deflate",
            "{referer}",
            "Connection: keep-alive",
        ]
    agent = rng.choice((f"Mozilla/5.0 ({windows(rng)}; Trident/7.0; rv:11.0) like Gecko", old_explorer(rng)))
    accept = rng.choice(
        (
            "text/html, application/xhtml+xml, */*",
            "*/*",
            "text/css, */*",
            "image/png, image/svg+xml, image/*;q=0.8, */*;q=0.5",
        )
    )
    return agent, [
        f"Accept: {accept}",
        "{referer}",
        f"Accept-Language: {language}",
        "User-Agent: {agent}",
        "Accept-Encoding: gzip, deflate",
        "Host: {host}",
        "Connection: Keep-Alive",
    ]


def tool(rng: Random) -> tuple[str, list[str]]:
    """The same for command-line clients and libraries."""
    minor = f"{rng.randint(1, 30)}.{rng.randrange(4)}"
    agent, rest = rng.choice((
        (f"curl/{rng.choice((7, 8))}.{minor}", ["Accept: */*"]),
        (f"Wget/1.{minor}", ["Accept: */*", "Accept-Encoding: identity", "Connection: Keep-Alive"]),
        (f"python-requests/2.{minor}", ["Accept-Encoding: gzip, deflate", "Accept: */*", "Connection: keep-alive"]),
        ("Go-http-client/1.1", ["Accept-Encoding: gzip"]),
        (f"okhttp/4.{minor}", ["Connection: Keep-Alive", "Accept-Encoding: gzip"]),
        (f"Apache-HttpClient/4.{minor} (Java/17.0.2)", ["Connection: Keep-Alive", "Accept-Encoding: gzip,deflate"]),
        (f"axios/1.{minor}", ["Accept: application/json, text/plain, */*", "Connection: close"]),
    ))  # fmt: skip
    return agent, ["Host: {host}", "User-Agent: {agent}", *rest]


def request(
    rng: Random,
    client: tuple[str, list[str]],
    host: str,
    target: str,
    body: bytes = b"",
    content_type: str = "application/x-www-form-urlencoded",
    referer: bool = False,
    version: str = "1.1",
) -> bytes:
    agent, template = client
    came_from = f"Referer: http://{host}/{text.words(rng, 0, 2, '/')}" if referer else ""
    lines = [
        line.replace("{host}", host).replace("{agent}", agent).replace("{referer}", came_from) for line in template
    ]
    if body:
        lines.insert(rng.randint(1, len(lines)), f"Content-Length: {len(body)}")
        lines.insert(rng.randint(1, len(lines)), f"Content-Type: {content_type}")
    if referer and rng.random() < 0.5:
        name = rng.choice(("PHPSESSID", "JSESSIONID", "session", "_ga", "sid"))
        lines.append(f"Cookie: {name}={text.token(rng, 16, 32)}")
    head = [f"{'POST' if body else 'GET'} {target} HTTP/{version}", *filter(None, lines), "", ""]
    return "\r\n".join(head).encode("latin-1") + body


def date(rng: Random) -> str:
    return time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(rng.randint(1_100_000_000, 1_900_000_000)))


def response(rng: Random, body: bytes, content_type: str = "text/html", status: int = 200) -> bytes:
    lines = [f"Date: {date(rng)}", f"Server: {rng.choice(SERVERS)}"][:: rng.choice((1, -1))]
    optional = (
        f"Last-Modified: {date(rng)}", f'ETag: "{text.hexadecimal(rng, 8, 20)}"', "Accept-Ranges: bytes",
        f"Cache-Control: max-age={rng.choice((0, 600, 86400))}", "Vary: Accept-Encoding",
        f"X-Powered-By: PHP/{rng.randint(5, 8)}.{rng.randrange(5)}.{rng.randrange(40)}",
    )  # fmt: skip
    lines += rng.sample(optional, rng.randint(0, 3))
    lines += [
        f"Content-Type: {content_type}",
        f"Content-Length: {len(body)}",
        f"Connection: {rng.choice(('close', 'keep-alive'))}",
    ]
    return "\r\n".join([f"HTTP/1.1 {status} {_STATUS[status]}", *lines, "", ""]).encode() + body


def page(rng: Random) -> bytes:
    return (
        f"<!DOCTYPE html>\n<html><head><title>{text.words(rng, 1, 4)}</title></head>\n"
        f"<body><p>{text.words(rng, 5, 700)}</p></body></html>"
    ).encode()


def dns_name(name: str) -> bytes:
    return b"".join(bytes([len(label)]) + label for label in name.encode("latin-1").split(b".")) + b"\0"


def lookup(rng: Random, name: str, kind: int = A, answers: list[bytes] | None = None) -> list[tuple[int, bytes]]:
    """A query and its answer; without ``answers`` the name does not exist."""
    identifier, question = rng.randbytes(2), dns_name(name) + struct.pack("!HH", kind, 1)
    edns = b"\0\0\x29" + rng.choice((b"\x04\xd0", b"\x10\x00", b"\x02\x00")) + bytes(6) if rng.random() < 0.3 else b""
    lifetime = rng.choice((1, 30, 60, 300, 3600, rng.randrange(20_000)))
    records = [b"\xc0\x0c" + struct.pack("!HHIH", kind, 1, lifetime, len(data)) + data for data in answers or []]
    authority = b""
    if answers is None and rng.random() < 0.7:
        start = dns_name(f"ns1.{text.domain(rng)}") + dns_name(f"hostmaster.{text.domain(rng)}") + rng.randbytes(4)
        data = start + struct.pack("!4I", 1800, 900, 604800, 86400)
        authority = dns_name(name.rpartition(".")[2]) + struct.pack("!HHIH", 6, 1, 900, len(data)) + data
    query = identifier + struct.pack("!5H", 0x0100, 1, 0, 0, bool(edns)) + question + edns
    header = struct.pack("!5H", 0x8180 + 3 * (answers is None), 1, len(records), bool(authority), bool(edns))
    return [(0, query), (1, identifier + header + question + b"".join(records) + authority + edns)]
