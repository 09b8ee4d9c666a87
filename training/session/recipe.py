"""Makes the default session model, and one without each fold's publishers."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from training.export import write_model
from training.session import examples, graph
from training.session.forests import Forests, Table
from training.session.rows import Corpus
from zeekml.detectors.session import SessionDetector
from zeekml.detectors.signals import Signal
from zeekml.errors import ModelError
from zeekml.evaluation.labels import BENIGN, LabelledCapture
from zeekml.evaluation.notices import count_notices
from zeekml.features.facts import NAMES
from zeekml.incidents.news import Evidence
from zeekml.parallel import each
from zeekml.scoring.metadata import Metadata
from zeekml.scoring.models import Model
from zeekml.site.networks import Networks

NAME = "session-facts-1"
FALSE_NOTICES_PER_100K = 2
LONG_TIMELINE = "university-lan"
"""This group is measured apart, by the day. It has half of all benign connections, and few with a server."""
_LIMITS = np.arange(-2, 8, 0.05).round(2).tolist()
_PRIVATE = Networks()


def counts_false_notices(capture: LabelledCapture) -> bool:
    return capture.category == BENIGN and capture.group != LONG_TIMELINE


class Recipe:
    def __init__(self, corpus: Corpus, folds: list[set[str]]) -> None:
        """Each fold is a set of publishers."""
        self._corpus, self._folds = corpus, folds
        made_up = examples.made_up()
        real, publisher = examples.real(corpus, Forests.grow(made_up))
        tables = [_without(real, np.isin(publisher, sorted(fold))) + made_up for fold in [*folds, set()]]
        *self._of_folds, self._whole = each(Forests.grow, tables, "growing trees")

        self.log_odds = np.zeros(len(corpus.rows))
        """Of each row, by the forests that never saw its publisher."""
        for fold, forests in zip(folds, self._of_folds, strict=True):
            held = np.isin(corpus.column("publisher"), sorted(fold))
            self.log_odds[held] = forests.log_odds(corpus.rows.facts[held])

    def save(self, path: Path, trained_on: tuple[str, ...] = (), without_fold: int | None = None) -> None:
        forests = self._whole if without_fold is None else self._of_folds[without_fold]
        limit = self.limit(set() if without_fold is None else self._folds[without_fold])
        metadata = Metadata("session", NAME, graph.THRESHOLD, graph.CLASSES, trained_on=trained_on, facts=NAMES)
        write_model(graph.to_onnx(forests, limit), metadata, path)
        rows = self._corpus.rows.take(np.argsort(-self.log_odds)[:20_000:10])
        expected = graph.score_of(forests.log_odds(rows.facts), rows.fact("injection"), limit)
        if (gap := np.abs(Model(path, "session").score_sessions({"facts": rows.facts}).score - expected).max()) > 1e-3:
            raise ModelError(f"ONNX Runtime and LightGBM differ by {gap:.4f} on {path}")

    def limit(self, left_out: set[str]) -> float:
        """The lowest log-odds at which the other publishers' benign captures keep to the budget of false notices."""
        corpus = self._corpus
        counts = np.array(
            [counts_false_notices(c) and c.may_train and c.publisher not in left_out for c in corpus.captures]
        )
        notices = partial(self.notices, counts[corpus.rows.capture])
        # A request with an attack in it is flagged at any limit, and a presumed benign capture may well have one.
        allowed = sum(notices(np.inf).values()) + corpus.connections[counts].sum() * FALSE_NOTICES_PER_100K / 100_000
        return _LIMITS[bisect_left(_LIMITS[:-1], True, key=lambda limit: sum(notices(limit).values()) <= allowed)]

    def notices(self, chosen: np.ndarray, limit: float) -> dict[int, int]:
        """By capture, from the chosen rows."""
        rows = self._corpus.rows
        scores = graph.score_of(self.log_odds, rows.fact("injection"), limit)
        flagged = np.flatnonzero(chosen & (scores >= graph.THRESHOLD))
        return {
            capture: count_notices(
                self._evidence(flagged[rows.capture[flagged] == capture], scores), {"session": graph.THRESHOLD}
            )
            for capture in np.unique(rows.capture[flagged]).tolist()
        }

    def _evidence(self, chosen: np.ndarray, scores: np.ndarray) -> Iterator[Evidence]:
        rows = self._corpus.rows
        for row in chosen.tolist():
            service, time = rows.example[row].talk.service, rows.time[row]
            signal = Signal(
                time=time,
                label="malware",
                host=rows.host[row],
                peer=rows.peer[row],
                server=service.server_name(),
                strength=0,
                score=float(scores[row]),
                first_ts=time,
                ts=time,
                facts={"service": service.name or "connection"},
            )
            yield Evidence.of(SessionDetector.signed(signal, ""), _PRIVATE)


def _without(table: Table, rows: np.ndarray) -> Table:
    return Table(*(column[~rows] for column in vars(table).values()))
