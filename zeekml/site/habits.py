"""What is usual at the site, as of one moment, read from its memory."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from zeekml.sensors.batch import DAY, HOUR
from zeekml.site.store import Store
from zeekml.site.uses import ANY, PLAIN
from zeekml.state import Table

FIRST_DAYS = 3
"""What is there in the memory's first days is how the site was found. It is old after ``SOON``."""
SOON, LATE = 20 * HOUR, 14 * DAY
"""What came later is old only after ``LATE``, so that malware cannot become usual before someone has looked."""
LASTING_DAYS = 5
"""It must also have been used on so many days. An outbreak that was ended sooner does not excuse the next."""
MANY_HOSTS, FEW_HOSTS = 5, 3
LARGE = 100
"""With more hosts, one more makes no difference for an hour."""
EARLIER_DAYS = 2
"""An old use is one host's habit once it has been seen on so many days before today."""


class Standing(NamedTuple):
    """Of a server, a client or a service."""

    hosts: int
    old_hosts: int
    """The most that have used it since old on any one day. So a host with a new address each day counts once."""
    since: int
    is_new: bool

    @property
    def is_usual(self) -> bool:
        """Old and widespread, and not because it is spreading."""
        return self.old_hosts >= MANY_HOSTS and 3 * self.old_hosts > self.hosts

    @property
    def is_new_and_rare(self) -> bool:
        return self.is_new and self.hosts <= FEW_HOSTS


class Habits:
    """Uses that began later are left out, so a replay goes by what was there then."""

    def __init__(self, store: Store, now: int, large: Table[Standing] | None = None) -> None:
        """``large`` keeps the standings that are costly to count again."""
        self.store, self.now, self.today = store, now, now // DAY
        self._large = large
        days = [day for (day,) in store.rows("SELECT day FROM days WHERE day <= ? ORDER BY day", self.today)]
        self._first_days_end = (days[:FIRST_DAYS][-1] + 1) * DAY if days else 0
        self.old_before = min(max(self._first_days_end, now - LATE), now - SOON)
        self.knows_the_site = len(days) >= FIRST_DAYS
        """Until then, everything would be new."""
        self.learning_ended = self._first_days_end if self.knows_the_site and now >= self._first_days_end else 0
        self.is_habit = f"first_seen < {self.old_before} AND days - (last_day >= {self.today}) >= {EARLIER_DAYS}"
        """As a condition on ``uses``."""

    def of_server(self, server: str) -> Standing:
        return self._standing("server = ?", server)

    def of_use(self, server: str, port: str) -> Standing:
        return self._standing("server = ? AND port = ?", server, port)

    def of_sessions(self, server: str, port: str, fingerprint: str, verdicts: Iterable[int]) -> Standing:
        """Of one client with one server. Zeek's logs often lack the fingerprint."""
        condition = f"server = ? AND port = ? AND fingerprint IN (?, ?) AND verdict IN ({_numbers(verdicts)})"
        return self._standing(condition, server, port, fingerprint, ANY)

    def of_client(self, fingerprint: str, verdicts: Iterable[int]) -> Standing:
        condition = f"server = ? AND port = ? AND fingerprint = ? AND verdict IN ({_numbers(verdicts)})"
        return self._standing(condition, ANY, ANY, fingerprint)

    def of_service(self, port: str) -> Standing:
        """With any outside server."""
        return self._standing(f"server = ? AND port = ? AND verdict = {PLAIN}", ANY, port)

    def _standing(self, condition: str, *values: str) -> Standing:
        if self._large is None:
            return self._count(condition, *values)
        key = f"{condition} {values} {self.now // HOUR}"
        standing = self._large.get(key, self.now) or self._count(condition, *values)
        return self._large.put(key, standing, self.now) if standing.hosts > LARGE else standing

    def _count(self, condition: str, *values: str) -> Standing:
        query = f"SELECT min(first_seen), max(last_day), max(days) FROM uses WHERE {condition} AND first_seen <= ?"
        spans = self.store.rows(f"{query} GROUP BY host", *values, self.now)
        since = min((first for first, _, _ in spans), default=self.now)
        old = Counter((first // DAY, last) for first, last, _ in spans if first < self.old_before)
        # Hosts with a new address each day show their days by their starts.
        used_on = max([len({first for first, _ in old}), *(days for _, _, days in spans)])
        if since >= self._first_days_end and used_on < LASTING_DAYS:
            old.clear()
        at_once = [sum(count for (a, b), count in old.items() if a <= day <= b) for day in {first for first, _ in old}]
        return Standing(len(spans), max(at_once, default=0), since, self.knows_the_site and since >= self.old_before)

    def is_habit_of(self, host: str, server: str, port: str, verdicts: Iterable[int]) -> bool:
        return self._has(host, server, port, f"{self.is_habit} AND verdict IN ({_numbers(verdicts)})")

    def has_reached(self, host: str, server: str, port: str) -> bool:
        """On some earlier day."""
        return self._has(host, server, port, f"first_seen < {self.today * DAY}")

    def _has(self, host: str, server: str, port: str, condition: str) -> bool:
        query = f"SELECT 1 FROM uses WHERE server = ? AND port = ? AND host = ? AND {condition} LIMIT 1"
        return bool(self.store.rows(query, server, port, host))

    def usually_sends(self, host: str) -> int:
        """The bytes of its second-busiest day before today, so that one theft does not excuse the next."""
        query = "SELECT bytes FROM sent WHERE host = ? AND day < ? ORDER BY bytes DESC LIMIT 1 OFFSET ?"
        return next((size for (size,) in self.store.rows(query, host, self.today, EARLIER_DAYS - 1)), 0)


def _numbers(numbers: Iterable[int]) -> str:
    return ", ".join(map(str, numbers))
