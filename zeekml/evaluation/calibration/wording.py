"""Tells the operator what a calibration would silence, what remains, and what would remove that."""

import datetime
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from zeekml.evaluation.calibration.cases import Case, is_background
from zeekml.evaluation.calibration.fit import NOTHING_PASSES, Fit
from zeekml.incidents.phrases import counted, how_long, listed
from zeekml.output.summary import headline
from zeekml.sensors.batch import DAY, SECOND
from zeekml.site.networks import EXTERNAL

MAX_REMAINING = 10
"""Lines for each cause. All that would be silenced is listed, however much."""
LONGEST_REASON = 160

_HIGH = "of high incidents, which are never silenced: look into them, and allow what is harmless"
_BACKGROUND = "of scans from outside, at most one a day: the rule `dst=YOUR_RANGE label=scan` removes them"
_INBOUND = "of what else outsiders do, which sets no threshold: block them, or allow what is harmless"
_BEHAVIOUR = "of behaviour, which no threshold decides: `zeekml allow` removes those that are harmless"
_MODELS = "of the models, which the budget is for: `zeekml allow` or `zeekml train` removes those that are harmless"


def in_words(fit: Fit, basis: dict[str, Any]) -> Iterator[str]:
    sample, left = fit.sample, basis["notices"] + basis["other_notices"]
    yield (
        f"{counted(sample.connections, 'connection')} in {how_long(round(sample.days * DAY))} gave "
        f"{counted(basis['notices_before'], 'notice')} at the thresholds {sample.in_force.session} and "
        f"{sample.in_force.window}; the new ones give {left:,}, or {left / sample.days:,.1f} a day"
    )
    low, high = basis["per_day_interval"]
    yield (
        f"the budget is for {basis['notices']:,} of them: expect {low:,.1f} to {high:,.1f} such a day, and at most "
        f"{basis['most_in_as_much_traffic_again']} in as much traffic again (95% intervals)"
    )
    if fit.added:
        yield f"the lower session threshold adds {counted(fit.added, 'notice')} at most"

    fates = [(case, case.fate(fit.raised)) for case in sample.cases if case.notices]
    silenced = [case for case, fate in fates if not fate.notices]
    doubtful = [case for case, fate in fates if fate.notices and not fate.is_sure]
    yield from _listing("they would silence", silenced) if silenced else ["they would silence no incident"]
    if doubtful:
        yield from _listing("they may weaken or silence", doubtful)
    yield from _remaining([(case, fate.notices) for case, fate in fates if fate.notices])


def doubts(fit: Fit, basis: dict[str, Any]) -> Iterator[str]:
    if not fit.is_enough:
        yield (
            f"too little traffic to support {fit.budget:g} notices a day, which takes at least "
            f"{24 * fit.days_needed:.3g} hours; thresholds were raised where needed, but not lowered"
        )
    if fit.held_by:
        names = list(dict.fromkeys(f"{case.row.incident} ({headline(case.row)})" for case in fit.held_by))
        yield (
            f"the budget is not met, as higher thresholds could take from what is high: {listed(names, 5)}; "
            "if that is harmless, allow it and calibrate again with --allow-list"
        )
    elif basis["notices"] > fit.allowed:
        yield "the budget is not met, as some notices have the highest score there is"
    if any(case.row.direction == EXTERNAL for case in fit.sample.cases):
        yield "some incidents have neither end inside; name the site in --local-nets, so that inbound ones set no limit"


def _listing(what: str, cases: list[Case]) -> Iterator[str]:
    labels = Counter(case.row.labels[0] for case in cases).most_common()
    yield f"{what} {counted(len(cases), 'incident')} ({', '.join(f'{count:,} {label}' for label, count in labels)}):"
    for case in sorted(cases, key=lambda case: case.row.first_ts):
        when = datetime.datetime.fromtimestamp(case.row.first_ts // SECOND, datetime.timezone.utc)
        yield f"  {case.row.incident}  {when:%Y-%m-%d %H:%MZ}  {_reason(case)}"


def _remaining(left: list[tuple[Case, int]]) -> Iterator[str]:
    """By cause, and then by host and label with the latest such incident: the noisiest first."""
    causes: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    latest = {}
    for case, notices in sorted(left, key=lambda pair: pair[0].row.first_ts):
        cause = _cause(case)
        alike = "" if cause == _BACKGROUND else headline(case.row), case.row.labels[0]
        causes[cause][alike] += notices
        latest[cause, alike] = case
    for cause in (cause for cause in (_HIGH, _BEHAVIOUR, _MODELS, _INBOUND, _BACKGROUND) if cause in causes):
        yield f"left: {counted(causes[cause].total(), 'notice')} {cause}"
        for alike, notices in causes[cause].most_common(MAX_REMAINING):
            case = latest[cause, alike]
            yield f"  {case.row.incident}  {counted(notices, 'notice')}  {_reason(case)}"
        if len(causes[cause]) > MAX_REMAINING:
            yield f"  and {len(causes[cause]) - MAX_REMAINING:,} more"


def _cause(case: Case) -> str:
    if case.is_high:
        return _HIGH
    if case.is_inbound:
        return _BACKGROUND if is_background(case.row) else _INBOUND
    return _BEHAVIOUR if case.fate(NOTHING_PASSES).notices else _MODELS


def _reason(case: Case) -> str:
    return textwrap.shorten(case.row.reason, LONGEST_REASON, placeholder=" ...")
