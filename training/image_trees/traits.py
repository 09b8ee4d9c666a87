"""The front of the model: an ONNX graph from the image and packets to one row of traits.

Training runs this same graph, so the trees see in production exactly what they were grown on.
"""

import numpy as np
import onnx
from onnx import numpy_helper

from training.loop import Arrays
from zeekml.features.flow import NAMES
from zeekml.features.images import SESSION_SIDE
from zeekml.features.sessions import PACKET_FIELDS
from zeekml.scoring.models import runtime
from zeekml.sensors.batch import PACKET_BUDGET

INPUTS = ("image", "packets", "flow")
HEAD_BYTES, PACKETS = 64, 16
FIXED = HEAD_BYTES + 255 + 2 * PACKETS + 4
"""Traits that every model has. One for each of its four-byte strings follows, and says whether it occurs."""

FOLD = np.arange(256)
FOLD[ord("0") : ord("9") + 1] = ord("0")
"""All digits are alike in a string, so that no version, date or address can be learnt."""

# The image may come without its blank last rows, so nothing here depends on how many zeros end it.
_GRAPH = f"""
<ir_version: 9, opset_import: ["" : 18, "ai.onnx.ml" : 3]>
session (
    uint8[n, height, {SESSION_SIDE}] image,
    float[n, {PACKET_BUDGET}, {len(PACKET_FIELDS)}] packets,
    float[n, {len(NAMES)}] flow
) => (float[n, width] traits)
<int64[1] i0 = {{0}}, int64[1] i1 = {{1}}, int64[1] i2 = {{2}}, int64[1] last = {{-1}},
 int64[1] last2 = {{-2}}, int64[1] all = {{1000000}}, int64[1] head_end = {{{HEAD_BYTES}}},
 int64[1] packets_end = {{{PACKETS}}}, int64[1] byte_values = {{256}}, int64[2] flat = {{0, -1}},
 int64[4] three_after = {{0, 0, 0, 3}}, int64[4] head_after = {{0, 0, 0, {HEAD_BYTES}}},
 int64[2] totals_at = {{5, 6}}, int32 base = {{256}}, float one = {{1}}>
{{
    rows = Reshape(image, flat)
    padded_head = Pad(rows, head_after)
    head_bytes = Slice(padded_head, i0, head_end, i1)
    head = Cast<to = 1>(head_bytes)

    bytes = Cast<to = 6>(rows)
    shape = Shape(bytes)
    n = Slice(shape, i0, i1)
    ones = ConstantOfShape<value = float[1] {{1}}>(shape)
    counts_shape = Concat<axis = 0>(n, byte_values)
    no_counts = ConstantOfShape(counts_shape)
    counts = ScatterElements<axis = 1, reduction = "add">(no_counts, bytes, ones)
    nonzero = Slice(counts, i1, all, i1)
    length = ReduceSum(nonzero, i1)
    divisor = Max(length, one)
    histogram = Div(nonzero, divisor)

    first_packets = Slice(packets, i0, packets_end, i1)
    direction, size, gap, flags = Split<axis = 2, num_outputs = 4>(first_packets)
    size1 = Add(size, one)
    signed = Mul(size1, direction)
    both = Concat<axis = 1>(signed, gap)
    pattern = Reshape(both, flat)
    service = Slice(flow, i0, i2, i1)
    totals = Gather<axis = 1>(flow, totals_at)

    no_pairs = ConstantOfShape<value = int32[1] {{0}}>(pair_table_size)
    pair_table = ScatterElements(no_pairs, pair_keys, pair_values)
    no_strings = ConstantOfShape<value = int32[1] {{0}}>(string_table_size)
    string_table = ScatterElements(no_strings, string_keys, string_values)

    longer = Pad(bytes, three_after)
    left = Slice(longer, i0, last, i1)
    right = Slice(longer, i1, all, i1)
    shifted = Mul(left, base)
    pairs = Add(shifted, right)
    pair_list = Reshape(pairs, last)
    pair_numbers = GatherElements(pair_table, pair_list)
    pairs_shape = Shape(pairs)
    numbered = Reshape(pair_numbers, pairs_shape)
    front = Slice(numbered, i0, last2, i1)
    back = Slice(numbered, i2, all, i1)
    front_row = Mul(front, pair_count)
    cells = Add(front_row, back)
    cell_list = Reshape(cells, last)
    string_list = GatherElements(string_table, cell_list)
    strings_at = Reshape(string_list, shape)
    found_shape = Concat<axis = 0>(n, string_count)
    none_found = ConstantOfShape(found_shape)
    found_or_not = ScatterElements<axis = 1>(none_found, strings_at, ones)
    found = Slice(found_or_not, i1, all, i1)

    traits = Concat<axis = 1>(head, histogram, pattern, service, totals, found)
}}
"""


def strings_of(images: np.ndarray) -> np.ndarray:
    """The folded four bytes that start at each position, as numbers: the candidates for a model's strings."""
    folded = np.pad(FOLD.astype(np.uint32)[images.reshape(len(images), -1)], ((0, 0), (0, 3)))
    return folded[:, :-3] << 24 | folded[:, 1:-2] << 16 | folded[:, 2:-1] << 8 | folded[:, 3:]


def graph(strings: np.ndarray) -> onnx.ModelProto:
    """A string is looked up exactly, in two steps: each pair of bytes gets a number, then each two numbers."""
    assert strings.all(), "four zeros would match the padding"
    pairs, halves = np.unique(np.concatenate([strings >> 16, strings & 0xFFFF]), return_inverse=True)
    front, back = halves.reshape(2, -1) + 1
    folded = (FOLD[:, None] << 8 | FOLD).ravel()
    known = np.flatnonzero(np.isin(folded, pairs))
    constants = {
        "pair_table_size": np.array([1 << 16]),
        "pair_keys": known.astype(np.int32),
        "pair_values": (np.searchsorted(pairs, folded[known]) + 1).astype(np.int32),
        "pair_count": np.array(len(pairs) + 1, np.int32),
        "string_table_size": np.array([(len(pairs) + 1) ** 2]),
        "string_keys": (front * (len(pairs) + 1) + back).astype(np.int32),
        "string_values": np.arange(1, len(strings) + 1, dtype=np.int32),
        "string_count": np.array([len(strings) + 1]),
    }
    model = onnx.parser.parse_model(_GRAPH)
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    return model


def traits(inputs: Arrays, strings: np.ndarray) -> np.ndarray:
    session = runtime(graph(strings).SerializeToString())
    result = np.empty((len(inputs["image"]), FIXED + len(strings)), np.float32)
    for at in range(0, len(result), 256):
        result[at : at + 256] = session.run(None, {name: inputs[name][at : at + 256] for name in INPUTS})[0]
    return result
