"""The processes that ``zeekml.parallel`` hands items to.

The standard library's pools cannot say which item a killed process had, and their processes outlive a killed parent.
"""

import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from typing import Any

from tqdm import tqdm

from zeekml.allocation import tune
from zeekml.stopping import unwinding_on_sigterm

_SECONDS_TO_CLEAN_UP = 5

_Answer = tuple[Any] | Exception | str
"""The function's result, what it raised, or why its process died."""


class Pool:
    def __init__(self, function: Callable[[Any], object], items: Sequence[object], size: int) -> None:
        self._function = function
        self._size = size
        self._waiting = deque(enumerate(items))
        self._processes: dict[Connection, multiprocessing.process.BaseProcess] = {}
        self._busy: dict[Connection, int] = {}
        self._answers: dict[int, _Answer] = {}

    def answer(self, number: int) -> _Answer:
        while number not in self._answers:
            while self._waiting and len(self._processes) < self._size:
                self._hand_out(self._start())
            ready = wait(list(self._busy))
            for pipe in [pipe for pipe in self._busy if pipe in ready]:
                self._collect(pipe)
        return self._answers.pop(number)

    def stop(self) -> None:
        for process in self._processes.values():
            process.terminate()
        deadline = time.monotonic() + _SECONDS_TO_CLEAN_UP
        for pipe, process in self._processes.items():
            process.join(max(deadline - time.monotonic(), 0))
            process.kill()
            process.join()
            pipe.close()

    def _start(self) -> Connection:
        """Ctrl-C reaches every process of the terminal. Ours inherit a mask that leaves it to the parent."""
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(self._function, theirs), daemon=True)
        # Starting the tracker, as the first process would, lifts the mask.
        resource_tracker.ensure_running()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            with theirs:
                process.start()
            self._processes[ours] = process
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return ours

    def _hand_out(self, pipe: Connection) -> None:
        self._busy[pipe], item = self._waiting.popleft()
        # A process that has died is noticed when its answer is due.
        with suppress(ConnectionError):
            pipe.send(item)

    def _collect(self, pipe: Connection) -> None:
        number = self._busy.pop(pipe)
        try:
            self._answers[number] = pipe.recv()
        except (EOFError, OSError):
            process = self._processes.pop(pipe)
            process.join()
            pipe.close()
            self._answers[number] = _cause_of_death(process.exitcode or 0)
            return
        if self._waiting:
            self._hand_out(pipe)


def _cause_of_death(exit_code: int) -> str:
    if exit_code >= 0:
        return f"its process ended early, with exit status {exit_code}"
    return f"its process was killed by signal {-exit_code}" + "; memory may have run out" * (
        -exit_code == signal.SIGKILL
    )


def _serve(function: Callable[[Any], object], pipe: Connection) -> None:
    """The life of a pool's process."""
    # tqdm's own lock is a semaphore, which a killed process would leave behind with a warning.
    tqdm.set_lock(threading.RLock())
    tune()
    with unwinding_on_sigterm(), suppress(EOFError, ConnectionError):
        threading.Thread(target=_end_with_parent, daemon=True).start()
        while True:
            item = pipe.recv()
            answer: _Answer
            try:
                answer = (function(item),)
            except Exception as error:
                # A traceback cannot be pickled. Python 3.11 and later print these notes.
                error.__dict__["__notes__"] = [traceback.format_exc()]
                answer = error
            pipe.send(answer)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_SECONDS_TO_CLEAN_UP)
    os._exit(1)
