"""The sessions of labelled captures, a row each, with what their facts are made from."""

from collections import Counter
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from training.pairs.example import Example
from zeekml.evaluation.labels import LabelledCapture
from zeekml.features.extract import extract
from zeekml.features.facts import COLUMN, fact_table
from zeekml.features.name_lists import registered_domain
from zeekml.features.surroundings import Lookups
from zeekml.parallel import each
from zeekml.sensors.batch import FIRST
from zeekml.sensors.builtin.tracker import batches
from zeekml.sensors.capture.files import Capture
from zeekml.site.networks import Networks

MOST_ALIKE = 60
"""Of one host's sessions with one service of one server, so many are kept."""


@dataclass(frozen=True)
class Rows:
    facts: np.ndarray
    example: np.ndarray
    capture: np.ndarray
    """Its number in the corpus."""
    host: np.ndarray
    peer: np.ndarray
    server: np.ndarray
    """Its name or address; for a lookup, the registered domain."""
    time: np.ndarray

    def __len__(self) -> int:
        return len(self.facts)

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(*(getattr(self, column.name)[rows] for column in fields(self)))

    def fact(self, name: str) -> np.ndarray:
        return self.facts[:, COLUMN[name]]

    def has(self, *names: str) -> np.ndarray:
        """Whether any of these facts is true."""
        return self.facts[:, [COLUMN[name] for name in names]].sum(axis=1) > 0


@dataclass(frozen=True)
class Corpus:
    captures: list[LabelledCapture]
    connections: np.ndarray
    """Per capture, with or without payload."""
    rows: Rows

    def column(self, name: str) -> np.ndarray:
        """Per row: that field of its capture."""
        return np.array([getattr(capture, name) for capture in self.captures])[self.rows.capture]


class _Row(NamedTuple):
    example: Example
    host: str
    peer: str
    server: str
    time: int


def read_corpus(captures: list[LabelledCapture]) -> Corpus:
    read = list(each(_read, captures, "reading sessions"))
    found = [row for rows, _, _ in read for row in rows]
    columns = (np.fromiter((getattr(row, name) for row in found), object) for name in _Row._fields)
    example, host, peer, server, time = columns
    capture = np.repeat(np.arange(len(captures)), [len(rows) for rows, _, _ in read])
    rows = Rows(np.concatenate([facts for _, facts, _ in read]), example, capture, host, peer, server, time)
    return Corpus(captures, np.array([connections for _, _, connections in read]), rows)


def facts_of(examples: list[Example]) -> np.ndarray:
    return fact_table([example.talk for example in examples], [example.around for example in examples])


def _read(capture: LabelledCapture) -> tuple[list[_Row], np.ndarray, int]:
    rows, connections, lookups, networks = [], 0, Lookups(), Networks()
    alike: Counter[tuple[object, ...]] = Counter()
    for batch in batches(Capture(capture.path)):
        features = extract(batch)
        connections += int(batch.has(FIRST).sum())
        columns = features.talks, lookups.surroundings(features, networks), features.sessions.report.tolist()
        for talk, around, report in zip(*columns, strict=True):
            host, peer = features.hosts[2 * report : 2 * report + 2]
            server = talk.service.server_name() or peer
            if talk.service.name == "dns":
                server = registered_domain(server) or server
            key = host, server, around.port, talk.service.name
            alike[key] += 1
            if alike[key] <= MOST_ALIKE and not around.to_group:
                rows.append(_Row(Example(talk, around), host, peer, server, int(batch.reported[report])))
    return rows, facts_of([row.example for row in rows]), connections
