"""The site's memory: it learns from traffic as that passes, saves it, and forgets. ``habits`` reads it."""

import logging
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from zeekml.errors import SiteError
from zeekml.features.activity import Activity
from zeekml.sensors.batch import DAY, HOUR
from zeekml.site.habits import Habits, Standing
from zeekml.site.roles import Role, roles_of
from zeekml.site.store import Store
from zeekml.site.uses import Sighting, Use, is_own, sightings, teaching_rows
from zeekml.state import Table

KEPT_DAYS, KEPT_DAYS_IF_ONCE = 60, 30
"""A use is forgotten so many days after its last. Only days with traffic count, so a pause or a leap of the clock
wipes nothing out."""
ROOMY, FULL = 256 << 20, 320 << 20
"""Beyond the first size, what was seen on one day only is forgotten the next. Beyond the second, nothing is added."""
MAX_USES_A_DAY = 20_000
"""Of one host, so that a crawler cannot fill the memory."""
MAX_SEEN, MAX_HOSTS = 400_000, 200_000
MAX_CACHED = 10_000
SAVE_SECONDS, SAVE_USES = 10, 20_000
MAX_UNSAVED = 100_000
"""While the file cannot be written, so many uses wait for it."""
LEAST_SENT = 2000
"""A report with fewer new bytes is left out of its host's total, as most have."""
WORKERS_PATIENCE, COMMANDS_PATIENCE = 1.0, 30.0
"""In seconds, for another writer. Zeek gives up on a worker that is silent for five."""

_ADD_USE = f"""
    INSERT INTO uses VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?7 / {DAY}, 1, 1)
    ON CONFLICT (server, port, fingerprint, verdict, host) DO UPDATE SET
        days = days + CASE
            WHEN last_day - excluded.last_day BETWEEN 0 AND 63 THEN NOT (calendar >> (last_day - excluded.last_day)) & 1
            ELSE excluded.last_day NOT BETWEEN first_seen / {DAY} AND last_day
        END,
        calendar = (calendar << max(excluded.last_day - last_day, 0)) | (1 << max(last_day - excluded.last_day, 0)),
        first_seen = min(first_seen, excluded.first_seen),
        last_day = max(last_day, excluded.last_day)
"""
_RENEW_USE = f"""
    UPDATE uses SET days = days + 1, calendar = (calendar << (?7 / {DAY} - last_day)) | 1, last_day = ?7 / {DAY}
    WHERE (server, port, fingerprint, verdict, host) = (?1, ?2, ?3, ?4, ?5) AND last_day < ?7 / {DAY}
"""
_ADD_SENT = "INSERT INTO sent VALUES (?, ?, ?) ON CONFLICT (host, day) DO UPDATE SET bytes = max(bytes, excluded.bytes)"

logger = logging.getLogger(__name__)


