"""Random names, addresses and tokens."""

import base64
import string
from random import Random

WORDS = """account admin album analytics app archive article assets auth bank basket blog board book box calendar
camera cart catalog center chart check city class client cloud club code college comment common company config connect
contact content course daily dashboard data default design detail device digital direct docs download east edge editor
energy event express family feed file finance food forum front game garden global green group guide health help
history home hotel image index info item job journal lab learn library life line link list live local login logo mail
main manual map market media member menu message metrics mobile model music net news north note office online open
order page partner people photo place plan play portal post press price print product profile project public radio
report resource river sale school search secure service session settings share shop site smart social software sport
star static station status store stream student studio style support system team tech theme ticket time tool topic
town track trade travel update upload user video view water weather web widget wiki work world""".split()
_SUBDOMAINS = ("www", "www", "www", "api", "cdn", "static", "img", "mail", "login", "m", "app", "update", "s1", "eu")
_COMMON_TLDS = (
    "com",
    "com",
    "com",
    "com",
    "net",
    "org",
    "de",
    "io",
    "co.uk",
    "fr",
    "edu",
    "cn",
    "ru",
    "com.br",
    "info",
)
_CHEAP_TLDS = ("com", "net", "top", "xyz", "ru", "biz", "info", "pw", "su", "cc", "tk", "club", "site", "online", "org")
LETTERS_AND_DIGITS = string.ascii_letters + string.digits


def token(rng: Random, low: int, high: int, alphabet: str = LETTERS_AND_DIGITS) -> str:
    return "".join(rng.choices(alphabet, k=rng.randint(low, high)))


def hexadecimal(rng: Random, low: int, high: int) -> str:
    return token(rng, low, high, "0123456789abcdef")


def encoded(rng: Random, low: int, high: int) -> str:
    """Random bytes in base64."""
    return base64.b64encode(rng.randbytes(rng.randint(low, high))).decode()


def words(rng: Random, low: int, high: int, between: str = " ") -> str:
    return between.join(rng.choices(WORDS, k=rng.randint(low, high)))


def domain(rng: Random) -> str:
    return f"{words(rng, 1, 2, rng.choice(('', '', '-')))}.{rng.choice(_COMMON_TLDS)}"


def host_name(rng: Random) -> str:
    return f"{rng.choice(_SUBDOMAINS)}.{domain(rng)}" if rng.random() < 0.8 else domain(rng)


def generated_domain(rng: Random) -> str:
    """As malware makes them up."""
    alphabet = rng.choice((string.ascii_lowercase, string.ascii_lowercase, string.ascii_lowercase + string.digits))
    return f"{token(rng, 10, 26, alphabet)}.{rng.choice(_CHEAP_TLDS)}"


def throwaway_domain(rng: Random) -> str:
    """As attackers rent them."""
    name = words(rng, 1, 2, "") + token(rng, 0, 4, string.digits)
    free = ("ddns.net", "duckdns.org", "hopto.org", "no-ip.biz", "zapto.org", "publicvm.com", "linkpc.net")
    return f"{name}.{rng.choice(free + _CHEAP_TLDS[2:-1])}"


def address(rng: Random) -> str:
    return f"{rng.randint(11, 126)}.{rng.randrange(256)}.{rng.randrange(256)}.{rng.randint(1, 254)}"


def private_address(rng: Random) -> str:
    return f"{rng.choice(('10.0', '10.10', '172.16', '192.168'))}.{rng.randrange(60)}.{rng.randint(1, 254)}"


def ephemeral_port(rng: Random) -> int:
    return rng.randint(32768, 65535)


def computer(rng: Random) -> str:
    tag = token(rng, 7, 7, string.ascii_uppercase + string.digits)
    return rng.choice((f"DESKTOP-{tag}", f"WIN-{tag}", f"{rng.choice(WORDS).upper()}-PC"))
