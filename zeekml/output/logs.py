"""Writes rows as the logs that Zeek would write."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from zeekml.output.columns import EMPTY, UNSET, as_line, columns
from zeekml.output.rows import PATHS, Verdicts


class Logs:
    """As in Zeek, a log appears with its first row."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[type, IO[str]] = {}

    def write(self, verdicts: Verdicts) -> None:
        for rows in (verdicts.connections, verdicts.windows, verdicts.incidents, verdicts.notices):
            self.append(rows)

    def append(self, rows: Sequence[tuple[Any, ...]]) -> None:
        """All of one class."""
        if not rows:
            return
        kind = type(rows[0])
        if kind not in self._files:
            self._files[kind] = (self._folder / f"{PATHS[kind]}.log").open("x", encoding="ascii", newline="")
            fields, types = ("\t".join(part) for part in zip(*columns(kind), strict=True))
            self._files[kind].write(
                f"#separator \\x09\n#set_separator\t,\n#empty_field\t{EMPTY}\n#unset_field\t{UNSET}\n"
                f"#path\t{PATHS[kind]}\n#open\t{_now()}\n#fields\t{fields}\n#types\t{types}\n"
            )
        self._files[kind].write("\n".join(map(as_line, rows)) + "\n")

    def close(self) -> None:
        for file in self._files.values():
            with file:
                file.write(f"#close\t{_now()}\n")


def _now() -> str:
    return time.strftime("%Y-%m-%d-%H-%M-%S")
