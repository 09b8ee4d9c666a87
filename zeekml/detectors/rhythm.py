"""Finds the period of a series of times, in spite of jitter, missed beats, pauses and retries."""

import math
from statistics import median
from typing import NamedTuple

RHYTHMIC, CLEARLY_RHYTHMIC = 11, 16
"""In bits: for a low incident, and for a notice."""
JITTERS = (0.03, 0.12, 0.3, 0.58)
"""The half-widths that are tried, as shares of the period. The widest allows for an error in the period itself."""
ON_TIME, ONE_MISSED, ASTRAY = 0.8, 0.1, 0.1
"""How often a timer's gap is taken to be one period, two, or anything else."""
FEWEST_GAPS = 5
RETRY = 1 / 5
"""A gap that is this much shorter than the long ones may be a retry, or a second request of the same beat."""


class Rhythm(NamedTuple):
    period: float
    """In the unit of the gaps."""
    jitter: float
    """How far the gaps that are on time stray, as a share of the period."""
    bits: float
    """A timer explains the gaps 2 ** bits times better than chance does. Ten exact gaps give about 50, and ten with
    50% jitter about 10."""
    gaps: int


NO_RHYTHM = Rhythm(0, 0, 0, 0)


def rhythm_of(gaps: list[float]) -> Rhythm:
    """Each burst is a beat if that reading is clear or the better one. Otherwise each time is."""
    if len(gaps) < FEWEST_GAPS:
        return NO_RHYTHM
    plain, shortest = fit(gaps), RETRY * sorted(gaps)[len(gaps) * 4 // 5]
    if min(gaps) >= shortest:
        return plain
    between_bursts, burst = [], 0.0
    for gap in gaps:
        burst += gap
        if gap >= shortest:
            between_bursts.append(burst)
            burst = 0
    bursts = fit(between_bursts)
    return bursts if bursts.bits >= min(plain.bits, CLEARLY_RHYTHMIC) else plain


def fit(gaps: list[float]) -> Rhythm:
    """Compares a timer, whose gaps spread evenly around its period, with events that come at random."""
    if len(gaps) < FEWEST_GAPS:
        return NO_RHYTHM
    middle = median(gaps)
    # With many missed beats the middle gap may be two periods, so a short one is tried as well.
    timers = [*((middle, width) for width in JITTERS), (sorted(gaps)[len(gaps) // 4], JITTERS[0])]
    bits, period, width = max((_bits(gaps, *timer, middle), *timer) for timer in timers)
    on_time = [gap for gap in gaps if abs(gap / period - 1) <= width] or gaps
    mean = sum(on_time) / len(on_time)
    # Evenly spread values lie, on average, half as far from their middle as the farthest does.
    jitter = 2 * sum(abs(gap / mean - 1) for gap in on_time) / len(on_time)
    return Rhythm(mean, jitter, bits, len(gaps))


def _bits(gaps: list[float], period: float, width: float, middle: float) -> float:
    """By chance, gaps are exponential. With the median m, their density is ln 2 / m / 2 ** (gap / m)."""
    slack = width * period
    on_time = [gap for gap in gaps if abs(gap - period) <= slack]
    late = [gap for gap in gaps if gap > period + slack and abs(gap - 2 * period) <= 2 * slack]
    bits = (len(gaps) - len(on_time) - len(late)) * math.log2(ASTRAY)
    for some, density in ((on_time, ON_TIME / (2 * slack)), (late, ONE_MISSED / (4 * slack))):
        bits += len(some) * math.log2(density * middle / math.log(2)) + sum(some) / middle
    return bits
