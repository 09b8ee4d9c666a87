"""Reads the columns of tab-separated lines straight from their bytes. A cell that nobody asks for costs nothing."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from zeekml.output.columns import UNSET
from zeekml.output.read import unescape
from zeekml.sensors.batch import SECOND
from zeekml.sensors.logs.block import LARGEST, Block

_TAB, _NEWLINE, _POINT, _ZERO = b"\t\n.0"
_DECIMALS = 6
"""Of Zeek's times and intervals."""
_LONGEST_NUMBER = 18


class Irregular(Exception):
    """The lines are not quite as Zeek writes them."""


@dataclass
class Lines(Block):
    size: int
    data: np.ndarray
    fields: dict[str, int]
    """The number of each in a line."""
    breaks: np.ndarray
    """A column for each line: the places of the line break before it, of its tabs, and of the one behind it."""

    @classmethod
    def of(cls, text: bytes, fields: list[str]) -> "Lines":
        """The text begins and ends with a line break."""
        data = np.frombuffer(text, np.uint8)
        breaks = np.flatnonzero(data <= _NEWLINE)
        if not fields or (len(breaks) - 1) % len(fields):
            raise Irregular
        ends = breaks[1:].reshape(-1, len(fields))
        if (data.take(ends) != np.array([_TAB] * (len(fields) - 1) + [_NEWLINE], np.uint8)).any():
            raise Irregular
        by_field = np.empty((len(fields) + 1, len(ends)), np.intp)
        by_field[0], by_field[1:] = breaks[: -1 : len(fields)], ends.T
        return cls(len(ends), data, {field: fields.index(field) for field in fields}, by_field)

    def only(self, wanted: np.ndarray) -> Block:
        if wanted.all():
            return self
        return Lines(int(wanted.sum()), self.data, self.fields, self.breaks.compress(wanted, axis=1))

    def _spans(self, field: str) -> tuple[np.ndarray, np.ndarray]:
        """Where each cell ends, and its length."""
        before, ends = self.breaks[self.fields[field] :][:2]
        return ends, ends - before - 1

    def is_set(self, field: str) -> np.ndarray:
        if field not in self.fields:
            return np.zeros(self.size, bool)
        ends, lengths = self._spans(field)
        return (lengths > 1) | (lengths == 1) & (self.data.take(ends - 1) != ord(UNSET))

    def cells(self, field: str) -> list[Any]:
        if field not in self.fields or not self.size:
            return [None] * self.size
        # The cells are copied next to each other, each with the tab or the line break behind it, and split there.
        ends, lengths = self._spans(field)
        ends_in_copy = np.cumsum(lengths + 1) - 1
        places = np.repeat(ends - ends_in_copy, lengths + 1) + np.arange(ends_in_copy[-1] + 1)
        text = self.data.take(places).tobytes().decode(errors="replace")
        cells = text[:-1].split(text[-1])
        return [unescape(cell) if "\\" in cell else cell for cell in cells] if "\\" in text else cells

    def numbers(self, field: str, scale: int = 1, below: int = LARGEST) -> np.ndarray:
        if field not in self.fields or not self.size:
            return np.zeros(self.size, np.int64)
        numbers = self._plain_numbers(field, has_decimals=scale == SECOND) if scale in (1, SECOND) else None
        return numbers if numbers is not None and numbers.max() < below else super().numbers(field, scale, below)

    def _plain_numbers(self, field: str, has_decimals: bool) -> np.ndarray | None:
        """Each cell's digits as one number, so 1.500000 gives 1500000. None if a cell is of any other form."""
        ends, lengths = self._spans(field)
        if lengths.max() > _LONGEST_NUMBER:
            return None
        lengths *= self.is_set(field)
        places = np.arange(lengths.max())
        if has_decimals:
            has_point = (lengths > _DECIMALS) & (self.data.take(ends - 1 - _DECIMALS, mode="clip") == _POINT)
            if (has_point != (lengths > 0)).any():
                return None
            places = places[places != _DECIMALS]
        # A row for the cells' last digits, one for those before, and so on. Short cells get zeros.
        places = places[:, None]
        digits = (self.data.take(ends - (places + 1), mode="clip") - _ZERO) * (places < lengths)
        return None if digits.max(initial=0) > 9 else np.einsum("p,pc->c", 10 ** np.arange(len(places)), digits)
