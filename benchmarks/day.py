"""Runs a made-up day of ten million connections from 5,000 hosts through every detector and the site's memory.

It prints the process's peak memory. Nearly every visit is to a server that the host has not had before, which fills
all tables far faster than real traffic does.
"""

import argparse
import gc
import resource
import socket
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

from training.traffic.outbound.parts import connection, lookup, tls
from training.traffic.packets import Packet, tcp, write_pcap
from zeekml.allocation import COLLECT_EVERY
from zeekml.pipeline import Pipeline
from zeekml.sensors.batch import END, MINUTE, Batch
from zeekml.sensors.builtin.tracker import batches
from zeekml.sensors.capture.files import Capture
from zeekml.sensors.headers import SYN
from zeekml.settings import Options

MINUTES = 24 * 60
WORD, PREFIX = b"placehold", "93.77.191"
"""Each minute has others in their places."""


def one_minute(connections: int, hosts: int) -> Iterator[Packet]:
    """Of each twenty: eight lookups and their visits, a timer, two inside sessions, and a probe from outside."""
    rng = Random(0)

    def a_host() -> str:
        number = rng.randrange(hosts)
        return f"10.1.{number // 250}.{number % 250 + 1}"

    for turn in range(connections // 20):
        for _ in range(8):
            start, host, server = rng.uniform(0, 50), a_host(), f"{PREFIX}.{rng.randint(1, 254)}"
            name = f"www.{WORD.decode()}{rng.choice(('shop', 'news', 'mail', 'cloud'))}.com"
            yield from lookup(rng, start, host, name, server)
            yield from connection(rng, start + 0.1, host, (server, 443), tls(rng, name, 300, 900))
        start = rng.uniform(0, 50)
        yield from connection(rng, start, a_host(), ("45.1.1.1", 443), tls(rng, f"agent{turn % 9}.example.com", 90, 90))
        for port in (445, 8443):
            yield from connection(rng, start, a_host(), (f"10.0.0.{turn % 5 + 1}", port), tls(rng, None, 900, 9000))
        yield start, tcp((f"{PREFIX}.{rng.randint(1, 254)}", 61_000), (a_host(), 23), SYN)


def in_minute(batch: Batch, minute: int) -> Batch:
    rng, shift = Random(minute), minute * MINUTE
    word = "".join(rng.choice(letters) for letters in ("bdlmnrst", "aeiou") * 5)[: len(WORD)].encode()
    prefix = f"{rng.randint(11, 99)}.{rng.randrange(256)}.{rng.randrange(256)}"
    old, new = (socket.inet_aton(f"{each}.0")[:3] for each in (PREFIX, prefix))
    return replace(
        batch,
        clock=int(batch.reported.max()) + shift,
        uids=[f"{uid[:10]}{minute:04}" for uid in batch.uids],
        hosts=[host.replace(PREFIX, prefix) for host in batch.hosts],
        starts=batch.starts + shift,
        reported=batch.reported + shift,
        latest=batch.latest + shift * (batch.latest > 0),
        times=batch.times + shift,
        frames=batch.frames.replace(WORD, word).replace(old, new),
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.day", description=__doc__)
    parser.add_argument("--connections", type=int, default=10_000_000)
    parser.add_argument("--hosts", type=int, default=5000)
    given = parser.parse_args()
    gc.set_threshold(COLLECT_EVERY)
    with tempfile.TemporaryDirectory() as folder:
        capture = write_pcap(Path(folder, "minute.pcap"), one_minute(given.connections // MINUTES + 19, given.hosts))
        minute_of_batches = [batch for batch in batches(Capture(capture)) if len(batch)]
        site = Path(folder, "site.sqlite")
        pipeline, notices, slowest = Pipeline(Options(site=site).load()), 0, 0.0
        for minute in range(MINUTES):
            for batch in minute_of_batches:
                moved, began = in_minute(batch, minute), time.process_time()
                is_last = minute == MINUTES - 1 and batch is minute_of_batches[-1]
                notices += len(pipeline.process(replace(moved, clock=END) if is_last else moved).notices)
                slowest = max(slowest, time.process_time() - began)
            if minute % 120 == 119:
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
                print(
                    f"{minute // 60 + 1:>2} h: {pipeline.tally.seen:>10,} connections, {peak} MB at most, "
                    f"{site.stat().st_size >> 20} MB on disk, {notices} notices, {time.process_time():.0f} s of CPU, "
                    f"{slowest:.1f} s for the slowest batch",
                    flush=True,
                )


if __name__ == "__main__":
    main()
