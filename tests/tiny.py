"""Two models simple enough to predict by eye, so that tests of the plumbing do not depend on any training.

The session model looks for two strings. The window model holds a flow without payload abnormal, flags a window that
is mostly such flows, and calls it a flood if they all go to one port of its host or of one peer.
"""

import atexit
import shutil
import tempfile
from pathlib import Path

import numpy as np
import onnx

from zeekml.features.flow import COLUMN, NAMES
from zeekml.features.images import Scaler
from zeekml.scoring.metadata import KEY, Metadata

CLEAR, DOUBTFUL = b"l/ga", b"mayb"
"""They score 0.999 and 0.92, against a threshold of 0.9. The first is in the example's /panel/gate.php."""

_SESSION = f"""
<ir_version: 9, opset_import: ["" : 18]>
session (uint8[n, 28, 28] image) => (float[n] score, float[n, 1] classes)
<int64[2] flat = {{0, 784}}, int64[1] i0 = {{0}}, int64[1] i1 = {{1}}, int64[1] i2 = {{2}}, int64[1] last = {{-1}},
 int64[1] last2 = {{-2}}, int64[1] all = {{784}}, int64 byte = {{256}}, int64 pair = {{65536}},
 int64 clear = {{{int.from_bytes(CLEAR, "big")}}}, int64 doubtful = {{{int.from_bytes(DOUBTFUL, "big")}}},
 float high = {{0.999}}, float middle = {{0.92}}, float low = {{0.01}}>
{{
    numbers = Cast<to = 7>(image)
    bytes = Reshape(numbers, flat)
    left = Slice(bytes, i0, last, i1)
    right = Slice(bytes, i1, all, i1)
    shifted = Mul(left, byte)
    pairs = Add(shifted, right)
    front = Slice(pairs, i0, last2, i1)
    back = Slice(pairs, i2, all, i1)
    raised = Mul(front, pair)
    words = Add(raised, back)

    is_clear = Equal(words, clear)
    is_doubtful = Equal(words, doubtful)
    lesser = Where(is_doubtful, middle, low)
    scores = Where(is_clear, high, lesser)
    score = ReduceMax<keepdims = 0>(scores, i1)
    classes = Unsqueeze(score, i1)
}}"""
_WINDOW = f"""
<ir_version: 9, opset_import: ["" : 18]>
window (float[n, 3, 224, 78] image, float[n, 224, 8] context)
=> (float[n] score, float[n, 2] classes, float[n, 224] rows)
<int64 first = {{0}}, int64 length = {{{COLUMN["Pkt Len Max"]}}}, int64 size = {{1}}, int64 peer = {{3}},
 int64 port = {{4}}, int64[1] second = {{1}}, float zero = {{0}}, float one = {{1}}>
{{
    values = Gather<axis = 1>(image, first)
    longest = Gather<axis = 2>(values, length)
    is_empty = Less(longest, zero)
    rows = Cast<to = 1>(is_empty)
    score = ReduceMean<keepdims = 0>(rows, second)

    sizes = Gather<axis = 2>(context, size)
    same_peer = Gather<axis = 2>(context, peer)
    same_port = Gather<axis = 2>(context, port)
    side = Gather<axis = 2>(context, first)
    peer_share = Div(same_peer, sizes)
    one_target = Max(peer_share, side)
    port_share = Div(same_port, sizes)
    both = Mul(one_target, port_share)
    flood = ReduceMean(both, second)
    scan = Sub(one, flood)
    classes = Concat<axis = 1>(scan, flood)
}}"""

MODELS = Path(tempfile.mkdtemp(prefix="zeekml-tiny-"))
atexit.register(shutil.rmtree, MODELS)

_SCALER = Scaler(np.zeros(len(NAMES)), np.ones(len(NAMES)), log=False)
for _text, _metadata in (
    (_SESSION, Metadata("session", "tiny-session", 0.9, ("malware",))),
    (_WINDOW, Metadata("window", "tiny-window", 0.6, ("scan", "dos"), _SCALER)),
):
    _model = onnx.parser.parse_model(_text)
    onnx.helper.set_model_props(_model, {KEY: _metadata.to_json()})
    onnx.save(_model, MODELS / f"{_metadata.kind}.onnx")
