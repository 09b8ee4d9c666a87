"""Writes a network as a zeekml model file, once ONNX Runtime is seen to agree with PyTorch."""

import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

from training.loop import Arrays
from zeekml.errors import ModelError
from zeekml.scoring.metadata import KEY, Metadata
from zeekml.scoring.models import Model, runtime

TOLERANCE = 2e-3


def export(network: nn.Module, samples: Arrays, outputs: tuple[str, ...], metadata: Metadata, path: Path) -> None:
    """``network`` takes the ``samples`` in their order, and returns probabilities for ``outputs``."""
    network = network.cpu().eval()
    tensors = tuple(torch.as_tensor(array) for array in samples.values())
    axes = {name: {0: "n"} for name in (*samples, *outputs)}
    file = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but keeps parameter names and leaves source paths out of the file.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network, tuple(tensor[:2] for tensor in tensors), file, input_names=list(samples),  # type: ignore[arg-type]
            output_names=list(outputs), dynamic_axes=axes, opset_version=18, dynamo=False, do_constant_folding=False,
        )  # fmt: skip
    session = runtime(file.getvalue())
    with torch.no_grad():
        expected = network(*tensors)
    found = session.run(list(outputs), {given.name: samples[given.name] for given in session.get_inputs()})
    for name, ours, theirs in zip(outputs, expected, found, strict=True):
        if (gap := np.abs(ours.numpy() - theirs).max()) > TOLERANCE or np.isnan(gap):
            raise ModelError(f"ONNX Runtime and PyTorch differ by {gap:.4f} on '{name}'; {path} was not written")
    write_model(onnx.load_from_string(file.getvalue()), metadata, path)


def write_model(model: onnx.ModelProto, metadata: Metadata, path: Path) -> None:
    """The file appears whole, and only if the worker would accept it."""
    onnx.helper.set_model_props(model, {KEY: metadata.to_json()})
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_suffix(".part")
    part.write_bytes(model.SerializeToString())
    try:
        Model(part, metadata.kind)
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)
