"""The path from a batch to its verdicts, shared by the worker, ``scan`` and everything built on them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from zeekml.features.extract import Features, extract
from zeekml.features.flow import COLUMN
from zeekml.features.windows import Window, Windows
from zeekml.policy.sessions import SessionPolicy
from zeekml.policy.windows import WindowPolicy
from zeekml.scoring.drift import Drift
from zeekml.scoring.models import Scores
from zeekml.sensors.batch import END, FIRST_EXPORT, ORIG_WINDOW, SESSION, Batch
from zeekml.settings import Settings
from zeekml.verdicts import Tally, Verdicts


@dataclass(frozen=True)
class Step:
    """All that was worked out for one batch."""

    features: Features
    scored: np.ndarray
    """The rows of ``features`` that ``session_scores`` belong to."""
    session_scores: Scores
    windows: list[Window]
    window_scores: Scores
    verdicts: Verdicts


class Pipeline:
    """Holds the windows and the evidence of one stream of batches. ``settings`` may change between batches."""

    def __init__(self, settings: Settings, observe: Callable[[Step], object] = lambda step: None) -> None:
        self.settings = settings
        self.tally = Tally()
        self.drift = Drift()
        self.finished = False
        """A sensor's last batch has come."""
        self._observe = observe
        self._windows = Windows()
        self._session_policy = SessionPolicy(self.tally)
        self._window_policy = WindowPolicy(self.tally)

    def process(self, batch: Batch) -> Verdicts:
        settings, verdicts = self.settings, Verdicts()
        features = extract(batch)
        scored = features.scorable()
        session_scores = settings.models.session.score_sessions(features.session_inputs(scored))
        self._session_policy.judge(features, scored, session_scores, settings, verdicts)

        windows = self._windows.add(features)
        window_scores = settings.models.window.score_windows(windows)
        self._window_policy.judge(windows, window_scores, settings, verdicts)

        self.finished = batch.clock == END
        self.drift.add(session_scores.score)
        self._count(features, len(scored), len(windows))
        self._observe(Step(features, scored, session_scores, windows, window_scores, verdicts))
        return verdicts

    def _count(self, features: Features, scored: int, windows: int) -> None:
        duties, flow = features.batch.duties, features.flow
        carried = flow[:, COLUMN["Pkt Len Max"]] > 0
        self.tally.seen += int((duties & FIRST_EXPORT > 0).sum())
        self.tally.unreadable += int(((duties & ORIG_WINDOW > 0) & (flow[:, COLUMN["Tot Fwd Pkts"]] == 0)).sum())
        self.tally.payload_cut += int(((duties & SESSION > 0) & carried & (features.payload_length == 0)).sum())
        self.tally.last = int(features.batch.starts.max(initial=self.tally.last))
        self.tally.scored += scored
        self.tally.windows += windows
