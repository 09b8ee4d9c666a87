"""Progress bars. tqdm is slow to import, so that waits until there is a terminal to draw on."""

import sys
from typing import IO, Any


class _Unseen:
    n = 0

    def update(self, done: int = 1) -> None:
        pass

    def __enter__(self) -> "_Unseen":
        return self

    def __exit__(self, *error: object) -> None:
        pass


def progress_bar(total: int | None, hidden: bool = False, **style: Any) -> Any:
    """A ``tqdm``, or as much of one as is needed to count."""
    if hidden or not (sys.stderr and sys.stderr.isatty()):
        return _Unseen()
    from tqdm import tqdm

    return tqdm(total=total, leave=False, **style)


def bytes_bar(total: int | None, hidden: bool = False) -> Any:
    return progress_bar(total, hidden, unit="B", unit_scale=True, delay=0.5)


def write_above_bars(text: str, file: IO[str]) -> None:
    if tqdm := sys.modules.get("tqdm"):
        tqdm.tqdm.write(text, file)
    else:
        print(text, file=file)
