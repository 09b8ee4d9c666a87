"""The session paper: its network, its ablation, and the baselines."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from training import loop
from training.export import export
from training.nets.baselines import AttentiveGru, Cnn1d, CnnLstm
from training.nets.ca_mobilenet import CaMobileNet
from training.papers import results
from training.papers.augment import looks_random, scrambled
from training.papers.results import Result
from zeekml.evaluation.labels import BENIGN
from zeekml.features.images import SESSION_SIDE
from zeekml.scoring.metadata import Metadata
from zeekml.sensors.batch import SESSION_BYTES

FULL = "attention+multi-scale"
FOREST_SAMPLES = 40_000


class _AsSequence(nn.Module):
    """Hands a baseline the image as steps of ``features`` bytes."""

    def __init__(self, net: nn.Module, features: int) -> None:
        super().__init__()
        self.net, self.features = net, features

    def forward(self, image: Tensor) -> Tensor:
        return self.net(image.reshape(len(image), -1, self.features).float() / 255)


class _Score(nn.Module):
    """Everything but the benign class counts as malicious."""

    def __init__(self, net: nn.Module, attacks: list[int]) -> None:
        super().__init__()
        self.net, self.attacks = net, attacks

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.net(image)
        return logits.softmax(1)[:, self.attacks].sum(1).clamp(max=1), logits[:, self.attacks].softmax(1)


@dataclass(frozen=True)
class Experiment:
    classes: list[str]
    train: tuple[np.ndarray, np.ndarray]
    test: tuple[np.ndarray, np.ndarray]
    """Images, and the numbers of their classes."""
    plan: loop.Plan
    out: Path
    width: float
    resolution: float
    embedding: bool
    scramble: bool
    trained_on: tuple[str, ...]
    key: str
    """A digest of the data and the code."""

    def entries(self) -> dict[str, Callable[[], Result]]:
        classes = len(self.classes)
        mobile = partial(CaMobileNet, classes, width=self.width, resolution=self.resolution, embedding=self.embedding)
        nets: dict[str, Callable[[], nn.Module]] = {
            "mobilenetv3-small": partial(mobile, False, False),
            "attention": partial(mobile, True, False),
            "multi-scale": partial(mobile, False, True),
            FULL: mobile,
            "1d-cnn": lambda: _AsSequence(Cnn1d(SESSION_BYTES, 1, classes), 1),
            "cnn-lstm": lambda: _AsSequence(CnnLstm(1, classes), 1),
            "gru-attention": lambda: _AsSequence(AttentiveGru(SESSION_SIDE, classes), SESSION_SIDE),
        }
        return {
            **{name: partial(self._network, name, make) for name, make in nets.items()},
            **{name: partial(self._forest, name) for name in results.FORESTS},
        }

    def _network(self, name: str, make: Callable[[], nn.Module]) -> Result:
        torch.manual_seed(self.plan.seed)
        net, (images, labels), (test, truth) = make(), self.train, self.test

        scramble = looks_random(images) & self.scramble

        def draw(rng: np.random.Generator, size: int) -> loop.Arrays:
            rows = rng.integers(len(labels), size=size)
            return {"x": scrambled(images[rows], scramble[rows], rng), "y": labels[rows]}

        loop.fit(
            net,
            draw,
            lambda net, batch: functional.cross_entropy(net(batch["x"]), batch["y"]),
            self.plan,
            name,
            loop.Checkpoint(self.out / f"{name}.pt", self.key),
        )
        probabilities = loop.predict(
            net, lambda net, batch: net(batch["x"]).softmax(1), lambda rows: {"x": test[rows]}, len(test)
        )
        wrong, ciphertext = probabilities.argmax(1) != truth, looks_random(test)
        result = results.quality(truth, probabilities) | results.cost(net, test[:64])
        result["errors on ciphertext"] = float((wrong & ciphertext).sum() / max(wrong.sum(), 1))
        result["accuracy on the rest"] = float(1 - (wrong & ~ciphertext).sum() / max((~ciphertext).sum(), 1))
        if name == FULL and BENIGN in self.classes and loop.is_leader():
            self._export(net, 1 - probabilities[truth == self.classes.index(BENIGN), self.classes.index(BENIGN)])
        return result

    def _export(self, net: nn.Module, benign_scores: np.ndarray) -> None:
        """The threshold lets a thousandth of the held-out benign sessions through."""
        attacks = [number for number, name in enumerate(self.classes) if name != BENIGN]
        threshold = round(float(np.quantile(benign_scores, 0.999).clip(0.5, 0.9999)), 6)
        metadata = Metadata(
            "session",
            "ca-mobilenetv3-1",
            threshold,
            tuple(self.classes[number] for number in attacks),
            None,
            self.trained_on,
        )
        export(
            _Score(net, attacks),
            {"image": self.test[0][:32]},
            ("score", "classes"),
            metadata,
            self.out / "session.onnx",
        )

    def _forest(self, name: str) -> Result:
        (images, labels), (test, truth) = self.train, self.test
        rows = np.random.default_rng(0).permutation(len(labels))[:FOREST_SAMPLES]
        return results.forest(
            name, images[rows].reshape(len(rows), -1), labels[rows], test.reshape(len(test), -1), truth
        )
