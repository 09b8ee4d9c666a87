"""The two lives of a worker: started by Zeek for one attachment, or a service that outlasts Zeek."""

import logging
import os
import secrets
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from zeekml.errors import CaptureError
from zeekml.folders import SitePlace
from zeekml.pipeline import Pipeline
from zeekml.sensors.capture.files import Capture
from zeekml.sensors.zeek import credentials
from zeekml.sensors.zeek.link import Endpoint, Link, NotAttached, Unanswered, attach
from zeekml.sensors.zeek.spool import Spool
from zeekml.settings import Options
from zeekml.worker.blocked_port import clear_port, is_blocked
from zeekml.worker.chores import tell_systemd, tell_zeek
from zeekml.worker.reload import Reloader
from zeekml.worker.serving import Server

ATTACH_SECONDS = 20
REATTACH_PAUSE = 3
"""Zeek closes its clients just before it stops listening, and hangs if one comes back in between."""

logger = logging.getLogger(__name__)


def tell_if_cut(path: Path, still_alive: Callable[[], object]) -> None:
    """So that ``zeek_scripts/sensor/replay.zeek`` can stop before the cut, where Zeek would die."""
    with suppress(CaptureError, OSError):
        if path.is_file():
            capture = Capture(path, lambda position: still_alive())
            whole_packets = sum(len(frames.time) for frames in capture)
            if capture.is_cut_short and whole_packets:
                print(f"cut {whole_packets}")


def way_around(zeek: int, endpoint: Endpoint) -> Endpoint:
    """If the port is blocked and cannot be cleared, ask Zeek to listen on a fresh one."""
    clear_port(zeek, endpoint.port)
    if not is_blocked(endpoint.host, endpoint.port):
        return endpoint
    fresh = Endpoint(endpoint.host, 0).or_free_port()
    tell_zeek(f"move {fresh.port}")
    return fresh


def run_for_zeek(
    zeek: int,
    endpoint: Endpoint,
    folder: Path | None,
    options: Options,
    site: SitePlace,
    name: str | None,
    is_listening: bool,
    still_alive: Callable[[], object],
) -> None:
    """Speak the protocol of ``zeek_scripts/hub/launch.zeek``. Without a name, only make the credentials."""
    reloader = Reloader(options)
    endpoint = endpoint.or_free_port()
    deadline = time.monotonic() + ATTACH_SECONDS
    output_open = True

    def keep_trying() -> bool:
        still_alive()
        return time.monotonic() < deadline

    def housekeeping(server: Server) -> None:
        nonlocal output_open
        if output_open and server.welcome:
            output_open = False
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), sys.stdout.fileno())
                os.dup2(nowhere.fileno(), sys.stderr.fileno())
        still_alive()
        if not output_open:
            reloader.check()
        elif not keep_trying():
            raise NotAttached("Zeek does not answer")

    with ExitStack() as unless_attached:
        if folder is None:
            folder = credentials.new_folder()
            unless_attached.callback(shutil.rmtree, folder, ignore_errors=True)
        # A Zeek that listened may have ended since, and its key must not come back.
        if not is_listening:
            credentials.ensure(folder)
        tell_zeek(f"ready {endpoint.port} {folder.absolute()}")
        if name is None:
            unless_attached.pop_all()
            return
        link = attach(endpoint, folder, name, keep_trying, partial(way_around, zeek))
        unless_attached.pop_all()
    Server(link, Pipeline(reloader.settings), site).serve(housekeeping)


def run_as_service(endpoint: Endpoint, folder: Path, options: Options, site: SitePlace) -> None:
    reloader = Reloader(options)
    last_obstacle = ""

    def housekeeping(server: Server) -> None:
        tell_systemd()
        reloader.check()

    while True:
        tell_systemd()
        try:
            if not (folder / credentials.CERTIFICATE).exists():
                raise NotAttached(f"{folder} has no credentials yet; Zeek makes them when it starts")
            link = _link_for_service(endpoint, folder)
        except NotAttached as error:
            if str(error) != last_obstacle:
                logger.info("%s; trying again", error)
            last_obstacle = str(error)
            time.sleep(0.5)
            continue
        last_obstacle = ""
        logger.info("attached to %s as %s", endpoint, link.name)
        Server(link, Pipeline(reloader.settings), site).serve(housekeeping)
        logger.info("%s closed the connection", endpoint)
        time.sleep(REATTACH_PAUSE)


def _link_for_service(endpoint: Endpoint, folder: Path) -> Link:
    try:
        return Link(endpoint, folder, secrets.token_hex(6))
    except Unanswered:
        if fresh_port := Spool(str(folder / "spool")).fresh_port():
            return Link(Endpoint(endpoint.host, fresh_port), folder, secrets.token_hex(6))
        raise
