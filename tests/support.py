"""What many tests need. Everything here scores with the tiny models, unless it is given others."""

import subprocess
import time
from random import Random

from examples.make_office import office
from tests import tiny
from training.traffic import messages, ordinary
from training.traffic.packets import Route, conversation, exchange, refused, tcp, write_pcap
from zeekml import bundled
from zeekml.cli import main
from zeekml.detectors.session import SessionDetector
from zeekml.features.extract import extract
from zeekml.output.read import read_incidents, read_log
from zeekml.replay.engines import replay
from zeekml.sensors.builtin.tracker import batches
from zeekml.sensors.capture.files import Capture
from zeekml.sensors.headers import SYN
from zeekml.settings import Options

CLIENT, SERVER = ("10.0.0.1", 40000), ("10.0.0.2", 80)
SHIPPED = bundled.MODELS
RESOLVER = "10.0.0.53"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


def cli(*arguments):
    scores = arguments[0] in ("scan", "evaluate", "calibrate", "report") and "--models" not in arguments
    return main([str(argument) for argument in (*arguments, *["--models", tiny.MODELS] * scores)])


def zeek(folder, *arguments, **options):
    folder.mkdir(exist_ok=True)
    command = ["zeek", *map(str, arguments)]
    if "zeekml" in command and not any("ZeekML::models" in word for word in command):
        command.append(f"ZeekML::models={tiny.MODELS}")
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120, **options)


def wrapper(tmp_path, body):
    """The option that has ``body`` run before each worker, but not before Zeek's other helpers."""
    script = tmp_path / "my worker"
    script.write_text(f'#!/bin/sh\ncase "$*" in *--name*) {body};; esac\nexec zeekml "$@"\n')
    script.chmod(0o755)
    return f"ZeekML::command={script}"


def settings(models=tiny.MODELS, **options):
    return Options(models, **options).load()


def rows(folder, name):
    path = folder / f"{name}.log"
    return list(read_log(path)) if path.exists() else []


def incidents(folder):
    """The latest row of each, in the order of their beginnings."""
    return sorted(read_incidents([folder]).values(), key=lambda row: (row.first_ts, row.host or ""))


def notes(folder):
    return sorted(
        ((row["note"].removeprefix("ZeekML::"), row.get("src"), row.get("dst")) for row in rows(folder, "notice")),
        key=str,
    )


def features_of(tmp_path, packets):
    (batch,) = batches(Capture(write_pcap(tmp_path / "x.pcap", packets)))
    return extract(batch)


def outcome_of(tmp_path, packets, engine="builtin", **options):
    return replay(Capture(write_pcap(tmp_path / "x.pcap", packets)), engine, settings(**options))


def scored(path, engine="builtin", **options):
    """Score, bytes, packet pattern and features of each connection's first payload, by its ends; and the outcome."""
    found = {}

    def take(step):
        batch, sessions = step.features.batch, step.features.first_sessions()
        for row, report in enumerate(sessions.report):
            ends = tuple(
                sorted(zip(batch.hosts[2 * report : 2 * report + 2], batch.ports[report].tolist(), strict=True))
            )
            assert ends not in found
            score = step.of(SessionDetector).scores.score[row]
            found[ends] = score, sessions.text(row), sessions.pattern[row].tobytes(), sessions.flow[row].tobytes()

    return found, replay(Capture(path), engine, settings(**options), observe=take)


def ordinary_packets(seed, count, gap=1.0, client=None):
    rng, packets = Random(seed), []
    for number in range(count):
        make = rng.choice((ordinary.name_lookup, ordinary.api_call, ordinary.system_service))
        source = client or f"10.1.0.{rng.randint(1, 50)}"
        packets += make(rng).packets(rng, gap * number, source, f"198.18.0.{rng.randint(1, 30)}", Route())
    return packets


def get(mark=tiny.CLEAR, host="", headers="", target=""):
    """An HTTP request that the tiny session model scores by its mark."""
    head = f"Host: {host}\r\n" * bool(host) + headers
    return f"GET {target}/{mark.decode()} HTTP/1.1\r\n{head}\r\n".encode()


def _own_port(start):
    return 32768 + round(start * 100) % 28_001


def visit(start, client, server, request=None, port=80):
    return conversation(start, (client, _own_port(start)), (server, port), [(0, request or get()), (1, OK)])


def lookup(start, client, name):
    """Flagged, by a mark behind the answer."""
    asked, (_, answer) = messages.lookup(Random(name), name)
    return exchange(start, (client, _own_port(start)), (RESOLVER, 53), [asked, (1, answer + tiny.CLEAR)])


def port_scan(start, source, target, count=300, gap=0.01):
    packets = []
    for number in range(count):
        ends, time = ((source, 61_000), (target, 1000 + number)), start + gap * number
        packets += [(time, tcp(*ends, SYN)), refused(time, *ends, 0.001)]
    return packets


def sweep(start, source, prefix, port=22, gap=0.01):
    return [(start + gap * host, tcp((source, 61_000), (f"{prefix}.{host}", port), SYN)) for host in range(1, 255)]


def syn_flood(start, victim, count=900, source=None):
    def sender(number):
        return source or f"11.{number // 62_500}.{number // 250 % 250}.{number % 250}", 2000 + number % 60_000

    return [(start + number / 2000, tcp(sender(number), (victim, 80), SYN)) for number in range(count)]


def attacks_across_hosts():
    """Five incidents, of which two are made of many hosts' signals."""
    packets = office() + syn_flood(150, "10.0.0.80")
    for number in range(8):
        packets += sweep(200 + 9 * number, f"198.51.100.{100 + number}", "10.0.1")
        packets += syn_flood(300 + number / 1e5, "10.0.0.81", 400, f"10.3.0.{number}")
    return packets


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result
