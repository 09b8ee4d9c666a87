"""Score the connections of a running Zeek, as a service.

Zeek starts a worker by itself unless ZeekML::workers is 0. This one attaches again whenever Zeek
restarts, and picks up changed models, calibrations and allow-lists as it runs.
"""

import argparse
from pathlib import Path

from zeekml.commands import options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--host", default="127.0.0.1", help="Zeek's address; in a cluster the manager's (default: %(default)s)"
    )
    parser.add_argument("--port", type=int, required=True, help="Zeek's ZeekML::listen_port")
    parser.add_argument("--credentials", type=Path, metavar="DIR", help="Zeek's ZeekML::credentials folder, or a copy")
    options.add_files(parser)
    # How zeek_scripts/hub/launch.zeek starts a worker.
    parser.add_argument("--for-zeek", metavar="VERSION", help=argparse.SUPPRESS)
    parser.add_argument("--name", help=argparse.SUPPRESS)
    parser.add_argument("--credentials-only", action="store_true", help=argparse.SUPPRESS)
    parser.epilog = "example: zeekml worker --port 27761 --credentials /etc/zeekml/credentials"


def run(arguments: argparse.Namespace) -> int:
    from zeekml.errors import ZeekMLError
    from zeekml.sensors.zeek.link import Endpoint
    from zeekml.worker import lives

    if not 0 <= arguments.port < 65_536:
        raise ZeekMLError(f"{arguments.port} is not a port")
    endpoint, given = Endpoint(arguments.host, arguments.port), options.given(arguments)
    if arguments.for_zeek:
        name = None if arguments.credentials_only else arguments.name
        lives.run_for_zeek(arguments.for_zeek, endpoint, arguments.credentials, given, name)
    elif arguments.credentials:
        lives.run_as_service(endpoint, arguments.credentials, given)
    else:
        raise ZeekMLError("give --credentials, the folder that ZeekML::credentials names")
    return 0
