"""Build the site's memory from old logs or captures, show what it has learnt, or make it forget a host or a server.

Without --site, this is the memory of a live sensor that runs as the same user. It may be running.
"""

import argparse
import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from zeekml.commands import options
from zeekml.errors import SiteError, ZeekMLError

if TYPE_CHECKING:
    from zeekml.site.store import Store

_SERVER_NAME = re.compile(r"([a-z0-9_-]+\.)+[a-z][a-z0-9-]*")

logger = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    learn = actions.add_parser("learn", help="add Zeek's logs or captures to it")
    learn.add_argument("inputs", nargs="+", type=Path, metavar="LOGS", help="Zeek's logs, or captures, as for scan")
    options.add_local_nets(learn)
    show = actions.add_parser("show", help="what has been learnt about the site, or about one host")
    show.add_argument("host", nargs="?", metavar="HOST", help="its address")
    show.add_argument("--all", action="store_true", help="show whole lists")
    forget = actions.add_parser("forget", help="remove all that is known of a host or a server")
    forget.add_argument("host", metavar="HOST", help="its address, or a server's name")
    for each, action in ((learn, _learn), (show, _show), (forget, _forget)):
        each.add_argument("--site", type=Path, metavar="FILE", help="default: ~/.local/state/zeekml/site.sqlite")
        each.set_defaults(action=action)
    parser.epilog = "example: zeekml site learn /opt/zeek/logs/2027-01-*"


def run(arguments: argparse.Namespace) -> int:
    from zeekml.folders import default_site

    arguments.site = arguments.site or default_site()
    return arguments.action(arguments)


def _learn(arguments: argparse.Namespace) -> int:
    from zeekml.replay.learning import learn
    from zeekml.settings import Options
    from zeekml.site.overview import site_overview

    settings = Options(local_nets=" ".join(arguments.local_nets), site=arguments.site).load()
    failed = False
    for problem in learn(arguments.inputs, settings):
        failed |= isinstance(problem, Exception)
        logger.log(logging.ERROR if isinstance(problem, Exception) else logging.WARNING, "%s", problem)
    _print(site_overview(_existing(arguments.site)))
    return int(failed)


def _show(arguments: argparse.Namespace) -> int:
    from zeekml.site.overview import SHOWN, host_overview, site_overview

    store, most = _existing(arguments.site), 1 << 62 if arguments.all else SHOWN
    _print(host_overview(store, _address(arguments.host), most) if arguments.host else site_overview(store, most))
    return 0


def _forget(arguments: argparse.Namespace) -> int:
    from zeekml.site.memory import forget_host
    from zeekml.site.uses import server_key

    name = arguments.host.strip().lower().removesuffix(".")
    host = server_key(name) if _SERVER_NAME.fullmatch(name) else _address(arguments.host, "an address or a domain")
    was_known = forget_host(_existing(arguments.site), host)
    print(f"{host} is forgotten" if was_known else f"nothing was known of {host}")
    return 0


def _existing(path: Path) -> "Store":
    from zeekml.site.memory import COMMANDS_PATIENCE
    from zeekml.site.store import Store

    if not path.exists():
        raise SiteError(f"there is no memory at {path}; run this as Zeek's user, or name the file with --site")
    return Store(path, COMMANDS_PATIENCE, mends=False)


def _address(text: str, expected: str = "an address") -> str:
    import ipaddress

    try:
        return str(ipaddress.ip_address(text.strip().strip("[]")))
    except ValueError:
        raise ZeekMLError(f"{text!r} is not {expected}") from None


def _print(lines: Iterable[str]) -> None:
    from zeekml.output.terminal import printable

    print("".join(f"{printable(line)}\n" for line in lines), end="")
