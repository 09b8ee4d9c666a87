"""Replays captures through the whole product, each with the models of its own fold, and counts the notices."""

import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from training.figures import swaps, web_values
from zeekml.detectors.session import SessionDetector
from zeekml.evaluation.labels import LabelledCapture
from zeekml.evaluation.notices import count_notices
from zeekml.evaluation.observe import observed_days
from zeekml.incidents.news import Evidence
from zeekml.parallel import each
from zeekml.pipeline import Step
from zeekml.replay.engines import replay
from zeekml.sensors.batch import FIRST
from zeekml.sensors.capture.files import Capture
from zeekml.settings import Options, load_once

ModelsOf = Mapping[str, Path]
"""By publisher, the folder of the models that were made without it."""


class Noticed(NamedTuple):
    connections: int
    days: float
    notices: int
    by_session: int
    """How many notices the session model would raise if it were the only detector."""


def noticed(source: Capture, models: Path) -> Noticed:
    starts = []
    evidence: list[Evidence] = []

    def take(step: Step) -> None:
        starts.append(step.features.batch.starts[step.features.batch.has(FIRST)])
        evidence.extend(n for n in step.news if isinstance(n, Evidence) and n.signal.detector == SessionDetector.name)

    outcome = replay(source, "builtin", load_once(Options(models)), observe=take)
    days = observed_days(np.concatenate(starts))
    return Noticed(outcome.tally.seen, days, len(outcome.notices), count_notices(evidence, {}))


def replay_all(captures: Sequence[LabelledCapture], models: ModelsOf) -> list[Noticed]:
    return list(each(partial(_as_it_is, models), captures, "replaying"))


def replay_swapped(captures: Sequence[LabelledCapture], models: ModelsOf) -> dict[str, list[Noticed]]:
    found = list(each(partial(_with_each_swap, models), captures, "swapping"))
    return {name: [results[number] for results in found] for number, name in enumerate(swaps.SWAPS)}


def _as_it_is(models: ModelsOf, capture: LabelledCapture) -> Noticed:
    return noticed(Capture(capture.path), models[capture.publisher])


def _with_each_swap(models: ModelsOf, capture: LabelledCapture) -> list[Noticed]:
    packets = swaps.read_packets(capture.path)
    with tempfile.TemporaryDirectory(prefix="zeekml-") as folder:
        return [
            noticed(
                Capture(swaps.write_swapped(packets, swap, Path(folder, "swapped.pcap"))), models[capture.publisher]
            )
            for swap in swaps.SWAPS.values()
        ]


def flagged_values(values: list[str], models: Path) -> np.ndarray:
    """For each value, whether the connection in which a browser sends it is flagged."""
    flagged = np.zeros(len(values), bool)

    def take(step: Step) -> None:
        for report in step.of(SessionDetector).flagged:
            flagged[web_values.index_of(step.features.hosts[2 * report])] = True

    with tempfile.TemporaryDirectory(prefix="zeekml-") as folder:
        capture = Capture(web_values.captures(values, Path(folder, "values.pcap")))
        replay(capture, "builtin", load_once(Options(models)), observe=take)
    return flagged
