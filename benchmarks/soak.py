"""Pipes ten million connections from a million addresses through Zeek and a worker, and prints their memory."""

import argparse
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.make import write
from benchmarks.measure import SCRIPTS
from training.traffic.packets import Packet, tcp, udp
from zeekml.output.read import read_log
from zeekml.sensors.headers import SYN


def megabytes(pid: int) -> int:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) // 1024


def traffic(count: int, zeek: int) -> Iterator[Packet]:
    """To 3,000 servers, so that every cap on windows is reached. Each tenth connection has payload."""
    for number in range(count):
        host, server = number * 7919 % 1_000_000, number * 31 % 3000
        ends = (
            (f"11.{host >> 16}.{host >> 8 & 255}.{host & 255}", 1024 + number % 60_001),
            (f"10.0.{server >> 8}.{server & 255}", 9999),
        )
        yield number / 5000, tcp(*ends, SYN, number) if number % 10 else udp(*ends, b"reading %d" % number)
        if (number + 1) % (count // 10) == 0:
            # The worker is two processes: one that scores, and one that ends it if it hangs.
            pids = subprocess.check_output(["pgrep", "-f", f"name zeekml-{zeek}-"]).split()
            worker = sum(megabytes(int(pid)) for pid in pids)
            print(f"{number + 1:>12,} connections: Zeek {megabytes(zeek)} MB, worker {worker} MB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--connections", type=int, default=10_000_000)
    with tempfile.TemporaryDirectory() as folder:
        os.mkfifo(pipe := Path(folder, "pipe"))
        quiet = "event zeek_init() { Log::disable_stream(Conn::LOG); }"
        with subprocess.Popen(
            ["zeek", "-Cr", pipe, SCRIPTS, "-e", quiet], cwd=folder, stderr=subprocess.DEVNULL
        ) as process:
            write(pipe, traffic(parser.parse_args().connections, process.pid))
        print(*read_log(Path(folder, "zeekml_stats.log")))
