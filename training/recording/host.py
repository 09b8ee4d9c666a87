"""A test host, and the programs that run on it."""

import itertools
import subprocess
import textwrap
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

WORK = Path("/run/scene")
"""The working folder of every program. It exists only in the sandbox."""
PATIENCE_SECONDS = 180

_numbers = itertools.count(1)


def write(path: str | Path, text: str, mode: int = 0o644) -> Path:
    """Writes text without its indentation, in place of any file or link. Relative paths start at ``WORK``."""
    file = WORK / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    file.write_text(textwrap.dedent(text).lstrip("\n"))
    file.chmod(mode)
    return file


@dataclass(frozen=True)
class Background:
    """A program that goes on while the scene does."""

    process: subprocess.Popen[bytes]
    log: Path

    def said(self) -> str:
        return self.log.read_text(errors="replace")

    def wait_until(self, ready: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS / 3
        while not ready():
            if self.process.poll() or time.monotonic() > deadline:
                raise RuntimeError(f"{self.process.args!r} never got ready:\n{self.said()[-2000:]}")
            time.sleep(0.1)

    def wait_for_words(self, words: str) -> None:
        self.wait_until(lambda: words in self.said())

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait(PATIENCE_SECONDS)


@dataclass(frozen=True)
class Host:
    namespace: str | None = None
    """None is the network namespace of the scene's own process."""
    address: str = ""
    name: str = ""

    def run(self, script: str, stdin: str = "") -> str:
        """Runs lines of bash and returns their output. The first line that fails ends the scene."""
        done = subprocess.run(
            self._bash(f"trap 'echo \"failed: $BASH_COMMAND\" >&2' ERR\n{script}"),
            input=stdin,
            capture_output=True,
            errors="replace",
            timeout=PATIENCE_SECONDS,
        )
        if done.returncode:
            raise RuntimeError(f"status {done.returncode}\n{done.stdout[-1000:]}\n{done.stderr[-2000:]}")
        return done.stdout

    def start(self, command: str) -> Background:
        log = WORK / f"{next(_numbers)}-{Path(command.split()[0]).name}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                self._bash(f"exec {command}"), stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        return Background(process, log)

    def serve(self, command: str, *ports: int) -> Background:
        """Starts a server and waits until it listens. The waiting sends nothing."""
        server = self.start(command)
        server.wait_until(lambda: all(self.run(f"ss -Hlntu sport = :{port}") for port in ports))
        return server

    def _bash(self, script: str) -> list[str]:
        enter = ["nsenter", f"--net=/run/netns/{self.namespace}"] if self.namespace else []
        return [*enter, "bash", "-euo", "pipefail", "-c", script]
