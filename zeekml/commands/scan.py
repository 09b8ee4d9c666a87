"""Score captures or Zeek's logs, and write the verdicts as Zeek logs.

One file writes its logs to DIR. Several files, or a folder, write theirs to DIR/<file name>/.
Rotated files that continue one another are scanned as one timeline, and others on their own.
The logs appear when the whole scan is over. Exit status 0 means that every capture was scanned,
whatever was found.

Zeek's logs, such as conn.log or a folder of them, are one timeline with its results in DIR.
They hold no packets, so only the detectors of behaviour run.
"""

import argparse
import logging
import sys
from contextlib import closing
from pathlib import Path

from zeekml.commands import options
from zeekml.errors import ZeekMLError

logger = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "captures",
        nargs="+",
        type=Path,
        metavar="CAPTURE",
        help="pcap or pcapng, plain or in gzip, bzip2, xz, zstd, lz4 or zip; a folder; - for standard input; "
        "or Zeek's logs",
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="where the logs go; it must hold none yet"
    )
    options.add_engine(parser, "auto")
    parser.add_argument("--all", action="store_true", help="log every connection and window, not only flagged ones")
    options.add_joining(parser)
    options.add_files(parser)
    options.add_thresholds(parser, "it overrules the calibration and the model's own")
    options.add_local_nets(parser)
    parser.add_argument("--site", type=Path, metavar="FILE", help="judge by this memory of the site, and add to it")
    parser.epilog = "example: zeekml scan examples/office.pcap --out out"


def run(arguments: argparse.Namespace) -> int:
    from zeekml.output.progress import write_above_bars
    from zeekml.output.summary import heading, summary
    from zeekml.output.terminal import printable
    from zeekml.replay.engines import choose_engine
    from zeekml.replay.jobs import scan_all
    from zeekml.sensors.logs.find import find_zeek_logs
    from zeekml.stopping import unwinding_on_sigterm

    if files := find_zeek_logs(arguments.captures):
        with unwinding_on_sigterm():
            return _run_on_logs(files, arguments)
    engine, described = choose_engine(arguments.engine)
    given = options.given(arguments)
    scans = scan_all(arguments.captures, arguments.out, engine, given, arguments.all, arguments.joining)
    failed = False
    with unwinding_on_sigterm(), closing(scans):
        for job, outcome in scans:
            if isinstance(outcome, Exception):
                failed = True
                logger.error("%s", outcome)
                continue
            failed |= not outcome.whole or outcome.tally.missing_scores > 0
            for warning in outcome.warnings:
                logger.warning("%s", job.timeline.named(warning))
            told = summary(outcome, [job.staging / name for name in job.folders])
            lines = [*heading(job.timeline, described, [job.out / name for name in job.folders]), *told]
            write_above_bars("\n".join(map(printable, lines)), sys.stdout)
    return int(failed)


def _run_on_logs(files: dict[str, list[Path]], arguments: argparse.Namespace) -> int:
    from zeekml.output.summary import findings
    from zeekml.output.terminal import printable
    from zeekml.replay.logs import WITHOUT_MODELS, scan_logs
    from zeekml.settings import load_and_check

    if arguments.all or arguments.joining == "separate":
        raise ZeekMLError("--all and --separate are for captures; Zeek's logs are one timeline, and get no scores")
    outcome = scan_logs(files, load_and_check(options.given(arguments)), arguments.out)
    for warning in outcome.warnings:
        logger.warning("%s", warning)
    read = ", ".join(f"{len(paths):,} {stream}" for stream, paths in files.items())
    lines = [f"Zeek's logs ({read}): results in {arguments.out}", f"{outcome.tally.seen:,} connections seen"]
    print("\n".join(map(printable, [*lines, WITHOUT_MODELS, *findings(outcome, [arguments.out])])))
    return int(not outcome.whole)
