"""Teaches the site's memory from Zeek's logs or from captures, and judges nothing."""

from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from zeekml.errors import CaptureError
from zeekml.replay.engines import replay
from zeekml.replay.rotation import AUTO, timelines
from zeekml.sensors.capture.find import find_captures
from zeekml.sensors.capture.timeline import size_of
from zeekml.sensors.logs.find import CONN, LogFiles, find_zeek_logs
from zeekml.sensors.logs.order import stretches
from zeekml.sensors.logs.reports import Reports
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
    assert settings.site
    if CONN not in files:
        raise CaptureError("there is no conn.log among these logs, and nothing can be learnt without it")
    damage: list[str] = []
    reports = Reports(settings.networks)
    size = sum(size_of(path) for paths in files.values() for path in paths)
    with tqdm(total=size, unit="B", unit_scale=True, delay=0.5, leave=False, disable=None) as bar:
        for stretch in stretches(files, damage.append, bar.update):
            settings.site.learn(reports.of(stretch))
    yield from map(CaptureError, damage)
