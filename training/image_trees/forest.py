"""Boosted trees over a session's traits, as an ONNX model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from lightgbm import Booster
from onnx import helper, numpy_helper

from training.image_trees import traits

NODE = np.dtype(
    [
        ("tree", int),
        ("node", int),
        ("trait", int),
        ("limit", "f4"),
        ("yes", int),
        ("no", int),
        ("target", int),
        ("value", "f4"),
    ]
)
"""A leaf has trait -1. Otherwise ``yes`` is taken if the trait is at most ``limit``. A trait from ``traits.FIXED``
on is that plus the string itself."""

_ATTRIBUTES = {
    "tree": "treeids",
    "node": "nodeids",
    "trait": "featureids",
    "limit": "values",
    "yes": "truenodeids",
    "no": "falsenodeids",
}
_LEAF_ATTRIBUTES = {"tree": "treeids", "node": "nodeids", "target": "ids", "value": "weights"}


def trees_of(booster: Booster, strings: np.ndarray) -> np.ndarray:
    dumped = booster.dump_model()
    nodes: list[tuple[Any, ...]] = []
    names = np.concatenate([np.arange(traits.FIXED), traits.FIXED + strings.astype(np.int64)])
    for number, tree in enumerate(dumped["tree_info"]):
        pending: list[dict[str, Any]] = [tree["tree_structure"]]
        for index, node in enumerate(pending):
            if "leaf_value" in node:
                nodes.append(
                    (number, index, -1, 0, 0, 0, number % dumped["num_tree_per_iteration"], node["leaf_value"])
                )
                continue
            limit = np.float32(node["threshold"])
            limit = limit if float(limit) <= node["threshold"] else np.nextafter(limit, np.float32(-np.inf))
            nodes.append((number, index, names[node["split_feature"]], limit, len(pending), len(pending) + 1, 0, 0))
            pending += [node["left_child"], node["right_child"]]
    return np.array(nodes, NODE)


@dataclass(frozen=True)
class Forest:
    score: np.ndarray
    """Trees whose sum is the log-odds of an attack."""
    kinds: np.ndarray
    """Trees whose sums are the logits of the classes."""

    def to_onnx(self) -> onnx.ModelProto:
        used = np.concatenate([self.score["trait"], self.kinds["trait"]])
        strings = np.unique(used[used >= traits.FIXED]) - traits.FIXED
        model = traits.graph(strings)
        model.graph.initializer.append(numpy_helper.from_array(np.array([-1]), "to_list"))
        model.graph.node.extend([
            _ensemble("log_odds", self.score, strings),
            helper.make_node("Sigmoid", ["log_odds"], ["scores"]),
            helper.make_node("Reshape", ["scores", "to_list"], ["score"]),
            _ensemble("logits", self.kinds, strings),
            helper.make_node("Softmax", ["logits"], ["classes"]),
        ])  # fmt: skip
        del model.graph.output[:]
        for name, shape in (("score", ["n"]), ("classes", ["n", "kinds"])):
            model.graph.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        return model


def _ensemble(output: str, trees: np.ndarray, strings: np.ndarray) -> onnx.NodeProto:
    nodes, leaf = trees.copy(), trees["trait"] < 0
    column = traits.FIXED + np.searchsorted(strings, trees["trait"] - traits.FIXED)
    nodes["trait"] = np.where(trees["trait"] >= traits.FIXED, column, trees["trait"].clip(0))
    attributes: dict[str, Any] = {f"nodes_{name}": nodes[field].tolist() for field, name in _ATTRIBUTES.items()}
    attributes |= {f"target_{name}": nodes[field][leaf].tolist() for field, name in _LEAF_ATTRIBUTES.items()}
    attributes |= {
        "nodes_modes": np.where(leaf, "LEAF", "BRANCH_LEQ").tolist(),
        "n_targets": int(trees["target"].max()) + 1,
    }
    return helper.make_node("TreeEnsembleRegressor", ["traits"], [output], domain="ai.onnx.ml", **attributes)
