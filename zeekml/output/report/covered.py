"""What the logs cover: the period, how much was scored, and what was not seen."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from zeekml.incidents.phrases import counted
from zeekml.output.columns import from_log
from zeekml.output.read import REPORTER, Row, parsed_rows
from zeekml.output.rows import PATHS, ScanRow, StatsRow
from zeekml.output.story.cases import Notice
from zeekml.output.story.words import when

MAX_WARNINGS = 20
_OURS = "zeekml: "
_COUNTERS = ("exported", "scored", "shed", "unreadable", "missing_scores")
_SCANNING_NODES = ("builtin", "logs")


class Gap(NamedTuple):
    """Connections were shed between these times."""

    first: int
    last: int
    connections: int


@dataclass
class Covered:
    period: tuple[int, int] | None
    connections: int | None
    """None if no log says."""
    is_blind: bool
    """No payload was scored."""
    summary: str
    warnings: list[str]
    gaps: list[Gap]


def covered(paths: list[Path], health: list[Notice], times: list[int]) -> Covered:
    """``times`` are known to be within the period."""
    scans = list(parsed_rows(paths, PATHS[ScanRow], partial(from_log, ScanRow)))
    stats = sorted(set(parsed_rows(paths, PATHS[StatsRow], _stats)))
    totals, gaps = _totals(stats)
    warnings = [warning for scan in scans for warning in scan.warnings]
    connections: int | None
    scored: int | None
    if scans:
        connections, scored = sum(scan.connections for scan in scans), sum(scan.scored for scan in scans)
        times = times + [time for scan in scans if scan.connections for time in (scan.first_ts, scan.ts)]
        windows = counted(sum(scan.windows for scan in scans), "window")
        summary = f"{counted(connections, 'connection')} seen; {scored:,} with payload and {windows} scored."
    else:
        connections = scored = totals["exported"] if stats else None
        times = times + [row.ts for row in stats if row.exported]
        summary = _of_sensors(totals, {row.node for row in stats})
        warnings += _of_totals(totals)
    warnings += [f"{when(notice.ts)} {notice.note}: {notice.msg}" for notice in health]
    warnings += parsed_rows(paths, REPORTER, _workers_warning)
    warnings = list(dict.fromkeys(warnings))
    if len(warnings) > MAX_WARNINGS:
        warnings[MAX_WARNINGS:] = [f"and {len(warnings) - MAX_WARNINGS:,} more, in notice.log or reporter.log"]
    return Covered((min(times), max(times)) if times else None, connections, scored == 0, summary, warnings, gaps)


def _totals(stats: list[StatsRow]) -> tuple[Counter[str], list[Gap]]:
    """A process counts from its start, so a count that falls is a restart."""
    totals: Counter[str] = Counter()
    gaps, by_node = [], defaultdict(list)
    for row in stats:
        by_node[row.node].append(row)
    for node, rows in by_node.items():
        for before, row in zip([None, *rows], rows, strict=False):
            goes_on = before is not None and before.exported <= row.exported and node not in _SCANNING_NODES
            growth = {name: getattr(row, name) - (getattr(before, name) if goes_on else 0) for name in _COUNTERS}
            totals.update(growth)
            if before and growth["shed"] > 0:
                gaps.append(Gap(before.ts, row.ts, growth["shed"]))
    return totals, gaps


def _of_sensors(totals: Counter[str], nodes: set[str]) -> str:
    if not nodes:
        return "There is no zeekml_stats.log, so how much traffic was scored is not known."
    who = "the sensor" if len(nodes) == 1 else f"the {len(nodes):,} sensors"
    seen = f"{counted(totals['exported'], 'connection')} seen since {who} started"
    return f"{seen}: {totals['scored']:,} scored and {totals['shed']:,} shed."


def _of_totals(totals: Counter[str]) -> list[str]:
    texts = {
        "shed": "connections were shed, and got no verdict",
        "unreadable": "or more packets were discarded for their checksums or cut headers",
        "missing_scores": "sessions or windows have no score: the model gave NaN or infinity",
    }
    return [f"{totals[name]:,} {text}" for name, text in texts.items() if totals[name] > 0]


def _stats(cells: Row) -> StatsRow:
    """Version 0.1 lacks the last column."""
    return from_log(StatsRow, {"missing_scores": 0} | cells)


def _workers_warning(cells: Row) -> str | None:
    _, is_ours, message = str(cells.get("message", "")).partition(_OURS)
    return message.partition("\n")[0] if is_ours and cells.get("level") != "Reporter::INFO" else None
