"""Fits thresholds to a site's ordinary traffic and a budget of notices."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats

from zeekml.errors import ZeekMLError
from zeekml.evaluation.incidents import poisson_interval
from zeekml.evaluation.notices import Scored, session_notices
from zeekml.evaluation.observe import observed_days
from zeekml.parallel import each
from zeekml.pipeline import Step
from zeekml.policy.findings import Finding
from zeekml.policy.incidents import Incidents
from zeekml.policy.windows import finding_of, is_allowed
from zeekml.replay.engines import replay
from zeekml.scoring import drift
from zeekml.scoring.calibration import Calibration
from zeekml.sensors.batch import FIRST_EXPORT
from zeekml.sensors.capture.files import Capture
from zeekml.settings import Sources, load_once

FLOOR = 0.5
"""No budget takes a threshold below this."""
_CANDIDATES = [*np.round(1 / (1 + np.exp(-np.arange(0, 13, 0.05))), 6).tolist(), 1.0]


@dataclass
class _Seen:
    """What one capture has from ``FLOOR`` up."""

    connections: list[Scored] = field(default_factory=list)
    windows: list[tuple[float, int, int, Finding]] = field(default_factory=list)
    histogram: np.ndarray = field(default_factory=lambda: drift.histogram(np.zeros(0)))
    total: int = 0
    days: float = 0.0


def _see(path: Path, engine: str, sources: Sources) -> _Seen:
    seen, starts = _Seen(), []
    settings = replace(load_once(sources), overrides={"session": FLOOR, "window": 1.0})

    def take(step: Step) -> None:
        batch = step.features.batch
        starts.append(batch.starts[batch.duties & FIRST_EXPORT > 0])
        seen.histogram += drift.histogram(step.session_scores.score)
        exported = dict(zip(batch.uids, batch.exported.tolist(), strict=True))
        seen.connections += [
            (exported[v.uid], v.orig_h, v.resp_h, v.score or 0) for v in step.verdicts.connections if v.flagged
        ]
        for index in np.flatnonzero(step.window_scores.score >= FLOOR).tolist():
            window = step.windows[index]
            finding = finding_of(window, step.window_scores, index)
            if not is_allowed(finding, settings.allowlist):
                times_only = replace(finding, rows=finding.rows["start"].astype([("start", "i8")]))
                seen.windows.append((step.window_scores.score[index], window.closed, window.side, times_only))

    seen.total = replay(Capture(path), engine, settings, observe=take).tally.seen
    seen.days = observed_days(np.concatenate(starts))
    return seen


def _window_notices(seen: _Seen, threshold: float) -> int:
    incidents = Incidents()
    return sum(bool(incidents.add(*window)) for score, *window in seen.windows if score >= threshold)  # type: ignore[arg-type]


def _lowest(notices: Callable[[float], int], allowed: int, floor: float) -> tuple[float, int]:
    """Comes down from the top, as far as the notices stay within what is allowed."""
    best = 1.0, notices(1.0)
    for threshold in reversed([floor, *(candidate for candidate in _CANDIDATES if candidate > floor)]):
        if (count := notices(threshold)) > allowed:
            break
        best = threshold, count
    return best


def calibrate(captures: list[Path], budget: float, engine: str, sources: Sources) -> Calibration:
    """``budget`` is in notices per day. The upper end of the rate's 95% interval is to be within it.

    Traffic too little to show that can raise the models' own thresholds, but never lowers them.
    """
    models = load_once(sources).models
    seen = list(each(partial(_see, engine=engine, sources=sources), captures, "captures"))
    days, histogram = sum(part.days for part in seen), np.sum([part.histogram for part in seen], axis=0)
    if not histogram.any() or not days:
        raise ZeekMLError(
            "these captures are too little to calibrate on: they need at least two connections, one with payload"
        )
    days_needed = poisson_interval(0)[1] / budget
    enough = days >= days_needed
    allowed = max(int(stats.poisson.ppf(0.025, budget * days)) - 1, 0)

    window_floor = models.window.metadata.threshold
    window, from_windows = _lowest(lambda t: sum(_window_notices(part, t) for part in seen), allowed // 2, window_floor)
    session, from_sessions = _lowest(
        lambda t: sum(session_notices(part.connections, t) for part in seen),
        max(allowed - from_windows, 0),
        FLOOR if enough else models.session.metadata.threshold,
    )
    notices = from_windows + from_sessions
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
        models.session.digest,
        models.window.digest,
        session,
        window,
        (histogram / histogram.sum()).round(6).tolist(),
        basis,
    )
