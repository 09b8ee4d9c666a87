"""Facts about an HTTP request. None says which browser or system sent it, or how old that is."""

import re
from functools import lru_cache

from zeekml.features.facts.base import Facts
from zeekml.features.facts.shapes import plain, printable_share, switches, victim_details
from zeekml.features.name_lists import name_lists
from zeekml.features.protocols.http import Message, declared_length

_BROWSER = re.compile(rb"Mozilla/[45]\.0 \([^()]{8}")
_ENGINE = re.compile(rb"MSIE \d+\.0; Windows|Gecko|AppleWebKit/")
_PRODUCT = re.compile(rb"[A-Za-z](?:/v?\d|[ -]v?\d+\.\d+\.)|^[\w.+-]+[ -]v?\d+\.\d")
_SCRIPTING = re.compile(rb"WinHttpRequest|PowerShell|CertUtil|AutoIt|NSIS|Indy Library|Synapse", re.IGNORECASE)
_TOKEN = re.compile(rb"[A-Za-z0-9+_=%-]{3,}")
_FORM = re.compile(rb"[\w.%\[\]$:+-]{1,60}=")
_ENCODED = re.compile(rb"(?:[\w.-]{1,30}=)?(?:[A-Za-z0-9+/=_-]|%2[BFbf]|%3[Dd]){32,}\s*")
_NAMED_COOKIE = re.compile(rb"[\w.$%~\[\]-]{1,40}=(?!=|$)")

_SERVER_SCRIPTS = frozenset(b"php php5 phtml asp aspx ashx jsp jspx".split())
_PROGRAMS = frozenset(b"exe dll scr msi bin elf ps1 vbs hta bat cmd sh jar class x86 arm arm7 mips mpsl".split())
_ASSETS = frozenset(b"png jpg jpeg gif ico svg webp bmp css js woff woff2 ttf".split())
_PAGES = frozenset(b"html htm".split())
_USUAL_FILES = frozenset(b"crl crt cer der p7c cab xml json deb rpm gz xz bz2 m3u8 ts mp4 mp3 m4s cgi".split())
_BROWSERS_OWN = (b"referer", b"origin", b"upgrade-insecure-requests", b"sec-fetch-mode", b"dnt", b"x-requested-with")
_CONDITIONS = (b"if-modified-since", b"if-none-match", b"range", b"if-range")


class HeaderFacts(Facts, frozen=True):
    whole_head: bool = False
    """If not, the headers that seem to be missing are unknown, and count as there."""
    headers: int = 0
    host_first: bool = False
    host_missing: bool = False
    agent_missing: bool = False
    agent_browser: bool = False
    agent_false_browser: bool = False
    """It begins like a browser's, but no browser writes it so."""
    agent_product: bool = False
    """A program's name and version."""
    agent_scripting: bool = False
    """What Windows' script hosts and installers' kits send."""
    agent_oddness: float = 0
    accept_missing: bool = False
    accept_anything: bool = False
    language_missing: bool = False
    encoding_missing: bool = False
    browser_without_language: bool = False
    browsers_own: int = 0
    """How many of Referer, Origin and the like."""
    no_cache: bool = False
    conditional: bool = False
    closes: bool = False
    expects: bool = False
    authorizes: bool = False
    own_headers: int = 0
    """Those that begin with X-, and SOAPAction."""


class TargetFacts(Facts, frozen=True):
    post: bool = False
    other_method: bool = False
    connect: bool = False
    old_version: bool = False
    host_is_address: bool = False
    path_length: int = 0
    path_depth: int = 0
    server_script: bool = False
    program_file: bool = False
    asset_file: bool = False
    page_file: bool = False
    usual_file: bool = False
    no_extension: bool = False
    blog_folder: bool = False
    """Below wp-content or the like, where broken-into sites keep what they were given."""
    path_oddness: float = 0
    path_switches: float = 0
    """Per character of the part that has most."""
    parameters: int = 0
    longest_token: int = 0


class CookieFacts(Facts, frozen=True):
    cookie_length: int = 0
    cookie_nameless: bool = False
    cookie_lone_token: int = 0
    """The length of a cookie that is alone, and all of one encoding."""


class BodyFacts(Facts, frozen=True):
    body_length: int = 0
    body_binary: bool = False
    body_encoded: bool = False
    body_structured: bool = False
    """JSON or XML."""
    body_multipart: bool = False
    body_mislabelled: bool = False
    """It is said to be a form or text, and is not."""
    victim_details: int = 0
    """In the body or the query."""


_NO_BODY = BodyFacts()


def header_facts(request: Message) -> HeaderFacts:
    headers = request.headers
    caching = headers.get(b"cache-control", b"") + headers.get(b"pragma", b"")
    closes = headers.get(b"connection", b"").lower() == b"close"
    anything = headers.get(b"accept") == b"*/*"
    return _header_facts(
        tuple(headers), headers.get(b"user-agent"), anything, b"no-cache" in caching, closes, request.whole
    )


