"""Write one self-contained HTML file from a scan's or a sensor's logs.

Folders are searched at any depth, for tab-separated and JSON logs, rotated ones included.
They may be compressed with gzip, bzip2, xz, zstd, lz4 or zip. Zeek's own conn, dns, http and ssl logs
beside them give each incident's other connections.
"""

import argparse
import logging
from pathlib import Path

from zeekml.commands import options

logger = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("logs", nargs="+", type=Path, metavar="LOGS", help="folders of logs, or single logs")
    parser.add_argument("--out", type=Path, default=Path("report.html"), metavar="FILE", help="default: %(default)s")
    parser.add_argument(
        "--capture",
        type=Path,
        action="append",
        default=[],
        help="a capture or folder that the logs came from; the report then holds payload, for its owner only",
    )
    options.add_joining(parser)
    options.add_models(parser)
    options.add_local_nets(parser)
    parser.epilog = "example: zeekml report out --capture examples/office.pcap --out report.html"


def run(arguments: argparse.Namespace) -> int:
    from zeekml.errors import ZeekMLError
    from zeekml.incidents.phrases import counted
    from zeekml.output.own_file import check_replaceable, replace_file
    from zeekml.output.report.gather import gather
    from zeekml.output.report.page import is_report, page
    from zeekml.output.terminal import printable
    from zeekml.replay.rotation import timelines
    from zeekml.sensors.capture.find import find_captures
    from zeekml.settings import Options
    from zeekml.site.networks import Networks

    if arguments.out.suffix.lower() not in (".html", ".htm"):
        raise ZeekMLError(f"--out names the report's file, which ends in .html, unlike {arguments.out}")
    check_replaceable(arguments.out, "a report", is_report)
    networks = Networks(arguments.local_nets)
    captures = timelines(find_captures(arguments.capture), arguments.joining) if arguments.capture else []
    gathered = gather(arguments.logs)
    raised = [case for case in gathered.cases if case.is_raised]
    if captures:
        from zeekml.output.report.capture import exhibits_from

        settings = Options(arguments.models, local_nets=" ".join(arguments.local_nets)).load()
        gathered.exhibits = exhibits_from(captures, gathered.cases, settings)
        if missing := sum(case.row.incident not in gathered.exhibits.seen for case in raised):
            logger.warning(f"the capture does not hold {counted(missing, 'incident')}, so there is no picture of that")
    title = ", ".join(path.resolve().name for path in arguments.logs[:3]).encode(errors="replace").decode()
    replace_file(arguments.out, page(gathered, title, networks), is_private=bool(captures))
    found = f"{counted(len(gathered.notices), 'notice')} in {counted(len(raised), 'incident')}"
    low = len(gathered.cases) - len(raised)
    print(printable(f"wrote {arguments.out}: {found}" + f", and {counted(low, 'low incident')}" * bool(low)))
    return 0
