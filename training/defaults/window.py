"""Trains the default window model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from training import loop
from training.defaults.window_data import Composer
from training.export import export
from training.nets.flow_set import FlowSetNet, Probabilities
from zeekml.errors import ModelError
from zeekml.evaluation.labels import BENIGN, VOLUME_ATTACKS
from zeekml.features.flow import COLUMN, NAMES
from zeekml.features.images import Scaler, window_images
from zeekml.features.windows import Stacked
from zeekml.scoring.metadata import Metadata

PLAN = loop.Plan(epochs=8, steps=400, batch_size=48, learning_rate=4e-3, weight_decay=0.02)
NAME = "window-set-2"
THRESHOLD = 0.95

# These tell operating systems and tools apart better than attacks from ordinary traffic.
_FINGERPRINTS = [COLUMN[name] for name in ("Init Fwd Win Byts", "Init Bwd Win Byts", "Fwd Seg Size Min")]


def fit_scaler(composer: Composer) -> Scaler:
    scaler = Scaler.fit(composer.draw(np.random.default_rng(0), 1000).windows.flow, log=True)
    high = scaler.high.copy()
    high[_FINGERPRINTS] = scaler.low[_FINGERPRINTS]
    return replace(scaler, high=high)


def inputs(windows: Stacked, scaler: Scaler) -> dict[str, np.ndarray]:
    return {"image": window_images(scaler(windows.flow), len(NAMES)), "context": windows.context}


def train(
    composer: Composer,
    scaler: Scaler,
    plan: loop.Plan,
    checkpoint: loop.Checkpoint | None = None,
    net: FlowSetNet | None = None,
) -> FlowSetNet:
    def draw(rng: np.random.Generator, size: int) -> loop.Arrays:
        composed = composer.draw(rng, size)
        kinds = [VOLUME_ATTACKS.index(category) if category != BENIGN else -1 for category in composed.category]
        return inputs(composed.windows, scaler) | {
            "kind": np.array(kinds),
            "abnormal": composed.abnormal.astype(np.float32),
        }

    torch.manual_seed(plan.seed)
    net = net or FlowSetNet(len(VOLUME_ATTACKS))
    loop.fit(net, draw, _loss, plan, "window model", checkpoint)
    return net


def _loss(net: nn.Module, batch: loop.Tensors) -> Tensor:
    score, classes, rows = net(batch["image"], batch["context"])
    attack = (batch["kind"] >= 0).float()
    # A false notice costs more than one missed window: an attack has many. Smoothing keeps scores off 1.
    return (
        functional.binary_cross_entropy_with_logits(score, 0.001 + 0.998 * attack, 3 - 2 * attack)
        + functional.binary_cross_entropy_with_logits(rows, batch["abnormal"])
        + 0.3 * functional.cross_entropy(classes, batch["kind"], ignore_index=-1)
    )


def scores(net: FlowSetNet, windows: Stacked, scaler: Scaler) -> np.ndarray:
    def take(rows: slice) -> loop.Arrays:
        return inputs(Stacked(windows.flow[rows], windows.context[rows]), scaler)

    return loop.predict(net, lambda net, batch: net(**batch)[0].sigmoid(), take, len(windows.flow))


def save(net: FlowSetNet, composer: Composer, metadata: Metadata, path: Path) -> None:
    assert metadata.scaler
    samples = inputs(composer.draw(np.random.default_rng(0), 16).windows, metadata.scaler)
    export(Probabilities(net), samples, ("score", "classes", "rows"), replace(metadata, classes=VOLUME_ATTACKS), path)


def load(path: Path) -> FlowSetNet:
    """The network inside a model file. Export keeps the names of its parameters."""
    net = FlowSetNet(len(VOLUME_ATTACKS))
    stored = {tensor.name.removeprefix("net."): tensor for tensor in onnx.load(path).graph.initializer}
    if net.state_dict().keys() - stored.keys():
        raise ModelError(f"{path} is not of the default models' kind, so it cannot be fine-tuned")
    net.load_state_dict({name: torch.tensor(onnx.numpy_helper.to_array(stored[name])) for name in net.state_dict()})
    return net
