"""Adds trees to any session model, which correct its scores on a site's own traffic."""

from dataclasses import replace
from pathlib import Path

import lightgbm
import numpy as np
import onnx
from onnx import helper, numpy_helper

from training.export import write_model
from training.session import examples
from training.session.forests import GROWTH
from training.session.graph import trees_node
from zeekml.features.facts import COLUMN, NAMES
from zeekml.scoring.metadata import Metadata
from zeekml.scoring.models import Models

TREES = 60
ANCHOR_PAIRS = 6000
CLOSE_ENOUGH = 0.3
_EDGE = 1e-6


def grow(
    facts: np.ndarray, before: np.ndarray, attack: np.ndarray, weights: np.ndarray, names: tuple[str, ...]
) -> lightgbm.Booster:
    """``before`` has the site's scores so far. Made-up sessions are to keep theirs, which holds the rest in place."""
    anchors = examples.made_up(ANCHOR_PAIRS)
    # Any scores will do for those, as long as an attack's resists being lowered.
    kept = np.where(anchors.attack, 0.8, 0.05)
    # A site's rows that are already far on the right side need no push, and pushing them would move attacks too.
    wanted = np.concatenate([np.where(np.abs(attack - before) < CLOSE_ENOUGH, before, attack), kept])
    start = np.concatenate([before, kept]).clip(_EDGE, 1 - _EDGE)
    table = lightgbm.Dataset(
        np.concatenate([facts, anchors.facts])[:, [COLUMN[name] for name in names]],
        wanted,
        weight=np.concatenate([weights * len(kept) / weights.sum(), np.ones(len(kept))]),
        init_score=np.log(start / (1 - start)),
    )
    growth = {"objective": "cross_entropy", "min_data_in_leaf": 3, "num_leaves": 16, "feature_fraction": 1.0}
    return lightgbm.train(GROWTH | growth | {"max_delta_step": 2}, table, TREES)


def facts_taken(models: Models) -> tuple[str, ...]:
    return models.session.metadata.facts or NAMES


def save(source: Path, trees: lightgbm.Booster, names: tuple[str, ...], metadata: Metadata, path: Path) -> None:
    """The model at ``source``, with the trees' sum added to the log-odds of its score."""
    model = onnx.load(source)
    graph, prefix = model.graph, f"site{len(model.graph.node)}_"
    for node in graph.node:
        for edges in (node.input, node.output):
            edges[:] = [f"{prefix}before" if name == "score" else name for name in edges]
    if "facts" not in {given.name for given in graph.input}:
        graph.input.append(helper.make_tensor_value_info("facts", onnx.TensorProto.FLOAT, ["n", len(names)]))
    if "ai.onnx.ml" not in {opset.domain for opset in model.opset_import}:
        model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 3))

    constants = {"one": np.float32(1), "edge": np.float32(_EDGE), "flat": np.array([-1])}
    graph.initializer.extend(
        numpy_helper.from_array(np.array(value), prefix + name) for name, value in constants.items()
    )
    steps = (
        ("Sub", "one before", "rest"),
        ("Max", "rest edge", "against"),
        ("Max", "before edge", "for"),
        ("Div", "for against", "odds"),
        ("Log", "odds", "log_odds"),
        ("Reshape", "trees flat", "correction"),
        ("Add", "log_odds correction", "corrected"),
    )
    graph.node.append(trees_node(trees, "facts", f"{prefix}trees"))
    graph.node.extend(
        helper.make_node(op, [prefix + n for n in given.split()], [prefix + out]) for op, given, out in steps
    )
    graph.node.append(helper.make_node("Sigmoid", [f"{prefix}corrected"], ["score"]))
    write_model(model, replace(metadata, facts=names), path)
