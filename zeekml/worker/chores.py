"""What a child of Zeek does for it that a script cannot. These start often, so they import little."""

import os
import select
import shutil
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from zeekml.worker.blocked_port import clear_port

HUNG_SECONDS = 20
"""A worker that has not been through its main loop for this long is killed, and Zeek starts another."""


def leave_zeek(zeek: int, port: int) -> None:
    """Zeek hands down its blocked signals, its sockets, its one core, and a process group that it will kill."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    clear_port(zeek, port)
    for descriptor in _inherited():
        os.close(descriptor)
    with suppress(PermissionError):
        os.setsid()
    if sys.platform == "linux":
        with suppress(OSError):
            _unpin(os.sched_getaffinity(zeek))


def _unpin(zeeks_cores: set[int]) -> None:
    """Unless someone has chosen other cores for us."""
    if os.sched_getaffinity(0) == zeeks_cores:
        os.sched_setaffinity(0, range(os.cpu_count() or 1))
        if others := os.sched_getaffinity(0) - zeeks_cores:
            os.sched_setaffinity(0, others)


def _inherited() -> Iterator[int]:
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            if descriptor > 2 and os.get_inheritable(descriptor):
                yield descriptor


def tell_zeek(line: str) -> None:
    """Zeek's raw reader hands a line over only once a block of 4096 bytes is full."""
    print(line, " " * 16_384, sep="\n", flush=True)


def keep(zeek: int, folder: Path, is_temporary: bool) -> None:
    """Wait for Zeek's end, however it comes, and then remove its keys, or at least the payload in its spool."""
    with suppress(ProcessLookupError):
        if sys.platform == "linux":
            select.select([os.pidfd_open(zeek)], [], [])
        while sys.platform != "linux":
            os.kill(zeek, 0)
            time.sleep(0.5)
    if is_temporary:
        shutil.rmtree(folder, ignore_errors=True)
    for left in folder.glob(f"spool/*-{zeek}[-.]*"):
        left.unlink(missing_ok=True)


def start_watchdog() -> Callable[[], object]:
    """Returns what the worker must keep calling. A process of its own, so that it also ends a stopped worker."""
    listening, telling = os.pipe()
    worker = os.getpid()
    if os.fork() == 0:
        os.closerange(0, listening)
        os.close(telling)
        while select.select([listening], [], [], HUNG_SECONDS)[0]:
            if not os.read(listening, 4096):
                os._exit(0)
        os.kill(worker, signal.SIGKILL)
        os._exit(0)
    os.close(listening)
    os.set_blocking(telling, False)

    def still_alive() -> None:
        with suppress(OSError):
            os.write(telling, b".")

    return still_alive


def tell_systemd() -> None:
    """For a unit with ``WatchdogSec``."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notifier, suppress(OSError):
            notifier.sendto(b"WATCHDOG=1", address.replace("@", "\0", 1) if address[0] == "@" else address)
