"""Composes a week from a manifest of captures."""

import csv
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from pathlib import Path
from random import Random

from benchmarks.week import programs
from benchmarks.week.attacks import add_attacks
from benchmarks.week.casting import a_client
from benchmarks.week.clips import Library
from benchmarks.week.programs import Recorded
from benchmarks.week.services import Services
from benchmarks.week.site import Site
from benchmarks.week.timeline import Timeline, Week
from training.data.cache import cached, digest, of_code, of_files
from training.figures.folds import publisher_folds
from zeekml.errors import ZeekMLError
from zeekml.evaluation.labels import BENIGN, LabelledCapture, labelled_captures
from zeekml.sensors.builtin import tracker

ON_TIMERS = 0.2
"""The share of connections that programs make on timers."""


@dataclass(frozen=True)
class Plan:
    manifest: Path
    root: Path
    seed: int = 1
    hosts: int = 500
    connections: int = 700_000
    fold: int = 0
    """Its publishers give the attacks."""
    left_out_only: bool = False
    """They give all ordinary traffic too."""


def compose(plan: Plan) -> Week:
    captures = labelled_captures(plan.manifest, root=plan.root)
    left_out = publisher_folds(captures)[plan.fold]
    usable = [capture for capture in captures if capture.may_train]
    benign = [c for c in usable if c.category == BENIGN and (c.publisher in left_out or not plan.left_out_only)]
    rng = Random(plan.seed)
    timeline = Timeline(Site(plan.hosts, rng), Library(), rng)
    pool = list(_recorded(plan, benign, timeline))
    if not pool:
        raise ZeekMLError(f"{plan.manifest} has no benign capture with an IPv4 connection to compose a week from")

    Services(timeline, pool, pace=min(plan.connections / Plan.connections, 1)).add_all()
    # Each part draws afresh, so that a change to one leaves the draws of the others as they were.
    rng.seed(f"{plan.seed} timers")
    programs.add_timers(timeline, pool, plan.connections, ON_TIMERS)
    rng.seed(f"{plan.seed} uses")
    programs.add_uses(timeline, pool, plan.connections)
    rng.seed(f"{plan.seed} attacks")
    add_attacks(timeline, [c for c in usable if c.category != BENIGN and c.publisher in left_out])
    return timeline.finish()


def kept_or_composed(plan: Plan, folder: Path) -> Week:
    """A week is composed again when the plan, the manifest, the composer or the built-in sensor has changed."""
    code = sorted(path for path in Path(__file__).parent.glob("*.py") if path.stem not in ("__main__", "score"))
    key = digest(astuple(plan), of_files([plan.manifest, *code]), of_code(tracker.batches))
    return cached(folder, "week", key, lambda: compose(plan))


def _recorded(plan: Plan, benign: list[LabelledCapture], timeline: Timeline) -> Iterator[Recorded]:
    with plan.manifest.open(encoding="utf-8", newline="") as file:
        kinds = {plan.root / row["file"]: row.get("kind", "") for row in csv.DictReader(file, delimiter="\t")}
    for capture in benign:
        clip = timeline.library.read(capture.path)
        if a_client(clip, timeline.rng):
            yield Recorded(f"{capture.group}/{capture.path.name}", kinds[capture.path], clip)
