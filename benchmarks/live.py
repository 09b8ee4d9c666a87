"""Sniffs loopback: the latency of verdicts, and then a worker that is stopped for a minute."""

import signal
import tempfile
import time
from pathlib import Path

from tests.live import Lab, stop
from tests.support import notes, rows, wait_for


def talk_for(lab: Lab, seconds: int) -> None:
    """200 connections a second at the most, from changing loopback addresses."""
    for step in range(10 * seconds):
        lab.talk(20, f"127.0.0.{2 + step % 200}")
        time.sleep(0.1)


with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
    zeek, worker = lab.zeek(lab.as_service() + "redef ZeekML::log_all = T;"), lab.worker()
    wait_for(lambda: lab.metric("zeekml_workers"))
    talk_for(lab, 20)
    lab.settled()
    buckets = {
        name.split('le="')[1].split('"')[0]: count
        for name, count in lab.metrics().items()
        if "latency_seconds_bucket" in name
    }
    print(
        "batches answered within so many seconds:",
        {limit: f"{count / buckets['+Inf']:.1%}" for limit, count in buckets.items()},
    )

    worker.send_signal(signal.SIGSTOP)
    talk_for(lab, 60)
    print("after a minute without the worker:", lab.stats())
    worker.send_signal(signal.SIGCONT)
    print("once it is back:", lab.settled())
    stop(zeek)
    print(f"{lab.sent} connections made; rows:", {name: len(rows(lab.folder, name)) for name in ("conn", "zeekml")})
    print("notices:", notes(lab.folder))
