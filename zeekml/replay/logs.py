"""Runs Zeek's logs through the detectors of behaviour."""

from collections.abc import Callable
from pathlib import Path

from zeekml.errors import ZeekMLError
from zeekml.output import coverage
from zeekml.output.logs import Logs
from zeekml.output.outcome import Outcome
from zeekml.output.progress import bytes_bar
from zeekml.output.rows import CLOSED, IncidentRow, NoticeRow
from zeekml.output.story.traffic import Recording
from zeekml.output.unfinished import check_free, unfinished
from zeekml.pipeline import Pipeline
from zeekml.replay.engines import stats_row
from zeekml.sensors.capture.timeline import size_of
from zeekml.sensors.logs.find import CONN, LogFiles
from zeekml.sensors.logs.order import stretches
from zeekml.sensors.logs.reports import Reports
from zeekml.settings import Settings

WITHOUT_MODELS = "logs hold no packets, so the payload models did not run; only behaviour was judged"


def replay_logs(
    files: LogFiles, settings: Settings, logs: Logs | None = None, progress: Callable[[int], object] = lambda size: None
) -> Outcome:
    """All files are one timeline. ``progress`` is told the size of each that is done."""
    if settings.overrides:
        raise ZeekMLError("thresholds are for captures; Zeek's logs get no scores")
    incidents: list[IncidentRow] = []
    notices: list[NoticeRow] = []
    damage: list[str] = []
    hits_before = settings.allowlist.hits.copy()
    pipeline, reports, recording = Pipeline(settings), Reports(settings.networks), Recording()
    for stretch in stretches(files, damage.append, progress):
        activity = reports.of(stretch)
        recording.add(activity)
        verdicts = pipeline.process_activity(activity)
        incidents += [row for row in verdicts.incidents if row.state == CLOSED]
        notices += verdicts.notices
        if logs:
            logs.write(verdicts)
    lacking = [] if CONN in files else ["there is no conn.log, without which most behaviour cannot be seen"]
    hits = settings.allowlist.hits - hits_before
    return Outcome(pipeline.tally, incidents, notices, hits, damage + lacking, not damage, recording.activities)


def size_of_logs(files: LogFiles) -> int:
    return sum(size_of(path) for paths in files.values() for path in paths)


def scan_logs(files: LogFiles, settings: Settings, out: Path) -> Outcome:
    """Writes its own logs to ``out``, where they appear when the scan is over."""
    check_free(out)
    with bytes_bar(size_of_logs(files)) as bar, unfinished(out) as staging:
        staging.mkdir()
        logs = Logs(staging)
        try:
            outcome = replay_logs(files, settings, logs, bar.update)
            logs.append([stats_row(outcome.tally)._replace(node="logs", scored=0)])
            coverage.record(outcome.tally, [WITHOUT_MODELS, *outcome.warnings], staging)
        finally:
            logs.close()
    return outcome
