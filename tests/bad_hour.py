"""An hour of made-up traffic with every kind of thing that a report has to tell apart. The tiny models score it."""

from random import Random

from tests import tiny
from tests.support import get, port_scan, sweep, syn_flood, visit
from training.traffic.outbound.parts import connection, lookup, tls
from training.traffic.packets import icmp

INFECTED, SECOND_INFECTED, DOUBTED, SCANNER, VICTIM, ROUTER = (f"10.0.0.{n}" for n in (9, 100, 12, 20, 80, 254))
DROPPER, CONTROLLER, BARE = (
    ("files.qzdropper.top", "203.0.113.7"),
    ("qzcheck.duckdns.org", "203.0.113.50"),
    "203.0.113.9",
)
POPULAR, HARMLESS = ("www.google.com", "198.51.100.4"), ("todos.qzlists.net", "198.51.100.5")
MARKUP = "<img src=x onerror=alert(1)></script><script>alert(2)</script>"
PROGRAM = b"HTTP/1.1 200 OK\r\nContent-Type: image/png\r\nContent-Length: 200\r\n\r\n" + b"MZ\x90\0".ljust(200, b"\0")
CHECK_INS = 28


def packets():
    rng = Random(1)

    def call(time, host, server, request, answer=None):
        name, address = server
        turns = [(0, request), (1, answer or b"HTTP/1.1 204 No Content\r\n\r\n")]
        return lookup(rng, time, host, name, address) + connection(rng, time + 1, host, (address, 80), turns)

    found = call(0, INFECTED, ("news.qzportal.org", "198.51.100.6"), get(b"", "news.qzportal.org"))
    found += call(20, INFECTED, DROPPER, get(host=DROPPER[0], headers=f"X-Note: {MARKUP}\r\n"), PROGRAM)
    found += call(30, INFECTED, ("www.bing.com", "198.51.100.7"), get(b"", "www.bing.com"))
    found += lookup(rng, 59, INFECTED, *CONTROLLER)
    for number in range(CHECK_INS):
        found += connection(rng, 60 + 120 * number, INFECTED, (CONTROLLER[1], 443), tls(rng, CONTROLLER[0], 180, 60))
    for number, time in enumerate((400, 431, 650)):
        found += visit(time, INFECTED, BARE, get() if number == 1 else get(b""), port=5300)
    found += call(700, INFECTED, POPULAR, get(host=POPULAR[0]))
    found += sweep(900, INFECTED, "10.0.1", 445)

    found += call(1500, SECOND_INFECTED, DROPPER, get(host=DROPPER[0]), PROGRAM)
    found += call(1800, DOUBTED, HARMLESS, get(tiny.DOUBTFUL, HARMLESS[0]))
    found += port_scan(2400, SCANNER, "10.0.0.5", 100)
    found += syn_flood(3000, VICTIM, 400)
    return found + [(3100 + n, icmp(ROUTER, f"10.0.2.{n}", 3, 1, get())) for n in range(1, 60)]
