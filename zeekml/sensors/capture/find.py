"""Turns what the user named into a list of captures."""

import logging
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from zeekml.errors import CaptureError
from zeekml.sensors.capture.files import STDIN, Capture
from zeekml.sensors.capture.folders import not_read, search

logger = logging.getLogger(__name__)

_SUFFIXES = {".pcap", ".pcapng", ".cap", ".dmp", ".trace"}


def find_captures(paths: Iterable[Path]) -> list[Path]:
    """Folders are searched at any depth, for files that are captures or are named like one."""
    found: dict[str, Path] = {}
    for path in paths:
        for file in _captures_in(path) if path.is_dir() else [path]:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def holds_captures(folder: Path) -> bool:
    return not all(map(_why_no_capture, search(folder, lambda file: not file.name.startswith(".")).files))


def _captures_in(folder: Path) -> list[Path]:
    listing = search(folder, lambda file: not file.name.startswith("."))
    causes = {file: _why_no_capture(file) for file in listing.files}
    passed_over = {file: cause for file, cause in causes.items() if cause}
    passed_over |= dict.fromkeys(listing.unwanted, "hidden") | listing.unreachable
    passed_over |= dict.fromkeys(listing.repeated, "already found under another name")
    if passed_over:
        logger.warning("%s", not_read(passed_over, folder))
    captures = [file for file, cause in causes.items() if not cause]
    if not captures:
        raise CaptureError(f"{folder}: no captures in this folder")
    return captures


def _why_no_capture(path: Path) -> str:
    """A file that is named like a capture is taken for one, so that its scan fails if it is none."""
    if _SUFFIXES.intersection(suffix.lower() for suffix in path.suffixes[-2:]):
        return ""
    try:
        Capture(path).close()
    except CaptureError as error:
        return str(error).removeprefix(f"{path}: ")
    return ""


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
