"""Score captures, and write the verdicts as Zeek logs.

One file writes its logs to DIR. Several files, or a folder, are each scanned on their own into
DIR/<file name>/. Exit status 0 means that every capture was scanned, whatever was found.
"""

import argparse
import logging
from pathlib import Path

from zeekml.commands import options

logger = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "captures",
        nargs="+",
        type=Path,
        metavar="CAPTURE",
        help="pcap or pcapng, gzipped or not; a folder; or - for standard input",
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="where the logs go; it must hold none yet"
    )
    options.add_engine(parser, "auto")
    parser.add_argument("--all", action="store_true", help="log every connection and window, not only flagged ones")
    options.add_files(parser)
    options.add_local_nets(parser)
    parser.epilog = "example: zeekml scan examples/office.pcap --out out"


def run(arguments: argparse.Namespace) -> int:
    from tqdm import tqdm

    from zeekml.output.summary import summary
    from zeekml.output.terminal import printable
    from zeekml.replay.engines import choose_engine
    from zeekml.replay.jobs import scan_all

    engine, described = choose_engine(arguments.engine)
    failed = False
    for job, outcome in scan_all(arguments.captures, arguments.out, engine, options.given(arguments), arguments.all):
        if isinstance(outcome, Exception):
            failed = True
            logger.error("%s", outcome)
            continue
        failed |= not outcome.whole or outcome.tally.missing_scores > 0
        for warning in outcome.warnings:
            logger.warning("%s: %s", job.capture, warning)
        lines = [f"{job.capture}: engine {described}, logs in {job.out}", *summary(outcome)]
        tqdm.write("\n".join(map(printable, lines)))
    return int(failed)
