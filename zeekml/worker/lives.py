"""The two lives of a worker: started by Zeek for one attachment, or a service that outlasts Zeek."""

import logging
import os
import secrets
import signal
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from zeekml import __version__
from zeekml.pipeline import Pipeline
from zeekml.sensors.zeek import credentials
from zeekml.sensors.zeek.link import Endpoint, Link, NotAttached, attach
from zeekml.settings import Options
from zeekml.worker.reload import Reloader
from zeekml.worker.serving import Server, version_mismatch

ATTACH_SECONDS = 15
REATTACH_PAUSE = 3
"""Zeek closes its clients just before it stops listening, and hangs if one comes back in between."""

logger = logging.getLogger(__name__)


def run_for_zeek(version: str, endpoint: Endpoint, folder: Path | None, options: Options, name: str | None) -> None:
    """Speak the protocol of ``zeek_scripts/hub/launch.zeek``. Without a name, only make the credentials."""
    _leave_zeek()
    if version != __version__:
        raise version_mismatch(version)
    reloader = Reloader(options)
    endpoint = endpoint.or_free_port()
    folder = folder or Path(tempfile.mkdtemp(prefix="zeekml-"))
    credentials.ensure(folder)
    tls = credentials.client_context(folder)
    # Zeek's raw reader hands a line over only once a block of 4096 bytes is full.
    print(f"ready {endpoint.port} {folder}", " " * 16_384, sep="\n", flush=True)
    if name is None:
        return
    deadline = time.monotonic() + ATTACH_SECONDS
    output_open = True

    def housekeeping(server: Server) -> None:
        nonlocal output_open
        if output_open and server.welcomed:
            output_open = False
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), sys.stdout.fileno())
                os.dup2(nowhere.fileno(), sys.stderr.fileno())
        elif output_open and time.monotonic() > deadline:
            raise NotAttached("Zeek does not answer")
        reloader.check()

    link = attach(endpoint, tls, name, lambda: time.monotonic() < deadline)
    Server(link, Pipeline(reloader.settings)).serve(housekeeping)


def _leave_zeek() -> None:
    """Zeek's input thread hands down its blocked signals, its sockets, and a process group that it will kill."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            if descriptor > 2 and os.get_inheritable(descriptor):
                os.close(descriptor)
    with suppress(PermissionError):
        os.setsid()


def run_as_service(endpoint: Endpoint, folder: Path, options: Options) -> None:
    reloader = Reloader(options)
    last_obstacle = ""
    while True:
        try:
            if not (folder / credentials.CERTIFICATE).exists():
                raise NotAttached(f"{folder} has no credentials yet; Zeek makes them when it starts")
            link = Link(endpoint, credentials.client_context(folder), secrets.token_hex(6))
        except NotAttached as error:
            if str(error) != last_obstacle:
                logger.info("%s; trying again", error)
            last_obstacle = str(error)
            time.sleep(0.5)
            continue
        last_obstacle = ""
        logger.info("attached to %s as %s", endpoint, link.name)
        Server(link, Pipeline(reloader.settings)).serve(lambda server: reloader.check())
        logger.info("%s closed the connection", endpoint)
        time.sleep(REATTACH_PAUSE)
