"""Streams the rows of a CSV table as people publish or save it."""

import csv
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO

from zeekml.errors import ZeekMLError

MAX_LINE = 1 << 20

Row = tuple[int, list[str]]
"""A line number and its cells."""


def rows(path: Path) -> Iterator[Row]:
    """Plain, gzipped, or the one table in a zip file; with commas, semicolons or tabs. Empty rows are skipped."""
    number = 0
    try:
        with ExitStack() as files:
            # Published labels hold stray bytes, such as 0x96 for a dash.
            text = io.TextIOWrapper(_open(path, files), "utf-8-sig", "replace", newline="")
            lines = iter(lambda: text.readline(MAX_LINE), "")
            leading = []
            for line in lines:
                leading.append(line)
                if line.strip():
                    break
            first = "".join(leading[-1:])
            if "\0" in first:
                raise ZeekMLError(f"{path}: not a table in UTF-8; save it as UTF-8 CSV")
            reader = csv.reader(chain(leading, lines), delimiter=max(",;\t", key=first.count), skipinitialspace=True)
            for cells in reader:
                number = reader.line_num
                if "".join(cells).strip():
                    yield number, cells
    except (OSError, EOFError, csv.Error, zipfile.BadZipFile, zlib.error) as error:
        where = f", after line {number}" if number else ""
        raise ZeekMLError(f"{path}{where}: {getattr(error, 'strerror', None) or error}") from error


def _open(path: Path, files: ExitStack) -> IO[bytes]:
    if path.suffix.lower() == ".gz":
        return files.enter_context(io.BufferedReader(gzip.open(path)))
    if path.suffix.lower() != ".zip":
        return files.enter_context(path.open("rb"))
    archive = files.enter_context(zipfile.ZipFile(path))
    tables = [name for name in archive.namelist() if name.lower().endswith(".csv") and "__MACOSX" not in name]
    if len(tables) != 1:
        raise ZeekMLError(f"{path} holds {len(tables)} tables; unpack it and name them one by one")
    return files.enter_context(archive.open(tables[0]))


def plain_header(cells: list[str]) -> list[str]:
    return [cell.strip().lstrip("\ufeff").lower() for cell in cells]
