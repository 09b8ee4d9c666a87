"""Loads the flow tables of CSE-CIC-IDS2018, CIC-IDS2017, Bot-IoT, ToN-IoT and UNSW-NB15, in chunks."""

import datetime
import math
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

import numpy as np

from training.data.columns import CATEGORICAL, UNSW_HEADER, Layout, layout
from zeekml.errors import ZeekMLError
from zeekml.evaluation import tables
from zeekml.evaluation.row_labels import label_columns, row_category
from zeekml.features.flow import COLUMN

CHUNK_ROWS = 20_000
_LARGEST = float(np.finfo(np.float32).max)
_DAY_FIRST = re.compile(r"(\d\d?)/(\d\d?)/(\d{4}) (\d\d?):(\d\d)(?::(\d\d))?(?: ?([ap])m)?", re.IGNORECASE)
_EARLIEST = datetime.datetime(1990, 1, 1, tzinfo=datetime.timezone.utc).timestamp()

Report = Callable[[Path, int, str], object]
"""Told of each line that is repaired or dropped."""


@dataclass(frozen=True)
class Chunk:
    names: tuple[str, ...]
    features: np.ndarray
    labels: np.ndarray
    times: np.ndarray
    """Seconds since 1970; NaN if the table has none."""


def read_table(path: Path, report: Report) -> Iterator[Chunk]:
    lines = tables.rows(path)
    number, cells = next(lines, (0, []))
    header = tables.plain_header(cells)
    if len(cells) == len(UNSW_HEADER) and re.fullmatch(r"[\d.]+", header[0]):
        header, lines = UNSW_HEADER, chain([(number, cells)], lines)
    labels_at, columns = label_columns(path, header), layout(header)
    if not columns.names:
        raise ZeekMLError(f"{path}: no feature columns")
    if missing := [name for name, at in zip(columns.names, columns.positions, strict=True) if at is None]:
        report(path, number, f"repaired: no column for {', '.join(missing)}; taken as 0 in every row")

    def parsed() -> Iterator[tuple[list[float], str, float]]:
        for number, cells in lines:
            repairs: list[str] = []
            try:
                if len(cells) < len(header) or "".join(cells[len(header) :]).strip():
                    raise ValueError(f"{len(cells)} cells under a header of {len(header)}")
                if cells[-1].strip().lower() == header[-1] and tables.plain_header(cells) == header:
                    raise ValueError("the header again")
                label = row_category(tuple(cells[at] for at in labels_at))
                time = math.nan if columns.time is None else _time(cells[columns.time].strip(), repairs)
                features = _features(cells, columns, repairs)
            except ValueError as error:
                report(path, number, f"dropped: {error}")
                continue
            if repairs:
                report(path, number, f"repaired: {'; '.join(repairs)}")
            yield features, label, time

    remaining = parsed()
    while part := list(islice(remaining, CHUNK_ROWS)):
        features, labels, times = zip(*part, strict=True)
        yield Chunk(columns.names, np.array(features, np.float32), np.array(labels), np.array(times))


def _features(cells: list[str], columns: Layout, repairs: list[str]) -> list[float]:
    texts = ["0" if at is None else cells[at] for at in columns.positions]
    try:
        values = list(map(float, texts))
    except ValueError:
        values = [math.nan]
    if not abs(sum(values)) < _LARGEST:
        read = list(map(_number, columns.names, texts))
        values = [value for value, _ in read]
        repairs += [repair for _, repair in read if repair]
    if columns.cic and values[COLUMN["Flow Duration"]] < 0:
        raise ValueError("a negative duration")
    return values


@lru_cache(1 << 16)
def _number(name: str, text: str) -> tuple[float, str]:
    """A cell's value, and how it was repaired."""
    text = text.strip()
    try:
        if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
            raise ValueError("its comma may mark decimals or thousands")
        value = float(int(text, 16) if text.startswith("0x") else text.replace(",", ".") if text.strip("-") else "nan")
    except ValueError:
        if name in CATEGORICAL:
            return zlib.crc32(text.lower().encode()) % 1000, ""
        raise ValueError(f"{name} is {text[:40]!a}, which is no clear number") from None
    if abs(value) < _LARGEST:
        return value, ""
    return 0.0, "" if name in CATEGORICAL else f"{name} is {text or 'empty'}, taken as 0"


def _time(text: str, repairs: list[str]) -> float:
    if found := _DAY_FIRST.fullmatch(text):
        day, month, year, hour, minute, second = (int(part or 0) for part in found.groups()[:6])
        if found[7]:
            hour = hour % 12 + 12 * (found[7].lower() == "p")
        elif 1 <= hour < 8:
            # The CIC sets were recorded in working hours, and written on a 12-hour clock without AM or PM.
            hour += 12
            repairs.append("time taken as afternoon")
        seconds = datetime.datetime(year, month, day, hour, minute, second, tzinfo=datetime.timezone.utc).timestamp()
    elif "-" in text:
        seconds = np.datetime64(text, "us").astype(np.int64).item() / 1e6
    else:
        seconds = float(text.replace(",", "."))
    if not _EARLIEST < seconds < math.inf:
        raise ValueError(f"an impossible time, {text[:40]!a}")
    return seconds
