"""Grows the trees."""

from dataclasses import replace
from pathlib import Path

import lightgbm
import numpy as np

from training.export import write_model
from training.image_trees import traits
from training.image_trees.data import SessionSet
from training.image_trees.disguise import disguised, retimed
from training.image_trees.forest import Forest, trees_of
from zeekml.evaluation.labels import PAYLOAD_ATTACKS
from zeekml.scoring.metadata import Metadata
from zeekml.scoring.models import runtime

TREES = 200
DRAWS = 40_000
STRINGS = 1500
GENERATED_SHARE = 0.1
GROWTH = {
    "objective": "binary", "learning_rate": 0.09, "num_leaves": 40, "max_bin": 31, "feature_fraction": 0.1,
    "min_data_in_leaf": 15, "lambda_l2": 5, "deterministic": True, "force_col_wise": True, "verbose": -1,
}  # fmt: skip


def common_strings(data: SessionSet, weights: np.ndarray, count: int) -> np.ndarray:
    """The four-byte strings that the most captures have. Labels play no part."""
    rows = np.unique(np.random.default_rng(0).choice(len(data), 15_000, p=weights))
    source = np.where(data.generated[rows], data.capture.max() + 1 + rows // 100, data.capture[rows])
    found = np.unique(traits.strings_of(data.image[rows]).astype(np.int64) << 24 | source[:, None])
    strings, captures = np.unique(found >> 24, return_counts=True)
    captures[strings == 0] = 0
    return np.sort(strings[np.argsort(-captures, kind="stable")[: min(count, np.count_nonzero(captures))]])


def examples(data: SessionSet, weights: np.ndarray, draws: int, seed: int) -> tuple[SessionSet, np.ndarray]:
    """Rows drawn by weight, half of them in disguise, and how often each was drawn."""
    rng = np.random.default_rng(seed)
    plain, changed = (np.unique(rng.choice(len(data), draws // 2, p=weights), return_counts=True) for _ in range(2))
    drawn = data.take(np.concatenate([plain[0], changed[0]]))
    second = slice(len(plain[0]), None)
    drawn.image[second] = disguised(drawn.image[second], drawn.length[second], seed)
    drawn.packets[second] = retimed(drawn.packets[second], rng)
    return drawn, np.concatenate([plain[1], changed[1]])


def train(data: SessionSet, seed: int = 0) -> Forest:
    weights = data.weights(GENERATED_SHARE)
    strings = common_strings(data, weights, STRINGS)
    drawn, counts = examples(data, weights, DRAWS, seed)
    table, attack = traits.traits(drawn.inputs, strings), drawn.attack
    score = lightgbm.train(GROWTH | {"seed": seed}, lightgbm.Dataset(table, attack, weight=counts), TREES)

    kind = np.array([PAYLOAD_ATTACKS.index(category) for category in drawn.category[attack]])
    by_kind = {
        "objective": "multiclass",
        "num_class": len(PAYLOAD_ATTACKS),
        "num_leaves": 12,
        "learning_rate": 0.4,
        "feature_fraction": 0.5,
    }
    kinds = lightgbm.train(GROWTH | by_kind, lightgbm.Dataset(table[attack], kind, weight=counts[attack]), 5)
    forest = Forest(trees_of(score, strings), trees_of(kinds, strings))
    gap = np.abs(scores(forest, drawn.take(np.arange(len(drawn))[:500])) - score.predict(table[:500])).max()
    assert gap < 1e-4, f"ONNX Runtime and LightGBM differ by {gap}"
    return forest


def scores(forest: Forest, data: SessionSet) -> np.ndarray:
    session = runtime(forest.to_onnx().SerializeToString())
    inputs = data.inputs
    runs = ({name: inputs[name][at : at + 256] for name in traits.INPUTS} for at in range(0, len(data), 256))
    return np.concatenate([session.run(["score"], run)[0] for run in runs]).astype(float)


def save(forest: Forest, metadata: Metadata, path: Path) -> None:
    write_model(forest.to_onnx(), replace(metadata, classes=PAYLOAD_ATTACKS), path)
