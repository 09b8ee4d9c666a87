"""Makes the default session model, and one without each fold's publishers."""

from bisect import bisect_left
from pathlib import Path

import numpy as np

from training.export import write_model
from training.session import examples, graph
from training.session.budget import Alarms, allowed_notices, counts_false_notices
from training.session.forests import Forests
from training.session.rows import Corpus
from zeekml.errors import ModelError
from zeekml.features.facts import NAMES
from zeekml.parallel import each
from zeekml.scoring.metadata import Metadata
from zeekml.scoring.models import Model

NAME = "session-facts-1"
_LIMITS = np.arange(0.7, 12, 0.05).round(2).tolist()
"""They start at odds of two to one. What attacks share with games and chat has even odds, and is common."""


class Recipe:
    def __init__(self, corpus: Corpus, folds: list[set[str]]) -> None:
        """Each fold is a set of publishers."""
        self._corpus, self._folds = corpus, folds
        made_up = examples.made_up()
        real, publisher = examples.real(corpus, Forests.grow(made_up))
        tables = [real.take(~np.isin(publisher, sorted(fold))) + made_up for fold in [*folds, set()]]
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
        counted = np.array([counts_false_notices(capture, left_out) for capture in corpus.captures])
        benign = counted[corpus.rows.capture]
        rows, log_odds = corpus.rows.take(benign), self.log_odds[benign]
        services = [example.talk.service for example in rows.example]
        servers, names = np.array([(service.server_name(), service.name) for service in services], object).T
        alarms = Alarms(rows.capture, rows.host, rows.peer, servers, names, rows.time)

        def notices(limit: float) -> int:
            return alarms.notices(graph.score_of(log_odds, rows.fact("injection"), limit), graph.THRESHOLD)

        # A request with an attack in it is flagged at any limit, and a presumed benign capture may well have one.
        allowed = notices(_LIMITS[-1]) + allowed_notices(corpus.connections[counted].sum())
        return _LIMITS[bisect_left(_LIMITS[:-1], True, key=lambda limit: notices(limit) <= allowed)]
