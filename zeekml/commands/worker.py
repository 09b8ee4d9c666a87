"""Score the connections of a running Zeek, as a service.

Zeek starts a worker by itself unless ZeekML::workers is 0. This one attaches again whenever Zeek
restarts, and picks up changed models, calibrations and allow-lists as it runs.
"""

import argparse
import sys
from pathlib import Path

from zeekml import __version__
from zeekml.commands import options
from zeekml.errors import ZeekMLError, version_mismatch
from zeekml.folders import SitePlace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--host", default="127.0.0.1", help="Zeek's address; in a cluster the manager's (default: %(default)s)"
    )
    parser.add_argument("--port", type=int, required=True, help="Zeek's ZeekML::listen_port")
    parser.add_argument("--credentials", type=Path, metavar="DIR", help="Zeek's ZeekML::credentials folder, or a copy")
    options.add_files(parser)
    parser.add_argument(
        "--site",
        type=Path,
        metavar="FILE",
        help="the site's memory, or 'none' (default, for live traffic: ~/.local/state/zeekml/site.sqlite)",
    )
    # How zeek_scripts/hub/launch.zeek starts a worker.
    parser.add_argument("--for-zeek", metavar="VERSION", help=argparse.SUPPRESS)
    parser.add_argument("--name", help=argparse.SUPPRESS)
    parser.add_argument("--zeek-pid", type=int, default=0, help=argparse.SUPPRESS)
    parser.add_argument("--spare-folder", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--capture", type=Path, help=argparse.SUPPRESS)
    for flag in ("credentials-only", "listening", "clear-port", "let-end", "keep", "temporary"):
        parser.add_argument(f"--{flag}", action="store_true", help=argparse.SUPPRESS)
    parser.epilog = "example: zeekml worker --port 27700 --credentials /var/lib/zeekml/credentials"


def run(arguments: argparse.Namespace) -> int:
    if not 0 <= arguments.port < 65_536:
        raise ZeekMLError(f"{arguments.port} is not a port")
    if arguments.for_zeek:
        _run_for_zeek(arguments)
    elif arguments.credentials:
        from zeekml.sensors.zeek.link import Endpoint
        from zeekml.worker.lives import run_as_service

        endpoint, site = Endpoint(arguments.host, arguments.port), SitePlace(arguments.site)
        run_as_service(endpoint, arguments.credentials, options.given(arguments), site)
    else:
        raise ZeekMLError("give --credentials, the folder that ZeekML::credentials names")
    return 0


def _run_for_zeek(arguments: argparse.Namespace) -> None:
    from zeekml.worker import blocked_port, chores

    chores.leave_zeek(arguments.zeek_pid, arguments.port)
    if arguments.for_zeek != __version__:
        raise version_mismatch(arguments.for_zeek)
    if arguments.keep:
        chores.keep(arguments.zeek_pid, arguments.credentials, arguments.temporary)
    if arguments.let_end and blocked_port.is_blocked(arguments.host, arguments.port):
        print(
            f"zeekml: an idle connection to port {arguments.port} keeps Zeek from ending, "
            f"so Zeek will be killed in {blocked_port.LAST_SECONDS} s, when its logs are closed",
            file=sys.stderr,
            flush=True,
        )
        blocked_port.kill_once_logs_are_closed(arguments.zeek_pid)
    if arguments.keep or arguments.let_end:
        return
    # Before the large imports, which the watchdog has no need of.
    still_alive = chores.start_watchdog()
    from zeekml.sensors.zeek.link import Endpoint
    from zeekml.worker.lives import run_for_zeek, tell_if_cut, way_around

    endpoint = Endpoint(arguments.host, arguments.port)
    if arguments.clear_port:
        way_around(arguments.zeek_pid, endpoint)
        return
    if arguments.capture:
        tell_if_cut(arguments.capture, still_alive)
    name, given = None if arguments.credentials_only else arguments.name, options.given(arguments)
    site = SitePlace(arguments.site, arguments.spare_folder)
    run_for_zeek(
        arguments.zeek_pid, endpoint, arguments.credentials, given, site, name, arguments.listening, still_alive
    )
