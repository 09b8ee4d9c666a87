"""Figures about notices."""

from typing import Any

import numpy as np
from scipy import stats

from zeekml.evaluation.labels import BENIGN, VOLUME_ATTACKS
from zeekml.evaluation.observe import Observed, observed_days
from zeekml.features.windows import SLOW_WAIT
from zeekml.output.rows import ABNORMAL_TRAFFIC, NoticeRow
from zeekml.sensors.batch import SECOND, WAIT

LARGE = 500
DEADLINE = 10 * SECOND
"""A scan or flood is to be reported this soon after its ``LARGE``th connection."""


def poisson_interval(count: int) -> tuple[float, float]:
    """The means that could have given this count, with 95% confidence."""
    return float(stats.gamma.ppf(0.025, count)) if count else 0.0, float(stats.gamma.ppf(0.975, count + 1))


def _rate(count: int, exposure: float) -> dict[str, float] | None:
    low, high = poisson_interval(count)
    return {"value": count / exposure, "low": low / exposure, "high": high / exposure} if exposure else None


def figures(results: list[Observed], by_table: bool) -> dict[str, Any]:
    """With a table of flows, a notice is false if it names a host that took part in no attack."""

    def is_false(result: Observed, notice: NoticeRow) -> bool:
        if by_table:
            return not {notice.src, notice.dst} - {None} <= result.attack_hosts
        return result.capture.category == BENIGN

    false = [notice for result in results for notice in result.notices if is_false(result, notice)]
    benign = sum(result.benign for result in results)
    days = sum(observed_days(result.starts) for result in results if result.benign)
    attacks = [r for r in results if (r.attack_hosts if by_table else r.capture.category != BENIGN)]
    sets = {"all but scan, dos, bruteforce": [r for r in attacks if r.capture.category not in VOLUME_ATTACKS]}
    sets |= {r.capture.category: [s for s in attacks if s.capture.category == r.capture.category] for r in attacks}
    noticed = {
        name: {"captures": len(members), "noticed": sum(any(not is_false(r, i) for i in r.notices) for r in members)}
        for name, members in sets.items()
        if members
    }
    large = [r for r in attacks if r.capture.category in ("scan", "dos") and len(r.starts) >= LARGE]
    return {
        "benign_connections": benign,
        "benign_days": days,
        "false_notices": len(false),
        "false_window_notices": sum(notice.kind == ABNORMAL_TRAFFIC for notice in false),
        "false_per_10000": _rate(len(false), benign / 10_000),
        "false_per_day": _rate(len(false), days),
        "attack_captures": noticed,
        "large_scans_and_floods": {
            "captures": len(large),
            "late_or_missed": [str(r.capture.path) for r in large if not _in_time(r)],
        },
    }


def _in_time(result: Observed) -> bool:
    """A notice has the time of its window's last flow, and is raised both waits and a second later at the most."""
    latest = np.sort(result.starts)[LARGE - 1] + DEADLINE - WAIT - SLOW_WAIT - SECOND
    attackers = result.capture.attackers or {result.sources.most_common(1)[0][0]}
    victim = result.targets.most_common(1)[0][0]
    return any(
        notice.kind == ABNORMAL_TRAFFIC
        and notice.ts <= latest
        and (notice.src in attackers if notice.src else notice.dst == victim)
        for notice in result.notices
    )
