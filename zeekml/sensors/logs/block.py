"""Some rows of a log, read a column at a time."""

import ipaddress
import socket
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from zeekml.features.activity import texts
from zeekml.output.columns import EMPTY, UNSET, read_time
from zeekml.sensors.batch import SECOND
from zeekml.site.hosts import on_vlan, vlan_name

LARGEST = 1 << 53

_AS_NONE: dict[Any, None] = dict.fromkeys((UNSET, EMPTY, ""))
_AS_ZERO: dict[Any, Any] = dict.fromkeys((UNSET, "", None), 0)
_LATEST_SECONDS = 1 << 32


class Block(ABC):
    """Its methods raise ``ValueError`` or ``TypeError`` for a cell that is not what it should be."""

    size: int

    @abstractmethod
    def cells(self, field: str) -> list[Any]:
        """As the file has them. They are None if it has no such field."""

    @abstractmethod
    def is_set(self, field: str) -> np.ndarray:
        """A blank cell is unset too, as other programs export it so."""

    @abstractmethod
    def only(self, wanted: np.ndarray) -> "Block":
        """The rows where ``wanted`` is true."""

    def values(self, field: str) -> list[Any]:
        """None where the field is unset or empty."""
        cells = self.cells(field)
        return list(map(_AS_NONE.get, cells, cells))

    def lists(self, field: str) -> list[Sequence[str]]:
        return [
            cell if isinstance(cell, list) else () if not cell or cell in _AS_NONE else cell.split(",")
            for cell in self.cells(field)
        ]

    def required(self, field: str) -> list[Any]:
        self._require(field)
        return self.cells(field)

    def _require(self, field: str) -> None:
        if not self.is_set(field).all():
            raise ValueError(f"a row has no {field}")

    def numbers(self, field: str, scale: int = 1, below: int = LARGEST) -> np.ndarray:
        """Whole numbers, and zero where the field is unset."""
        cells = self.cells(field)
        filled: Iterator[Any] = map(_AS_ZERO.get, cells, cells)
        numbers = np.fromiter(map(float, filled), np.float64, self.size) * scale
        if not (numbers < below).all():
            raise ValueError(f"{cells[int((numbers < below).argmin())]!a} is too large for {field}")
        return numbers.clip(0).round().astype(np.int64)

    def times(self) -> np.ndarray:
        self._require("ts")
        try:
            return self.numbers("ts", SECOND, _LATEST_SECONDS * SECOND)
        except ValueError:
            return np.array(list(map(read_time, self.cells("ts"))), np.int64)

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


class Records(Block):
    """Of rows as ``zeekml.output.read`` gives them, from a log of any form."""

    def __init__(self, rows: list[dict[str, Any]]) -> None:
        self.size, self._rows = len(rows), rows

    def cells(self, field: str) -> list[Any]:
        return [row.get(field) for row in self._rows]

    def is_set(self, field: str) -> np.ndarray:
        return np.array([row.get(field, UNSET) not in (UNSET, "") for row in self._rows], bool)

    def only(self, wanted: np.ndarray) -> Block:
        return Records([self._rows[row] for row in np.flatnonzero(wanted).tolist()])


@lru_cache(1 << 17)
def _address(cell: str) -> str:
    """As the other sensors write it."""
    family = socket.AF_INET6 if ":" in cell else socket.AF_INET
    try:
        packed = socket.inet_pton(family, cell)
    except OSError:
        raise ValueError(f"{cell!a} is no address") from None
    return str(ipaddress.ip_address(packed)) if ":" in cell else cell
