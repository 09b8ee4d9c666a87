"""A sample from zeekml's own logs.

The incident log says what was raised, and so includes what a budget or a site's policy kept out of notice.log. The logs
of connections and windows give the scores behind it. They have none from below the thresholds that were in force.
"""

import datetime
import logging
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from zeekml.detectors import all_detectors
from zeekml.detectors.session import UNNAMED_LABEL, SessionDetector, strength
from zeekml.detectors.signals import SOURCE, Signal
from zeekml.errors import ZeekMLError
from zeekml.evaluation.calibration.cases import SESSION, WINDOW, Case, Cases, Sample, Thresholds, host_name
from zeekml.evaluation.calibration.period import extent_of
from zeekml.incidents.kinds import SCAN
from zeekml.incidents.news import Evidence
from zeekml.incidents.rules import parse_rule
from zeekml.incidents.severity import LOW, SEVERITIES
from zeekml.output.columns import from_log, read_time
from zeekml.output.read import Row, find_logs, parsed_rows, stream_of
from zeekml.output.rows import (
    CLOSED,
    DETECTIONS,
    PATHS,
    ConnectionRow,
    IncidentRow,
    NoticeRow,
    Signed,
    WindowRow,
    sub_keys,
)
from zeekml.scoring.metadata import KINDS
from zeekml.sensors.batch import SECOND, WAIT
from zeekml.sensors.capture.find import holds_captures
from zeekml.settings import Settings
from zeekml.site.networks import EXTERNAL, parse_address

logger = logging.getLogger(__name__)

_ROUNDING = 1e-6
"""Of a score in a log."""
_MANY_SCORES, _WIDE_GAP = 20, 1.0
"""So many different scores, and none within these log-odds of the threshold, show that a higher one was in force."""


def are_logs(paths: list[Path]) -> bool:
    """Whether these are zeekml's logs. A folder that also holds captures stands for those."""

    def is_log(path: Path) -> bool:
        if path.is_dir():
            return not holds_captures(path)
        return stream_of(path) is not None and not {".pcap", ".pcapng"}.intersection(path.suffixes)

    logs = list(filter(is_log, paths))
    if logs and (others := [path for path in paths if path not in logs]):
        problem = "holds no logs; give either captures or logs" if others[0].exists() else "does not exist"
        raise ZeekMLError(f"{others[0]} {problem}")
    return bool(logs)


def from_logs(paths: list[Path], settings: Settings, days: float | None) -> Sample:
    """``days`` overrules the time that the logs seem to cover."""
    if not any(find_logs(paths, PATHS[kind]) for kind in PATHS if kind is not NoticeRow):
        raise ZeekMLError(
            f"{paths[0]}: no captures here, and no logs of zeekml's, such as zeekml_stats.log; "
            "Zeek's own logs hold no scores to calibrate on"
        )
    incidents = list(_incidents(paths))
    _check_models(paths, settings, has_incidents=bool(incidents))
    signals = list(parsed_rows(paths, PATHS[ConnectionRow], _signal))
    windows = [row for row in parsed_rows(paths, PATHS[WindowRow], partial(from_log, WindowRow)) if row.flagged]
    scores = {SESSION: {signal.score for signal in signals}, WINDOW: {row.score or 0 for row in windows}}
    in_force = Thresholds(*(_in_force(kind, scores[kind], settings) for kind in KINDS))

    raised = [(row, notices) for row, notices in incidents if row.severity != LOW and not _is_allowed(row, settings)]
    cases = [Case(_placed(row, settings), notices, in_force, is_from_logs=True) for row, notices in raised]
    if not signals and any(SESSION in case.row.detectors for case in cases):
        raise ZeekMLError("zeekml.log, which has the scores behind the incidents, is missing; name the whole folder")
    _deal_out(cases, [Evidence.of(signal, settings.networks) for signal in signals], windows)

    calibration = settings.calibration_of(SESSION)
    return Sample(in_force, cases, *extent_of(paths, days), calibration.score_shares if calibration else [])


def _incidents(paths: list[Path]) -> Iterator[tuple[IncidentRow, int]]:
    """The latest row of each, and how many notices it earned. Rows that are in several files count once."""
    rows: dict[str, dict[tuple[int, bool, int, int], IncidentRow]] = defaultdict(dict)
    for row in parsed_rows(paths, PATHS[IncidentRow], partial(from_log, IncidentRow)):
        if row.severity not in SEVERITIES or not row.detectors or not row.labels:
            raise ZeekMLError(f"the incident {row.incident} lacks a known severity, its detectors or its labels")
        rows[row.incident][row.ts, row.state == CLOSED, SEVERITIES.index(row.severity), row.connections] = row
    for own in rows.values():
        yield own[max(own)], sum(row.state != CLOSED and row.severity != LOW for row in own.values())


