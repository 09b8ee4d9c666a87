"""The SQLite file that holds the site's memory. Several workers and commands may have it open at once."""

import fcntl
import logging
import os
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from zeekml.errors import SiteError

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"zkml", "big")

_FORMAT_1 = (
    # A row says that a host has used a server on a port with some client. zeekml/site/uses.py explains the columns.
    # Bit n of the calendar is set if that was seen n days before the last, so days may be learnt in any order.
    """CREATE TABLE uses (
        server TEXT, port TEXT, fingerprint TEXT, verdict INTEGER, host TEXT, is_inside INTEGER,
        first_seen INTEGER, last_day INTEGER, days INTEGER, calendar INTEGER,
        PRIMARY KEY (server, port, fingerprint, verdict, host)
    ) WITHOUT ROWID""",
    "CREATE INDEX inside_uses ON uses (host, port) WHERE is_inside",
    "CREATE INDEX clients ON uses (host) WHERE server = '' AND port = ''",
    "CREATE TABLE sent (host TEXT, day INTEGER, bytes INTEGER, PRIMARY KEY (host, day)) WITHOUT ROWID",
    "CREATE TABLE days (day INTEGER PRIMARY KEY)",
    # The notices that count against the budget.
    "CREATE TABLE notices (time INTEGER, strength REAL)",
)
# The findings that have gone out in notices. zeekml/site/told.py explains the columns.
_TOLD = (
    """CREATE TABLE {0}.told (
        finding TEXT, host TEXT, subject TEXT, time INTEGER, strength REAL, is_high INTEGER, PRIMARY KEY (finding, host)
    ) WITHOUT ROWID""",
    "CREATE INDEX {0}.latest_told ON told (finding, time)",
)
UPGRADES = _FORMAT_1, tuple(statement.format("main") for statement in _TOLD)
"""What makes a file of each format from one of the format before."""

_COMPANIONS = ("-wal", "-shm")

logger = logging.getLogger(__name__)


class Store:
    """Opens the file when it is first needed, and again if it has been removed or replaced."""

    def __init__(self, path: Path, patience: float, mends: bool = True) -> None:
        """It waits ``patience`` seconds for another writer. Without ``mends``, a damaged file stays where it is."""
        self.path = path
        self._patience, self._mends = patience, mends
        self._connection: sqlite3.Connection | None = None
        self._identity: tuple[int, int] | None = None

    def rows(self, query: str, *values: object) -> list[tuple]:
        with self._translating_errors():
            return (self._connection or self._open()).execute(query, values).fetchall()

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction: all of it is stored, or none."""
        with self._translating_errors():
            if _identity_of(self.path) != self._identity:
                self.close()
            with self._connection or self._open() as connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection

    def size(self) -> int:
        """The bytes in use. The file does not shrink, but its free pages are used again."""
        query = "SELECT (page_count - freelist_count) * page_size"
        return self.rows(f"{query} FROM pragma_page_count, pragma_freelist_count, pragma_page_size")[0][0]

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _open(self) -> sqlite3.Connection:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _alone_in(self.path.parent):
            with suppress(FileExistsError):
                self.path.touch(0o600, exist_ok=False)
            if not self.path.is_file():
                raise SiteError(f"{self.path} is not a file")
            self._identity = _identity_of(self.path)
            self._connection = sqlite3.connect(self.path.absolute(), self._patience, isolation_level=None)
            try:
                self._prepare(self._connection)
            except BaseException:
                self.close()
                raise
        return self._connection

    def _prepare(self, connection: sqlite3.Connection) -> None:
        ((application, version, tables),) = connection.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        )
        if tables and application != APPLICATION_ID:
            raise SiteError(f"{self.path} is another program's database")
        if tables and not 0 < version <= FORMAT:
            raise SiteError(f"{self.path} has format {version}, from a later zeekml; this one reads format {FORMAT}")
        # A copy or a restored backup may have wider rights.
        if self.path.stat().st_mode & 0o077:
            for file in self._files():
                file.chmod(0o600)
        # With a write-ahead log, readers never wait, and a crash loses at most the last transactions.
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32000")
        if steps := [statement for upgrade in UPGRADES[version if tables else 0 :] for statement in upgrade]:
            marks = f"PRAGMA application_id = {APPLICATION_ID}", f"PRAGMA user_version = {FORMAT}"
            connection.executescript(";".join(["BEGIN IMMEDIATE", *steps, *marks, "COMMIT"]))
        connection.executescript(";".join(_TOLD).format("temp"))

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            raise SiteError(f"{self.path}: {getattr(error, 'strerror', None) or error}") from error
        except sqlite3.DatabaseError as error:
            # Its subclasses stand for mistakes in a statement.
            if type(error) is not sqlite3.DatabaseError:
                raise
            if self._mends:
                self._set_aside(str(error))
            raise SiteError(f"{self.path} is damaged: {error}", is_mended=self._mends) from error

    def _set_aside(self, cause: str) -> None:
        """Before the file is closed, as SQLite writes nothing more to one that has moved."""
        try:
            with _alone_in(self.path.parent):
                # Another worker may have been first, and the file in this place is then a new one.
                if _identity_of(self.path) == self._identity:
                    prefix = f"{self.path.name}.damaged-{time.strftime('%Y%m%d')}-"
                    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=self.path.parent))
                    for file in self._files():
                        file.rename(folder / file.name)
                    logger.warning(
                        "the site's memory %s is damaged (%s); it was moved to %s, and learning begins anew",
                        *(self.path, cause, folder),
                    )
        except OSError as error:
            raise SiteError(f"{self.path} is damaged ({cause}), and cannot be moved: {error.strerror}") from error
        finally:
            self.close()

    def _files(self) -> list[Path]:
        files = [self.path.with_name(self.path.name + ending) for ending in (*_COMPANIONS, "")]
        return [file for file in files if file.exists()]


def _identity_of(path: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """So that workers that start together make the file, or set it aside, only once."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
