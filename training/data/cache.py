"""Keeps prepared data between runs."""

import gzip
import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

Value = TypeVar("Value")


def cached(path: Path, make: Callable[[], Value]) -> Value:
    """What ``make`` returned the first time. The file is a pickle, so it must be one's own."""
    if path.exists():
        with gzip.open(path) as file:
            return pickle.load(file)
    value = make()
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_suffix(f".{os.getpid()}")
    with gzip.open(part, "wb", compresslevel=3) as file:
        pickle.dump(value, file, protocol=4)
    part.replace(path)
    return value
