"""Keeps a scan's logs out of sight until the scan is over.

    out/.zeekml-unfinished/lock           locked for as long as the scan lives
    out/.zeekml-unfinished/scan-x/logs/   what will be in out/

The logs are put in place as hard links. So if that is interrupted, the next scan can tell which files in ``out``
are the unfinished scan's, and take back just those.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from zeekml.errors import ZeekMLError

UNFINISHED = ".zeekml-unfinished"


def check_free(folder: Path) -> None:
    """Raises unless logs can go there."""
    if folder.exists() and not folder.is_dir():
        raise ZeekMLError(f"{folder} is a file; --out needs a folder")
    if old := next(folder.glob("*.log"), None):
        raise ZeekMLError(f"{folder} already holds logs, such as {old.name}; remove them or choose another --out")


@contextmanager
def unfinished(out: Path) -> Iterator[Path]:
    """Yields a path for a folder, whose contents appear in ``out`` unless the block raises. Its parent is scratch."""
    if out.exists() and not out.is_dir():
        raise ZeekMLError(f"{out} is a file; --out needs a folder")
    hidden = out / UNFINISHED
    with ExitStack() as stack:
        for folder in [*reversed(out.parents), out]:
            if not folder.exists():
                stack.callback(_remove_if_empty, folder)
        stack.callback(_remove_if_empty, hidden)
        stack.enter_context(_locked(hidden))
        _discard_scans(hidden)
        stack.callback(_discard_scans, hidden)
        logs = Path(tempfile.mkdtemp(prefix="scan-", dir=hidden)) / "logs"
        yield logs
        if logs.exists():
            _put_in_place(logs, out)
            logs.rename(logs.with_name("done"))


@contextmanager
def _locked(hidden: Path) -> Iterator[None]:
    """The system lifts the lock when this process ends, however it ends."""
    busy = ZeekMLError(f"another scan is writing to {hidden.parent}; wait for it, or choose another --out")
    if hidden.is_symlink():
        raise ZeekMLError(f"{hidden} is a link; remove it or choose another --out")
    hidden.mkdir(parents=True, exist_ok=True)
    lock = hidden / "lock"
    is_first = not lock.exists()
    with lock.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise busy from None
        except OSError as error:
            if not is_first:
                raise ZeekMLError(f"{hidden} cannot be locked; remove it if no scan is running") from error
        # A scan that was just ending may have removed the file that we locked.
        if not (lock.exists() and os.path.samestat(os.fstat(file.fileno()), lock.stat())):
            raise busy
        try:
            yield
        finally:
            lock.unlink(missing_ok=True)


def _put_in_place(logs: Path, out: Path) -> None:
    for source in sorted(logs.rglob("*")):
        target = out / source.relative_to(logs)
        if source.is_dir():
            target.mkdir(exist_ok=True)
        elif os.path.lexists(target):
            raise ZeekMLError(f"{target} appeared during the scan, and is left as it is; choose another --out")
        else:
            try:
                os.link(source, target)
            except FileExistsError:
                raise
            except OSError:
                # Not every file system has hard links.
                shutil.move(source, target)


def _discard_scans(hidden: Path) -> None:
    for scan in hidden.glob("scan-*"):
        for source in (scan / "logs").rglob("*"):
            target = hidden.parent / source.relative_to(scan / "logs")
            with suppress(FileNotFoundError, NotADirectoryError):
                if source.is_file() and os.path.samestat(source.lstat(), target.lstat()):
                    target.unlink()
        shutil.rmtree(scan, ignore_errors=True)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
