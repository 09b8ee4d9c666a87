"""Keeps prepared data between runs, under a digest of all that it was made from."""

import gzip
import hashlib
import inspect
import os
import pickle
from collections.abc import Callable, Iterable
from dataclasses import replace
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Any, TypeVar

from zeekml.evaluation.labels import LabelledCapture
from zeekml.features import FEATURE_VERSION

Value = TypeVar("Value")

_OURS = [str(Path(__file__).parents[2])]
"""The folder that holds the ``training`` and ``zeekml`` packages."""


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def of_files(paths: Iterable[Path]) -> str:
    """Of their contents."""
    contents = []
    for path in paths:
        hashed = hashlib.sha256()
        with path.open("rb") as file:
            while piece := file.read(1 << 20):
                hashed.update(piece)
        contents.append(hashed.digest())
    return digest(contents)


def of_captures(captures: list[LabelledCapture]) -> str:
    """Of their contents and their labels, wherever they are stored."""
    labels = [(replace(capture, path=Path(), attackers=frozenset()), sorted(capture.attackers)) for capture in captures]
    return digest(of_files(capture.path for capture in captures), labels, FEATURE_VERSION)


def of_code(*functions: Callable[..., Any]) -> str:
    """Of the modules that define them, and of all of ours that those import."""
    finder = _OursAlone(_OURS)
    files = {inspect.getfile(function) for function in functions}
    for file in files:
        finder.run_script(file)
    files |= {module.__file__ for module in finder.modules.values() if module.__file__}  # type: ignore[attr-defined]
    return of_files(map(Path, sorted(files)))


class _OursAlone(ModuleFinder):
    def find_module(self, name: str, path: str | None, parent: Any = None) -> Any:
        if parent is None and name not in ("training", "zeekml", "__init__"):
            raise ImportError(name)
        return super().find_module(name, path, parent)


def cached(folder: Path, name: str, key: str, make: Callable[[], Value]) -> Value:
    """What ``make`` returned the first time with this key. The file is a pickle, so it must be one's own."""
    path = folder / f"{name}-{key}.gz"
    if path.exists():
        with gzip.open(path) as file:
            return pickle.load(file)
    value = make()
    folder.mkdir(parents=True, exist_ok=True)
    part = path.with_suffix(f".{os.getpid()}")
    with gzip.open(part, "wb", compresslevel=3) as file:
        pickle.dump(value, file, protocol=4)
    part.replace(path)
    return value
