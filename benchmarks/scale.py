"""Times scan on a capture and on a larger one, and the other commands beside a plain scan of the larger."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import together

PREPARE = """import sys, pathlib
from training.data.corpus import extract_all
from training.image_trees.data import session_set
from training.defaults.window_data import streams
from zeekml.evaluation.labels import labelled_captures
corpus = extract_all(labelled_captures(pathlib.Path(sys.argv[1])))
session_set(corpus, 50_000), streams(corpus)"""


def scan(capture: Path, engine: str, out: Path = Path("out")) -> list[object]:
    return ["zeekml", "scan", capture.resolve(), "--out", out, "--engine", engine]


parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
parser.add_argument("small", type=Path)
parser.add_argument("large", type=Path)
given = parser.parse_args()
print(f"the larger capture has {given.large.stat().st_size / given.small.stat().st_size:.1f} times the bytes")
for engine in ("builtin", "zeek")[: 1 + bool(shutil.which("zeek"))]:
    small, large = together(scan(given.small, engine), scan(given.large, engine))
    print(
        f"{engine}: {large.cpu / small.cpu:.1f} times the CPU time; {small.megabytes:.0f} MB and "
        f"{large.megabytes:.0f} MB"
    )

with tempfile.TemporaryDirectory() as name:
    folder, capture = Path(name), given.large.resolve()
    (folder / "benign").mkdir()
    (folder / "benign" / "large.pcap").symlink_to(capture)
    together(scan(capture, "builtin", folder / "logs"))
    commands: dict[str, list[object]] = {
        "evaluate": ["zeekml", "evaluate", folder, "--out", "out"],
        "calibrate": ["zeekml", "calibrate", capture, "--out", "site.json"],
        "report with the capture": ["zeekml", "report", folder / "logs", "--capture", capture],
        "data preparation of train": [sys.executable, "-c", PREPARE, folder],
    }
    plain, *usages = together(scan(capture, "builtin"), *commands.values())
    for what, usage in zip(commands, usages, strict=True):
        print(
            f"{what}: {usage.cpu / plain.cpu:.1f} times a scan's CPU time ({usage.cpu:.1f} s), {usage.megabytes:.0f} MB"
        )
