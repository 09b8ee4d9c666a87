"""Counts the instructions of all of Zeek's threads, with and without zeekml. It needs Valgrind.

The counts hardly move from run to run, unlike CPU times. But they leave out waiting for memory, and the kernel.
"""

import argparse
import re
import tempfile
from pathlib import Path

from benchmarks.measure import SCRIPTS, together

parser = argparse.ArgumentParser(prog="python -m benchmarks.instructions", description=__doc__)
parser.add_argument("captures", nargs="+", type=Path, metavar="CAPTURE")
for capture in parser.parse_args().captures:
    with tempfile.TemporaryDirectory() as folder:
        counts = Path(folder, "plain"), Path(folder, "loaded")
        counter = "valgrind", "--tool=cachegrind", "--cache-sim=no", "--child-silent-after-fork=yes"
        plain, loaded = (
            [*counter, f"--cachegrind-out-file={path}", "zeek", "-Cr", capture.resolve()] for path in counts
        )
        together(plain, [*loaded, SCRIPTS], pinned=False)
        without, with_zeekml = (int(re.findall(r"^summary: (\d+)", path.read_text(), re.M)[0]) for path in counts)
    print(f"{capture}: {with_zeekml / without:.3f}x ({without / 1e9:.1f} billion without zeekml)", flush=True)
