"""How much time and how many connections some logs cover."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from zeekml.errors import ZeekMLError
from zeekml.evaluation.observe import observed_days
from zeekml.output.columns import from_log, read_time
from zeekml.output.read import Row, find_logs, parsed_rows, read_log
from zeekml.output.rows import PATHS, ConnectionRow, IncidentRow, StatsRow, WindowRow
from zeekml.sensors.batch import DAY
from zeekml.sensors.logs.find import CONN

logger = logging.getLogger(__name__)


def extent_of(paths: list[Path], days: float | None) -> tuple[float, int]:
    """The days, unless they are given, and the connections.

    A live sensor writes its totals every minute. A replay writes them once, at its end.
    """
    by_writer: dict[tuple[Path, str], set[StatsRow]] = defaultdict(set)
    for file in find_logs(paths, PATHS[StatsRow]):
        for row in parsed_rows([file], PATHS[StatsRow], partial(from_log, StatsRow)):
            by_writer[file.parent, row.node].add(row)
    rows = list(chain(*by_writer.values()))
    if rows and not any(row.scored for row in rows):
        raise ZeekMLError("the models scored nothing in these logs, so there is nothing to calibrate on")
    if any(row.missing_scores for row in rows):
        raise ZeekMLError("a model gave NaN or infinity for some of this traffic, so it cannot be calibrated")

    if any(len(own) > 1 for own in by_writer.values()):
        times, connections = _while_scoring(set(rows))
        days = days or observed_days(np.array(times))
    else:
        days, connections = days or _of_replays(paths), sum(row.scored for row in rows)
    if not days:
        raise ZeekMLError("these logs do not show how much time they cover; say so with --period, as in --period 2days")
    return days, connections


def _while_scoring(rows: set[StatsRow]) -> tuple[list[int], int]:
    """The times between which connections were scored, and how many. Totals start anew with each process."""
    times: list[int] = []
    connections = 0
    latest: dict[str, StatsRow] = {}
    for row in sorted(rows):
        before, latest[row.node] = latest.get(row.node), row
        if before and (scored := row.scored - before.scored * (row.exported >= before.exported)):
            times += before.ts, row.ts
            connections += scored
    return times, connections


def _of_replays(paths: list[Path]) -> float:
    """Each folder is one replay. Only a log of all its connections shows when it began."""
    folders: dict[Path, list[Path]] = defaultdict(list)
    for kind in (StatsRow, ConnectionRow, WindowRow, IncidentRow):
        for file in find_logs(paths, PATHS[kind]):
            folders[file.parent].append(file)
    conn_logs: dict[Path, list[Path]] = defaultdict(list)
    for file in find_logs(filter(Path.is_dir, paths), CONN):
        conn_logs[file.parent].append(file)

    days, is_guess = 0.0, False
    for folder, files in folders.items():
        logs = files + conn_logs[folder]
        times = np.fromiter(chain.from_iterable(map(_times, logs)), np.int64)
        if conn_logs[folder] or any(parsed_rows(files, PATHS[ConnectionRow], _is_below_threshold)):
            days += observed_days(times)
        elif len(times):
            days, is_guess = days + np.ptp(times) / DAY, True
    if is_guess and days:
        logger.warning(
            "the logs do not show when their traffic began, so it is counted from their first row, which overstates "
            "the rate of notices; say how long it was with --period"
        )
    return float(days)


def _times(file: Path) -> Iterator[int]:
    try:
        yield from (read_time(row["ts"]) for row in read_log(file))
    except (KeyError, TypeError, ValueError) as error:
        raise ZeekMLError(f"{file}: a row lacks its time or has a wrong one: {error}") from error


def _is_below_threshold(row: Row) -> bool:
    return row["flagged"] in ("F", False) and "label" not in row
