"""Reads a log in blocks of columns. ``zeekml.output.read`` knows every form; this adds a fast way for the usual one."""

import ipaddress
import re
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from zeekml.features.activity import texts
from zeekml.output.columns import EMPTY, UNSET, read_time
from zeekml.output.read import field_names, read_log, unescape
from zeekml.sensors.batch import SECOND
from zeekml.sensors.capture.compressed import unpacked
from zeekml.site.hosts import on_vlan, vlan_name

BLOCK_BYTES = 1 << 19
BLOCK_ROWS = 4096

_COMMENTS = re.compile(r"\n(#[^\n]*)")
_AS_NONE: dict[Any, None] = dict.fromkeys((UNSET, EMPTY, ""))
_AS_ZERO: dict[Any, Any] = dict.fromkeys((UNSET, None), 0)
_LATEST_SECONDS = 1 << 32
_LARGEST = 1 << 53


@dataclass(frozen=True)
class Block:
    """Some rows. Its methods raise ``ValueError`` or ``TypeError`` for a cell that is not what it should be."""

    size: int
    cells: Callable[[str], list[Any] | None]
    """Of one field, as the file has them. None if the file has no such field."""

    def values(self, field: str) -> list[Any]:
        """None where the field is unset."""
        cells = self.cells(field)
        return [None] * self.size if cells is None else list(map(_AS_NONE.get, cells, cells))

    def lists(self, field: str) -> list[list[str]]:
        cells = self.cells(field) or [None] * self.size
        return [
            cell if isinstance(cell, list) else [] if not cell or cell in _AS_NONE else cell.split(",")
            for cell in cells
        ]

    def required(self, field: str) -> list[Any]:
        cells = self.cells(field)
        if cells is None or None in cells or UNSET in cells:
            raise ValueError(f"a row has no {field}")
        return cells

    def numbers(self, field: str, scale: int = 1, below: int = _LARGEST) -> np.ndarray:
        """Whole numbers, and zero where the field is unset."""
        cells = self.cells(field)
        if cells is None:
            return np.zeros(self.size, np.int64)
        filled: Iterator[Any] = map(_AS_ZERO.get, cells, cells)
        numbers = np.fromiter(map(float, filled), np.float64, self.size) * scale
        if not (numbers < below).all():
            raise ValueError(f"{cells[int((numbers < below).argmin())]!a} is too large for {field}")
        return numbers.clip(0).round().astype(np.int64)

    def times(self) -> np.ndarray:
        cells = self.required("ts")
        try:
            return self.numbers("ts", SECOND, _LATEST_SECONDS * SECOND)
        except ValueError:
            return np.array(list(map(read_time, cells)), np.int64)

    def uids(self) -> np.ndarray:
        uids = self.required("uid")
        if not "".join(uids).isascii():
            raise ValueError("a uid is not ASCII")
        return texts(uids)

    def hosts(self, field: str) -> np.ndarray:
        """Equal names are one object, which saves memory and time further on."""
        hosts = list(map(_address, self.required(field)))
        tags = self.numbers("id.ctx.vlan"), self.numbers("id.ctx.inner_vlan")
        if np.any(tags):
            hosts = list(map(on_vlan, hosts, map(vlan_name, *(each.tolist() for each in tags))))
        return texts(hosts)


@lru_cache(1 << 17)
def _address(cell: str) -> str:
    """As the other sensors write it."""
    family = socket.AF_INET6 if ":" in cell else socket.AF_INET
    try:
        packed = socket.inet_pton(family, cell)
    except OSError:
        raise ValueError(f"{cell!a} is no address") from None
    return str(ipaddress.ip_address(packed)) if ":" in cell else cell


class _Irregular(Exception):
    pass


def blocks(path: Path) -> Iterator[Block]:
    """Raises ``ZeekMLError`` where the file is damaged, after the rows before that."""
    done = 0
    try:
        for block in _regular_blocks(path):
            done += block.size
            yield block
    except (_Irregular, OSError, EOFError):
        yield from _any_blocks(islice(read_log(path), done, None))


def _any_blocks(rows: Iterator[dict[str, Any]]) -> Iterator[Block]:
    taken: list[dict[str, Any]] = []
    try:
        for row in rows:
            taken.append(row)
            if len(taken) == BLOCK_ROWS:
                yield _block_of_rows(taken)
                taken = []
    except Exception:
        if taken:
            yield _block_of_rows(taken)
        raise
    if taken:
        yield _block_of_rows(taken)


def _block_of_rows(rows: list[dict[str, Any]]) -> Block:
    return Block(len(rows), lambda field: [row.get(field) for row in rows])


def _regular_blocks(path: Path) -> Iterator[Block]:
    """Of a tab-separated log as Zeek writes it."""
    fields: list[str] = []
    with path.open("rb") as file:
        stream = unpacked(file)
        while data := stream.read(BLOCK_BYTES) + stream.readline(BLOCK_BYTES):
            if not data.endswith(b"\n") or b"\r" in data:
                raise _Irregular
            for part in _COMMENTS.split("\n" + data[:-1].decode(errors="replace")):
                if part.startswith("#fields\t"):
                    fields = field_names(part)
                elif part.startswith("\n"):
                    yield _block_of_lines(part, fields)


def _block_of_lines(lines: str, fields: list[str]) -> Block:
    """Each line comes behind a line break, which is kept as a cell of its own, to see that no line is short."""
    cells, size, step = lines.replace("\n", "\t\n\t").split("\t"), lines.count("\n"), len(fields) + 1
    if not fields or len(cells) != 1 + size * step or cells[1::step].count("\n") != size:
        raise _Irregular
    has_escapes = "\\" in lines

    def column(field: str) -> list[str] | None:
        if field not in fields:
            return None
        found = cells[2 + fields.index(field) :: step]
        return [unescape(cell) if "\\" in cell else cell for cell in found] if has_escapes else found

    return Block(size, column)
