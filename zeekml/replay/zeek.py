"""Replays a capture through ``zeek -r``, with this process as its worker."""

import os
import re
import shutil
import subprocess
import tempfile
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from threading import Thread
from typing import IO

from zeekml import bundled
from zeekml.errors import ZeekMLError
from zeekml.pipeline import Pipeline
from zeekml.sensors.capture.files import Capture
from zeekml.sensors.capture.plain import plain_pcap
from zeekml.sensors.zeek import credentials
from zeekml.sensors.zeek.link import Endpoint, NotAttached, attach
from zeekml.settings import Settings
from zeekml.stopping import dying_with_us
from zeekml.worker.blocked_port import clear_port, is_blocked
from zeekml.worker.serving import Server

OLDEST = (8, 0)
_NOT_INHERITED = ("CLUSTER_NODE", "ZEEK_DEFAULT_LOG_DIR")


def installed_version() -> str:
    """The version of the ``zeek`` on PATH, which must be new enough."""
    if not shutil.which("zeek"):
        raise ZeekMLError("zeek is not on PATH")
    said = subprocess.run(["zeek", "--version"], capture_output=True, text=True, errors="replace")
    found = re.search(r"version ((\d+)\.(\d+)\S*)", said.stdout + said.stderr)
    if not found:
        raise ZeekMLError("the zeek on PATH does not tell its version")
    if (int(found[2]), int(found[3])) < OLDEST:
        raise ZeekMLError(f"Zeek {found[1]} is too old; zeekml needs {OLDEST[0]}.{OLDEST[1]} or later")
    return found[1]


def replay(capture: Capture, pipeline: Pipeline, out: Path) -> None:
    """Zeek writes its usual logs, and ours, to ``out``."""
    with ExitStack() as stack:
        errors = stack.enter_context(tempfile.TemporaryFile())
        folder = credentials.new_folder()
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        credentials.ensure(folder)
        endpoint = Endpoint("127.0.0.1", 0).or_free_port()
        # -D fixes the seeds, so that uids are the same in every run.
        command = [
            "zeek",
            "-CDr",
            "-",
            str(bundled.SCRIPTS / "zeekml"),
            "-e",
            _options(endpoint, folder, pipeline.settings),
        ]
        environment = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
        zeek = subprocess.Popen(
            command,
            cwd=out,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=errors,
            stderr=errors,
            preexec_fn=dying_with_us(),
        )
        assert zeek.stdin
        server: Server | None = None
        feeding: Future[None] = Future()
        # A daemon, as an interrupted scan must not wait for a pipe that has fallen silent.
        Thread(target=_feed, args=(capture, zeek.stdin, feeding), daemon=True).start()
        try:
            with suppress(NotAttached):
                link = attach(endpoint, folder, "scan", lambda: zeek.poll() is None, partial(_cleared, zeek.pid))
                server = Server(link, pipeline)
                # The keys have done their work, and so cannot be left behind even if we are killed.
                shutil.rmtree(folder)
                server.tells_of_blind_spots = False
                server.serve()
            zeek.wait()
        finally:
            zeek.kill()
            zeek.wait()
        feeding.result()
        errors.seek(0)
        said = errors.read().decode(errors="replace").splitlines()
    complaints = [line.partition("zeekml: ")[2] for line in said if "zeekml: " in line]
    failures = [line for line in said if "error" in line]
    # Zeek also exits with 1 on missing scores, which the outcome tells of.
    expected_status = int(pipeline.tally.missing_scores > 0)
    if zeek.returncode != expected_status or server is None or server.failures or not pipeline.finished:
        reason = (server.failures if server else []) + complaints or failures or [f"exit status {zeek.returncode}"]
        raise ZeekMLError(f"{capture.path}: Zeek did not finish the scan: {reason[0]}")


def _cleared(zeek: int, endpoint: Endpoint) -> Endpoint:
    clear_port(zeek, endpoint.port)
    if is_blocked(endpoint.host, endpoint.port):
        raise ZeekMLError(f"another program's idle connection blocks Zeek's port {endpoint.port}; scan again")
    return endpoint


def _options(endpoint: Endpoint, folder: Path, settings: Settings) -> str:
    values = {
        "workers": 0,
        "listen_port": f"{endpoint.port}/tcp",
        "credentials": '"' + "".join(f"\\x{byte:02x}" for byte in os.fsencode(folder)) + '"',
        "log_all": "T" if settings.log_all else "F",
        **{f"{kind}_threshold": repr(value) for kind, value in settings.overrides.items()},
    }
    nets = (f"[{net[0]}]/{net.prefixlen}" if net.version == 6 else str(net) for net in settings.networks.named)
    statements = [f"redef ZeekML::{name} = {value};" for name, value in values.items()]
    return " ".join([*statements, *(f"redef Site::local_nets += {{ {net} }};" for net in nets)])


def _feed(capture: Capture, pipe: IO[bytes], feeding: Future[None]) -> None:
    try:
        with suppress(BrokenPipeError), pipe:
            for piece in plain_pcap(capture):
                pipe.write(piece)
    except Exception as error:
        feeding.set_exception(error)
    else:
        feeding.set_result(None)
