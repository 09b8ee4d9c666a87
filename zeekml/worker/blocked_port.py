"""Zeek shakes hands on a port's one accepting thread, and without a timeout. So one idle connection keeps every worker
out, and keeps Zeek from ending. ``zeek_scripts/hub/blocked-port.zeek`` is the other end."""

import ctypes
import os
import signal
import socket
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

PROBE_SECONDS = 3
LAST_SECONDS = 10
"""What an ending Zeek gets to close its logs."""
STALLED_MILLISECONDS = 2000
_GREETED_BYTES = 1500
"""A worker has sent more than this by the end of its handshakes."""
_DEFER_SECONDS = 86_400
_PIDFD_GETFD = 438

# Linux's struct tcp_info, as far as tcpi_last_data_recv and tcpi_bytes_received.
_TCP_INFO = struct.Struct("52xI72xQ")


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
    """If we may: have the kernel hold back connections that say nothing, and drop any that has stalled halfway."""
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


def is_blocked(host: str, port: int) -> bool:
    """A port that accepts turns away at once whoever does not speak TLS."""
    try:
        with socket.create_connection((host, port), PROBE_SECONDS) as probe:
            probe.sendall(b"is this port blocked?\n")
            probe.recv(1)
    except OSError as error:
        return isinstance(error, TimeoutError)
    return False


def kill_once_logs_are_closed(zeek: int) -> None:
    """For a Zeek that is ending. It closes its logs first, and then would wait for its port for ever."""
    if os.fork():
        return
    os.closerange(0, 3)
    with suppress(ProcessLookupError):
        for _ in range(10 * LAST_SECONDS):
            os.kill(zeek, 0)
            time.sleep(0.1)
        os.kill(zeek, signal.SIGKILL)
    os._exit(0)
