"""The watchdog ends a worker that hangs, and no other."""

import signal
import subprocess
import sys

import pytest

START = """
import os, signal, time
from zeekml.worker import chores
chores.HUNG_SECONDS = 2
still_alive = chores.start_watchdog()
"""


def status_of(body):
    return subprocess.run([sys.executable, "-c", START + body], timeout=60).returncode


@pytest.mark.parametrize("hang", ["time.sleep(600)", "while True: pass", "os.kill(os.getpid(), signal.SIGSTOP)"])
def test_a_worker_that_hangs_is_killed(hang):
    assert status_of(f"still_alive()\n{hang}") == -signal.SIGKILL


def test_a_worker_that_keeps_going_is_left_alone():
    assert status_of("for _ in range(50): still_alive(); time.sleep(0.1)") == 0
