"""What many tests need."""

import subprocess
import time
from random import Random

from training.traffic import ordinary
from training.traffic.packets import Route, write_pcap
from zeekml.cli import main
from zeekml.features.extract import extract
from zeekml.output.read import read_log
from zeekml.replay.engines import replay
from zeekml.sensors.builtin.tracker import batches
from zeekml.sensors.capture.files import Capture
from zeekml.settings import Options

CLIENT, SERVER = ("10.0.0.1", 40000), ("10.0.0.2", 80)


def cli(*arguments):
    return main([str(argument) for argument in arguments])


def zeek(folder, *arguments, **options):
    folder.mkdir(exist_ok=True)
    command = ["zeek", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120, **options)


def rows(folder, name):
    path = folder / f"{name}.log"
    return list(read_log(path)) if path.exists() else []


def notes(folder):
    return sorted(
        ((row["note"].removeprefix("ZeekML::"), row.get("src"), row.get("dst")) for row in rows(folder, "notice")),
        key=str,
    )


def features_of(tmp_path, packets):
    (batch,) = batches(Capture(write_pcap(tmp_path / "x.pcap", packets)))
    return extract(batch)


def scored(path, engine="builtin", **sources):
    """Score and session bytes of each connection with payload, by its endpoints; and the outcome."""
    found = {}

    def take(step):
        features, batch = step.features, step.features.batch
        for row, score in zip(step.scored, step.session_scores.score, strict=True):
            ends = tuple(sorted(zip(batch.hosts[2 * row : 2 * row + 2], batch.ports[row].tolist(), strict=True)))
            assert ends not in found
            found[ends] = score, features.payload[row, : features.payload_length[row]].tobytes()

    return found, replay(Capture(path), engine, Options(**sources).load(), observe=take)


def ordinary_packets(seed, count, gap=1.0, client=None):
    rng, packets = Random(seed), []
    for number in range(count):
        make = rng.choice((ordinary.name_lookup, ordinary.api_call, ordinary.system_service))
        source = client or f"10.1.0.{rng.randint(1, 50)}"
        packets += make(rng).packets(rng, gap * number, source, f"198.18.0.{rng.randint(1, 30)}", Route())
    return packets


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result
