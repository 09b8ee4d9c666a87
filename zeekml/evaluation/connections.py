"""Figures about single connections."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from zeekml.evaluation.labels import BENIGN, VOLUME_ATTACKS
from zeekml.evaluation.notices import threshold_for
from zeekml.evaluation.observe import Observed

RATES = (0.001, 0.01)
RESAMPLES = 300
_TAIL = 0.1
"""The share of the highest benign scores that is resampled one by one; no threshold lies below it."""


@dataclass(frozen=True)
class Scored:
    """The labelled connections with payload."""

    score: np.ndarray
    flagged: np.ndarray
    encrypted: np.ndarray
    category: np.ndarray
    capture: np.ndarray

    @classmethod
    def of(cls, results: list[Observed]) -> "Scored":
        columns = [
            (r.scores, r.flagged, r.encrypted, r.categories, np.full(len(r.scores), n)) for n, r in enumerate(results)
        ]
        everything = cls(*map(np.concatenate, zip(*columns, strict=True)))
        return everything.where(everything.category != "")

    def where(self, rows: np.ndarray) -> "Scored":
        return Scored(*(column[rows] for column in vars(self).values()))

    @property
    def attack(self) -> np.ndarray:
        return self.category != BENIGN

    def slices(self) -> dict[str, "Scored"]:
        """Scans, floods and brute force are the window model's job, so they count only in their own rows."""
        main = self.where(~np.isin(self.category, VOLUME_ATTACKS))
        by_category = {
            name: self.where(~self.attack | (self.category == name))
            for name in np.unique(self.category[self.attack]).tolist()
        }
        return {
            "all": main,
            "plaintext": main.where(~main.encrypted),
            "encrypted": main.where(main.encrypted),
            **by_category,
        }


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def figures(scored: Scored) -> dict[str, Any]:
    """A figure that the data cannot give is None."""
    attack, flagged = scored.attack, scored.flagged
    caught, false, attacks = int((attack & flagged).sum()), int((~attack & flagged).sum()), int(attack.sum())
    benign = len(attack) - attacks
    both = attacks > 0 and benign > 0
    return {
        "benign": benign,
        "attacks": attacks,
        "true_positives": caught,
        "false_positives": false,
        "accuracy": _share(caught + benign - false, len(attack)),
        "precision": _share(caught, caught + false),
        "recall": _share(caught, attacks),
        "f1": _share(2 * caught, caught + false + attacks),
        "auc": float(roc_auc_score(attack, scored.score)) if both else None,
        "recall_at": {f"{rate:.1%}": _recall_at(scored, rate) if both else None for rate in RATES},
    }


def _recall_at(scored: Scored, rate: float) -> dict[str, float]:
    """The mean over attack captures, with a 95% interval from resampling captures.

    A lone capture has no others to be drawn against, so its connections are resampled in 20 stretches.
    """
    benign, attack = scored.where(~scored.attack), scored.where(scored.attack)
    (benign_unit, benign_sizes), (attack_unit, attack_sizes) = _units(benign), _units(attack)
    tail = np.argsort(-benign.score)[: int(_TAIL * len(benign.score)) + 1]

    def recall(benign_draws: np.ndarray, attack_draws: np.ndarray) -> float:
        weights = benign_draws[benign_unit[tail]]
        rest = benign_draws @ benign_sizes - weights.sum()
        threshold = threshold_for(np.append(benign.score[tail], 0), rate, np.append(weights, rest))
        return float(
            np.average(np.bincount(attack_unit, attack.score > threshold) / attack_sizes, weights=attack_draws)
        )

    def draws(count: int) -> np.ndarray:
        return rng.multinomial(count, np.full(count, 1 / count))

    rng = np.random.default_rng(0)
    low, high = np.quantile(
        [recall(draws(len(benign_sizes)), draws(len(attack_sizes))) for _ in range(RESAMPLES)], (0.025, 0.975)
    )
    return {
        "value": recall(np.ones(len(benign_sizes)), np.ones(len(attack_sizes))),
        "low": float(low),
        "high": float(high),
    }


def _units(scored: Scored) -> tuple[np.ndarray, np.ndarray]:
    units = scored.capture if np.ptp(scored.capture) else np.arange(len(scored.capture)) * 20 // len(scored.capture)
    _, unit, sizes = np.unique(units, return_inverse=True, return_counts=True)
    return unit, sizes
