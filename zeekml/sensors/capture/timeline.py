"""Reads several capture files, one after the other, as if they were one."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from zeekml.errors import CaptureError
from zeekml.sensors.capture.files import Capture, Frames


@dataclass(frozen=True)
class Timeline:
    """Files that are scanned as one capture, in the order of their packets."""

    files: tuple[Path, ...]
    handovers: tuple[int, ...] = ()
    """When each file but the first begins."""

    def __str__(self) -> str:
        first, last = self.files[0], self.files[-1]
        return str(first) if first == last else f"{first} to {last.name if last.parent == first.parent else last}"

    def file_at(self, time: int) -> int:
        """The number of the last file that has begun by then, or of the first."""
        return bisect_right(self.handovers, time)

    def open(self, progress: Callable[[int], object] = lambda position: None) -> Capture:
        return _Chain(self, progress) if self.handovers else Capture(self.files[0], progress)

    def named(self, warning: str) -> str:
        """The warning, led by the file or the files that it is about."""
        names_file = any(warning.startswith(f"{file}: ") for file in self.files)
        return warning if names_file else f"{self}: {warning}"


class _Chain(Capture):
    """It has no file of its own, and opens each of the timeline's when its turn comes."""

    def __init__(self, timeline: Timeline, progress: Callable[[int], object]) -> None:
        self.path = Path(str(timeline))
        self.warnings = []
        self.damaged = False
        self._timeline = timeline
        self._progress = progress
        self._bytes_done = 0

    def __iter__(self) -> Iterator[Frames]:
        for file in self._timeline.files:
            try:
                capture = Capture(file, lambda position: self._progress(self._bytes_done + position))
                yield from capture
            except CaptureError as error:
                self.damaged = True
                self.warnings.append(f"{error}; the other files were scanned without it")
                continue
            self.damaged |= capture.damaged
            self.warnings += [f"{file}: {warning}" for warning in capture.warnings]
            self._bytes_done += size_of(file)

    def close(self) -> None:
        """No file is open unless it is being read."""


def size_of(file: Path) -> int:
    """Zero for a pipe, or for a file that is gone."""
    try:
        return file.stat().st_size
    except OSError:
        return 0
