"""The ``zeekml`` command."""

import argparse
import atexit
import gc
import importlib
import io
import logging
import os
import sys

from zeekml import __version__
from zeekml.allocation import tune
from zeekml.errors import ZeekMLError
from zeekml.output.terminal import log_to_standard_error

COMMANDS = (
    "scan",
    "worker",
    "scripts-path",
    "report",
    "allow",
    "indicators",
    "site",
    "evaluate",
    "calibrate",
    "train",
    "doctor",
)
_EXTRAS = {"matplotlib": "analysis", "pandas": "analysis", "scipy": "analysis", "sklearn": "analysis"} | dict.fromkeys(
    ("lightgbm", "onnx", "torch"), "train"
)

logger = logging.getLogger(__name__)


def main(argv: list[str] | None = None) -> int:
    # Nothing here multiplies matrices in NumPy, and starting its threads slows every command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    tune()
    # Python need not look through all objects for cycles as it exits.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    log_to_standard_error()
    parser = argparse.ArgumentParser(prog="zeekml", description="Machine-learning detection for Zeek.")
    parser.add_argument("--version", action="version", version=f"zeekml {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"zeekml.commands.{name.replace('-', '_')}")
        about = module.__doc__ or ""
        subparser = subparsers.add_parser(
            name, help=about.partition("\n")[0], description=about, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        module.configure(subparser)
        subparser.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    try:
        return arguments.run(arguments)
    except (ZeekMLError, OSError) as error:
        logger.error("%s", error)
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        extra = _EXTRAS[error.name]
        logger.error("this command needs %s; install zeekml with its extra: pip install '.[%s]'", error.name, extra)
    except KeyboardInterrupt:
        return 130
    return 1
