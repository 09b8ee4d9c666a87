"""The features of many labelled captures, as the worker would compute them."""

from dataclasses import dataclass

import numpy as np

from zeekml.evaluation.labels import LabelledCapture
from zeekml.features.extract import extract
from zeekml.features.flow import COLUMN
from zeekml.features.windows import flow_rows
from zeekml.parallel import each
from zeekml.sensors.batch import ORIG_WINDOW
from zeekml.sensors.builtin.tracker import batches
from zeekml.sensors.capture.files import Capture


@dataclass
class Extracted:
    """One capture."""

    capture: LabelledCapture
    flows: np.ndarray
    """Every connection that joins the windows, as a ``windows.ROW``."""
    inputs: dict[str, np.ndarray]
    """The session model's inputs, for the connections with payload. The columns below go with them."""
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


def extract_all(captures: list[LabelledCapture]) -> list[Extracted]:
    return list(each(_extract, captures, "reading captures"))


def _extract(capture: LabelledCapture) -> Extracted:
    flows, inputs, columns = [], [], []
    for batch in batches(Capture(capture.path)):
        features = extract(batch)
        joins = (batch.duties & ORIG_WINDOW > 0) & (features.flow[:, COLUMN["Tot Fwd Pkts"]] > 0)
        flows.append(flow_rows(features)[joins])
        rows = features.scorable()
        inputs.append(features.session_inputs(rows))
        hosts = np.array(batch.hosts, "S39").reshape(-1, 2)
        columns.append((features.payload_length[rows], hosts[rows], batch.ports[rows], batch.exported[rows]))
    joined = {name: np.concatenate([part[name] for part in inputs]) for name in inputs[0]}
    return Extracted(capture, np.concatenate(flows), joined, *map(np.concatenate, zip(*columns, strict=True)))
