"""Puts forests into an ONNX graph, and turns their log-odds into the score that operators see."""

import math
import re

import lightgbm
import numpy as np
import onnx
from onnxmltools import convert_lightgbm
from onnxmltools.convert.common.data_types import FloatTensorType

from training.session.forests import FAMILIES, NO_FAMILY, Forests
from zeekml.features.facts import COLUMN, NAMES

CLASSES = ("malware", "web", "exfil")
THRESHOLD = 0.9
"""A model's limit is given this score."""
STEEPNESS, CEILING = 3.0, 9.0
"""Above the limit, log-odds count three times, and level off towards 9. So one clear connection earns a notice sooner
than several doubtful ones do."""
INJECTION_FROM, INJECTION_ZERO, INJECTION_SLOPE = 0.5, 0.47, 2.4
"""A request with an attack in it is above the limit whatever the trees say: by 0.3 if that is likely, 0.9 if clear."""

_AT_THRESHOLD = math.log(THRESHOLD / (1 - THRESHOLD))


def score_of(log_odds: np.ndarray, injection: np.ndarray, limit: float) -> np.ndarray:
    """What the graph works out."""
    floor = np.where(injection >= INJECTION_FROM, (injection - INJECTION_ZERO) * INJECTION_SLOPE, -np.inf)
    excess = np.maximum(log_odds - limit, floor)
    shaped = np.minimum(excess, 0) + CEILING * np.tanh(np.maximum(excess, 0) * STEEPNESS / CEILING)
    return 1 / (1 + np.exp(-shaped - _AT_THRESHOLD))


def _family(family: str, before: str) -> str:
    """Only the family's own rows go through its trees."""
    return f"""
    {family}_marks = Gather<axis = 1>(facts, {family}_columns)
    {family}_mark = ReduceMax<keepdims = 0>({family}_marks, second)
    {family}_found = NonZero({family}_mark)
    {family}_rows = Transpose({family}_found)
    {family}_facts = GatherND(facts, {family}_rows)
    {family}_odds = Identity({family}_facts)
    with_{family} = ScatterND({before}, {family}_rows, {family}_odds)"""


def _text(limit: float) -> str:
    columns = (
        f"int64[{len(names)}] {family}_columns = {{{', '.join(str(COLUMN[name]) for name in names)}}}"
        for family, names in FAMILIES.items()
    )
    stages = ["start", *(f"with_{family}" for family in FAMILIES)]
    return f"""
<ir_version: 9, opset_import: ["" : 18, "ai.onnx.ml" : 3]>
session (float[n, {len(NAMES)}] facts) => (float[n] score, float[n, {len(CLASSES)}] classes)
<{", ".join(columns)}, int64[1] second = {{1}}, int64[1] injection_column = {{{COLUMN["injection"]}}},
 int64[2] tunnel_columns = {{{COLUMN["dns"]}, {COLUMN["icmp"]}}}, float zero = {{0}}, float one = {{1}},
 float no_family = {{{NO_FAMILY}}}, float limit = {{{limit}}}, float at_threshold = {{{_AT_THRESHOLD}}},
 float ceiling = {{{CEILING}}}, float rate = {{{STEEPNESS / CEILING}}}, float injection_from = {{{INJECTION_FROM}}},
 float injection_zero = {{{INJECTION_ZERO}}}, float injection_slope = {{{INJECTION_SLOPE}}}, float never = {{-1000}}>
{{
    injection = Gather<axis = 1>(facts, injection_column)
    zeros = Mul(injection, zero)
    start = Add(zeros, no_family)
    {"".join(map(_family, FAMILIES, stages))}

    by_trees = Sub({stages[-1]}, limit)
    is_injection = GreaterOrEqual(injection, injection_from)
    sureness = Sub(injection, injection_zero)
    by_injection = Mul(sureness, injection_slope)
    floor = Where(is_injection, by_injection, never)
    excess = Max(by_trees, floor)
    below = Min(excess, zero)
    above = Max(excess, zero)
    steeper = Mul(above, rate)
    levelled = Tanh(steeper)
    raised = Mul(levelled, ceiling)
    shaped = Sum(below, raised, at_threshold)
    scores = Sigmoid(shaped)
    score = Squeeze(scores, second)

    label_odds = Identity(web_facts)
    label_share = Sigmoid(label_odds)
    web_by_trees = ScatterND(zeros, web_rows, label_share)
    web = Where(is_injection, one, web_by_trees)
    tunnel_marks = Gather<axis = 1>(facts, tunnel_columns)
    exfil = ReduceMax(tunnel_marks, second)
    others = Max(web, exfil)
    malware = Sub(one, others)
    classes = Concat<axis = 1>(malware, web, exfil)
}}"""


def to_onnx(forests: Forests, limit: float) -> onnx.ModelProto:
    """``limit`` is in the forests' log-odds. The text has an Identity node where each forest goes."""
    model = onnx.parser.parse_model(_text(limit))
    boosters = {f"{name}_odds": b for name, b in (forests.by_family | {"label": forests.is_web_attack}).items()}
    for node in model.graph.node:
        if node.output[0] in boosters:
            node.CopyFrom(trees_node(boosters[node.output[0]], node.input[0], node.output[0]))
    return model


def trees_node(booster: lightgbm.Booster, given: str, result: str) -> onnx.NodeProto:
    """The sum of a booster's trees, as a column."""
    # The converter would end a classifier with its probabilities.
    as_sum = re.sub(r"(?m)^(objective=|\[objective: )[^]\n]+", r"\1regression", booster.model_to_string())
    types = [(given, FloatTensorType([None, booster.num_feature()]))]
    converted = convert_lightgbm(lightgbm.Booster(model_str=as_sum), initial_types=types)
    (node,) = [node for node in converted.graph.node if node.op_type == "TreeEnsembleRegressor"]
    needed = [each for each in node.attribute if each.name not in ("nodes_hitrates", "nodes_missing_value_tracks_true")]
    return onnx.NodeProto(op_type=node.op_type, domain=node.domain, input=[given], output=[result], attribute=needed)
