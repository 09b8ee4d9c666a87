"""A real Zeek that sniffs loopback, and a little traffic of our own for it."""

import os
import signal
import socket
import subprocess
import threading
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests import tiny
from tests.support import rows, wait_for
from zeekml import bundled
from zeekml.sensors.zeek.link import Endpoint


def free_port():
    return Endpoint("127.0.0.1", 0).or_free_port().port


def require_sniffing():
    try:
        socket.socket(socket.AF_PACKET, socket.SOCK_RAW).close()
    except (AttributeError, PermissionError):
        pytest.skip("needs the right to sniff loopback")


class Lab(ExitStack):
    """Owns an echo server and some processes, and ends them all."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.sent = folder, 0
        self.server = self.enter_context(socket.create_server(("127.0.0.1", 0), backlog=512))
        self.port, self.hub_port, self.metrics_port = self.server.getsockname()[1], free_port(), free_port()
        self.credentials, self.state = folder / "credentials", folder / "state"
        threading.Thread(target=self._echo, daemon=True).start()

    def _echo(self):
        with suppress(OSError):
            while True:
                with self.server.accept()[0] as peer:
                    peer.sendall(peer.recv(2000))

    def talk(self, count, source="127.0.0.1", payload=b"hello"):
        for _ in range(count):
            self.sent += 1
            with socket.socket() as client:
                client.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                # Ports below the ephemeral range, each used once, so that no two connections merge.
                client.bind((source, 10_000 + self.sent % 20_000))
                client.connect(("127.0.0.1", self.port))
                client.sendall(payload + b" %d" % self.sent)
                client.recv(2000)

    def start(self, *command, folder=None, env=None):
        folder = folder or self.folder
        folder.mkdir(exist_ok=True)
        output = self.enter_context((folder / "output.txt").open("a"))
        env = (env or dict(os.environ)) | {"XDG_STATE_HOME": str(self.state)}
        process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=output, stderr=output, env=env)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def script(self, text):
        """Logs are flushed and counted often, and Zeek's own ports stay on loopback."""
        (self.folder / "site.zeek").write_text(f"""
            @load {bundled.SCRIPTS}/zeekml
            redef ignore_checksums = T;
            redef ZeekML::models = "{tiny.MODELS}";
            redef Log::flush_interval = 100msecs;
            redef Log::write_buffer_size = 1;
            redef Broker::log_batch_size = 1;
            redef ZeekML::stats_interval = 200msecs;
            redef Broker::default_listen_address = "127.0.0.1";
            redef Telemetry::metrics_address = "127.0.0.1";
            event zeek_init() &priority=-20 {{ for ( id in Log::active_streams ) Log::set_buf(id, F); }}
            {text}""")
        return self.folder / "site.zeek"

    def as_service(self):
        return f"""
            redef ZeekML::workers = 0;
            redef ZeekML::listen_port = {self.hub_port}/tcp;
            redef ZeekML::credentials = "{self.credentials}";"""

    def zeek(self, text="", *arguments):
        script = self.script(f"redef Telemetry::metrics_port = {self.metrics_port}/tcp; {text}")
        (self.folder / "zeekml_stats.log").unlink(missing_ok=True)
        process = self.start("zeek", "-i", "lo", "-f", f"tcp port {self.port}", *arguments, script)
        self.callback(stop, process)
        wait_for(self.stats)
        return process

    def worker(self, *arguments):
        options = "--port", self.hub_port, "--credentials", self.credentials, "--models", tiny.MODELS
        return self.start("zeekml", "worker", *options, *arguments)

    def stats(self, folder=None):
        """The latest totals of all nodes. Each row must account for every connection."""
        latest = {row["node"]: row for row in rows(folder or self.folder, "zeekml_stats")}
        totals = {
            name: sum(int(row[name]) for row in latest.values()) for name in ("exported", "scored", "shed", "waiting")
        }
        assert totals["exported"] == totals["scored"] + totals["shed"] + totals["waiting"]
        return latest and totals

    def settled(self, folder=None):
        return wait_for(lambda: (s := self.stats(folder)) and s["exported"] == self.sent and not s["waiting"] and s)

    def metrics(self, port=None):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{port or self.metrics_port}/metrics", timeout=10) as page:
            lines = [line.rpartition(" ") for line in page.read().decode().splitlines() if line.startswith("zeekml_")]
        return {name: float(value) for name, _, value in lines}

    def metric(self, *words):
        return sum(value for name, value in self.metrics().items() if all(word in name for word in words))

    def said(self):
        return (self.folder / "output.txt").read_text()


def workers_of(zeek, proxy="", number=""):
    """They have left Zeek's process tree, so they are found by the names that this Zeek gave them."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if f"\0--name\0zeekml-{proxy}{zeek.pid}-{number}".encode() in path.read_bytes():
                found.append(int(path.parent.name))
    return found


def kill_first_worker(zeek, proxy=""):
    processes = workers_of(zeek, proxy, "1\0")
    assert processes
    for process in processes:
        with suppress(OSError):
            os.kill(process, signal.SIGKILL)


def stop(process):
    process.terminate()
    return process.wait(30)
