"""Fits thresholds to a site's ordinary traffic and a budget of notices."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from scipy import stats

from zeekml.detectors.session import SessionDetector
from zeekml.errors import ZeekMLError
from zeekml.evaluation.incidents import poisson_interval
from zeekml.evaluation.notices import count_notices
from zeekml.evaluation.observe import observed_days
from zeekml.incidents.news import Evidence
from zeekml.parallel import each
from zeekml.pipeline import Step
from zeekml.replay.engines import replay
from zeekml.scoring import drift
from zeekml.scoring.calibration import Calibration
from zeekml.sensors.batch import FIRST
from zeekml.sensors.capture.files import Capture
from zeekml.settings import Options, load_once

FLOOR = 0.5
"""No budget takes a threshold below this."""
_CANDIDATES = [*np.round(1 / (1 + np.exp(-np.arange(0, 13, 0.05))), 6).tolist(), 1.0]


@dataclass
class _Seen:
    """What one capture has under the lowest thresholds."""

    evidence: list[Evidence] = field(default_factory=list)
    histogram: np.ndarray = field(default_factory=lambda: drift.histogram(np.zeros(0)))
    total: int = 0
    days: float = 0.0


def _see(path: Path, engine: str, options: Options) -> _Seen:
    seen, starts = _Seen(), []

    def take(step: Step) -> None:
        batch, firsts = step.features.batch, len(step.features.first_sessions())
        starts.append(batch.starts[batch.has(FIRST)])
        seen.histogram += drift.histogram(step.of(SessionDetector).scores.score[:firsts])
        seen.evidence += [_in_brief(news) for news in step.news if isinstance(news, Evidence)]

    settings = replace(load_once(options), overrides={"session": FLOOR})
    tally = replay(Capture(path), engine, settings, observe=take).tally
    if tally.missing_scores:
        raise ZeekMLError(f"{path}: a model gives NaN or infinity for some of this traffic, so it cannot be calibrated")
    seen.total = tally.seen
    seen.days = observed_days(np.concatenate(starts))
    return seen


def _in_brief(evidence: Evidence) -> Evidence:
    return msgspec.structs.replace(evidence, signal=msgspec.structs.replace(evidence.signal, connection=None, uids=()))


def _lowest(notices: Callable[[float], int], allowed: int, floor: float) -> float:
    """The lowest threshold at which the notices stay within what is allowed, or else 1."""
    candidates = [floor, *(candidate for candidate in _CANDIDATES if candidate > floor)]
    first_good = bisect_left(candidates, True, key=lambda threshold: notices(threshold) <= allowed)
    return candidates[min(first_good, len(candidates) - 1)]


def calibrate(captures: list[Path], budget: float, engine: str, options: Options) -> Calibration:
    """``budget`` is in notices per day. The upper end of the rate's 95% interval is to be within it.

    Traffic too little to show that can raise the models' own thresholds, but never lowers them.
    """
    models = load_once(options).models
    seen = list(each(partial(_see, engine=engine, options=options), captures, "captures"))
    days, histogram = sum(part.days for part in seen), np.sum([part.histogram for part in seen], axis=0)
    if not histogram.any() or not days:
        raise ZeekMLError(
            "these captures are too little to calibrate on: they need at least two connections, one with payload"
        )
    days_needed = poisson_interval(0)[1] / budget
    enough = days >= days_needed
    allowed = max(int(stats.poisson.ppf(0.025, budget * days)) - 1, 0)

    def notices_at(session: float, window: float) -> int:
        return sum(count_notices(part.evidence, {"session": session, "window": window}) for part in seen)

    # Windows may use half of what is allowed, and sessions the rest.
    window = _lowest(partial(notices_at, math.inf), allowed // 2, models.window.metadata.threshold)
    session_floor = FLOOR if enough else models.session.metadata.threshold
    session = _lowest(partial(notices_at, window=window), max(allowed, notices_at(math.inf, window)), session_floor)
    notices = notices_at(session, window)
    basis = {
        "budget_per_day": budget,
        "days": days,
        "days_needed": days_needed,
        "enough_traffic": enough,
        "connections": sum(part.total for part in seen),
        "notices": notices,
        "per_day_interval": [mean / days for mean in poisson_interval(notices)],
        "most_in_as_much_traffic_again": math.ceil(stats.nbinom.ppf(0.975, notices + 1, 0.5)),
    }
    return Calibration(
        format=1,
        session_model=models.session.digest,
        window_model=models.window.digest,
        session_threshold=session,
        window_threshold=window,
        score_shares=(histogram / histogram.sum()).round(6).tolist(),
        basis=basis,
    )
