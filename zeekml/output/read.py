"""Reads Zeek's logs: tab-separated or JSON, compressed or not, current or rotated."""

import io
import logging
import re
from collections.abc import Callable, Container, Generator, Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import orjson

from zeekml.errors import ZeekMLError
from zeekml.output.columns import from_log
from zeekml.output.rows import CLOSED, PATHS, IncidentRow
from zeekml.output.unfinished import UNFINISHED
from zeekml.sensors.capture.compressed import SUFFIXES, unpacked
from zeekml.sensors.capture.folders import not_read, search

logger = logging.getLogger(__name__)

MAX_LINE = 1 << 20
_ESCAPE = re.compile(r"((?:\\x[0-9a-f]{2})+)|\\\\")
SENSOR_STREAMS = ("conn", "dns", "http", "ssl", "ssh", "ntlm", "kerberos", "dce_rpc", "smb_mapping")
"""Those of Zeek's own logs that can be scanned."""
REPORTER = "reporter"
"""Where a worker's warnings go."""
_NAMES = "|".join([*PATHS.values(), *SENSOR_STREAMS, REPORTER])
_STREAM = re.compile(rf"(?:json_streaming_)?({_NAMES})(?=[. ]|-(?!summary)|__|_\d)", re.IGNORECASE)
"""How the name of a log begins. After a single underscore, only a date can follow."""
_ENDING = re.compile(rf".*\.(log|json|jsonl|ndjson)([.\-_]\d[\d.:_+\-]*)?(\.({'|'.join(SUFFIXES)}))?", re.IGNORECASE)
_DOTTED = {f"id_{field}": f"id.{field}" for field in ("orig_h", "orig_p", "resp_h", "resp_p")}
_passed_over: set[Path] = set()
"""The files that a warning has named."""

Row = dict[str, Any]
"""Unset fields are left out. Values from a tab-separated log are text. Only a set or a vector with escapes
is a list already, as its items may hold commas."""
Parsed = TypeVar("Parsed")


def find_logs(paths: Iterable[Path], name: str) -> list[Path]:
    """The logs of one stream, such as notice.log and notice.00:00:00-01:00:00.log.gz, in files and folders."""
    found = {}
    streams = SENSOR_STREAMS if name in SENSOR_STREAMS else (*PATHS.values(), REPORTER)
    for path in paths:
        if not path.exists():
            raise ZeekMLError(f"{path}: no such file or folder")
        if not path.is_dir() and not stream_of(path):
            _warn_once(f"{path} was not read: it is not named like notice.log, conn.log or a log of zeekml's")
        for file in _logs_in(path, streams) if path.is_dir() else [path]:
            if stream_of(file) == name:
                found[file.resolve()] = file
    return list(found.values())


def stream_of(path: Path) -> str | None:
    found = _STREAM.match(path.name)
    return found[1].lower() if found else None


def _logs_in(folder: Path, streams: Container[str | None]) -> list[Path]:
    listing = search(folder, lambda file: stream_of(file) in streams)
    for lock in listing.unwanted:
        if lock.parent.name == UNFINISHED:
            _warn_once(f"{lock.parent} was not read: that scan is still running, or was killed")
    finished = [file for file in listing.files if UNFINISHED not in file.relative_to(folder).parts]
    logs = [file for file in finished if _ENDING.fullmatch(file.name)]
    others = [file for file in set(finished).difference(logs) if ".log" in file.name.lower()]
    cause = "not a usual ending for a log; name the file itself to have it read"
    passed_over = listing.unreachable | dict.fromkeys(others, cause)
    if news := {file: why for file, why in passed_over.items() if file not in _passed_over}:
        _passed_over.update(news)
        logger.warning("%s", not_read(news, folder))
    return logs


@cache
def _warn_once(message: str) -> None:
    """A folder is searched once for each stream."""
    logger.warning("%s", message)


def read_log(path: Path) -> Generator[Row, None, None]:
    """A last line that is not whole is left out, with a warning: Zeek may still be writing it."""
    fields: list[str] = []
    containers: set[str] = set()
    number = 0
    try:
        with path.open("rb") as file:
            text = io.TextIOWrapper(unpacked(file), "utf-8-sig", "replace")
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
                try:
                    if line.startswith("#fields\t"):
                        fields = field_names(line)
                    elif line.startswith("#types\t"):
                        containers = {
                            field for field, kind in zip(fields, line.split()[1:], strict=False) if "[" in kind
                        }
                    elif line.lstrip().startswith("{"):
                        yield _json_row(line)
                    elif line.strip() and not line.startswith("#"):
                        yield _row(fields, containers, line.rstrip("\n").split("\t"))
                except ValueError:
                    if line.endswith("\n") or len(line) == MAX_LINE or number == 1:
                        raise
                    _warn_once(f"{path}, line {number}: the last line is not whole, and was not read")
    except (OSError, EOFError) as error:
        where = f", after line {number}" if number else ""
        raise ZeekMLError(f"{path}{where}: {getattr(error, 'strerror', None) or error}") from error
    except ValueError as error:
        raise ZeekMLError(f"{path}, line {number}: not readable as a Zeek log in UTF-8: {error}") from error


def read_incidents(paths: list[Path]) -> dict[str, IncidentRow]:
    """The latest row of each incident."""
    rows = parsed_rows(paths, PATHS[IncidentRow], partial(from_log, IncidentRow))
    return {row.incident: row for row in sorted(rows, key=progress_of)}


def progress_of(row: IncidentRow) -> tuple[int, bool, int]:
    """Puts an incident's rows in order."""
    return row.ts, row.state == CLOSED, row.connections


def parsed_rows(paths: list[Path], name: str, parse: Callable[[Row], Parsed | None]) -> Iterator[Parsed]:
    """What ``parse`` makes of each row of that stream's logs."""
    for path in find_logs(paths, name):
        try:
            yield from (parsed for row in read_log(path) if (parsed := parse(row)) is not None)
        except (KeyError, TypeError, ValueError) as error:
            raise ZeekMLError(f"{path}: a row lacks a field or has a wrong one: {error}") from error


def field_names(line: str) -> list[str]:
    """Of a #fields line."""
    return [_DOTTED.get(field, field) for field in line.split()[1:]]


def _json_row(line: str) -> Row:
    row = orjson.loads(line)
    if _DOTTED.keys().isdisjoint(row.keys()) and None not in row.values():
        return row
    return {_DOTTED.get(field, field): value for field, value in row.items() if value is not None}


def _row(fields: list[str], containers: set[str], cells: list[str]) -> Row:
    if not fields:
        raise ValueError("this is no JSON object, and no #fields line comes before it")
    if len(fields) != len(cells):
        raise ValueError(f"{len(cells)} columns, where the #fields line names {len(fields)}")
    return {
        field: _unescaped(cell, field in containers) if "\\" in cell else cell
        for field, cell in zip(fields, cells, strict=True)
        if cell != "-"
    }


def _unescaped(cell: str, is_container: bool) -> str | list[str]:
    return list(map(unescape, cell.split(","))) if is_container else unescape(cell)


def unescape(cell: str) -> str:
    return _ESCAPE.sub(lambda found: _characters(found[1]) if found[1] else "\\", cell)


def _characters(escapes: str) -> str:
    """Bytes that are no UTF-8 stand for a character each."""
    data = bytes.fromhex(escapes.replace("\\x", ""))
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")
