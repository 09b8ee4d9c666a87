"""What a scan tells the terminal."""

import datetime
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from zeekml.detectors.signals import SOURCE
from zeekml.incidents.phrases import counted
from zeekml.incidents.severity import LOW, SEVERITIES
from zeekml.output.outcome import Outcome
from zeekml.output.rows import IncidentRow, sub_keys
from zeekml.sensors.batch import SECOND
from zeekml.sensors.capture.timeline import Timeline

MAX_INCIDENTS = 20
MAX_RULES = 20
MAX_FILES = 20


def heading(timeline: Timeline, engine: str, folders: list[Path]) -> Iterator[str]:
    """What was scanned, and where its logs go."""
    if len(folders) == 1:
        yield f"{timeline}: engine {engine}, logs in {folders[0]}"
        return
    yield f"{timeline}: engine {engine}, logs in {folders[0]} to {folders[-1]}"
    names = [file.name for file in timeline.files]
    if len(names) > MAX_FILES:
        names[MAX_FILES // 2 : -MAX_FILES // 2] = [f"{len(names) - MAX_FILES:,} more"]
    yield f"{len(folders):,} files joined into one timeline: {', '.join(names)}"


def summary(outcome: Outcome) -> Iterator[str]:
    tally = outcome.tally
    yield (
        f"{tally.seen:,} connections seen, {tally.scored:,} scored, {max(tally.seen - tally.scored, 0):,} skipped "
        f"(no payload), {tally.flagged:,} flagged; {tally.windows:,} windows scored, {tally.flagged_windows:,} flagged"
    )
    yield from findings(outcome)


def findings(outcome: Outcome) -> Iterator[str]:
    for rule, hits in outcome.allowed.most_common(MAX_RULES):
        yield f"allowed {hits:,} by: {rule}"

    raised = sorted((row for row in outcome.incidents if row.severity != LOW), key=_urgency)
    yield (
        f"{counted(len(outcome.notices), 'notice')} in {counted(len(raised), 'incident')}:" if raised else "no notices"
    )
    notes: dict[str, Counter[str]] = {row.incident: Counter() for row in raised}
    for notice in outcome.notices:
        notes[sub_keys(notice.sub)["incident"]][notice.note] += 1
    for row in raised[:MAX_INCIDENTS]:
        when = datetime.datetime.fromtimestamp(row.first_ts // SECOND, datetime.timezone.utc)
        yield f"  {headline(row)}  {row.severity}, {row.direction}, {' '.join(row.techniques)}  {row.incident}"
        yield f"    {when:%Y-%m-%d %H:%M:%SZ}  {' '.join(notes[row.incident])}  {row.reason}"
    if len(raised) > MAX_INCIDENTS:
        yield f"  and {len(raised) - MAX_INCIDENTS:,} more in zeekml_incident.log"
    if low := len(outcome.incidents) - len(raised):
        yield f"{counted(low, 'low incident')} in zeekml_incident.log"


def headline(row: IncidentRow) -> str:
    """Whom the incident is about."""
    if not row.host:
        return "outside scanners"
    return row.host if row.role == SOURCE else f"{row.host} (the victim)"


def _urgency(row: IncidentRow) -> tuple[int, int]:
    return -SEVERITIES.index(row.severity), row.first_ts
