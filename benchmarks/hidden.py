"""Hides each generated attack in hours of real ordinary traffic, and tells whether and how soon it is found.

The captures of a folder are dealt out to a few hosts, and spread over the hours. Then each of those hosts gets one
attack. Everything goes to files only.
"""

import argparse
import socket
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from random import Random

from benchmarks.make import packets_of
from tests.attempts import HOST, STRANGER
from tests.test_guessing import GUESSING
from tests.test_lateral import MOVEMENT
from tests.test_scans import SCANS
from training.traffic.outbound import checkins, domains, tunnels, uploads
from training.traffic.outbound.parts import Scene
from training.traffic.packets import EPOCH, Packet, write_pcap
from zeekml import bundled
from zeekml.incidents.phrases import how_long
from zeekml.pipeline import Step
from zeekml.replay.engines import replay
from zeekml.sensors.batch import SECOND
from zeekml.sensors.capture.files import Capture
from zeekml.sensors.capture.find import find_captures
from zeekml.settings import Options

HOSTS = [f"10.77.0.{number}" for number in range(1, 8)]
LARGEST_CAPTURE = 1_000_000
_SOURCE, _TARGET = slice(12, 16), slice(16, 20)


def moved(packets: Iterable[Packet], new: dict[bytes, bytes]) -> Iterator[Packet]:
    """IPv4 packets with some addresses replaced."""
    for time, packet in packets:
        source, target = (new.get(packet[end], packet[end]) for end in (_SOURCE, _TARGET))
        yield time, packet[:12] + source + target + packet[20:]


def stranger_for(host: str) -> str:
    """Where an attack comes from outside, this address takes the host's turn."""
    return f"198.51.100.{host.rpartition('.')[2]}"


def attacks() -> Iterator[tuple[str, str, Scene]]:
    """Each with its name and the label that it should get."""

    def from_host(packets: list[Packet], rng: Random, host: str) -> list[Packet]:
        ends = (HOST, host), (STRANGER, stranger_for(host))
        return list(moved(packets, {socket.inet_aton(old): socket.inet_aton(new) for old, new in ends}))

    for label, module in {"beacon": checkins, "tunnel": tunnels, "dga": domains, "exfil": uploads}.items():
        yield from ((name, label, scene) for name, scene in module.ATTACKS.items())
    for label, scenes in {"scan": SCANS, "bruteforce": GUESSING, "lateral": MOVEMENT}.items():
        for name, packets in scenes.items():
            if packets[0][1][0] >> 4 == 4:
                yield f"{label}: {name}", label, partial(from_host, packets)


def background(folder: Path, count: int, duration: float, rng: Random) -> Iterator[Packet]:
    """Each capture's busiest private address becomes one of ``HOSTS``."""
    paths = [path for path in find_captures([folder]) if path.stat().st_size <= LARGEST_CAPTURE]
    for path in rng.sample(paths, min(count, len(paths))):
        packets = [(time, packet) for time, packet in packets_of(path) if packet[0] >> 4 == 4]
        senders = Counter(packet[_SOURCE] for _, packet in packets if packet[12] in (10, 172, 192))
        new = {own: socket.inet_aton(rng.choice(HOSTS)) for own, _ in senders.most_common(1)}
        start = rng.uniform(0, duration)
        yield from moved(((start + time, packet) for time, packet in packets if start + time < duration), new)


def run(packets: list[Packet]) -> tuple[dict[tuple[str, str], float], int]:
    """When the evidence for each host's first notice of each label was complete; and the number of connections."""
    found: dict[tuple[str, str], float] = {}

    def note(step: Step) -> None:
        for row in step.verdicts.incidents:
            for label in row.labels if row.severity != "low" else ():
                found.setdefault((str(row.host), label), row.ts / SECOND - EPOCH)

    with tempfile.TemporaryDirectory() as folder:
        capture = Capture(write_pcap(Path(folder, "hidden.pcap"), packets))
        return found, replay(capture, "builtin", Options(bundled.MODELS).load(), observe=note).tally.seen


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.hidden", description=__doc__)
    parser.add_argument("folder", type=Path, help="captures of ordinary traffic")
    parser.add_argument("--captures", type=int, default=300, help="how many of them to use")
    parser.add_argument("--hours", type=float, default=6)
    parser.add_argument("--seed", default="hidden")
    given = parser.parse_args()
    rng, duration = Random(given.seed), 3600 * given.hours
    ordinary = list(background(given.folder, given.captures, duration, rng))
    without_attacks, connections = run(ordinary)
    print(f"{connections:,} ordinary connections in {given.hours:g} h; by themselves they raise: {[*without_attacks]}")

    waiting = attacks()
    while hidden := dict(zip(HOSTS, waiting, strict=False)):
        packets, starts = ordinary[:], {}
        for host, (_, _, scene) in hidden.items():
            own, delay = scene(rng, host), rng.uniform(0, duration / 3)
            starts[host] = delay + min(time for time, _ in own)
            packets += [(delay + time, packet) for time, packet in own]
        found = run(packets)[0]
        for host, (name, label, _) in hidden.items():
            time = found.get((host, label), found.get((stranger_for(host), label)))
            print(f"{name:45} {'MISSED' if time is None else how_long(round((time - starts[host]) * SECOND))}")


if __name__ == "__main__":
    main()
