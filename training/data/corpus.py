"""The features of many labelled captures, as the worker would compute them."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from zeekml.evaluation.labels import LabelledCapture, labelled_captures
from zeekml.features.extract import extract
from zeekml.features.facts import fact_table
from zeekml.features.surroundings import Lookups
from zeekml.features.windows import flow_rows
from zeekml.parallel import each
from zeekml.sensors.batch import FIRST
from zeekml.sensors.builtin.tracker import batches
from zeekml.sensors.capture.files import Capture
from zeekml.site.networks import Networks


@dataclass
class Extracted:
    """One capture."""

    capture: LabelledCapture
    flows: np.ndarray
    """Every connection that joins the windows, as a ``windows.ROW``."""
    inputs: dict[str, np.ndarray]
    """The session model's inputs, for the first payload of each connection. The columns below go with them."""
    lengths: np.ndarray
    hosts: np.ndarray
    ports: np.ndarray
    exported: np.ndarray

    def part(self, start: float, stop: float) -> "Extracted":
        """The connections between those fractions of the capture."""

        def cut(rows: np.ndarray) -> np.ndarray:
            return rows[round(start * len(rows)) : round(stop * len(rows))]

        inputs = {name: cut(value) for name, value in self.inputs.items()}
        return Extracted(
            self.capture, cut(self.flows), inputs, *map(cut, (self.lengths, self.hosts, self.ports, self.exported))
        )


def training_captures(manifest: Path) -> list[LabelledCapture]:
    """Those of the train split whose terms let a model learn from them."""
    return [capture for capture in labelled_captures(manifest, "train") if capture.may_train]


def extract_all(captures: list[LabelledCapture], with_facts: bool = False) -> list[Extracted]:
    """Without facts, that input has no columns."""
    return list(each(partial(_extract, with_facts), captures, "reading captures"))


def _extract(with_facts: bool, capture: LabelledCapture) -> Extracted:
    flows, inputs, columns = [], [], []
    lookups, networks = Lookups(), Networks()
    for batch in batches(Capture(capture.path)):
        features = extract(batch)
        flows.append(flow_rows(features)[batch.has(FIRST) & features.is_readable])
        sessions = features.first_sessions()
        rows = sessions.report
        facts = np.zeros((len(rows), 0), np.float32)
        if with_facts:
            facts = fact_table(features.talks, lookups.surroundings(features, networks))[: len(rows)]
        inputs.append(sessions.inputs() | {"facts": facts})
        hosts = np.array(batch.hosts, "S39").reshape(-1, 2)
        columns.append((sessions.length, hosts[rows], batch.ports[rows], batch.reported[rows]))
    joined = {name: np.concatenate([part[name] for part in inputs]) for name in inputs[0]}
    return Extracted(capture, np.concatenate(flows), joined, *map(np.concatenate, zip(*columns, strict=True)))
