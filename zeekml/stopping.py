"""Lets a process clean up when it is told to stop, and ends its children with it."""

import ctypes
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_PR_SET_PDEATHSIG = 1


class _Terminated(BaseException):
    """As ``KeyboardInterrupt``, for SIGTERM."""


@contextmanager
def unwinding_on_sigterm() -> Iterator[None]:
    """SIGTERM still ends the process, but only after the block's ``finally`` and ``with`` have run."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, _unwind)
    try:
        with _unwrapped():
            yield
    except _Terminated:
        with suppress(OSError):
            sys.stdout.flush()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
        # The first process of a container outlives a signal that it has no handler for.
        os._exit(128 + signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextmanager
def _unwrapped() -> Iterator[None]:
    """Before Python 3.12, a signal that comes while a class is being made turns into a ``RuntimeError``."""
    try:
        yield
    except RuntimeError as error:
        if isinstance(error.__cause__, KeyboardInterrupt | _Terminated):
            raise error.__cause__ from None
        raise


def _unwind(number: int, frame: object) -> None:
    """A second signal must not cut the cleaning short."""
    if not isinstance(sys.exc_info()[1], _Terminated):
        raise _Terminated


def dying_with_us() -> Callable[[], None] | None:
    """A ``preexec_fn``: Linux then kills the child when the thread that started it ends, even by SIGKILL."""
    if sys.platform != "linux":
        return None
    prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

    def tie() -> None:
        prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
        if os.getppid() != parent:
            os._exit(1)

    return tie
