"""Options that several commands share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from zeekml.settings import Options


def add_engine(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--engine",
        choices=("auto", "zeek", "builtin"),
        default=default,
        help="what tracks the connections; auto takes Zeek if it is on PATH (default: %(default)s)",
    )


def add_models(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--models",
        type=Path,
        metavar="DIR",
        help="a folder with session.onnx, window.onnx or both, or 'paper' for the papers' networks",
    )


def add_files(parser: argparse.ArgumentParser, calibration: bool = True) -> None:
    add_models(parser)
    if calibration:
        parser.add_argument("--calibration", type=Path, metavar="FILE", help="thresholds from zeekml calibrate")
    parser.add_argument(
        "--allow-list", type=Path, metavar="FILE", help="hosts, subnets, ports and server names never to flag"
    )


def add_local_nets(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--local-nets",
        action="append",
        default=[],
        metavar="SUBNETS",
        help="what is inside the site beside the private ranges, such as 192.0.2.0/24,2001:db8::/32",
    )


def given(arguments: argparse.Namespace) -> "Options":
    from zeekml.settings import Options

    calibration, local_nets = getattr(arguments, "calibration", None), getattr(arguments, "local_nets", [])
    site = getattr(arguments, "site", None)
    return Options(arguments.models, calibration, arguments.allow_list, " ".join(local_nets), site=site)


def add_joining(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    for name, meaning in {
        "separate": "take each capture on its own, even if it continues another",
        "merge": "take all captures as one timeline, in time order; they must not overlap",
    }.items():
        group.add_argument(f"--{name}", dest="joining", action="store_const", const=name, default="auto", help=meaning)
