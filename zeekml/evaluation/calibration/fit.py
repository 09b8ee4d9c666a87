"""Fits thresholds to a sample of a site's traffic and a budget of notices."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from zeekml.evaluation.calibration.cases import SESSION, WINDOW, Case, Sample, Thresholds
from zeekml.evaluation.incidents import poisson_interval
from zeekml.incidents.severity import HIGH
from zeekml.scoring.calibration import Calibration
from zeekml.scoring.models import Models

FLOOR = 0.5
"""No budget takes the session threshold below this."""
NOTHING_PASSES = Thresholds(math.inf, math.inf)
_CANDIDATES = [*np.round(1 / (1 + np.exp(-np.arange(0, 13, 0.05))), 6).tolist(), 1.0]


@dataclass
class Fit:
    """``budget`` is in notices per day. The upper end of the rate's 95% interval is to be within it.

    It is a budget for the notices that thresholds may take away. Others would only drive them up in vain.
    """

    sample: Sample
    budget: float

    def __post_init__(self) -> None:
        self.thresholds = self.sample.in_force
        self.added = 0
        """The notices that a lowered threshold brings."""
        self.held_by: list[Case] = []
        """The high incidents that kept a threshold from going as far as the budget asked."""
        self.days_needed = poisson_interval(0)[1] / self.budget
        self.is_enough = self.sample.days >= self.days_needed
        self.allowed = max(int(stats.poisson.ppf(0.025, self.budget * self.sample.days)) - 1, 0)

    @cached_property
    def _counted(self) -> list[Case]:
        return [case for case in self.sample.cases if not case.is_high and not case.is_inbound]

    def notices(self, thresholds: Thresholds) -> int:
        """Those that count towards the budget."""
        return sum(case.fate(thresholds).notices - case.fate(NOTHING_PASSES).notices for case in self._counted)

    def raise_as_needed(self) -> None:
        """Where the two models want more than is allowed, each may keep half."""
        in_force = self.sample.in_force
        by_sessions = self.notices(in_force) - self.notices(in_force._replace(session=math.inf))
        for_windows = max(self.allowed // 2, self.allowed - by_sessions)
        self._raise(WINDOW, lambda window: self.notices(Thresholds(math.inf, window)), for_windows)
        window = self.thresholds.window
        by_windows = self.notices(Thresholds(math.inf, window))
        for_sessions = self.allowed - min(by_windows, for_windows)
        self._raise(SESSION, lambda session: self.notices(Thresholds(session, window)) - by_windows, for_sessions)

    def _raise(self, kind: str, notices: Callable[[float], int], allowed: int) -> None:
        def endangered(threshold: float) -> list[Case]:
            thresholds = self.thresholds._replace(**{kind: threshold})
            fates = ((case, case.fate(thresholds)) for case in self.sample.cases if case.is_high)
            return [case for case, fate in fates if fate.severity != HIGH or not fate.is_sure]

        floor = getattr(self.thresholds, kind)
        candidates = [floor, *(candidate for candidate in _CANDIDATES if candidate > floor)]
        too_high = bisect_left(candidates, True, 1, key=lambda threshold: bool(endangered(threshold)))
        fewest = notices(candidates[too_high - 1])
        if fewest > allowed and too_high < len(candidates) and notices(candidates[-1]) < fewest:
            self.held_by += endangered(candidates[too_high])
        chosen = _lowest(candidates[:too_high], notices, max(allowed, fewest))
        self.thresholds = self.thresholds._replace(**{kind: chosen})

    def has_room(self) -> bool:
        """Whether the sample shows that the site can bear a lower session threshold."""
        is_unchanged = self.thresholds == self.sample.in_force and self.notices(self.thresholds) <= self.allowed
        return self.is_enough and is_unchanged and self.thresholds.session > FLOOR

    def lower(self, at_floor: Sample) -> None:
        """``at_floor`` is the same traffic, judged with the session threshold at ``FLOOR``."""
        in_force, before = self.sample.in_force, sum(case.notices for case in self.sample.cases)

        def added(session: float) -> int:
            after = sum(case.fate(in_force._replace(session=session)).notices for case in at_floor.cases)
            return max(after - before, 0) if session < in_force.session else 0

        candidates = [*(candidate for candidate in _CANDIDATES if candidate < in_force.session), in_force.session]
        session = _lowest(candidates, added, self.allowed - self.notices(in_force))
        self.thresholds, self.added = in_force._replace(session=session), added(session)

    @property
    def raised(self) -> Thresholds:
        """The thresholds as the sample's cases can be held against them: none is below the one in force."""
        return Thresholds(*map(max, self.thresholds, self.sample.in_force))

    def calibration(self, models: Models) -> Calibration:
        sample, counted = self.sample, self.notices(self.raised) + self.added
        left = sum(case.fate(self.raised).notices for case in sample.cases) + self.added
        basis = {
            "budget_per_day": self.budget,
            "days": sample.days,
            "days_needed": self.days_needed,
            "enough_traffic": self.is_enough,
            "connections": sample.connections,
            "notices_before": sum(case.notices for case in sample.cases),
            "notices": counted,
            "other_notices": left - counted,
            "per_day_interval": [mean / sample.days for mean in poisson_interval(counted)],
            "most_in_as_much_traffic_again": math.ceil(stats.nbinom.ppf(0.975, counted + 1, 0.5)),
        }
        return Calibration(
            format=1,
            session_model=models.session.digest,
            window_model=models.window.digest,
            session_threshold=self.thresholds.session,
            window_threshold=self.thresholds.window,
            score_shares=sample.score_shares,
            basis=basis,
        )


def _lowest(candidates: list[float], notices: Callable[[float], int], allowed: int) -> float:
    """The first at which the notices stay within what is allowed, or else the last."""
    return candidates[bisect_left(candidates, True, 0, len(candidates) - 1, key=lambda each: notices(each) <= allowed)]
