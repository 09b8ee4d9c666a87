"""Prints zeekml's speed on any captures, as ratios that are each measured within one run."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import msgspec
import numpy as np
import pybase64

from benchmarks.measure import CORES, SCRIPTS, together
from zeekml.features.images import WINDOW_STRIDE
from zeekml.pipeline import Pipeline
from zeekml.replay.engines import replay
from zeekml.scoring.models import model_paths, runtime
from zeekml.sensors.capture.files import Capture
from zeekml.sensors.logs.find import find_zeek_logs
from zeekml.sensors.zeek import credentials, wire
from zeekml.sensors.zeek.request import Header, Request
from zeekml.settings import Options
from zeekml.worker.scorer import Scorer

TINY = Path(__file__).parent.parent / "examples" / "office.pcap"
ZEEK_RUNS = 5
NFSTREAM = (
    "import sys, nfstream; sum(1 for _ in nfstream.NFStreamer(sys.argv[1], statistical_analysis=True, "
    "n_dissections=0, n_meters=1))"
)

ZAT = (
    "import sys; from zat.log_to_dataframe import LogToDataFrame; "
    "[LogToDataFrame().create_dataframe(log) for log in sys.argv[1:]]"
)


def zeek_cost(capture: Path) -> str:
    with tempfile.TemporaryDirectory() as folder:
        elsewhere = Path(folder, "worker")
        elsewhere.write_text(f'#!/bin/sh\nexec taskset -c {CORES[-1]} {sys.executable} -m zeekml "$@"\n')
        elsewhere.chmod(0o755)
        command = ["zeek", "-Cr", capture]
        runs = [together(command, [*command, SCRIPTS, f"ZeekML::command={elsewhere}"]) for _ in range(ZEEK_RUNS)]
    ratios = [loaded.cpu / plain.cpu for plain, loaded in runs]
    return (
        f"Zeek's CPU time with zeekml: {np.median(ratios):.2f}x, from {min(ratios):.2f} to {max(ratios):.2f} "
        f"(without: {runs[0][0].cpu:.1f} s)"
    )


def messages_from_zeek(capture: Path) -> list[bytes]:
    with mock.patch.object(wire, "decode", wraps=wire.decode) as decode:
        replay(Capture(capture), "zeek", Options().load())
    return [call.args[0] for call in decode.call_args_list if b"ZeekML::batch" in call.args[0][:1000]]


def serve(messages: list[bytes], between: Callable[[], object] = lambda: None) -> tuple[int, float]:
    """Connections, and the CPU time from received bytes to encoded verdicts."""
    pipeline, spent = Pipeline(Options().load()), 0.0
    scorer = Scorer(pipeline, "scan")
    with tempfile.TemporaryDirectory() as folder:
        credentials.ensure(Path(folder))
        signer = credentials.Signer(Path(folder))
    for message in messages:
        began = time.thread_time()
        event = wire.decode(message)
        # The key is another, but the check costs the same.
        signer.has_signed("batch", event.text, event.signature)
        header, (columns, frames) = msgspec.json.decode(event.text, type=Header), event.more
        reply = wire.as_text(scorer.answer(Request.of(header, columns, pybase64.b64decode(frames))))
        wire.encode(header.sensor, "reply", reply, signer.sign("reply", reply))
        spent += time.thread_time() - began
        between()
    return pipeline.tally.seen, spent


def worker_speed(capture: Path) -> str:
    """The papers score each connection, and a window every 112. Their networks take turns with the worker's batches."""
    networks = {kind: runtime(path.read_bytes()) for kind, path in model_paths(Path("paper")).items()}
    images = {"session": np.ones((64, 28, 28), np.uint8), "window": np.ones((1, 3, 224, 224), np.float32)}
    connections_per_run = {"session": 64, "window": WINDOW_STRIDE}
    costs = []

    def papers() -> None:
        cost = 0.0
        for kind, network in networks.items():
            began = time.thread_time()
            network.run(None, {"image": images[kind]})
            cost += (time.thread_time() - began) / connections_per_run[kind]
        costs.append(cost)

    connections, spent = serve(messages_from_zeek(capture), papers)
    ours, theirs = connections / spent, 1 / np.median(costs)
    return (
        f"worker against the papers' inference alone: {ours / theirs:.1f}x ({ours:,.0f} against {theirs:,.0f} "
        "connections a second)"
    )


def builtin_speed(capture: Path) -> str:
    ours, theirs = together(
        ["zeekml", "scan", capture, "--out", "out", "--engine", "builtin"], [sys.executable, "-c", NFSTREAM, capture]
    )
    return (
        f"built-in scan against NFStream: {theirs.cpu / ours.cpu:.1f}x as fast ({ours.cpu:.1f} s against "
        f"{theirs.cpu:.1f} s of CPU)"
    )


def logs_speed(capture: Path) -> str:
    """Both read the same files: those of Zeek's logs of the capture that ``scan`` can use."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["zeek", "-Cr", capture], cwd=folder, check=True, capture_output=True)
        logs = [log for files in find_zeek_logs([Path(folder)]).values() for log in files]
        ours, theirs = together(["zeekml", "scan", *logs, "--out", "out"], [sys.executable, "-c", ZAT, *logs])
    return (
        f"scan of Zeek's logs against zat's loading: {theirs.cpu / ours.cpu:.2f}x as fast ({ours.cpu:.1f} s against "
        f"{theirs.cpu:.1f} s of CPU)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("captures", nargs="+", type=Path, metavar="CAPTURE", help="plain pcap files")
    has_zeek, has_nfstream = bool(shutil.which("zeek")), bool(find_spec("nfstream"))
    for capture in parser.parse_args().captures:
        print(capture)
        for measure, possible, needs in (
            (zeek_cost, has_zeek, "zeek"),
            (worker_speed, has_zeek, "zeek"),
            (builtin_speed, has_nfstream, "nfstream"),
            (logs_speed, has_zeek and bool(find_spec("zat")), "zeek and zat"),
        ):
            print(
                " ",
                measure(capture.resolve()) if possible else f"{measure.__name__} skipped: it needs {needs}",
                flush=True,
            )
    for engine in ("builtin", "zeek")[: 1 + has_zeek]:
        runs = [
            together(["zeekml", "scan", TINY, "--out", "out", "--engine", engine], pinned=False)[0].wall
            for _ in range(5)
        ]
        print(f"tiny scan, {engine} engine, start to end: {np.median(runs):.2f} s")


if __name__ == "__main__":
    main()
