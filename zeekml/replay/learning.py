"""Teaches the site's memory from Zeek's logs or from captures, and writes no logs."""

from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from zeekml.errors import CaptureError
from zeekml.replay.engines import replay
from zeekml.replay.logs import progress_bar, replay_logs
from zeekml.replay.rotation import AUTO, timelines
from zeekml.sensors.capture.find import find_captures
from zeekml.sensors.logs.find import CONN, LogFiles, find_zeek_logs
from zeekml.settings import Settings


def learn(paths: list[Path], settings: Settings) -> Iterator[str | CaptureError]:
    """Yields warnings, and an error for what could not be read. The rest is learnt all the same."""
    if files := find_zeek_logs(paths):
        yield from _from_logs(files, settings)
        return
    for timeline in tqdm(timelines(find_captures(paths), AUTO), unit="", delay=0.5, leave=False, disable=None):
        try:
            outcome = replay(timeline.open(), "builtin", settings)
        except CaptureError as error:
            yield error
        else:
            yield from map(timeline.named, outcome.warnings)


def _from_logs(files: LogFiles, settings: Settings) -> Iterator[CaptureError]:
    if CONN not in files:
        raise CaptureError("there is no conn.log among these logs, and nothing can be learnt without it")
    with progress_bar(files) as bar:
        outcome = replay_logs(files, settings, progress=bar.update)
    yield from map(CaptureError, outcome.warnings)
