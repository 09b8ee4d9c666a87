"""Fit the thresholds to a site's ordinary traffic and a budget of notices.

Give the file that this writes to --calibration, or to ZeekML::calibration.
"""

import argparse
import logging
import re
from pathlib import Path

from zeekml.commands import options

logger = logging.getLogger(__name__)

_PER_DAY = {"hour": 24.0, "day": 1.0, "week": 1 / 7}


def budget(text: str) -> float:
    found = re.fullmatch(r"(\d{1,6}(?:\.\d+)?)(?:\s*/\s*(hour|day|week))?", text.strip().lower())
    if not found or not float(found[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a budget such as 5, 5/day or 2/week")
    return float(found[1]) * _PER_DAY[found[2] or "day"]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("captures", nargs="+", type=Path, metavar="CAPTURE", help="ordinary traffic: files or folders")
    parser.add_argument(
        "--budget", type=budget, default=5.0, help="false notices, such as 5/day (the default) or 2/week"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="the calibration; it must not exist yet"
    )
    options.add_engine(parser, "builtin")
    options.add_files(parser, calibration=False)
    options.add_local_nets(parser)
    parser.epilog = "example: zeekml calibrate last-week/ --budget 5/day --out site.json"


def run(arguments: argparse.Namespace) -> int:
    from zeekml.errors import ZeekMLError
    from zeekml.evaluation.calibrate import calibrate
    from zeekml.replay.engines import choose_engine
    from zeekml.sensors.capture.find import find_captures

    if arguments.out.exists():
        raise ZeekMLError(f"{arguments.out} exists; remove it or choose another --out")
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    engine = choose_engine(arguments.engine)[0]
    calibration = calibrate(find_captures(arguments.captures), arguments.budget, engine, options.given(arguments))
    calibration.save(arguments.out)
    basis = calibration.basis
    low, high = basis["per_day_interval"]
    print(
        f"session threshold {calibration.session_threshold}, window threshold {calibration.window_threshold}; "
        f"wrote {arguments.out}\n"
        f"they give {basis['notices']:,} notices in these {basis['connections']:,} connections and "
        f"{24 * basis['days']:.3g} hours\n"
        f"expect {low:,.1f} to {high:,.1f} a day, and at most {basis['most_in_as_much_traffic_again']} in as "
        "much traffic again (95% intervals)"
    )
    if not basis["enough_traffic"]:
        logger.warning(
            f"too little traffic to support {arguments.budget:g} notices a day, which takes at least "
            f"{24 * basis['days_needed']:.3g} hours; thresholds were raised where needed, but not lowered"
        )
    return 0
