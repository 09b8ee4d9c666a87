"""Helps to weigh rows so that what is repeated does not crowd out the rest."""

import numpy as np
import pandas as pd


def alike(*columns: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """For each row, how many rows (or how much weight) agree with it in all columns."""
    key = pd.MultiIndex.from_arrays(columns).factorize()[0] if len(columns[0]) else np.zeros(0, int)
    return np.bincount(key, weights)[key].astype(float)
