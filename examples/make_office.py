"""Writes office.pcap: three minutes of ordinary traffic, an infected PC, a port scan, a check-in and a DNS tunnel.

All of it is made up.
"""

from pathlib import Path
from random import Random

from training.traffic import messages, ordinary, text
from training.traffic.outbound.parts import beats, connection, tls
from training.traffic.outbound.tunnels import through_dns
from training.traffic.packets import Packet, Route, Stack, refused, tcp, write_pcap
from training.traffic.sessions import Session
from zeekml.sensors.headers import SYN

INFECTED, SCANNER, SERVER = "10.0.0.23", "10.0.0.66", "10.0.0.5"
CALLER, TUNNELLER = "10.0.0.31", "10.0.0.42"
WININET = [
    "Accept: */*",
    "Accept-Encoding: gzip, deflate",
    "User-Agent: {agent}",
    "Host: {host}",
    "Connection: Keep-Alive",
    "Cache-Control: no-cache",
]


def office() -> list[Packet]:
    """The ordinary traffic, and the two attacks that the models find."""
    rng = Random(1)
    packets: list[Packet] = []
    for number in range(60):
        make = (ordinary.name_lookup, ordinary.system_service, ordinary.name_lookup, ordinary.api_call)[number % 4]
        client, server = f"10.0.0.{rng.randint(20, 29)}", f"198.51.100.{rng.randint(1, 40)}"
        packets += make(rng).packets(rng, 3 * number + rng.random(), client, server, Route())

    far_away = Route(0.18, 0.2, stacks=(Stack(8192, 12, 0),) * 2)
    for number in range(4):
        server, body = f"203.0.113.{7 + number}", b"id=" + text.encoded(rng, 90, 200).encode()
        asked = messages.request(rng, (messages.old_explorer(rng), WININET), server, "/panel/gate.php", body)
        turns = [(0, asked), (1, messages.response(rng, rng.randbytes(200)))]
        packets += Session(80, turns).packets(rng, 60 + number, INFECTED, server, far_away)

    for number, port in enumerate(rng.sample(range(1, 10_000), 600)):
        ends = (SCANNER, 51_515), (SERVER, port)
        start = 120 + 0.004 * number
        packets += [(start, tcp(*ends, SYN, 1000, window=1024, options=4)), refused(start, *ends, 0.0003)]
    return packets


def behaviours() -> list[Packet]:
    """The two attacks that show only over time."""
    rng, name = Random(2), "printer-status.duckdns.org"
    packets = through_dns(rng, TUNNELLER, size=40, period=2, count=40)
    for time in beats(rng, 12, 15, jitter=0.15):
        packets += connection(rng, time, CALLER, ("203.0.113.50", 443), tls(rng, name, 180, 60))
    return packets


if __name__ == "__main__":
    write_pcap(Path(__file__).with_name("office.pcap"), office() + behaviours())
