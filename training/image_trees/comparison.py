"""Makes image trees for each fold, with thresholds by the same budget of false notices as the default model's."""

from bisect import bisect_left
from pathlib import Path

import numpy as np

from training.data.corpus import extract_all
from training.image_trees import recipe
from training.image_trees.data import session_set
from training.session.budget import Alarms, allowed_notices, counts_false_notices
from zeekml.evaluation.labels import LabelledCapture
from zeekml.scoring.metadata import Metadata

_THRESHOLDS = (1 / (1 + np.exp(-np.arange(-1, 12, 0.1)))).round(6).tolist()


def save_folds(
    captures: list[LabelledCapture], generated: list[LabelledCapture], folds: list[set[str]], paths: list[Path]
) -> None:
    corpus = extract_all(captures + generated)
    data = session_set(corpus)
    publisher = np.array([extracted.capture.publisher for extracted in corpus])[data.capture]
    scores, forests = np.zeros(len(data)), []
    for fold in folds:
        held = np.isin(publisher, sorted(fold))
        forests.append(recipe.train(data.take(np.flatnonzero(~held))))
        scores[held] = recipe.scores(forests[-1], data.take(np.flatnonzero(held)))

    host, peer = np.char.decode(data.hosts).T
    alarms = Alarms(data.capture, host, peer, data.server, data.service, data.exported)
    for fold, forest, path in zip(folds, forests, paths, strict=True):
        counted = [n for n, capture in enumerate(captures) if counts_false_notices(capture, fold)]
        benign_scores = scores * np.isin(data.capture, counted)
        # One more than the budget, as the default model is let off the web shell in a presumed benign capture.
        allowed = allowed_notices(sum(len(corpus[n].flows) for n in counted)) + 1
        lowest = bisect_left(_THRESHOLDS[:-1], True, key=lambda t: alarms.notices(benign_scores, t) <= allowed)
        recipe.save(forest, Metadata("session", "image-trees", _THRESHOLDS[lowest]), path)
