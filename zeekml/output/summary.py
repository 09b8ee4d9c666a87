"""What a scan tells the terminal."""

import logging
from collections.abc import Iterator
from pathlib import Path

from zeekml.detectors.signals import SOURCE
from zeekml.errors import ZeekMLError
from zeekml.incidents.kinds import BY_NUMBER
from zeekml.incidents.phrases import counted
from zeekml.incidents.severity import LOW
from zeekml.output.outcome import Outcome
from zeekml.output.rows import PATHS, IncidentRow
from zeekml.output.story import words
from zeekml.output.story.cases import Case, urgency
from zeekml.output.story.chapters import CROWD, chapters_of
from zeekml.output.story.reading import read_cases, read_notices
from zeekml.output.story.traffic import Traffic
from zeekml.sensors.capture.timeline import Timeline

logger = logging.getLogger(__name__)

MAX_INCIDENTS = 20
MAX_WITH_OTHERS = 5
"""So many incidents also list little-known servers that were not flagged."""
MAX_CHAPTERS = 16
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


def summary(outcome: Outcome, folders: list[Path]) -> Iterator[str]:
    """``folders`` hold the scan's logs."""
    tally = outcome.tally
    yield (
        f"{tally.seen:,} connections seen, {tally.scored:,} scored, {max(tally.seen - tally.scored, 0):,} skipped "
        f"(no payload), {tally.flagged:,} flagged; {tally.windows:,} windows scored, {tally.flagged_windows:,} flagged"
    )
    yield from findings(outcome, folders)


def findings(outcome: Outcome, folders: list[Path]) -> Iterator[str]:
    for rule, hits in outcome.allowed.most_common(MAX_RULES):
        yield f"allowed {hits:,} by: {rule}"

    raised = {row.incident for row in outcome.incidents if row.severity != LOW}
    if raised:
        yield f"{counted(len(outcome.notices), 'notice')} in {counted(len(raised), 'incident')}, the most urgent first:"
        cases = _cases(outcome, folders, raised)[:MAX_INCIDENTS]
        # A scan or a flood is told well enough by its totals.
        if infections := [case for case in cases if not set(case.row.labels) <= set(BY_NUMBER)]:
            traffic = Traffic(infections)
            for activity in outcome.traffic:
                traffic.add(activity)
        for number, case in enumerate(cases):
            yield from _story(case, with_others=number < MAX_WITH_OTHERS)
    else:
        yield "no notices"
    if len(raised) > MAX_INCIDENTS:
        yield f"  and {len(raised) - MAX_INCIDENTS:,} more in zeekml_incident.log"
    if low := sum(row.severity == LOW for row in outcome.incidents):
        yield f"{counted(low, 'low incident')} in zeekml_incident.log"


def _cases(outcome: Outcome, folders: list[Path], wanted: set[str]) -> list[Case]:
    """A log that cannot be read back costs the summary its detail, and must not cost the scan its logs."""
    logs = [log for folder in folders for name in PATHS.values() if (log := folder / f"{name}.log").exists()]
    try:
        return read_cases(logs, read_notices(logs), wanted)
    except ZeekMLError as error:
        logger.warning("%s", error)
        return sorted((Case([row]) for row in outcome.incidents if row.incident in wanted), key=urgency)


def _story(case: Case, with_others: bool) -> Iterator[str]:
    row = case.row
    notes = " ".join(dict.fromkeys(f"ZeekML::{notice.note}" for notice in case.notices))
    kind = ", ".join(filter(None, [row.severity, row.direction, " ".join(row.techniques)]))
    yield ""
    yield f"  {headline(row)}  {kind}  {row.incident}  {notes}".rstrip()
    yield f"    {row.reason}"
    if row.held_back:
        yield f"    the budget held back {counted(row.held_back, 'notice')}"
    chapters = chapters_of(case)
    evidence = [chapter for chapter in chapters if chapter.is_evidence]
    others = [chapter for chapter in chapters if chapter.is_notable and with_others]
    for chapter in sorted(evidence[:MAX_CHAPTERS] + others, key=lambda chapter: chapter.first):
        order = "first" if evidence and chapter is evidence[0] else "then" if chapter.is_evidence else "also"
        labels = ", ".join(chapter.labels) if chapter.is_evidence else "not flagged"
        where = f"{labels}{' ' if chapter.kind == CROWD else ': ' * bool(labels)}{words.title(case, chapter)}"
        what = "; ".join(filter(None, [where, ", ".join(words.happenings(case, chapter))]))
        yield f"    {order if chapter.is_timed else 'by':5} {words.when(chapter.first)}  {what}"
    if len(evidence) > MAX_CHAPTERS:
        yield f"    and {len(evidence) - MAX_CHAPTERS:,} more, which `zeekml report` and `zeekml indicators` list"


def headline(row: IncidentRow) -> str:
    """Whom the incident is about."""
    if not row.host:
        return "outside scanners"
    return row.host if row.role == SOURCE else f"{row.host} (the victim)"
