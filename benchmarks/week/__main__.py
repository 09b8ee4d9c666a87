"""Composes a week of a site from real captures, and counts the notices of its last four days.

The site is made up, and far less busy than a real one of its size. Nothing is sent onto a network.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.week import score
from benchmarks.week.compose import Plan, kept_or_composed
from benchmarks.week.site import FEWEST_HOSTS, PUBLIC_RANGE
from training.figures.folds import FOLDS
from zeekml.errors import ZeekMLError
from zeekml.settings import Options

ARMS = ("without", "with")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.week", description=__doc__)
    parser.add_argument("manifest", type=Path, help="captures.tsv")
    parser.add_argument("--root", type=Path, help="the folder of the unpacked captures; default: the manifest's")
    parser.add_argument("--fold", type=int, choices=range(FOLDS), default=Plan.fold, help="whose attacks are added")
    parser.add_argument("--models", type=Path, help="those made without that fold; default: the shipped ones")
    parser.add_argument("--left-out-only", action="store_true", help="take ordinary traffic from that fold alone too")
    parser.add_argument("--seed", type=int, default=Plan.seed)
    parser.add_argument("--hosts", type=int, default=Plan.hosts, help="default: %(default)s")
    parser.add_argument("--connections", type=int, default=Plan.connections, help="in the week; default: %(default)s")
    parser.add_argument("--memory", choices=ARMS, nargs="+", default=ARMS, help="default: both")
    parser.add_argument("--list", action="store_true", help="list each false notice and each missed attack")
    parser.add_argument("--work", type=Path, default=Path("runs/week"), help="keeps the week; default: %(default)s")
    given = parser.parse_args()
    if given.hosts < FEWEST_HOSTS or given.connections < 1:
        parser.error(f"a site has at least {FEWEST_HOSTS} hosts, and some connections")

    root = given.root or given.manifest.parent
    plan = Plan(given.manifest, root, given.seed, given.hosts, given.connections, given.fold, given.left_out_only)
    week = kept_or_composed(plan, given.work)
    print(f"a composed week of {len(week.kinds)} hosts and {week.connections():,} connections", flush=True)
    for arm in given.memory:
        with tempfile.TemporaryDirectory() as folder:
            memory = {"site": Path(folder, "site.db")} if arm == "with" else {}
            notices = score.run(week, Options(given.models, local_nets=PUBLIC_RANGE, **memory).load())
        print(f"\nthe last four days, {arm} the site's memory")
        print(*score.in_words(week, notices, given.list), sep="\n", flush=True)


if __name__ == "__main__":
    try:
        main()
    except (ZeekMLError, OSError) as error:
        raise SystemExit(str(error)) from error
