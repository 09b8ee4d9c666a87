"""The two lives of a worker: started by Zeek for one attachment, or a service that outlasts Zeek."""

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
from zeekml.sensors.zeek.link import Endpoint, Link, NotAttached, attach, version_mismatch
from zeekml.settings import Sources
from zeekml.worker.reload import Reloader

ATTACH_SECONDS = 15
REATTACH_PAUSE = 3
"""Zeek closes its clients just before it stops listening, and hangs if one comes back in between."""


def run_for_zeek(version: str, endpoint: Endpoint, folder: Path | None, sources: Sources, name: str | None) -> None:
    """Speak the protocol of ``zeek_scripts/launch.zeek``. Without a name, only make the credentials."""
    _leave_zeek()
    if version != __version__:
        raise version_mismatch(version)
    reloader = Reloader(sources)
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

    def housekeeping(link: Link) -> None:
        nonlocal output_open
        if output_open and link.welcomed:
            output_open = False
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), sys.stdout.fileno())
                os.dup2(nowhere.fileno(), sys.stderr.fileno())
        elif output_open and time.monotonic() > deadline:
            raise NotAttached("Zeek does not answer")
        reloader.check(link.say)

    attach(endpoint, tls, name, lambda: time.monotonic() < deadline).serve(Pipeline(reloader.settings), housekeeping)


def _leave_zeek() -> None:
    """Zeek's input thread hands down its blocked signals, its sockets, and a process group that it will kill."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            if descriptor > 2 and os.get_inheritable(descriptor):
                os.close(descriptor)
    with suppress(PermissionError):
        os.setsid()


def run_as_service(endpoint: Endpoint, folder: Path, sources: Sources) -> None:
    reloader = Reloader(sources)
    last_note = ""

    def note(message: str) -> None:
        nonlocal last_note
        if message != last_note:
            print(message, file=sys.stderr, flush=True)
        last_note = message

    def housekeeping(link: Link) -> None:
        reloader.check(link.say)
        for message in link.messages:
            note(message)

    while True:
        try:
            if not (folder / credentials.CERTIFICATE).exists():
                raise NotAttached(f"{folder} has no credentials yet; Zeek makes them when it starts")
            name = secrets.token_hex(6)
            link = Link(endpoint, credentials.client_context(folder), name)
        except NotAttached as error:
            note(f"{error}; trying again")
            time.sleep(0.5)
            continue
        note(f"attached to {endpoint} as {name}")
        link.serve(Pipeline(reloader.settings), housekeeping)
        note(f"{endpoint} closed the connection")
        time.sleep(REATTACH_PAUSE)
