"""Writes a file of ours, in one step, and never over someone else's."""

import os
import secrets
import stat
from collections.abc import Callable
from pathlib import Path

from zeekml.errors import ZeekMLError

_HEAD = 4096


def check_replaceable(path: Path, what: str, is_ours: Callable[[bytes], bool]) -> None:
    """``is_ours`` is given the start of the file. An empty one holds nothing that could be lost."""
    if not os.path.lexists(path):
        return
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(_HEAD)
        if not head or is_ours(head):
            return
    raise ZeekMLError(f"{path} exists and is not {what} of zeekml's; remove it or choose another --out")


def replace_file(path: Path, text: str, is_private: bool = False) -> None:
    """Whoever reads the file meanwhile gets the old one or the new one, whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    fresh = path.with_name(f".zeekml-{secrets.token_hex(8)}")
    descriptor = os.open(fresh, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if is_private else 0o666)
    try:
        with open(descriptor, "w", encoding="utf-8", newline="") as file:
            if path.exists() and not is_private:
                os.fchmod(descriptor, stat.S_IMODE(path.stat().st_mode))
            file.write(text)
        fresh.replace(path)
    finally:
        fresh.unlink(missing_ok=True)
