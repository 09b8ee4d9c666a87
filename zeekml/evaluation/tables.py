"""Streams the rows of a table as people publish or save it."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from zeekml.errors import ZeekMLError
from zeekml.sensors.capture.compressed import unpacked

MAX_LINE = 1 << 20

Row = tuple[int, list[str]]
"""A line number and its cells."""


def rows(path: Path) -> Iterator[Row]:
    """CSV with commas, semicolons or tabs, or a Zeek log; compressed or not. Empty rows are skipped."""
    number = 0
    try:
        with path.open("rb") as file:
            # Published labels hold stray bytes, such as 0x96 for a dash.
            text = io.TextIOWrapper(unpacked(file, ".csv"), "utf-8-sig", "replace", newline="")
            lines = _lines(text)
            leading = []
            for line in lines:
                leading.append(line)
                if line.strip():
                    break
            first = "".join(leading[-1:])
            if "\0" in first:
                raise ZeekMLError(f"{path}: not a table in UTF-8; save it as UTF-8 CSV")
            everything = chain(leading, lines)
            is_log = first.startswith(("#separator", "#fields"))
            for number, cells in _log_rows(everything) if is_log else _csv_rows(everything, first):
                if "".join(cells).strip():
                    yield number, cells
    except (OSError, EOFError, csv.Error) as error:
        where = f", after line {number}" if number else ""
        raise ZeekMLError(f"{path}{where}: {getattr(error, 'strerror', None) or error}") from error


def _lines(text: io.TextIOWrapper) -> Iterator[str]:
    while line := text.readline(MAX_LINE):
        if len(line) == MAX_LINE:
            raise csv.Error(f"a line reaches the limit of {MAX_LINE:,} characters")
        yield line


def _csv_rows(lines: Iterator[str], first: str) -> Iterator[Row]:
    # Without ``strict``, a quote that is never closed would swallow all later rows.
    reader = csv.reader(lines, delimiter=max(",;\t", key=first.count), skipinitialspace=True, strict=True)
    return ((reader.line_num, cells) for cells in reader)


def _log_rows(lines: Iterator[str]) -> Iterator[Row]:
    """The #fields line is the header. IoT-23 appends its labels with three spaces in place of a tab."""
    header = None
    for number, line in enumerate(lines, 1):
        cells = re.split(r"\t|   ", line.rstrip("\r\n"))
        if cells[0] == "#fields" and header is None:
            header = cells
            yield number, cells[1:]
        elif cells[0] == "#fields" and cells != header:
            raise csv.Error("the #fields line changes; give each log by itself")
        elif not line.startswith("#"):
            yield number, cells


def plain_header(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]


def column_key(name: str) -> str:
    """The same for "Attacker IPs", "attacker_ips" and "attackerIPs"."""
    return re.sub(r"[^a-z0-9]", "", name.lower())
