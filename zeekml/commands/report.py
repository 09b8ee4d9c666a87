"""Write one self-contained HTML file from a scan's or a sensor's logs.

Folders are searched at any depth, for tab-separated and JSON logs, rotated ones included.
They may be compressed with gzip, bzip2, xz, zstd, lz4 or zip.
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
    parser.epilog = "example: zeekml report out --capture examples/office.pcap --out report.html"


def run(arguments: argparse.Namespace) -> int:
    from zeekml.errors import ZeekMLError
    from zeekml.output.report.gather import gather
    from zeekml.output.report.page import page
    from zeekml.output.report.pictures import add_pictures
    from zeekml.replay.rotation import timelines
    from zeekml.sensors.capture.find import find_captures
    from zeekml.settings import Options

    if arguments.out.suffix.lower() not in (".html", ".htm"):
        raise ZeekMLError(f"--out names the report's file, which ends in .html, unlike {arguments.out}")
    gathered = gather(arguments.logs)
    if arguments.capture:
        captures = timelines(find_captures(arguments.capture), arguments.joining)
        add_pictures(gathered.notices, captures, Options(arguments.models).load())
        if missing := sum(not notice.pictures for notice in gathered.notices):
            logger.warning(f"{missing:,} incidents have no picture: not in the capture, or over the limit")
    title = ", ".join(path.resolve().name for path in arguments.logs[:3]).encode(errors="replace").decode()
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    text = page(gathered, title)
    if arguments.capture:
        # A new file, as someone may already have the old one open.
        arguments.out.unlink(missing_ok=True)
        arguments.out.touch(0o600, exist_ok=False)
    arguments.out.write_text(text, "utf-8", newline="")
    print(f"wrote {arguments.out}: {len(gathered.notices):,} notices, {len(gathered.hosts):,} hosts")
    return 0
