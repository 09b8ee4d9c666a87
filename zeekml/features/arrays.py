"""Steps on whole columns. Some do what NumPy has a function for, at a fraction of its cost for a small batch."""

from collections.abc import Iterable

import numpy as np


def is_run_start(groups: np.ndarray) -> np.ndarray:
    """True where a run of equal values begins."""
    starts = np.empty(len(groups), bool)
    starts[:1] = True
    np.not_equal(groups[1:], groups[:-1], out=starts[1:])
    return starts


def run_starts(groups: np.ndarray) -> np.ndarray:
    return is_run_start(groups).nonzero()[0]


def run_lengths(starts: np.ndarray, total: int) -> np.ndarray:
    """Of runs that begin at ``starts``, among so many items."""
    return np.concatenate([starts[1:], [total]]) - starts


def start_of_own_run(groups: np.ndarray) -> np.ndarray:
    """For each item, where its run of equal values begins: 7 7 7 9 9 gives 0 0 0 3 3."""
    starts = run_starts(groups)
    return starts.repeat(run_lengths(starts, len(groups)))


def steps(values: np.ndarray) -> np.ndarray:
    """Each value less the one before it. The first stays as it is."""
    differences = values.copy()
    differences[1:] -= values[:-1]
    return differences


def is_among(values: np.ndarray, few: Iterable[int]) -> np.ndarray:
    found = np.zeros(values.shape, bool)
    for each in few:
        found |= values == each
    return found