def _check_models(paths: list[Path], settings: Settings, has_incidents: bool) -> None:
    """Notices are all that says which models made the scores, and they say it by name."""

    def model_of(row: Row) -> tuple[int, str] | None:
        is_ours = row["note"] in [f"ZeekML::{note}" for note in DETECTIONS]
        return (read_time(row["ts"]), sub_keys(row.get("sub", "")).get("model", "")) if is_ours else None

    named = list(parsed_rows(paths, PATHS[NoticeRow], model_of))
    if named and not has_incidents:
        raise ZeekMLError(
            "there are notices but no zeekml_incident.log; name the whole folder, or logs of a release that writes one"
        )
    ours = [getattr(settings.models, kind).metadata.name for kind in KINDS]
    if others := [(time, name) for time, name in named if name not in ("", *ours, *all_detectors())]:
        time, name = max(others)
        last = datetime.datetime.fromtimestamp(time // SECOND, datetime.timezone.utc)
        raise ZeekMLError(
            f"up to {last:%Y-%m-%d %H:%MZ}, these logs were scored by the model {name!r}, and not by "
            f"{' or '.join(ours)}; name that model's folder in --models, or give only later logs"
        )


def _signal(row: Row) -> Signal | None:
    """The session model's signal, as far as a flagged row of zeekml.log tells it."""
    if row["flagged"] not in ("T", True):
        return None
    vlans = [Signed(int(row.get(f"id.ctx.{tag}", 0))) for tag in ("vlan", "inner_vlan")]
    host, peer = (host_name(str(parse_address(row[f"id.{end}_h"])), *vlans) for end in ("orig", "resp"))
    start, server, score = read_time(row["ts"]), str(row.get("server_name", "")), float(row["score"])
    if not 0 <= score <= 1:
        raise ValueError(f"{row['score']!r} is no score")
    signal = Signal(
        time=start + WAIT,
        label=str(row.get("label", UNNAMED_LABEL)),
        host=host,
        peer=peer,
        strength=0,
        facts={"service": str(row.get("service", ""))},
        first_ts=start,
        ts=start,
        server=server or None,
        client=str(parse_address(row["forwarded_for"])) if "forwarded_for" in row else None,
        score=min(score + _ROUNDING / 2, 1),
    )
    return SessionDetector.signed(signal, SESSION)


def _in_force(kind: str, scores: set[float], settings: Settings) -> float:
    """The logs do not say. Unless it was named, it is the model's own, if the flagged scores agree with that."""
    threshold, lowest = settings.threshold(kind), min(scores, default=1)
    if kind in settings.overrides or settings.calibration_of(kind):
        return threshold
    # Windows score near 0 or near 1, so a gap among them shows nothing.
    has_gap = kind == SESSION and len(scores) >= _MANY_SCORES and strength(lowest, threshold) - 1 > _WIDE_GAP
    if lowest >= threshold - _ROUNDING and not has_gap:
        return threshold
    lowest = max(round(lowest - _ROUNDING, 6), 0)
    logger.warning(
        f"the flagged scores begin at {lowest}, so that is taken for the {kind} threshold in force, and not the "
        f"model's {threshold}; name the sensor's own in --calibration or --{kind}-threshold"
    )
    return lowest


def _is_allowed(row: IncidentRow, settings: Settings) -> bool:
    """Whether rules that were added since cover all of it."""
    try:
        needed = list(filter(None, map(parse_rule, row.rules if settings.allowlist.rules else [])))
    except ValueError:
        return False
    rules = settings.allowlist.rules
    return bool(needed) and all(any(rule.includes(each, row.first_ts) for rule in rules) for each in needed)


def _placed(row: IncidentRow, settings: Settings) -> IncidentRow:
    """The sensor may not have known the site's networks."""
    if row.direction != EXTERNAL or not row.host:
        return row
    try:
        ends = row.host, str(parse_address(row.main_peers[0]))
    except (IndexError, ValueError):
        return row
    return row._replace(direction=settings.networks.direction(*ends[:: 1 if row.role == SOURCE else -1]))


def _deal_out(cases: list[Case], evidence: list[Evidence], windows: list[WindowRow]) -> None:
    finder = Cases(cases)
    for each in evidence:
        for case in finder.of(each):
            if SESSION in case.row.detectors:
                case.add(each)
    for row in windows:
        found = list(finder.of_host(host_name(row.host, row.vlan, row.inner_vlan), row.first_ts, row.ts))
        for case in found or (finder.of_host("", row.first_ts, row.ts) if row.label == SCAN else ()):
            if WINDOW in case.row.detectors:
                case.scores[WINDOW].append(row.score or 0)
    # The row of a connection that is still open may be yet to come.
    for case in cases:
        if (lead := case.row.detectors[0]) in KINDS:
            case.scores[lead].append(case.row.score)
