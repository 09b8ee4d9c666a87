"""Keeps a live sensor to so many notices of medium severity in any 24 hours, and spends them on the strongest.

What is still to come is not known. So the less is left, the stronger a notice must be to pass at once: it does if
fewer of the day's notices were as strong than are left to spend. Of ten, the first five always pass, and the tenth
only if it beats all nine. The others wait, and go out one by one, strongest first, as far as the budget reaches.
"""

import logging
from dataclasses import dataclass, field
from typing import Protocol

from zeekml.output.rows import NoticeRow
from zeekml.sensors.batch import DAY
from zeekml.site.told import Told

UNLIMITED = 10_000
"""A budget of this or more is none."""
MAX_WAITING = 1000

logger = logging.getLogger(__name__)


class Records(Protocol):
    """Where the spending outlasts a worker."""

    def notices_since(self, since: int) -> list[tuple[int, float]]: ...

    def add_notice(self, now: int, strength: float) -> None: ...


@dataclass
class Claim:
    """An incident's latest notice, which waits for its turn."""

    key: str
    incident: str
    notice: NoticeRow
    strength: float
    time: int
    findings: list[Told] = field(default_factory=list)
    """They count as told once it has passed."""


class Budget:
    def __init__(self, limit: int = UNLIMITED, records: Records | None = None) -> None:
        self.limit, self.records = limit, records
        self._spent: list[tuple[int, float]] | None = None
        """The time and the strength of each notice of the last day."""
        self._waiting: dict[str, Claim] = {}
        self._given_up: dict[int, int] = {}
        """By hour: how many weaker claims there was no room for."""
        self._warned = 0

    def held_back(self) -> int:
        """The incidents of the last day whose notice has not gone out."""
        return len(self._waiting) + sum(self._given_up.values())

    def claim(self, claim: Claim) -> None:
        self._waiting[claim.incident] = claim
        if len(self._waiting) > MAX_WAITING:
            weakest = self._waiting.pop(min(self._waiting.values(), key=_rank).incident)
            hour = weakest.time - weakest.time % (DAY // 24)
            self._given_up[hour] = self._given_up.get(hour, 0) + 1

    def strengthen(self, incident: str, strength: float) -> None:
        if claim := self._waiting.get(incident):
            claim.strength = max(claim.strength, strength)

    def withdraw(self, incident: str) -> None:
        self._waiting.pop(incident, None)

    def grant(self, now: int, is_last_chance: bool = False) -> list[Claim]:
        """The claims whose turn it is."""
        granted: list[Claim] = []
        if self._waiting or self._given_up:
            spent = self._spent = [each for each in self._load(now) if abs(now - each[0]) < DAY]
            self._waiting = {name: each for name, each in self._waiting.items() if now - each.time < DAY}
            self._given_up = {hour: count for hour, count in self._given_up.items() if now - hour < DAY}
            while self._waiting and len(spent) < self.limit:
                best = max(self._waiting.values(), key=_rank)
                # Where the spending is recorded, the day goes on after a restart, and may bring stronger claims.
                if not (is_last_chance and not self.records) and not self._is_turn_of(best, spent, now, is_last_chance):
                    break
                granted.append(self._waiting.pop(best.incident))
                spent.append((now, best.strength))
                if self.records:
                    self.records.add_notice(now, best.strength)
            self._warn(now)
        return granted

    def _load(self, now: int) -> list[tuple[int, float]]:
        if self._spent is None:
            return self.records.notices_since(now - DAY) if self.records else []
        return self._spent

    def _is_turn_of(self, claim: Claim, spent: list[tuple[int, float]], now: int, cannot_wait: bool) -> bool:
        rivals, left = sum(strength >= claim.strength for _, strength in spent), self.limit - len(spent)
        if rivals < left:
            return True
        # On a busy day the last few are kept for what is strong.
        if rivals >= max(2 * left, len(spent) / 2) and len(self._waiting) > left:
            return False
        # One that beats none waits long enough for half of the budget to last a day. One that beats most hardly waits.
        pause = 2 * DAY / self.limit * (rivals / len(spent)) ** 2
        return cannot_wait or abs(now - spent[-1][0]) >= pause

    def _warn(self, now: int) -> None:
        if self._waiting and abs(now - self._warned) >= DAY:
            self._warned = now
            logger.warning(
                "notices are being held back to keep to %d a day (ZeekML::budget); zeekml_incident.log has them all",
                self.limit,
            )


def _rank(claim: Claim) -> tuple[float, int]:
    """Of equals, the latest is the most use."""
    return claim.strength, claim.time
