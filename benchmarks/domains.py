"""Has one host look up each malware family's generated domains, none of which exist, and tells which are found."""

import argparse
import csv
import tempfile
from collections import defaultdict
from pathlib import Path
from random import Random

from training.traffic.outbound.parts import lookup, neighbour
from training.traffic.packets import write_pcap
from zeekml import bundled
from zeekml.replay.engines import replay
from zeekml.sensors.capture.files import Capture
from zeekml.settings import Options

parser = argparse.ArgumentParser(prog="python -m benchmarks.domains", description=__doc__)
parser.add_argument("table", type=Path, help="tab-separated, with the columns family and name")
parser.add_argument("--names", type=int, default=50, help="at most so many of each family")
given = parser.parse_args()

families = defaultdict(list)
for row in csv.DictReader(given.table.read_text().splitlines(), delimiter="\t"):
    families[row["family"]].append(row["name"])
rng, hosts = Random(0), {family: neighbour(number) for number, family in enumerate(families)}
packets = [
    packet
    for family, names in families.items()
    for time, name in enumerate(names[: given.names])
    for packet in lookup(rng, time, hosts[family], name)
]
with tempfile.TemporaryDirectory() as folder:
    capture = Capture(write_pcap(Path(folder, "domains.pcap"), packets))
    incidents = replay(capture, "builtin", Options(bundled.MODELS).load()).incidents

found = {row.host for row in incidents if "dga" in row.labels}
missed = [f"{family} ({len(set(names))} names)" for family, names in families.items() if hosts[family] not in found]
print(f"{len(families) - len(missed)} of {len(families)} families found; missed: {', '.join(missed) or 'none'}")
