"""The boosted-tree baseline of the model card: bytes, their histogram, and packet sizes and times, as they are."""

import lightgbm
import numpy as np

from training.defaults.session_data import SessionSet
from training.nets import traits


def _table(data: SessionSet) -> np.ndarray:
    plain = traits.traits(data.inputs, np.ones(1, np.uint32))[:, traits.HEAD_BYTES : traits.FIXED - 4]
    return np.hstack([data.image.reshape(len(data), -1), plain])


def score_held(train: SessionSet, held: SessionSet) -> np.ndarray:
    """Trains on the public captures that are pure, each with the same weight."""
    train = train.take(np.flatnonzero(train.pure & ~train.generated))
    weights = 1 / np.bincount(train.capture)[train.capture]
    examples = lightgbm.Dataset(_table(train), train.category != "benign", weight=weights / weights.mean())
    booster = lightgbm.train({"objective": "binary", "max_bin": 31, "feature_fraction": 0.3, "verbose": -1}, examples)
    return np.asarray(booster.predict(_table(held)))
