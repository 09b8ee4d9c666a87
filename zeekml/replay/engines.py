"""Runs one capture through an engine and the pipeline."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from zeekml.errors import ZeekMLError
from zeekml.output import coverage
from zeekml.output.logs import Logs
from zeekml.output.outcome import Outcome, Tally
from zeekml.output.rows import CLOSED, IncidentRow, NoticeRow, StatsRow, Time
from zeekml.pipeline import Pipeline, Step
from zeekml.sensors.builtin import tracker
from zeekml.sensors.capture.files import Capture
from zeekml.settings import Settings


def choose_engine(wanted: str) -> tuple[str, str]:
    """ "zeek" or "builtin", and how to tell the user."""
    if wanted not in ("auto", "zeek", "builtin"):
        raise ZeekMLError(f"the engine is auto, zeek or builtin, not {wanted!r}")
    if wanted == "builtin":
        return "builtin", "builtin"
    if wanted == "auto" and not shutil.which("zeek"):
        return "builtin", "builtin (zeek is not on PATH)"
    from zeekml.replay import zeek

    try:
        return "zeek", f"zeek {zeek.installed_version()}"
    except ZeekMLError as error:
        if wanted == "zeek":
            raise ZeekMLError(f"{error}; --engine builtin works without it") from error
        return "builtin", f"builtin ({error})"


def replay(
    capture: Capture,
    engine: str,
    settings: Settings,
    out: Path | None = None,
    observe: Callable[[Step], object] = lambda step: None,
) -> Outcome:
    """Logs go to the folder ``out``, if one is given. ``observe`` sees each batch's work."""
    incidents: list[IncidentRow] = []
    notices: list[NoticeRow] = []
    hits_before = settings.allowlist.hits.copy()

    def collect(step: Step) -> None:
        incidents.extend(row for row in step.verdicts.incidents if row.state == CLOSED)
        notices.extend(step.verdicts.notices)
        observe(step)

    pipeline = Pipeline(settings, collect)
    if engine == "zeek":
        from zeekml.replay import zeek

        with tempfile.TemporaryDirectory(prefix="zeekml-") as scratch:
            zeek.replay(capture, pipeline, out or Path(scratch))
    else:
        logs = out and Logs(out)
        try:
            for batch in tracker.batches(capture, settings.log_all):
                verdicts = pipeline.process(batch)
                if logs:
                    logs.write(verdicts)
        finally:
            if logs:
                logs.append([stats_row(pipeline.tally)])
                logs.close()
    warnings = capture.warnings + coverage.of_capture(pipeline.tally)
    return Outcome(
        pipeline.tally, incidents, notices, settings.allowlist.hits - hits_before, warnings, not capture.damaged
    )


def stats_row(tally: Tally) -> StatsRow:
    return StatsRow(
        Time(tally.last),
        "builtin",
        exported=tally.seen,
        scored=tally.seen,
        shed=0,
        waiting=0,
        unreadable=tally.unreadable,
        missing_scores=tally.missing_scores,
    )
