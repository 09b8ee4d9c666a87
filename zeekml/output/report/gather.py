"""Collects all that the logs hold for a report."""

from dataclasses import dataclass
from pathlib import Path

from zeekml.output.report.covered import Covered, covered
from zeekml.output.report.exhibits import Exhibits
from zeekml.output.rows import DETECTIONS
from zeekml.output.story.cases import Case, Notice
from zeekml.output.story.reading import check_has_logs, read_cases, read_notices
from zeekml.output.story.traffic import Traffic


@dataclass
class Gathered:
    cases: list[Case]
    """The most urgent first."""
    notices: list[Notice]
    """Of attacks, in order of time."""
    covered: Covered
    has_conn_log: bool = False
    exhibits: Exhibits | None = None
    """Only with the capture."""


def gather(paths: list[Path]) -> Gathered:
    check_has_logs(paths)
    notices = read_notices(paths)
    cases = read_cases(paths, notices)
    traffic = Traffic(cases)
    has_conn_log = traffic.add_logs(paths)
    times: list[int] = [time for case in cases for time in (case.row.first_ts, case.row.last_ts)]
    times += [traffic.first, traffic.last] * (traffic.first <= traffic.last)
    health = [notice for notice in notices if notice.note not in DETECTIONS]
    attacks = [notice for notice in notices if notice.note in DETECTIONS]
    return Gathered(cases, attacks, covered(paths, health, times), has_conn_log)
