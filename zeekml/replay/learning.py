"""Teaches the site's memory from Zeek's logs or from captures, and writes no logs."""

from collections.abc import Iterator
from pathlib import Path

from zeekml.errors import CaptureError
from zeekml.output.progress import bytes_bar, progress_bar
from zeekml.replay.engines import replay
from zeekml.replay.logs import replay_logs, size_of_logs
from zeekml.replay.rotation import AUTO, timelines
from zeekml.sensors.capture.find import find_captures
from zeekml.sensors.logs.find import CONN, LogFiles, find_zeek_logs
from zeekml.settings import Settings


def learn(paths: list[Path], settings: Settings) -> Iterator[str | CaptureError]:
    """Yields warnings, and an error for what could not be read. The rest is learnt all the same."""
    if files := find_zeek_logs(paths):
        yield from _from_logs(files, settings)
        return
    found = timelines(find_captures(paths), AUTO)
    with progress_bar(len(found), unit="", delay=0.5) as bar:
        for timeline in found:
            try:
                outcome = replay(timeline.open(), "builtin", settings)
            except CaptureError as error:
                yield error
            else:
                yield from map(timeline.named, outcome.warnings)
            bar.update()


def _from_logs(files: LogFiles, settings: Settings) -> Iterator[CaptureError]:
    if CONN not in files:
        raise CaptureError("there is no conn.log among these logs, and nothing can be learnt without it")
    with bytes_bar(size_of_logs(files)) as bar:
        outcome = replay_logs(files, settings, progress=bar.update)
    yield from map(CaptureError, outcome.warnings)
