"""Runs a capture through a Zeek cluster whose nodes each have a network namespace, and prints each node's CPU time.

Two sensors read half of the connections each, from files. Only the cluster's own messages cross between the
namespaces. It runs without zeekml, with workers at the manager, and with workers at two proxies. It needs root and
iproute2.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from benchmarks.make import packets_of, write
from benchmarks.measure import SCRIPTS
from zeekml.output.read import read_incidents, read_log
from zeekml.sensors.zeek import credentials

NODES = "logger", "manager", "proxy-0", "proxy-1", "worker-0", "worker-1"
SENSORS = NODES[-2:]
ADDRESS = {node: f"10.250.0.{number}" for number, node in enumerate(NODES, 1)}
WORKERS = 2
LAYOUTS = {
    "two workers at the manager": f"redef ZeekML::workers = {WORKERS};",
    "one worker at each proxy": "redef ZeekML::workers = 0; redef ZeekML::workers_per_proxy = 1;",
}
PATIENCE = 600


def namespace(name: str) -> str:
    return f"zeekml-{os.getpid()}-{name}"


@contextmanager
def network() -> Iterator[None]:
    """The bridge has a namespace too, so nothing touches the machine's own network."""

    def ip(where: str, words: str) -> None:
        subprocess.run(["ip", "-n", namespace(where), *words.split()], check=True)

    with ExitStack() as stack:
        for name in ("bridge", *NODES):
            subprocess.run(["ip", "netns", "add", namespace(name)], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", namespace(name)])
        ip("bridge", "link add name switch up type bridge")
        for node in NODES:
            ip("bridge", f"link add name {node} up master switch type veth peer name eth0 netns {namespace(node)}")
            for words in (f"address add {ADDRESS[node]}/24 dev eth0", "link set eth0 up", "link set lo up"):
                ip(node, words)
        yield


def layout() -> str:
    kinds = {node: node.partition("-")[0].upper() for node in NODES}
    nodes = (
        f'["{node}"] = [$node_type=Cluster::{kind}, $ip={ADDRESS[node]}'
        + ", $p=27760/tcp" * (kind != "WORKER")
        + ', $manager="manager"' * (kind != "MANAGER")
        + "]"
        for node, kind in kinds.items()
    )
    return f"redef Cluster::manager_is_logger = F; redef Cluster::nodes = {{ {', '.join(nodes)} }};"


def half_of(packet: bytes) -> int:
    """The same for both directions, as a load balancer's hash is."""
    return (packet[15] + packet[19]) % 2 if packet[0] >> 4 == 4 else 0


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def cpu_by_part(nodes: dict[str, subprocess.Popen]) -> dict[str, float]:
    """Of each node's Zeek, and of the scoring workers in its namespace."""
    parts = {}
    for node, zeek in nodes.items():
        parts[node] = cpu_seconds(zeek.pid)
        pids = subprocess.run(["ip", "netns", "pids", namespace(node)], capture_output=True, text=True).stdout.split()
        with suppress(OSError):
            if workers := [pid for pid in pids if b"\0--name\0" in Path(f"/proc/{pid}/cmdline").read_bytes()]:
                parts[f"scoring at {node}"] = sum(cpu_seconds(int(pid)) for pid in workers)
    return parts


def is_idle(nodes: dict[str, subprocess.Popen]) -> bool:
    before = sum(cpu_by_part(nodes).values())
    time.sleep(1)
    return sum(cpu_by_part(nodes).values()) - before < 0.1


def zeek_path() -> str:
    return subprocess.check_output(["zeek-config", "--zeekpath"], text=True).strip()


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("the cluster did not get on")
        time.sleep(0.2)


def rows(folder: Path, name: str) -> list:
    return list(read_log(path)) if (path := folder / f"{name}.log").exists() else []


def messages(folder: Path, words: str) -> int:
    return sum(words in row["message"] for row in rows(folder / "logger", "cluster"))


def essence(folder: Path) -> set[tuple]:
    found = read_incidents([folder]).values()
    return {(row.host, row.role, row.severity, *sorted(row.labels)) for row in found if row.severity != "low"}


def run_cluster(folder: Path, halves: list[Path], options: str | None, scripts: Path = SCRIPTS) -> dict[str, float]:
    """The CPU time of each part while the sensors read. Without options, zeekml is not loaded."""
    folder.mkdir()
    zeekml = f'@load {scripts}\n{options}\nredef ZeekML::credentials = "{folder}/key";' if options else ""
    for name in ("broker", "key"):
        credentials.ensure(folder / name)
    (folder / "cluster-layout.zeek").write_text(layout())
    (folder / "site.zeek").write_text(f"""
        {zeekml}
        redef Broker::ssl_cafile = "{folder}/broker/certificate.pem";
        redef Broker::ssl_certificate = "{folder}/broker/certificate.pem";
        redef Broker::ssl_keyfile = "{folder}/broker/key.pem";
        redef ignore_checksums = T;
        redef Log::default_rotation_interval = 0secs;
        event zeek_init() &priority=-20 {{ Log::set_buf(Cluster::LOG, F); }}
        event Pcap::file_done(path: string) {{ close(open("read")); }}
    """)
    nodes: dict[str, subprocess.Popen] = {}
    with ExitStack() as stack:

        def start(node: str, *arguments: object) -> None:
            (folder / node).mkdir()
            settings = {"CLUSTER_NODE": node, "ZEEK_DEFAULT_CONNECT_RETRY": "1", "ZEEKPATH": f"{zeek_path()}:{folder}"}
            command = ["ip", "netns", "exec", namespace(node), "zeek", *map(str, arguments), str(folder / "site.zeek")]
            nodes[node] = subprocess.Popen(
                command, cwd=folder / node, env=os.environ | settings, stderr=subprocess.DEVNULL
            )
            stack.callback(nodes[node].wait)
            stack.callback(nodes[node].terminate)

        for node in NODES[:-2]:
            start(node)
        wait_for(lambda: messages(folder, "WebSocket client") >= WORKERS if options else messages(folder, "got hello"))
        wait_for(lambda: is_idle(nodes))
        before = cpu_by_part(nodes)
        for node, half in zip(SENSORS, halves, strict=True):
            start(node, "-r", half)
        wait_for(lambda: all((folder / node / "read").exists() for node in SENSORS) and is_idle(nodes))
        return {part: seconds - before.get(part, 0) for part, seconds in cpu_by_part(nodes).items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    parser.add_argument("capture", type=Path)
    capture = parser.parse_args().capture
    with tempfile.TemporaryDirectory() as name, network():
        folder, packets = Path(name), list(packets_of(capture))
        whole = write(folder / "whole.pcap", iter(packets))
        halves = [write(folder / f"{n}.pcap", (each for each in packets if half_of(each[1]) == n)) for n in (0, 1)]
        (alone := folder / "alone").mkdir()
        subprocess.run(["zeek", "-Cr", whole, SCRIPTS], cwd=alone, check=True, capture_output=True)
        plain = run_cluster(folder / "plain", halves, None)
        for number, (title, options) in enumerate(LAYOUTS.items()):
            spent, logs = run_cluster(folder / str(number), halves, options), folder / str(number) / "logger"
            scored = sum(int(row["scored"]) for row in rows(logs, "zeekml_stats"))
            found, expected = essence(logs), essence(alone)
            print(f"{title}: {scored:,} connections scored")
            print(f"  incidents: {len(found & expected)} of {len(expected)}, and {len(found - expected)} others")
            for part, seconds in spent.items():
                each, without = (cpu / scored * 1e6 for cpu in (seconds, plain.get(part, 0)))
                print(f"  {part:<20}{each:5.0f} µs of CPU a connection, and {without:3.0f} without zeekml", flush=True)


if __name__ == "__main__":
    main()
