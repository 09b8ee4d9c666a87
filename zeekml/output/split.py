"""Deals the rows of a folder of logs out to several folders, by their times."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from zeekml.output.columns import read_time

_BYTES_AT_ONCE = 8 << 20


def split_logs(source: Path, folders: list[Path], folder_at: Callable[[int], int]) -> None:
    """Empties ``source``. ``folder_at`` gives the number of the folder for a time; what has none goes to the first."""
    for path in list(source.iterdir()):
        if len(folders) > 1 and path.suffix == ".log" and _split(path, folders, folder_at):
            path.unlink()
        else:
            path.rename(folders[0] / path.name)


def _split(log: Path, folders: list[Path], folder_at: Callable[[int], int]) -> bool:
    """Each part gets the log's header and footer. Returns False if no row has a time."""
    header, footer, column = b"", b"", None
    begun: set[int] = set()
    with log.open("rb") as file:
        while lines := file.readlines(_BYTES_AT_ONCE):
            rows = defaultdict(list)
            for line in lines:
                if line.startswith(b"#close\t"):
                    footer = line
                elif line.startswith(b"#"):
                    header += line
                    if line.startswith(b"#fields\t") and b"ts" in line.split():
                        column = line.split().index(b"ts") - 1
                elif column is None:
                    return False
                else:
                    rows[folder_at(_time(line.split(b"\t", column + 1)[column]))].append(line)
            # There may be more folders than a process can have open files.
            for number, part in rows.items():
                _append(folders[number] / log.name, header * (number not in begun) + b"".join(part))
                begun.add(number)
    for number in begun:
        _append(folders[number] / log.name, footer)
    return bool(begun)


def _time(cell: bytes) -> int:
    try:
        return read_time(cell.decode())
    except ValueError:
        return 0


def _append(path: Path, data: bytes) -> None:
    with path.open("ab") as file:
        file.write(data)
