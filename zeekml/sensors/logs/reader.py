"""Reads a log in blocks of columns. ``zeekml.output.read`` knows every form; this adds a fast way for the usual one."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from zeekml.output.read import field_names, read_log
from zeekml.sensors.capture.compressed import unpacked
from zeekml.sensors.logs.block import Block, Records
from zeekml.sensors.logs.lines import Irregular, Lines

BLOCK_BYTES = 2 << 20
BLOCK_ROWS = 4096

_COMMENTS = re.compile(rb"\n(#[^\n]*)")


def blocks(path: Path) -> Iterator[Block]:
    """Raises ``ZeekMLError`` where the file is damaged, after the rows before that."""
    done = 0
    try:
        for block in _regular_blocks(path):
            done += block.size
            yield block
    except (Irregular, OSError, EOFError):
        yield from _any_blocks(islice(read_log(path), done, None))


def _any_blocks(rows: Iterator[dict[str, Any]]) -> Iterator[Block]:
    taken: list[dict[str, Any]] = []
    try:
        for row in rows:
            taken.append(row)
            if len(taken) == BLOCK_ROWS:
                yield Records(taken)
                taken = []
    except Exception:
        if taken:
            yield Records(taken)
        raise
    if taken:
        yield Records(taken)


def _regular_blocks(path: Path) -> Iterator[Block]:
    """Of a tab-separated log as Zeek writes it."""
    fields: list[str] = []
    with path.open("rb") as file:
        stream = unpacked(file)
        while data := stream.read(BLOCK_BYTES) + stream.readline(BLOCK_BYTES):
            if not data.endswith(b"\n") or b"\r" in data:
                raise Irregular
            # Each line comes behind its line break. Most blocks have no comment, and need not be searched for one.
            lines = b"\n" + data[:-1]
            for part in _COMMENTS.split(lines) if b"#" in lines else [lines]:
                if part.startswith(b"#fields\t"):
                    fields = field_names(part.decode(errors="replace"))
                elif part.startswith(b"\n"):
                    yield Lines.of(part + b"\n", fields)
