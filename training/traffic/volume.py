"""Many connections at once: scans, floods and password guessing, and the busy ordinary traffic that resembles them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from random import Random

from training.traffic import messages, ordinary, text
from training.traffic.packets import Packet, Route, Stack, conversation, exchange, icmp, refused, tcp, udp
from training.traffic.sessions import Session
from zeekml.sensors.headers import ACK, FIN, PSH, RST, SYN, URG

ATTACKER, VICTIM = "198.51.100.66", "192.0.2.80"
"""Whatever has one source or one target uses these. In ordinary scenes they are only a client and a server."""

Scene = Callable[[Random, int], list[Packet]]
"""Makes about that many connections."""

_SERVICE_PORTS = (21, 22, 23, 25, 53, 80, 80, 135, 139, 443, 443, 445, 1433, 3306, 3389, 5555, 5900, 8080, 25565)
_REFLECTOR_PORTS = (
    17,
    19,
    53,
    53,
    69,
    111,
    123,
    123,
    137,
    161,
    389,
    500,
    1434,
    1900,
    3283,
    3702,
    4500,
    5353,
    5683,
    10001,
    11211,
    27015,
    37810,
)


def _times(rng: Random, count: int, slowest: float, fastest: float) -> Iterator[float]:
    """Start times at one rate between those powers of ten per second: even, random or in bursts."""
    gap, style, burst, now = 10 ** -rng.uniform(slowest, fastest), rng.randrange(3), rng.randint(3, 60), 0.0
    for index in range(count):
        now += (gap * rng.uniform(0.9, 1.1), rng.expovariate(1 / gap), gap * (0.02 if index % burst else burst))[style]
        yield now


def _source_ports(rng: Random, may_be_fixed: bool) -> Callable[[int], int]:
    first, style = rng.randint(1024, 60000), rng.randrange(2 + may_be_fixed)
    return lambda index: (rng.randint(1024, 65535), 1024 + (first + index) % 64000, first)[style]


def _raw_stack(rng: Random) -> Stack:
    """An operating system's, or a tool's own."""
    return rng.choice(
        (
            Stack.random(rng),
            Stack(rng.choice((0, 512, 1024, 2048, 65535, rng.randrange(65536))), rng.choice((0, 0, 4)), 0),
        )
    )


def _scan_targets(rng: Random, count: int, ports_only: bool = False) -> list[tuple[str, int]]:
    ports = rng.choice(
        (
            list(range(1, count + 1)),
            rng.sample(range(1, 65536), count),
            rng.sample(range(1, 10 * count + 1), count) if count < 6000 else list(range(1, count + 1)),
        )
    )
    if ports_only or rng.random() < 0.45:
        return [(VICTIM, port) for port in ports]
    local = rng.random() < 0.5
    hosts = [f"10.9.{index // 250 % 250}.{index % 250 + 1}" if local else text.address(rng) for index in range(count)]
    few = rng.choice(
        (rng.sample(_SERVICE_PORTS, 1), rng.sample(_SERVICE_PORTS, rng.randint(2, 8)), ports[: rng.randint(1, 100)])
    )
    return [(hosts[index // len(few)], few[index % len(few)]) for index in range(count)]


def tcp_scan(rng: Random, count: int, ports_only: bool = False) -> list[Packet]:
    flags = rng.choice((SYN,) * 8 + (FIN, 0, FIN | PSH | URG, ACK, FIN | ACK))
    stack, route, source_port = _raw_stack(rng), Route.random(rng), _source_ports(rng, True)
    closed, opened, tries = (
        rng.choice((0, 0, 0.1, 0.5, 1, 1)),
        rng.choice((0, 0.005, 0.02, 0.2)),
        rng.choice((1, 1, 2, 3)),
    )
    packets = []
    for index, (now, target) in enumerate(
        zip(_times(rng, count, -0.5, 4.5), _scan_targets(rng, count, ports_only), strict=True)
    ):
        source = ATTACKER, source_port(index)
        probe = tcp(source, target, flags, 1000, 0, b"", stack.window, stack.syn_options)
        if flags == SYN and rng.random() < opened:
            packets += conversation(now, source, target, [], route, RST)
        elif rng.random() < closed:
            packets += [(now, probe), refused(now, source, target, route.round_trip * rng.uniform(0.7, 1.5))]
        else:
            packets += [(now + 2**attempt - 1, probe) for attempt in range(tries)]
    return packets


def udp_scan(rng: Random, count: int) -> list[Packet]:
    payload, source_port, closed = (
        rng.randbytes(rng.choice((0, 0, 1, 8, 40, 90))),
        _source_ports(rng, True),
        rng.choice((0, 0.05, 1)),
    )
    packets = []
    for index, (now, target) in enumerate(zip(_times(rng, count, -0.3, 4.3), _scan_targets(rng, count), strict=True)):
        packets.append((now, udp((ATTACKER, source_port(index)), target, payload)))
        if rng.random() < closed:
            packets.append((now + 0.001, icmp(target[0], ATTACKER, 3, 3, packets[-1][1][:28])))
    return packets


def ping_sweep(rng: Random, count: int) -> list[Packet]:
    payload, alive, tries = bytes(rng.choice((0, 8, 32, 56))), rng.choice((0, 0.05, 0.3)), rng.randint(1, 2)
    packets = []
    for index, now in enumerate(_times(rng, count, 0, 4)):
        host = f"10.9.{index // 250 % 250}.{index % 250 + 1}"
        packets += [(now + attempt, icmp(ATTACKER, host, 8, 0, payload)) for attempt in range(tries)]
        packets += [(now + 0.002, icmp(host, ATTACKER, 0, 0, payload))] * (rng.random() < alive)
    return packets


def _flooders(rng: Random, count: int) -> list[str]:
    bots = [text.address(rng) for _ in range(rng.choice((5, 30, 200)))]
    return rng.choice(
        ([ATTACKER] * count, rng.choices(bots, k=count), *[[text.address(rng) for _ in range(count)]] * 2)
    )


def tcp_flood(rng: Random, count: int) -> list[Packet]:
    flags = rng.choice((SYN,) * 7 + (ACK, ACK | PSH, RST, RST | ACK, FIN, FIN | ACK, 0, SYN | ACK))
    stacks, target = (
        [_raw_stack(rng) for _ in range(rng.choice((1, 1, 20)))],
        (VICTIM, rng.choice((*_SERVICE_PORTS, 0, rng.randrange(65536)))),
    )
    payload, answer, delay = (
        bytes(rng.choice((0, 0, 0, 0, 120, 900))),
        rng.choice((0, 0, 0, SYN | ACK, RST | ACK)),
        10 ** rng.uniform(-4.5, -2),
    )
    source_port, packets = _source_ports(rng, False), []
    for index, (now, host) in enumerate(zip(_times(rng, count, 1.3, 5.8), _flooders(rng, count), strict=True)):
        source, stack = (host, source_port(index)), rng.choice(stacks)
        packets.append((now, tcp(source, target, flags, 1000, 0, payload, stack.window, stack.syn_options)))
        if answer:
            packets.append(
                (
                    now + delay,
                    tcp(target, source, answer if flags == SYN else RST, 5000, 1001, options=4 * (answer & SYN > 0)),
                )
            )
    return packets


def datagram_flood(rng: Random, count: int) -> list[Packet]:
    size, spread = rng.choice((0, 1, 18, 200, 512, 1024, 1400)), rng.choice((0, 0, 60))
    port, source_port, pings = (
        rng.choice((80, 443, 0, 0, rng.randrange(65536))),
        _source_ports(rng, False),
        rng.random() < 0.2,
    )
    hosts = [text.address(rng) for _ in range(count)] if pings else _flooders(rng, count)
    packets = []
    for index, (now, host) in enumerate(zip(_times(rng, count, 1.7, 5.8), hosts, strict=True)):
        payload = bytes(size + rng.randint(0, spread))
        packet = (
            icmp(host, VICTIM, 8, 0, payload)
            if pings
            else udp((host, source_port(index)), (VICTIM, port or rng.randrange(65536)), payload)
        )
        packets.append((now, packet))
    return packets


def reflection(rng: Random, count: int) -> list[Packet]:
    """Answers that the victim never asked for, over UDP or as SYN-ACKs."""
    over_tcp, repeats, port = (
        rng.random() < 0.25,
        rng.choice((1, 1, 3, 8)),
        rng.choice((0, 0, 0, 80, 443, rng.randrange(65536))),
    )
    services = rng.sample((80, 443, 22, 179) if over_tcp else _REFLECTOR_PORTS, rng.choice((1, 1, 1, 3)))
    size, spread, odd = (rng.choice((50, 120, 300, 468, 900, 1300)), rng.choice((0, 0.1, 0.8)), rng.choice((0, 0, 0.3)))
    reflectors = [
        text.address(rng) for _ in range(rng.choice((count // 8 + 1, 10 * count)) if not port else 10 * count)
    ]
    pace, packets = 10 ** rng.uniform(-4, 0), []
    for now in _times(rng, count, 1.3, 5.5):
        source = (rng.choice(reflectors), text.ephemeral_port(rng) if rng.random() < odd else rng.choice(services))
        target, stack = (VICTIM, port or rng.randint(1024, 65535)), Stack.random(rng)
        if rng.random() < odd / 4:
            packet = icmp(source[0], VICTIM, 3, 3, bytes(rng.choice((28, 60))))
        elif over_tcp:
            packet = tcp(
                source,
                target,
                rng.choice((SYN | ACK,) * 6 + (RST | ACK,)),
                5000,
                1001,
                b"",
                stack.window,
                stack.syn_options,
            )
        else:
            packet = udp(source, target, bytes(min(1472, int(size * rng.uniform(1 - spread, 1 + spread)))))
        packets += [(now + repeat * pace, packet) for repeat in range(rng.randint(1, repeats))]
    return packets


def held_connections(rng: Random, count: int) -> list[Packet]:
    """Connections that say nothing, or never finish their request."""
    route, close = Route.random(rng), rng.choice((0, 0, RST))
    head = messages.request(rng, messages.browser(rng), VICTIM, "/")[:-2]
    turns = rng.choice(([], [(0, head)], [(0, head[:16]), (0, head[16:])]))
    return [
        packet
        for index, now in enumerate(_times(rng, count, 1.3, 3.5))
        for packet in conversation(now, (ATTACKER, 1024 + index), (VICTIM, 80), turns, route, close)
    ]


def password_guessing(rng: Random, count: int) -> list[Packet]:
    port, sizes = rng.choice(
        (
            (21, (-rng.randint(20, 60), 12, -34, 14, -22)),
            (22, (rng.randint(20, 40), -41, 800, -1080, 48, -600, 16, 52, -52, 90, -52)),
            (23, (-12, 12, -20, 7, -10, 9, -26)),
            (110, (-30, 12, -5, 14, -35)),
            (3306, (-78, 90, -80)),
            (5900, (-12, 12, -2, 1, -16, 16, -30)),
            (3389, (47, -19, 170, -850, 320, -51, 85, -270, 560, -45)),
            (445, (73, -210, 166, -300, 480, -77)),
        )
    )
    route, close, packets = Route.random(rng), rng.choice((FIN, FIN, RST)), []
    for index, now in enumerate(_times(rng, count, -0.3, 2.3)):
        turns = [
            (int(size < 0), bytes(abs(size) + rng.randint(0, 6) * (step == len(sizes) - 2)))
            for step, size in enumerate(sizes)
        ]
        packets += conversation(now, (ATTACKER, 1024 + index), (VICTIM, port), turns, route, close)
    return packets


def _service(rng: Random) -> Callable[[Random], Session]:
    def encrypted(rng: Random) -> Session:
        sizes = (rng.choice((517, 1800)), rng.randint(200, 4000), 80, rng.randint(100, 2000))
        return Session(443, [(step % 2, bytes(size)) for step, size in enumerate(sizes)])

    def small_call(rng: Random) -> Session:
        """A cache, a queue or a health check: one short question and its answer."""
        sizes = (int(10 ** rng.uniform(0.5, 2.5)) for _ in range(2))
        return Session(rng.choice((80, 7, 6379, 11211, rng.randint(1024, 65535))), list(enumerate(map(bytes, sizes))))

    kinds = ordinary.name_lookup, ordinary.name_lookup, ordinary.api_call, ordinary.browsing, encrypted
    make = rng.choice((*kinds, small_call, small_call))
    few = [make(rng) for _ in range(rng.choice((1, 3, 60, 60)))]
    return lambda rng: rng.choice(few)._replace(port=few[0].port)


def busy_server(rng: Random, count: int) -> list[Packet]:
    """It answers one client, as behind a proxy, or any number."""
    clients = [(ATTACKER, Route.random(rng))] + [
        (text.address(rng), Route.random(rng)) for _ in range(rng.choice((0, 3, 40, 5 * count)))
    ]
    make, same_route = _service(rng), rng.random() < 0.4
    if same_route and rng.random() < 0.5:
        nearby = 10 ** rng.uniform(-5.3, -3.5)
        clients[0] = ATTACKER, replace(clients[0][1], round_trip=nearby, think=nearby * rng.uniform(1, 20))
    packets = []
    for now in _times(rng, count, -0.5, 4.5):
        client, route = rng.choice(clients)
        packets += make(rng).packets(rng, now, client, VICTIM, clients[0][1] if same_route else route)
    return packets


def busy_client(rng: Random, count: int) -> list[Packet]:
    """A resolver, proxy or crawler: many servers, and nearly all answer."""
    servers, make, lost = (
        [text.address(rng) for _ in range(rng.choice((20, 5 * count)))],
        _service(rng),
        rng.choice((0, 0.02, 0.06)),
    )
    packets = []
    for now in _times(rng, count, -0.5, 3.7):
        packets += make(rng).packets(rng, now, ATTACKER, rng.choice(servers))[: 1 if rng.random() < lost else None]
    return packets


def one_way_service(rng: Random, count: int) -> list[Packet]:
    """Logs, traps and announcements get no answer, and a time server's answers are all alike."""
    port, answered = rng.choice(
        (
            (514, False),
            (162, False),
            (2055, False),
            (8125, False),
            (1900, False),
            (5353, False),
            (123, True),
            (1812, True),
        )
    )
    clients, packets = [text.address(rng) for _ in range(rng.choice((1, 10, 300)))], []
    for now in _times(rng, count, -0.7, 4 if answered else 1.3):
        payload = bytes(48 if answered else rng.randint(60, 500))
        packets += exchange(
            now,
            (rng.choice(clients), text.ephemeral_port(rng)),
            (VICTIM, port),
            [(0, payload), (1, payload)][: 1 + answered],
            3e-4,
        )
    return packets


