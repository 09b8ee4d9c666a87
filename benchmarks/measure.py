"""Runs commands side by side on one core, so that a shared machine's drift cancels. Linux only."""

import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from zeekml import bundled

CORES = sorted(os.sched_getaffinity(0))
SCRIPTS = bundled.SCRIPTS / "zeekml"


class Usage(NamedTuple):
    cpu: float
    wall: float
    megabytes: float
    """The peak of the largest process."""


def together(*commands: Sequence[object], pinned: bool = True) -> list[Usage]:
    """Each command runs in an empty folder. Its children count, if it waits for them."""
    with ExitStack() as stack:
        began, processes = time.perf_counter(), []
        pin = ["taskset", "-c", str(CORES[0])] if pinned else []
        for command in commands:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            output = stack.enter_context(Path(folder, "output.txt").open("w+"))
            processes.append(
                (subprocess.Popen([*pin, *map(str, command)], cwd=folder, stdout=output, stderr=output), output)
            )
        usages = []
        for process, output in processes:
            _, status, usage = os.wait4(process.pid, 0)
            output.seek(0)
            said = output.read()
            # Zeek ends well even if its worker does not.
            has_complaint = process.args[len(pin)] == "zeek" and "zeekml: " in said.replace("zeekml: warning", "")
            if status or has_complaint:
                raise SystemExit(f"{process.args} failed:\n{said}")
            usages.append(Usage(usage.ru_utime + usage.ru_stime, time.perf_counter() - began, usage.ru_maxrss / 1024))
        return usages
