"""Which findings about which hosts have gone out in notices. ``zeekml.incidents.reminders`` goes by it."""

from typing import NamedTuple

from zeekml.sensors.batch import DAY
from zeekml.site.memory import Memory

KEPT = 30 * DAY
MAX_ROWS = 100_000
TIDY_EVERY = 1000
"""Notices. The oldest rows go then, and after a restart."""


class Told(NamedTuple):
    finding: str
    host: str
    subject: str
    """The server or the victim."""
    time: int
    strength: float
    is_high: bool


class ToldFindings:
    """A replay keeps its own apart from the file, so it neither silences a live sensor nor is silenced by one."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._additions = 0

    @property
    def _table(self) -> str:
        return "main.told" if self._memory.is_live else "temp.told"

    def of_host(self, finding: str, host: str, now: int) -> Told | None:
        return next(iter(self._latest("finding = ? AND host = ?", (finding, host), now, 1)), None)

    def of_others(self, finding: str, host: str, now: int, most: int) -> list[Told]:
        """Latest first."""
        return self._latest("finding = ? AND host != ?", (finding, host), now, most)

    def _latest(self, condition: str, values: tuple[str, str], now: int, most: int) -> list[Told]:
        query = f"SELECT * FROM {self._table} WHERE {condition} AND time > ? AND time < ? ORDER BY time DESC LIMIT ?"
        with self._memory.guarded():
            return list(map(Told._make, self._memory.store.rows(query, *values, now - KEPT, now, most)))
        return []

    def learning_ended(self, now: int) -> int:
        """0 while it has not."""
        with self._memory.guarded():
            return self._memory.habits(now).learning_ended
        return 0

    def add(self, findings: list[Told], now: int) -> None:
        """While the file cannot be written, a burst of notices must not wait for it one by one."""
        if not self._memory.is_kept_up:
            return
        with self._memory.guarded(), self._memory.store.writing() as file:
            file.executemany(f"INSERT OR REPLACE INTO {self._table} VALUES (?, ?, ?, ?, ?, ?)", findings)
            if self._additions % TIDY_EVERY == 0:
                last_kept = f"SELECT time FROM {self._table} ORDER BY time DESC LIMIT 1 OFFSET {MAX_ROWS}"
                file.execute(f"DELETE FROM {self._table} WHERE time <= ? OR time <= ({last_kept})", (now - KEPT,))
            self._additions += 1