@lru_cache(1 << 12)
def _header_facts(
    names: tuple[bytes, ...], agent: bytes | None, anything: bool, no_cache: bool, closes: bool, whole: bool
) -> HeaderFacts:
    # What a proxy adds says nothing about the client.
    names = tuple(name for name in names if not name.startswith((b"x-forwarded-", b"via", b"x-real-ip", b"forwarded")))

    def lacks(name: bytes) -> bool:
        return whole and name not in names

    agent = (agent or b"")[:400]
    claims_browser = agent.lstrip(b"\"'").lower().startswith(b"mozilla")
    is_scripting = bool(_SCRIPTING.search(agent))
    is_browser = bool(_BROWSER.match(agent) and _ENGINE.search(agent)) and agent.count(b"(") == agent.count(b")")
    is_product = not is_browser and not is_scripting and bool(_PRODUCT.search(agent, 9 * claims_browser))
    is_product &= not (claims_browser and _ENGINE.search(agent))
    claims_browser &= not is_product
    return HeaderFacts(
        whole_head=whole,
        headers=len(names) if whole else max(len(names), 8),
        host_first=names[:1] == (b"host",),
        host_missing=lacks(b"host"),
        agent_missing=whole and not agent,
        agent_browser=is_browser,
        agent_false_browser=claims_browser and not is_browser and not is_scripting,
        agent_product=is_product,
        agent_scripting=is_scripting,
        agent_oddness=0 if claims_browser or is_product else name_lists().oddness(agent[:40]),
        accept_missing=lacks(b"accept"),
        accept_anything=anything,
        language_missing=lacks(b"accept-language"),
        encoding_missing=lacks(b"accept-encoding"),
        browser_without_language=claims_browser and lacks(b"accept-language"),
        browsers_own=sum(name in names for name in _BROWSERS_OWN),
        no_cache=no_cache,
        conditional=any(name in names for name in _CONDITIONS),
        closes=closes,
        expects=b"expect" in names,
        authorizes=b"authorization" in names,
        own_headers=sum(name.startswith((b"x-", b"soapaction")) for name in names),
    )


@lru_cache(1 << 11)
def target_facts(request_line: bytes, host_is_address: bool) -> TargetFacts:
    method, target = _method_and_target(request_line)
    if method == b"CONNECT":
        return TargetFacts(connect=True, host_is_address=host_is_address)
    path, _, query = target.partition(b"?")
    _, dot, extension = path.rpartition(b"/")[2].rpartition(b".")
    extension = extension.lower() if dot else b""
    parts = [part[:200] for part in path.removesuffix(b"." + extension).split(b"/")[-4:] if len(part) > 2]
    oddness, switching = zip(*map(_spelling, parts or [b""]), strict=True)
    return TargetFacts(
        post=method == b"POST",
        other_method=method != b"POST" and method != b"GET",
        old_version=request_line.partition(b" ")[2].endswith(b"HTTP/1.0"),
        host_is_address=host_is_address,
        path_length=len(path),
        path_depth=path.count(b"/"),
        server_script=extension in _SERVER_SCRIPTS,
        program_file=extension in _PROGRAMS,
        asset_file=extension in _ASSETS,
        page_file=extension in _PAGES,
        usual_file=extension in _USUAL_FILES,
        no_extension=not dot and len(path) > 1,
        blog_folder=b"/wp-" in path and extension not in _ASSETS,
        path_oddness=max(oddness),
        path_switches=max(switching),
        parameters=query.count(b"&") + bool(query),
        longest_token=max(map(len, _TOKEN.findall(target)), default=0),
    )


def _method_and_target(request_line: bytes) -> tuple[bytes, bytes]:
    """The target begins with its path, even in a request to a proxy."""
    method, _, rest = request_line.partition(b" ")
    target = rest.rpartition(b" HTTP/")[0] or rest
    return method, target if target.startswith(b"/") else b"/" + target.partition(b"//")[2].partition(b"/")[2]


def cookie_facts(cookie: bytes) -> CookieFacts:
    return CookieFacts(
        cookie_length=len(cookie),
        cookie_nameless=len(cookie) > 16 and not _NAMED_COOKIE.match(cookie),
        cookie_lone_token=len(cookie) if _ENCODED.fullmatch(cookie) else 0,
    )


def body_facts(request: Message) -> BodyFacts:
    query, body = _method_and_target(request.first_line)[1].partition(b"?")[2], request.body[:512]
    declared = declared_length(request.headers)
    kind = request.headers.get(b"content-type", b"").lower()
    if not (query or body or declared or kind):
        return _NO_BODY
    is_multipart = kind.startswith(b"multipart/")
    is_binary = bool(body) and not is_multipart and printable_share(body) < 0.9
    is_structured = body.lstrip()[:1] in (b"{", b"[", b"<") and not is_binary
    is_form = b"urlencoded" in kind
    return BodyFacts(
        body_length=len(body) if declared is None else declared,
        body_binary=is_binary,
        body_encoded=bool(_ENCODED.fullmatch(body.rpartition(b"%")[0] if b"%" in body[-2:] else body)),
        body_structured=is_structured,
        body_multipart=is_multipart,
        body_mislabelled=(is_binary and (is_form or kind.startswith(b"text/") or b"json" in kind))
        or (is_form and len(body) > 60 and not is_structured and not _FORM.match(body)),
        victim_details=victim_details(plain(query + b" " + body).replace("%20", " ")) if query or body else 0,
    )


@lru_cache(1 << 14)
def _spelling(part: bytes) -> tuple[float, float]:
    return name_lists().oddness(part[:24]), round(switches(part) / max(len(part), 1), 2)
