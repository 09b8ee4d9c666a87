"""Turns what the user named into a list of captures."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from zeekml.errors import CaptureError
from zeekml.sensors.capture.files import STDIN, Capture

_SUFFIXES = {".pcap", ".pcapng", ".cap", ".dmp", ".trace"}


def find_captures(paths: Iterable[Path]) -> list[Path]:
    """Folders are searched at any depth, for files that are captures or are named like one."""
    found: dict[Path, Path] = {}
    for path in paths:
        inside = [path]
        if path.is_dir():
            files = (file for file in sorted(path.rglob("*")) if file.is_file() and not file.name.startswith("."))
            inside = list(filter(_is_capture, files))
            if not inside:
                raise CaptureError(f"{path}: no captures in this folder")
        for file in inside:
            found.setdefault(Path(os.path.abspath(file)), file)
    return list(found.values())


def _is_capture(path: Path) -> bool:
    if _SUFFIXES.intersection(suffix.lower() for suffix in path.suffixes[-2:]):
        return True
    try:
        Capture(path).close()
    except CaptureError:
        return False
    return True


def distinct_names(captures: list[Path]) -> list[Path]:
    """Each capture's file name, with as many of its folders as it takes to tell equal names apart."""
    same_name = Counter(capture.name for capture in captures)
    clashing = [os.path.abspath(capture) for capture in captures if same_name[capture.name] > 1]
    root = os.path.commonpath(clashing) if clashing else ""
    return [
        Path(
            "stdin"
            if capture == STDIN
            else capture.name
            if same_name[capture.name] == 1
            else os.path.relpath(capture, root)
        )
        for capture in captures
    ]
