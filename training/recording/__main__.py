"""python -m training.recording OUT"""

import argparse
import logging
import sys
from pathlib import Path

from training.recording import RecordingError, record
from training.recording.packages import BASE
from training.recording.scenes import SCENES


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m training.recording", description="Record ordinary traffic from real programs. Needs root."
    )
    parser.add_argument("out", metavar="OUT", type=Path, nargs="?", help="the folder for captures and captures.tsv")
    parser.add_argument("--only", nargs="+", metavar="SCENE", help=f"some of: {', '.join(SCENES)}")
    parser.add_argument("--packages", action="store_true", help="print the Debian packages that all scenes need")
    arguments = parser.parse_args()
    if arguments.packages:
        print(*sorted({*BASE, *(package for scene in SCENES.values() for package in scene.packages)}))
        return
    if not arguments.out:
        parser.error("name the folder to record into")
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        print(record(arguments.out, arguments.only))
    except RecordingError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
