"""Cross-validation over groups of the train split: it chooses the thresholds, and gives the model cards' figures."""

import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from training import loop
from training.defaults import window
from training.image_trees.data import FOLDS, SessionSet, folds
from training.defaults.window_data import Composer, Stream, windows_of
from training.traffic.corpus import SCENES
from zeekml.detectors.session import SessionDetector
from zeekml.detectors.signals import Signal
from zeekml.evaluation.labels import BENIGN
from zeekml.evaluation.notices import count_notices, threshold_for
from zeekml.features.images import Scaler
from zeekml.features.windows import Stacked, stack
from zeekml.incidents.news import Evidence
from zeekml.site.networks import Networks

FALSE_NOTICES_PER_10K = 2
_PRIVATE = Networks()
Figures = dict[str, float]


def out_of_fold(data: SessionSet, score_held: Callable[[SessionSet, SessionSet], np.ndarray]) -> np.ndarray:
    """``score_held`` trains on its first argument and scores its second."""
    fold, scores = folds(data), np.zeros(len(data))
    for held in range(FOLDS):
        scores[fold == held] = score_held(
            data.take(np.flatnonzero(fold != held)), data.take(np.flatnonzero(fold == held))
        )
    return scores


@dataclass(frozen=True)
class SessionResults:
    data: SessionSet
    scores: np.ndarray

    def recall(self, rate: float) -> float:
        """The mean over pure attack captures, at that false-positive rate."""
        data = self.data
        above = self.scores > threshold_for(self.scores, rate, data.benign_weights())
        rows = (data.category != BENIGN) & data.pure & ~data.generated
        capture = np.unique(data.capture[rows], return_inverse=True)[1]
        return float((np.bincount(capture, above[rows]) / np.bincount(capture)).mean())

    def notices(self, threshold: float) -> tuple[float, float, float]:
        """False notices per 10,000 benign connections, with and without the worst group, and the share of
        attack captures with a notice."""
        data, weights = self.data, self.data.benign_weights()
        flagged = np.flatnonzero((self.scores >= threshold) & ~data.generated)
        false: dict[str, float] = defaultdict(float)
        noticed = 0
        for rows in np.split(flagged, np.flatnonzero(np.diff(data.capture[flagged])) + 1):
            if count := count_notices(map(self._evidence, rows.tolist()), {"session": threshold}):
                false[data.group[rows[0]]] += 1e4 * count * weights[rows[0]] / weights.sum()
                noticed += data.category[rows[0]] != BENIGN
        attacks = len(np.unique(data.capture[(data.category != BENIGN) & ~data.generated]))
        return float(sum(false.values())), float(sum(sorted(false.values())[:-1])), float(noticed / attacks)

    def _evidence(self, row: int) -> Evidence:
        data, time = self.data, int(self.data.exported[row])
        host, peer = (address.decode() for address in data.hosts[row])
        signal = Signal(
            time=time,
            label="malware",
            host=host,
            peer=peer,
            server=data.server[row],
            strength=0,
            score=float(self.scores[row]),
            first_ts=time,
            ts=time,
            facts={"service": str(data.service[row])},
        )
        return Evidence.of(SessionDetector.signed(signal, ""), _PRIVATE)

    def threshold(self) -> float:
        """The lowest that keeps to the budget of false notices without the worst group.

        One network unlike all others is for ``zeekml calibrate``, and should not blind everyone else.
        """
        candidates = np.round(1 / (1 + np.exp(-np.arange(-1, 9, 0.1))), 4).tolist()
        return next((c for c in candidates if self.notices(c)[1] <= FALSE_NOTICES_PER_10K), candidates[-1])

    def figures(self) -> Figures:
        threshold = self.threshold()
        false, without_worst, noticed = self.notices(threshold)
        recalls = {f"recall at {rate:.1%}": self.recall(rate) for rate in (0.001, 0.003, 0.01)}
        flagged = np.average(self.scores >= threshold, weights=self.data.benign_weights())
        return recalls | {
            "threshold": threshold,
            "benign flagged": float(flagged),
            "false notices per 10,000": false,
            "without the worst group": without_worst,
            "captures noticed": noticed,
        }


def window_figures(pool: list[Stream], scaler: Scaler, plan: loop.Plan, threshold: float) -> Figures:
    """Shares of held-out windows that are flagged: each group's own, and those composed from them."""
    attack_groups = sorted({stream.group for stream in pool if stream.category != BENIGN} - {SCENES})
    fold_of = {stream.group: zlib.crc32(stream.group.encode()) % FOLDS for stream in pool}
    fold_of |= {group: number % FOLDS for number, group in enumerate(attack_groups)} | {SCENES: -1}
    flagged: dict[str, list[bool]] = {}
    for fold in range(FOLDS):
        net = window.train(Composer([stream for stream in pool if fold_of[stream.group] != fold]), scaler, plan)
        held = [stream for stream in pool if fold_of[stream.group] == fold]
        composed = Composer(held).draw(np.random.default_rng(fold), 1000)
        cut = [(stream.category, part) for stream in held for part in windows_of(stream)]
        sets: list[tuple[list[str], Stacked]] = [
            ([f"{category}, composed" for category in composed.category], composed.windows),
            ([category for category, _ in cut], stack([part for _, part in cut])),
        ]
        for names, windows in sets:
            for name, score in zip(names, window.scores(net, windows, scaler), strict=True):
                flagged.setdefault(name, []).append(score >= threshold)
    return {f"{name} ({len(marks):,} windows)": float(np.mean(marks)) for name, marks in sorted(flagged.items())}