def dead_service(rng: Random, count: int) -> list[Packet]:
    """Clients that keep trying a server which is down."""
    target, reset, stack = (VICTIM, rng.choice(_SERVICE_PORTS)), rng.random() < 0.5, Stack.random(rng)
    clients, packets = [ATTACKER] + [text.address(rng) for _ in range(rng.choice((0, 0, 8)))], []
    for now in _times(rng, count, -1, 0.6):
        source = rng.choice(clients), text.ephemeral_port(rng)
        attempt = tcp(source, target, SYN, 1000, 0, b"", stack.window, stack.syn_options)
        packets += (
            [(now, attempt), refused(now, source, target, 0.001)]
            if reset
            else [(now + wait, attempt) for wait in (0, 1, 3)]
        )
    return packets


def peer_to_peer(rng: Random, count: int) -> list[Packet]:
    """Many peers, each on a port of its own, and many of them gone."""
    alive, own_port, stack = rng.uniform(0.05, 0.7), rng.randint(1025, 65535), Stack.random(rng)
    over_tcp, sizes, packets = rng.choice((0, 0.2, 0.7)), [rng.randint(18, 140) for _ in range(4)], []
    for now in _times(rng, count, -0.5, 2.8):
        peer = text.address(rng), rng.choice((6881, 51413, *[rng.randint(1025, 65535)] * 8))
        turns = [(0, bytes(rng.choice(sizes))), (1, bytes(rng.randint(20, 500)))]
        if rng.random() < over_tcp:
            whole = conversation(
                now,
                (ATTACKER, text.ephemeral_port(rng)),
                peer,
                turns,
                Route(rng.uniform(0.02, 0.4), stacks=(stack, stack)),
            )
        else:
            whole = exchange(now, (ATTACKER, own_port), peer, turns, rng.uniform(0.02, 0.4))
        packets += whole if rng.random() < alive else whole[:1]
    return packets


def questions_only(rng: Random, count: int) -> list[Packet]:
    """DNS as a sensor sees it when the answers take another way."""
    clients = [ATTACKER] + [text.address(rng) for _ in range(rng.choice((0, 30)))]
    return [
        ordinary.name_lookup(rng).packets(rng, now, rng.choice(clients), VICTIM)[0]
        for now in _times(rng, count, -0.5, 2.2)
    ]


SCENES: dict[str, tuple[Scene, ...]] = {
    "scan": (tcp_scan, tcp_scan, tcp_scan, tcp_scan, udp_scan, ping_sweep),
    "dos": (
        tcp_flood,
        tcp_flood,
        tcp_flood,
        datagram_flood,
        datagram_flood,
        reflection,
        reflection,
        reflection,
        held_connections,
    ),
    "bruteforce": (password_guessing,),
    "benign": (
        *[busy_server] * 6,
        *[busy_client] * 4,
        *[one_way_service, dead_service, peer_to_peer] * 2,
        questions_only,
    ),
}