class Memory:
    """Learning the same traffic again changes nothing, so files and workers may overlap."""

    def __init__(self, path: Path, must_work: bool = True) -> None:
        """A command's memory ``must_work``. A worker's warns of a fault once, and tries again later."""
        self.store = Store(path, COMMANDS_PATIENCE if must_work else WORKERS_PATIENCE)
        self.is_live = False
        """Only then does the file keep what was told."""
        self._must_work = must_work
        self._today = 0
        self._seen: set[int] = set()
        """Hashes of today's sightings and uses."""
        self._uses_today: Counter[str] = Counter()
        self._sent_today: Counter[str] = Counter()
        self._new_uses: list[tuple[Use, int]] = []
        self._new_sent: dict[tuple[str, int], int] = {}
        self._save_due = time.monotonic() + SAVE_SECONDS
        self._swept_to = ""
        self._trouble = ""
        self._roles = Table(list[Role], HOUR, MAX_CACHED)
        self._large_standings = Table(Standing, HOUR, MAX_CACHED)
        with self.guarded():
            self.store.size()

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """For any use of the store. Detection goes on without a memory that does not work."""
        try:
            yield
        except SiteError as error:
            if error.is_mended:
                self._seen.clear()
            elif self._must_work:
                raise
            elif str(error) != self._trouble:
                self._trouble = str(error)
                logger.warning("the site's memory is not kept up: %s; trying again every %d s", error, SAVE_SECONDS)

    @property
    def is_kept_up(self) -> bool:
        return not self._trouble

    def learn(self, activity: Activity) -> None:
        days = activity.time // DAY
        rows, new_bytes = teaching_rows(activity), activity.bytes_sent - activity.bytes_sent_before
        sending = np.flatnonzero(is_own(activity) & (new_bytes >= LEAST_SENT))
        for day in np.unique(days[np.append(rows, sending)]).tolist():
            self._turn_to(day)
            self._note_uses(activity, rows[days[rows] == day])
            of_day = sending[days[sending] == day]
            self._note_sent(activity.source[of_day].tolist(), new_bytes[of_day].tolist())

    def save_if_due(self, is_last: bool) -> None:
        is_much = len(self._new_uses) >= SAVE_USES and not self._trouble
        if is_last:
            self.finish()
        elif is_much or time.monotonic() >= self._save_due:
            self.save()

    def learn_use(self, use: Use, now: int) -> None:
        """One that no single connection shows."""
        self._turn_to(now // DAY)
        self._note(use, now)

    def _turn_to(self, day: int) -> None:
        if day != self._today:
            self._today = day
            for of_one_day in (self._seen, self._uses_today, self._sent_today):
                of_one_day.clear()

    def _note_uses(self, activity: Activity, rows: np.ndarray) -> None:
        seen = self._seen
        if len(seen) > MAX_SEEN:
            seen.clear()
        if len(self._uses_today) > MAX_HOSTS:
            self._uses_today.clear()
        for sighting, start in zip(sightings(activity, rows), activity.time[rows].tolist(), strict=True):
            if (key := hash(sighting)) not in seen:
                seen.add(key)
                for use in Sighting._make(sighting).uses():
                    self._note(use, start)

    def _note(self, use: Use, now: int) -> None:
        key = hash(use)
        if key in self._seen or self._uses_today[use.host] >= MAX_USES_A_DAY or len(self._new_uses) >= MAX_UNSAVED:
            return
        self._seen.add(key)
        self._uses_today[use.host] += 1
        self._new_uses.append((use, now))
        if use.server:
            for general in use.general():
                self._note(general, now)

    def _note_sent(self, hosts: list[str], sizes: list[int]) -> None:
        totals = self._sent_today
        for host, size in zip(hosts, sizes, strict=True):
            if len(self._new_sent) < MAX_HOSTS and (len(totals) < MAX_HOSTS or host in totals):
                totals[host] += size
                self._new_sent[host, self._today] = totals[host]

    def catch_up(self) -> None:
        """Before the file is read. While it cannot be written, that would only cost time."""
        if self._new_uses and not self._trouble:
            self.save()

    def save(self) -> None:
        self._save_due = time.monotonic() + SAVE_SECONDS
        if not (self._new_uses or self._new_sent):
            return
        with self.guarded():
            try:
                self._write()
            except SiteError as error:
                if not error.is_mended:
                    raise
                self._seen.clear()
                self._write()
            if self._trouble:
                self._trouble = ""
                logger.warning("the site's memory is kept up again")

    def finish(self) -> None:
        """Saves, and moves all from SQLite's write-ahead log into the file, which can then be copied by itself."""
        self.save()
        with self.guarded():
            self.store.rows("PRAGMA wal_checkpoint")

    def _write(self) -> None:
        size = self.store.size()
        rows = sorted((*use, now) for use, now in self._new_uses)
        days = {now // DAY for _, now in self._new_uses}
        with self.store.writing() as file:
            file.executemany(_ADD_USE if size < FULL else _RENEW_USE, rows)
            file.executemany(_ADD_SENT, [(*key, total) for key, total in self._new_sent.items()])
            is_new_day = file.executemany("INSERT OR IGNORE INTO days VALUES (?)", zip(days)).rowcount > 0
            self._forget(file, 3 * len(rows) + 100, size > ROOMY, is_new_day)
        self._new_uses, self._new_sent = [], {}

    def _forget(self, file: sqlite3.Connection, rows: int, is_crowded: bool, is_new_day: bool) -> None:
        """Goes through the next ``rows`` uses, round and round, so that no save takes long."""
        query = "SELECT day FROM days WHERE day <= ? ORDER BY day DESC"
        days = [day for (day,) in file.execute(query, (self._today,))]
        if is_crowded or len(days) > KEPT_DAYS_IF_ONCE:
            oldest = days[KEPT_DAYS - 1] if len(days) > KEPT_DAYS else 0
            oldest_if_once = self._today if is_crowded else days[KEPT_DAYS_IF_ONCE - 1]
            query = "SELECT server FROM uses WHERE server > ? ORDER BY server LIMIT 1 OFFSET ?"
            (end,) = file.execute(query, (self._swept_to, rows)).fetchone() or (None,)
            file.execute(
                "DELETE FROM uses WHERE server >= ? AND server < ? AND (days = 1 AND last_day < ? OR last_day < ?)",
                (self._swept_to, end or "\U0010ffff", oldest_if_once, oldest),
            )
            self._swept_to = end or ""
            if is_new_day and days:
                file.execute("DELETE FROM sent WHERE day < ?", (oldest_if_once if is_crowded else oldest,))
                # One more day stays, to show that the memory is older than what it keeps.
                file.execute("DELETE FROM days WHERE day < ?", (days[: KEPT_DAYS + 1][-1],))

    def habits(self, now: int) -> Habits:
        return Habits(self.store, now, self._large_standings)

    def roles(self, host: str, now: int) -> list[Role]:
        """They are worked out once an hour."""
        hour = now - now % HOUR
        key = f"{host} {hour}"
        known = self._roles.get(key, hour)
        return self._roles.put(key, roles_of(host, self.habits(hour)), hour) if known is None else known

    def notices_since(self, since: int) -> list[tuple[int, float]]:
        """Those that the budget has let pass, each as its time and its strength."""
        with self.guarded():
            return self.store.rows("SELECT time, strength FROM notices WHERE time > ? ORDER BY time", since)
        return []

    def add_notice(self, now: int, strength: float) -> None:
        with self.guarded(), self.store.writing() as file:
            file.execute("DELETE FROM notices WHERE time NOT BETWEEN ?1 - ?2 AND ?1 + ?2", (now, DAY))
            file.execute("INSERT INTO notices VALUES (?, ?)", (now, strength))


def forget_host(store: Store, address: str) -> bool:
    """On every VLAN, as a client and as a server. Returns whether anything was known, which is wiped from the file.

    A server may also go by its registered domain.
    """
    is_it = "({0} = ?1 OR {0} GLOB ?1 || '%*')".format
    store.rows("PRAGMA secure_delete = ON")
    with store.writing() as file:
        file.execute(f"DELETE FROM sent WHERE {is_it('host')}", (address,))
        count = file.execute(f"DELETE FROM uses WHERE {is_it('host')} OR {is_it('server')}", (address,)).rowcount
        # A host that acts for a client has that behind its address, and a subject may be any name below the domain.
        was_told = f"{is_it('host')} OR host GLOB ?1 || ' *' OR {is_it('subject')} OR subject GLOB '*.' || ?1"
        count += file.execute(f"DELETE FROM main.told WHERE {was_told}", (address,)).rowcount
    store.rows("PRAGMA wal_checkpoint(TRUNCATE)")
    return count > 0
