"""Searches a folder at any depth, through symbolic links, and keeps account of what it passes over."""

import os
import stat
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

_NAMED_PER_CAUSE = 20


@dataclass
class Listing:
    files: list[Path] = field(default_factory=list)
    unwanted: list[Path] = field(default_factory=list)
    repeated: list[Path] = field(default_factory=list)
    """Links to a file or folder that was already found."""
    unreachable: dict[Path, str] = field(default_factory=dict)
    """With the cause."""


def search(folder: Path, wanted: Callable[[Path], bool]) -> Listing:
    """Each file is found once, and by its own path rather than through a link if it has one in the folder."""
    listing, seen = Listing(), set()
    waiting = deque([folder])
    while waiting:
        path = waiting.popleft()
        try:
            mode, real = path.stat().st_mode, os.path.realpath(path)
            if not stat.S_ISDIR(mode) and not wanted(path):
                listing.unwanted.append(path)
                continue
            if real in seen:
                listing.repeated.append(path)
            elif stat.S_ISDIR(mode):
                entries = sorted(path.iterdir())
                waiting.extendleft(entry for entry in entries if not entry.is_symlink())
                waiting.extend(entry for entry in entries if entry.is_symlink())
            elif stat.S_ISREG(mode):
                listing.files.append(path)
            else:
                listing.unreachable[path] = "not a regular file"
            seen.add(real)
        except FileNotFoundError:
            listing.unreachable[path] = "a link that leads nowhere" if os.path.islink(path) else "it has vanished"
        except OSError as error:
            listing.unreachable[path] = str(error.strerror)
    listing.files.sort()
    return listing


def not_read(causes: dict[Path, str], folder: Path) -> str:
    """One line that counts these paths of the folder, and names them by cause."""
    by_cause = defaultdict(list)
    for path, cause in sorted(causes.items()):
        by_cause[cause].append(str(path.relative_to(folder)))
    parts = []
    for cause, names in by_cause.items():
        more = len(names) - _NAMED_PER_CAUSE
        parts.append(", ".join(names[:_NAMED_PER_CAUSE]) + f" and {more:,} more" * (more > 0) + f" ({cause})")
    return f"{folder}: {len(causes):,} {'file was' if len(causes) == 1 else 'files were'} not read: {'; '.join(parts)}"
