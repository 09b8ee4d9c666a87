"""The folder through which batches come where the bus is open, and when Zeek is ending."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import orjson

from zeekml.errors import MessageError


class Spool:
    """Only Zeek's user can write there, so its files need no signatures."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self.is_seen = bool(folder) and os.access(folder, os.R_OK | os.X_OK, effective_ids=True)

    def fresh_port(self) -> int | None:
        """Where Zeek listens since its usual port was blocked. The names sort by time."""
        for path in sorted(self._folder.glob("*.port"), reverse=True) if self.is_seen else ():
            with suppress(OSError, ValueError):
                return int(path.read_text("ascii"))
        return None

    def holds(self, name: str) -> bool:
        return (self._folder / name).exists()

    def content(self, name: str) -> tuple[str, bytes]:
        """A batch's columns and its frames."""
        try:
            columns, _, frames = (self._folder / name).read_bytes().partition(b"\n\n")
            return columns.decode(), frames
        except (OSError, UnicodeDecodeError) as error:
            raise MessageError(f"a batch cannot be read from the spool: {error}") from error

    def last_headers(self, worker: str) -> Iterator[str]:
        """Of the batches that an ending Zeek waits for."""
        for path in self._folder.glob(f"*.{worker}.last") if self.is_seen else ():
            with suppress(OSError):
                header = path.read_text("utf-8")
                path.unlink()
                yield header

    def leave_reply(self, batch: str, reply: str) -> None:
        """In the table of Zeek's storage framework, and in its form. Zeek may have stopped waiting."""
        run = batch.rpartition("-")[0]
        address = (self._folder / f"{run}.replies").as_uri() + "?mode=rw"
        key, value = (b"JSONv1;" + orjson.dumps(text) for text in (batch, reply))
        with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as database, database:
            database.execute("insert or replace into replies values (?, ?, 0.0)", (key, value))
