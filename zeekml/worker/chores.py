"""What a child of Zeek does for it that a script cannot. These start often, so they import little."""

import ctypes
import os
import select
import shutil
import signal
import socket
import struct
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

HUNG_SECONDS = 20
"""A worker that has not been through its main loop for this long is killed, and Zeek starts another."""
STALLED_MILLISECONDS = 2000
_GREETED_BYTES = 1500
"""A worker has sent more than this by the end of its handshakes."""
_DEFER_SECONDS = 86_400
_PIDFD_GETFD = 438

# Linux's struct tcp_info, as far as tcpi_last_data_recv and tcpi_bytes_received.
_TCP_INFO = struct.Struct("52xI72xQ")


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


def sockets_of(process: int) -> Iterator[socket.socket]:
    """Copies of its sockets. There are none without Linux 5.6 and the right to debug that process."""
    if sys.platform != "linux":
        return
    with suppress(OSError), open(os.pidfd_open(process), "rb", buffering=0) as handle:
        system_call = ctypes.CDLL(None).syscall
        for entry in Path(f"/proc/{process}/fd").iterdir():
            if entry.is_socket() and (copy := system_call(_PIDFD_GETFD, handle.fileno(), int(entry.name), 0)) >= 0:
                yield socket.socket(fileno=copy)


def clear_port(zeek: int, port: int) -> None:
    """Zeek shakes hands on its one accepting thread, and without a timeout. So have the kernel hold back connections
    that say nothing, and drop any that has stalled halfway."""
    for shared in sockets_of(zeek):
        with shared, suppress(OSError, struct.error):
            if shared.family not in (socket.AF_INET, socket.AF_INET6) or shared.getsockname()[1] != port:
                continue
            if shared.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                shared.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, _DEFER_SECONDS)
                continue
            if _has_stalled(shared):
                shared.shutdown(socket.SHUT_RDWR)


def _has_stalled(shared: socket.socket) -> bool:
    def state() -> tuple[int, int]:
        return _TCP_INFO.unpack(shared.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size))

    silent_for, received = state()
    if received >= _GREETED_BYTES:
        return False
    time.sleep(max(STALLED_MILLISECONDS - silent_for, 0) / 1000)
    return state()[1] == received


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
