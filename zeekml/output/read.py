"""Reads Zeek's logs: tab-separated or JSON, gzipped or not, current or rotated."""

import gzip
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import orjson

from zeekml.errors import ZeekMLError
from zeekml.output.columns import from_log
from zeekml.output.rows import CLOSED, PATHS, IncidentRow

MAX_LINE = 1 << 20
_ESCAPE = re.compile(r"\\x([0-9a-f]{2})|\\\\")

Row = dict[str, Any]
"""Unset fields are left out. Values from a tab-separated log are text."""
Parsed = TypeVar("Parsed")


def find_logs(paths: Iterable[Path], name: str) -> list[Path]:
    """The logs of one stream, such as notice.log and notice.00:00:00-01:00:00.log.gz, in files and folders."""
    pattern = re.compile(rf"{name}([.-].*|__.*)?\.(log|json)(\.\d+)?(\.gz)?")
    found = {}
    for path in paths:
        if not path.exists():
            raise ZeekMLError(f"{path}: no such file or folder")
        for file in sorted(path.rglob(f"{name}*")) if path.is_dir() else [path]:
            if pattern.fullmatch(file.name) and file.is_file():
                found[file.resolve()] = file
    return list(found.values())


def read_log(path: Path) -> Iterator[Row]:
    """A last line that is not whole is left out: Zeek may still be writing it."""
    fields: list[str] = []
    number = 0
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
                try:
                    if line.startswith("#fields\t"):
                        fields = line.split()[1:]
                    elif line.lstrip().startswith("{"):
                        yield orjson.loads(line)
                    elif line.strip() and not line.startswith("#"):
                        yield _row(fields, line.rstrip("\n").split("\t"))
                except ValueError:
                    if line.endswith("\n") or len(line) == MAX_LINE or number == 1:
                        raise
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise ZeekMLError(f"{path}, line {number}: not readable as a Zeek log in UTF-8: {error}") from error


def read_incidents(paths: list[Path]) -> dict[str, IncidentRow]:
    """The latest row of each incident."""
    rows = parsed_rows(paths, PATHS[IncidentRow], partial(from_log, IncidentRow))
    return {row.incident: row for row in sorted(rows, key=lambda row: (row.ts, row.state == CLOSED, row.connections))}


def parsed_rows(paths: list[Path], name: str, parse: Callable[[Row], Parsed | None]) -> Iterator[Parsed]:
    """What ``parse`` makes of each row of that stream's logs."""
    for path in find_logs(paths, name):
        try:
            yield from (parsed for row in read_log(path) if (parsed := parse(row)) is not None)
        except (KeyError, TypeError, ValueError) as error:
            raise ZeekMLError(f"{path}: a row lacks a field or has a wrong one: {error}") from error


def _row(fields: list[str], cells: list[str]) -> Row:
    if len(fields) != len(cells):
        raise ValueError(f"{len(cells)} columns, where the #fields line names {len(fields)}")
    return {
        field: _unescape(cell) if "\\" in cell else cell
        for field, cell in zip(fields, cells, strict=True)
        if cell != "-"
    }


def _unescape(cell: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else "\\", cell)
