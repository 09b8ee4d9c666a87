"""Fit the thresholds to a budget of notices, on a site's captures or on zeekml's own logs.

It lists the incidents that the new thresholds would silence, and never silences a high one. From logs it can only
raise thresholds. Give the file that it writes to --calibration, or to ZeekML::calibration.
"""

import argparse
import logging
import re
from pathlib import Path

from zeekml.commands import options
from zeekml.errors import ZeekMLError

logger = logging.getLogger(__name__)

_PER_DAY = {"hour": 24.0, "day": 1.0, "week": 1 / 7}
_NUMBER = r"(\d{1,6}(?:\.\d{1,9})?)"


def budget(text: str) -> float:
    found = re.fullmatch(rf"{_NUMBER}(?:\s*/\s*(hour|day|week))?", text.strip().lower())
    if not found or not float(found[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a budget such as 5, 5/day or 2/week")
    return float(found[1]) * _PER_DAY[found[2] or "day"]


def period(text: str) -> float:
    """In days."""
    found = re.fullmatch(rf"{_NUMBER}\s*([hdw])(?:(?<=h)ours?|(?<=d)ays?|(?<=w)eeks?)?", text.strip().lower())
    if not found or not float(found[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a period such as 36h, 2days or 1week")
    return float(found[1]) / next(count for unit, count in _PER_DAY.items() if unit.startswith(found[2]))


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "captures",
        nargs="+",
        type=Path,
        metavar="TRAFFIC",
        help="captures of ordinary traffic, or the logs of a sensor or a scan: files or folders",
    )
    parser.add_argument(
        "--budget", type=budget, default=5.0, help="false notices, such as 5/day (the default) or 2/week"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="the calibration; it must not exist yet"
    )
    parser.add_argument(
        "--period", type=period, help="the time that the traffic covers, such as 36h, if not as it seems"
    )
    options.add_engine(parser, "builtin")
    options.add_files(parser)
    options.add_thresholds(parser, "the one in force, if neither the calibration's nor the model's own")
    options.add_local_nets(parser)
    parser.epilog = "example: zeekml calibrate /opt/zeek/logs --budget 5/day --out site.json"


def run(arguments: argparse.Namespace) -> int:
    from dataclasses import replace

    from zeekml.evaluation.calibration.captures import from_captures
    from zeekml.evaluation.calibration.cases import Thresholds
    from zeekml.evaluation.calibration.fit import FLOOR, Fit
    from zeekml.evaluation.calibration.logs import are_logs, from_logs
    from zeekml.evaluation.calibration.wording import doubts, in_words
    from zeekml.output.terminal import printable
    from zeekml.replay.engines import choose_engine
    from zeekml.sensors.capture.find import find_captures
    from zeekml.settings import load_and_check

    if arguments.out.exists():
        raise ZeekMLError(f"{arguments.out} exists; remove it or choose another --out")
    given = options.given(arguments)
    settings = load_and_check(given)
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    lines = []
    if are_logs(arguments.captures):
        fit = Fit(from_logs(arguments.captures, settings, arguments.period), arguments.budget)
        fit.raise_as_needed()
        names = f"{settings.models.session.metadata.name} and {settings.models.window.metadata.name}"
        lines.append(f"from logs, thresholds can only be raised; they hold for the models {names}")
    else:
        captures, engine = find_captures(arguments.captures), choose_engine(arguments.engine)[0]
        in_force = Thresholds(*map(settings.threshold, Thresholds._fields))
        sample = from_captures(captures, engine, given, in_force)
        fit = Fit(replace(sample, days=arguments.period or sample.days), arguments.budget)
        fit.raise_as_needed()
        # A pipe cannot be read a second time.
        if fit.has_room() and all(capture.is_file() for capture in captures):
            fit.lower(from_captures(captures, engine, given, in_force._replace(session=FLOOR)))

    calibration = fit.calibration(settings.models)
    calibration.save(arguments.out)
    print(
        f"session threshold {fit.thresholds.session}, window threshold {fit.thresholds.window}; wrote {arguments.out}"
    )
    print("\n".join(map(printable, [*lines, *in_words(fit, calibration.basis)])), flush=True)
    for doubt in doubts(fit, calibration.basis):
        logger.warning("%s", doubt)
    return 0
