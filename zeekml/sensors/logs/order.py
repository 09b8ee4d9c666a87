"""Brings the rows of many log files into the order of their times, holding only the latest of them.

A row of conn.log is written when its connection ends, so it can come long after rows that began later.
"""

import heapq
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zeekml.errors import ZeekMLError
from zeekml.output.columns import read_time
from zeekml.output.read import read_log
from zeekml.sensors.batch import END, MINUTE, WAIT
from zeekml.sensors.capture.timeline import size_of
from zeekml.sensors.logs.block import Block
from zeekml.sensors.logs.conn import Columns, connections_of
from zeekml.sensors.logs.details import details_of
from zeekml.sensors.logs.find import CONN, LogFiles
from zeekml.sensors.logs.reader import blocks

HOLD = 15 * MINUTE
"""Rows wait this long for earlier ones. A connection that lasts longer counts when its row is read."""
MAX_HELD = 300_000
BATCH_SIZE = 32_768

_BAD_CELL = TypeError, ValueError, AttributeError


class Stretch(NamedTuple):
    """The connections that began up to ``WAIT`` before the clock, and the details up to the clock itself."""

    clock: int
    connections: Columns
    details: Columns


class _Held:
    def __init__(self) -> None:
        self._parts: list[Columns] = []

    def __len__(self) -> int:
        return sum(len(part["start"]) for part in self._parts)

    def add(self, rows: Columns) -> None:
        self._parts.append(_sorted(rows))

    def count(self, until: int) -> int:
        return sum(int(part["start"].searchsorted(until, "right")) for part in self._parts)

    def starts(self) -> list[np.ndarray]:
        return [part["start"][:BATCH_SIZE] for part in self._parts]

    def take(self, until: int) -> Columns:
        """No columns if there are no rows."""
        taken, kept = [], []
        for part in self._parts:
            cut = int(np.searchsorted(part["start"], until, "right"))
            if cut:
                taken.append(rows_of(part, slice(cut)))
            if cut < len(part["start"]):
                kept.append(rows_of(part, slice(cut, None)) if cut else part)
        self._parts = kept
        return _sorted(joined(taken)) if taken else {}


def rows_of(columns: Columns, rows: np.ndarray | slice) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def joined(parts: list[Columns]) -> Columns:
    parts = list(filter(None, parts))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]} if parts else {}


def _sorted(rows: Columns) -> Columns:
    return rows_of(rows, np.argsort(rows["start"], kind="stable"))


def stretches(
    logs: LogFiles, on_damage: Callable[[str], object], progress: Callable[[int], object]
) -> Iterator[Stretch]:
    """Always reads on in the file that is furthest behind. A file is opened when its time has come."""
    files = [(stream, path) for stream, paths in logs.items() for path in sorted(paths)]
    readers = [_read(stream, path, on_damage) for stream, path in files]
    behind = sorted((_first_time(path), number) for number, (_, path) in enumerate(files))
    connections, details, clock = _Held(), _Held(), 0
    while behind:
        position, number = heapq.heappop(behind)
        if (rows := next(readers[number], None)) is None:
            progress(size_of(files[number][1]))
        else:
            (connections if files[number][0] == CONN else details).add(rows)
            reached = int(np.median(rows["start"])) if len(rows["start"]) else 0
            heapq.heappush(behind, (max(position, reached), number))

        safe = behind[0][0] - HOLD if behind else END
        while (held := len(connections) + len(details)) > BATCH_SIZE:
            if held <= MAX_HELD and connections.count(safe) + details.count(safe) < BATCH_SIZE:
                break
            starts = np.concatenate(connections.starts() + details.starts())
            last = int(np.partition(starts, BATCH_SIZE - 1)[BATCH_SIZE - 1])
            clock = max(clock + 1, last + WAIT)
            yield Stretch(clock, connections.take(clock - WAIT), details.take(clock))
    yield Stretch(END, connections.take(END), details.take(END))


def _first_time(path: Path) -> int:
    """What is wrong with a file is told when it is read."""
    with suppress(ZeekMLError, KeyError, TypeError, ValueError), closing(read_log(path)) as rows:
        for row in rows:
            return read_time(row["ts"])
    return 0


def _read(stream: str, path: Path, on_damage: Callable[[str], object]) -> Iterator[Columns]:
    convert = connections_of if stream == CONN else partial(details_of, stream)
    try:
        for block in blocks(path):
            try:
                yield convert(block)
            except _BAD_CELL:
                if (sound := _before_bad_cell(block, convert)).size:
                    yield convert(sound)
                raise
    except ZeekMLError as error:
        on_damage(f"{error}; the rest of it was not read")
    except _BAD_CELL as error:
        on_damage(f"{path} is not as Zeek writes {stream}.log: {error}; the rest of it was not read")


def _before_bad_cell(block: Block, convert: Callable[[Block], Columns]) -> Block:
    rows = np.arange(block.size)

    def fails_by(row: int) -> bool:
        try:
            convert(block.only(rows <= row))
        except _BAD_CELL:
            return True
        return False

    return block.only(rows < bisect_left(range(block.size), True, key=fails_by))
