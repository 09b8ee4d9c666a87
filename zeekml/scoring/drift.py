"""How far recent session scores have moved from those seen at calibration."""

import numpy as np

EDGES = np.array([0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 0.99])
MEMORY = 20_000
"""A score's weight has fallen to 1/e after this many later ones."""
ENOUGH = 200


def histogram(scores: np.ndarray) -> np.ndarray:
    return np.bincount(np.searchsorted(EDGES, scores[~np.isnan(scores)]), minlength=len(EDGES) + 1)


class Drift:
    def __init__(self) -> None:
        self._recent = np.zeros(len(EDGES) + 1)

    def add(self, scores: np.ndarray) -> None:
        self._recent = self._recent * np.exp(-len(scores) / MEMORY) + histogram(scores)

    def distance(self, shares: list[float]) -> float | None:
        """The share of scores that would have to change bins to match: 0 is no drift, 1 is no overlap."""
        if self._recent.sum() < ENOUGH or len(shares) != len(self._recent):
            return None
        return float(np.abs(self._recent / self._recent.sum() - shares).sum() / 2)
