"""Times every command and the Python API on a capture and on a larger one, and prints a table in Markdown.

The captures need some attacks among their traffic, as the commands that follow a scan work on its incidents.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import together
from zeekml.output.read import read_incidents

Command = list[object]

ZEEKML: Command = [sys.executable, "-m", "zeekml"]
API = "import sys, zeekml.api; zeekml.api.scan(sys.argv[1], engine='builtin')"
PREPARE = """import sys, pathlib
from training.data.corpus import extract_all
from training.defaults.window_data import streams
from training.finetune import PER_CAPTURE
from training.image_trees.data import session_set
from zeekml.evaluation.labels import labelled_captures
from zeekml.allocation import tune
tune()
corpus = extract_all(labelled_captures(pathlib.Path(sys.argv[1])), with_facts=True)
session_set(corpus, PER_CAPTURE), streams(corpus)"""


def commands(capture: Path, folder: Path) -> Iterator[tuple[str, Command]]:
    """Each is to have run before the next is asked for, as it may leave what that reads in ``folder``."""
    scanned, with_zeek, labelled, site = folder / "builtin", folder / "zeek", folder / "labelled", folder / "site"
    (labelled / "benign").mkdir(parents=True)
    (labelled / "benign" / capture.name).symlink_to(capture)

    yield "`scan`, built-in engine", [*ZEEKML, "scan", capture, "--out", scanned, "--engine", "builtin"]
    incident = next((row.incident for row in read_incidents([scanned]).values() if row.rules), None)
    if not incident:
        raise SystemExit(f"{capture} gives no incident")
    yield "`scan --all`, built-in engine", [*ZEEKML, "scan", capture, "--out", "out", "--engine", "builtin", "--all"]
    yield "`report`", [*ZEEKML, "report", scanned]
    yield "`report --capture`", [*ZEEKML, "report", scanned, "--capture", capture]
    yield "`indicators`", [*ZEEKML, "indicators", scanned]
    yield "`allow`", [*ZEEKML, "allow", scanned, incident, "--allow-list", "allow.txt"]
    yield "`evaluate`", [*ZEEKML, "evaluate", labelled, "--out", "out"]
    yield "`calibrate` from the capture", [*ZEEKML, "calibrate", capture, "--out", "site.json"]
    yield "`calibrate` from logs", [*ZEEKML, "calibrate", scanned, "--out", "site.json"]
    yield "preparing the data for `train`", [sys.executable, "-c", PREPARE, labelled]
    yield "`zeekml.api.scan`", [sys.executable, "-c", API, capture]
    if not shutil.which("zeek"):
        print("the rest was skipped: it needs zeek", file=sys.stderr)
        return
    yield "`scan`, Zeek and its worker", [*ZEEKML, "scan", capture, "--out", with_zeek, "--engine", "zeek"]
    yield "`scan` of Zeek's logs", [*ZEEKML, "scan", with_zeek, "--out", "out"]
    yield "`report` with Zeek's logs", [*ZEEKML, "report", with_zeek]
    yield "`indicators` with Zeek's logs", [*ZEEKML, "indicators", with_zeek]
    yield "`site learn` from Zeek's logs", [*ZEEKML, "site", "learn", with_zeek, "--site", site]
    yield "`site show`", [*ZEEKML, "site", "show", "--site", site]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("small", type=Path)
    parser.add_argument("large", type=Path)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the scans' logs and the memory here")
    given = parser.parse_args()
    print(f"The larger capture has {given.large.stat().st_size / given.small.stat().st_size:.1f} times the bytes.\n")
    print("| | CPU time, small | large | ratio | peak memory, small | large |", "| --- " * 6 + "|", sep="\n")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (given.keep or Path(scratch)).resolve()
        both = commands(given.small.resolve(), folder / "small"), commands(given.large.resolve(), folder / "large")
        for (what, on_small), (_, on_large) in zip(*both, strict=False):
            small, large = together(on_small, on_large)
            times = f"{small.cpu:.2f} s | {large.cpu:.2f} s | {large.cpu / small.cpu:.1f}×"  # noqa: RUF001
            print(f"| {what} | {times} | {small.megabytes:.0f} MB | {large.megabytes:.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
