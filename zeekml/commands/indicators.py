"""List incidents' servers and names, as CSV or for Zeek's Intelligence framework.

Without an INCIDENT, it takes all that raised a notice. Resolvers, proxies, victims, inside addresses and
popular names are left out, and named on standard error.
"""

import argparse
import logging
from pathlib import Path

from zeekml.commands import options

logger = logging.getLogger(__name__)

MAX_NAMED = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("logs", type=Path, metavar="LOGS", help="a folder of logs, or a zeekml_incident.log")
    parser.add_argument("incidents", nargs="*", metavar="INCIDENT", help="as in the log, or in a notice's sub")
    parser.add_argument("--format", choices=("csv", "intel"), default="csv", help="default: %(default)s")
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: standard output")
    options.add_local_nets(parser)
    parser.epilog = "example: zeekml indicators out Iab3kq7xw2mf --format intel --out zeekml.intel"


def run(arguments: argparse.Namespace) -> int:
    from zeekml.errors import ZeekMLError
    from zeekml.incidents.phrases import counted, listed
    from zeekml.output import indicators
    from zeekml.output.own_file import check_replaceable, replace_file
    from zeekml.output.story.chapters import chapters_of
    from zeekml.output.story.reading import check_has_logs, read_cases, read_notices
    from zeekml.output.story.traffic import Traffic
    from zeekml.site.networks import Networks

    networks, logs = Networks(arguments.local_nets), [arguments.logs]
    if arguments.out:
        check_replaceable(arguments.out, "a list of indicators", indicators.is_own_list)
    check_has_logs(logs)
    wanted = {name.strip().removeprefix("incident=") for name in arguments.incidents}
    cases = [case for case in read_cases(logs, read_notices(logs), wanted or None) if wanted or case.is_raised]
    if missing := wanted - {case.row.incident for case in cases}:
        raise ZeekMLError(f"{arguments.logs} has no incident {min(missing)!r}")
    if cases:
        Traffic(cases).add_logs(logs)

    found = [(case, each) for case in cases for each in indicators.indicators_of(case, chapters_of(case), networks)]
    left_out = {each.value: each.left_out for _, each in found if each.left_out}
    kept = [(case, each) for case, each in found if each.value not in left_out]
    if left_out:
        logger.info("left out: %s", listed([f"{value} ({why})" for value, why in left_out.items()], MAX_NAMED))
    text = indicators.as_csv(kept) if arguments.format == "csv" else indicators.as_intel(kept)
    if arguments.out:
        replace_file(arguments.out, text)
        count = counted(len({each.value for _, each in kept}), "indicator")
        logger.info("wrote %s: %s of %s", arguments.out, count, counted(len(cases), "incident"))
    else:
        print(text, end="")
    return 0
