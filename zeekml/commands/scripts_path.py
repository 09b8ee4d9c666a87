"""Print the folder to add to ZEEKPATH so that `@load zeekml` resolves."""

import argparse

from zeekml import bundled


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'example: export ZEEKPATH="$(zeek-config --zeekpath):$(zeekml scripts-path)"'


def run(arguments: argparse.Namespace) -> int:
    print(bundled.SCRIPTS)
    return 0
