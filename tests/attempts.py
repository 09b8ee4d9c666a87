"""Scenes of scans, guessing, lateral movement and floods, and of the ordinary traffic that resembles them."""

import base64
import struct
from random import Random
from uuid import UUID

from tests.support import outcome_of
from training.traffic.packets import Route, conversation, refused, tcp
from zeekml.sensors.headers import ACK, FIN, PSH, RST, SYN

HOST, SERVER, STRANGER = "10.4.0.17", "10.4.9.2", "198.51.100.44"
COUNTING = {"scans", "paths", "guessing", "lateral", "floods", "slow_requests", "reflections", "listings"}
SERVICE_MANAGER = UUID("367abb81-9844-35f1-ad32-98f038001003")
DIRECTORY = UUID("e3514235-4b06-11d1-ab04-00c04fc2dcd2")
ACTIVATOR = UUID("000001a0-0000-0000-c000-000000000046")

MAPPER = UUID("e1af8308-5d1f-11c9-91a4-08002b14a0fa")


def found(tmp_path, packets, engine="builtin"):
    """The detector and the host of each incident with a notice. The tiny window model's opinion is left out."""
    rows = [row for row in outcome_of(tmp_path, packets, engine).incidents if row.severity != "low"]
    return sorted(((name, row.host) for row in rows for name in row.detectors if name in COUNTING), key=str)


def client_at(start, host):
    return host, 33_000 + round(start * 1000) % 27_011


def talk(start, target, port, turns, source=HOST, **options):
    return conversation(start, client_at(start, source), (target, port), turns, **options)


def each(count, gap, scene, start=0):
    """``scene`` is given a time and a number."""
    return [packet for number in range(count) for packet in scene(start + number * gap, number)]


def probe(start, target, port, source=HOST, is_refused=False, flags=SYN):
    ends = client_at(start, source), (target, port)
    return [(start, tcp(*ends, flags, 1000)), *[refused(start, *ends, 0.002)] * is_refused]


def health_check(start, target, port, source=HOST):
    return talk(start, target, port, [], source, close=RST, route=Route(0.001, 0.001))


def web(start, path, status, source=STRANGER, method="GET", headers="", body=""):
    head = f"{method} {path} HTTP/1.1\r\nHost: shop.example\r\n{headers}Content-Length: {len(body)}\r\n\r\n"
    answer = f"HTTP/1.1 {status} X\r\nContent-Length: 2\r\n\r\nno"
    return talk(start, SERVER, 80, [(0, (head + body).encode()), (1, answer.encode())], source)


def basic(password):
    return f"Authorization: Basic {base64.b64encode(f'admin:{password}'.encode()).decode()}\r\n"


def ssh(start, target=SERVER, source=STRANGER, port=22, works=False, output=60, think=0.01):
    noise = Random(start).randbytes
    turns = [(0, b"SSH-2.0-libssh2_1.11\r\n"), (1, b"SSH-2.0-OpenSSH_9.2\r\n"), (0, noise(720)), (1, noise(1040))]
    turns += [(0, noise(48)), (1, noise(300)), (0, noise(60)), (1, noise(44)), (0, noise(92))]
    turns += [(1, noise(28)), (0, noise(120)), (1, noise(output))] if works else [(1, noise(52))]
    return talk(start, target, port, turns, source, route=Route(think=think))


def rdp(start, target, source=STRANGER, screen=0):
    noise = Random(start).randbytes
    turns = [(0, b"\x03\x00\x00\x2b\x26\xe0" + bytes(37)), (1, b"\x03\x00\x00\x13\x0e\xd0" + bytes(13))]
    return talk(start, target, 3389, [*turns, (0, noise(950)), (1, noise(1400 + screen))], source)


def ftp(start, password, works=False, port=21):
    turns = [(1, b"220 ready\r\n"), (0, b"USER root\r\n"), (1, b"331 go on\r\n"), (0, f"PASS {password}\r\n".encode())]
    return talk(start, SERVER, port, [*turns, (1, b"230 in\r\n" if works else b"530 Login incorrect.\r\n")], STRANGER)


def smb(start, target, source=HOST):
    message = b"\x00\x00\x08\x00\xfeSMB" + bytes(2044)
    return talk(start, target, 445, [(0, message), (1, message)], source)


def smb_session(start, target, share, *requests, source=HOST):
    """Each request is a command and its body. They come behind a login of a Kerberos ticket's length."""

    def message(command, body):
        return struct.pack("!I", 64 + len(body)) + b"\xfeSMB" + struct.pack("<H6xH50x", 64, command) + body

    path = f"\\\\files.corp.example\\{share}".encode("utf-16le")
    requests = (1, bytes(1300)), (3, struct.pack("<4H", 9, 0, 72, len(path)) + path), *requests
    turns = [turn for request in requests for turn in ((0, message(*request)), (1, message(request[0], bytes(16))))]
    return talk(start, target, 445, turns, source)


def smb_create(name, writes):
    name = name.encode("utf-16le")
    return 5, struct.pack("<H34xI4xHH8x", 57, 5 if writes else 1, 120, len(name)) + name


def _rpc_message(kind, body):
    return struct.pack("<BBBBIHHI", 5, 0, kind, 3, 0x10, 16 + len(body), 0, 1) + body


def rpc_bind(interface):
    return _rpc_message(11, struct.pack("<HHIIHH", 5840, 5840, 0, 1, 0, 1) + interface.bytes_le + bytes(24))


def rpc(start, target, interface, call=0, source=HOST, arguments=bytes(200), answer=32, calls=1):
    request = _rpc_message(0, struct.pack("<IHH", len(arguments), 0, call) + arguments)
    turns = [(0, rpc_bind(interface)), (1, _rpc_message(12, bytes(44)))]
    turns += [(0, request), (1, _rpc_message(2, bytes(answer)))] * calls
    return talk(start, target, 135 if interface in (ACTIVATOR, MAPPER) else 49_667, turns, source)


def slow_request(start, source=STRANGER):
    client, server, line = client_at(start, source), (SERVER, 80), b"X-a: 1234\r\n"
    opening = b"GET / HTTP/1.1\r\nHost: shop.example\r\n"
    packets = conversation(start, client, server, [(0, opening)], close=0)
    for number in range(7):
        time, sequence = start + 7 * (number + 1), 1001 + len(opening) + number * len(line)
        packets.append((time, tcp(client, server, ACK | PSH, sequence, 5001, line)))
        packets.append((time + 0.01, tcp(server, client, ACK, 5001, sequence + len(line))))
    return [*packets, (start + 55, tcp(client, server, FIN | ACK, 1001 + len(opening) + 7 * len(line), 5001))]


def peers(count=350, gap=0.2):
    """A peer-to-peer client, most of whose peers have gone."""
    rng, hello = Random(5), b"\x13BitTorrent protocol" + bytes(48)

    def call(start, number):
        peer = f"{rng.randint(20, 99)}.{rng.randrange(256)}.7.{rng.randint(1, 250)}"
        port = rng.choice((6881, 6881, 51413, rng.randrange(10_000, 60_000), rng.randrange(10_000, 60_000)))
        if rng.random() < 0.15:
            return talk(start, peer, port, [(0, hello), (1, hello)])
        return probe(start, peer, port, is_refused=rng.random() < 0.3)

    return each(count, gap, call)
