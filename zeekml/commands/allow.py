"""Turn incidents into the narrowest allow-list rules that cover them, and say what those would silence.

With --allow-list, the rules are appended to that file, and a running worker applies them within seconds.
"""

import argparse
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("logs", type=Path, metavar="LOGS", help="a folder of logs, or a zeekml_incident.log")
    parser.add_argument("incidents", nargs="+", metavar="INCIDENT", help="as in the log, or in a notice's sub")
    parser.add_argument("--allow-list", type=Path, metavar="FILE", help="append the rules here; it need not exist yet")
    parser.add_argument("--until", metavar="DATE", help="the last day on which they hold, such as 2027-03-31")
    parser.add_argument("--comment", default="", metavar="TEXT", help="why this is harmless")
    parser.epilog = "example: zeekml allow out Iab3kq7xw2mf --allow-list allow.txt --comment 'our own scanner'"


def run(arguments: argparse.Namespace) -> int:
    from zeekml.incidents.allowing import allow
    from zeekml.output.terminal import printable

    for line in allow(arguments.logs, arguments.incidents, arguments.allow_list, arguments.until, arguments.comment):
        print(printable(line))
    return 0
