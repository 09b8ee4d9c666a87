"""The window paper: IM-MobileNetV3, its ablation, and the baselines."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from training import loop
from training.export import export
from training.nets.baselines import AttentiveGru, Cnn1d, CnnLstm
from training.nets.im_mobilenet import COMPONENTS, ImMobileNet
from training.papers import results
from training.papers.results import Result
from training.papers.transfer import imagenet_weights, transfer
from training.papers.window_sets import WindowSets
from zeekml.features.flow import NAMES
from zeekml.features.images import WINDOW_SIZE, Scaler, window_images
from zeekml.scoring.metadata import Metadata

FOREST_WINDOWS = 6000


class _Score(nn.Module):
    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, image: Tensor) -> tuple[Tensor]:
        return (_probabilities(self.net, {"x": image})[:, 1],)


def _uses_sigmoid(net: nn.Module) -> bool:
    return getattr(getattr(net, "module", net), "dual_tail", False)


def _probabilities(net: nn.Module, batch: loop.Tensors) -> Tensor:
    logits = net(batch["x"])
    return logits.sigmoid() if _uses_sigmoid(net) else logits.softmax(1)


def _loss(net: nn.Module, batch: loop.Tensors) -> Tensor:
    targets = functional.one_hot(batch["y"].long(), 2).float()
    criterion = functional.binary_cross_entropy_with_logits if _uses_sigmoid(net) else functional.cross_entropy
    return criterion(net(batch["x"]), targets)


@dataclass(frozen=True)
class Experiment:
    sets: WindowSets
    plan: loop.Plan
    out: Path
    test_windows: int
    log_scale: bool
    noise: float
    imagenet: Path | None
    pretrained: bool
    trained_on: tuple[str, ...]
    key: str
    """A digest of the data and the code."""

    def entries(self, components: list[str]) -> dict[str, Callable[[], Result]]:
        features = len(self._scaler.low)
        baselines: dict[str, Callable[[], nn.Module]] = {
            "1d-cnn": lambda: Cnn1d(WINDOW_SIZE, features, 2),
            "cnn-lstm": lambda: CnnLstm(features, 2),
            "gru-attention": lambda: AttentiveGru(features, 2),
        }
        return {
            **{part or "mobilenetv3-small": partial(self._mobilenet, part) for part in components},
            **{name: partial(self._baseline, name, make) for name, make in baselines.items()},
            **{name: partial(self._forest, name) for name in results.FORESTS},
        }

    @cached_property
    def _scaler(self) -> Scaler:
        return Scaler.fit(self.sets.train(np.random.default_rng(0), 1000)[0], self.log_scale)

    def _images(self, windows: np.ndarray) -> np.ndarray:
        return window_images(self._scaler(windows))

    def _mobilenet(self, components: str) -> Result:
        name = components or "mobilenetv3-small"
        torch.manual_seed(self.plan.seed)
        net = ImMobileNet(components)
        plan = replace(self.plan, schedule="plateau" if "E" in components else "constant")
        filled = transfer(net, imagenet_weights(self.imagenet)) if self.pretrained else []
        if filled:
            for parameter in filled:
                parameter.requires_grad = False
            self._fit(net, f"{name}-frozen", self._images, replace(plan, epochs=1, seed=plan.seed + 1))
            net.requires_grad_(True)
        self._fit(net, name, self._images, plan)
        result = self._measure(net, self._images)
        result["from ImageNet"] = sum(parameter.numel() for parameter in filled) / 1e6 / result["parameters (M)"]
        if components == COMPONENTS and len(self._scaler.low) == len(NAMES) and loop.is_leader():
            samples = {"image": self._images(self.sets.train(np.random.default_rng(0), 6)[0])}
            metadata = Metadata("window", "im-mobilenetv3-1", 0.5, scaler=self._scaler, trained_on=self.trained_on)
            export(_Score(net), samples, ("score",), metadata, self.out / "window.onnx")
        return result

    def _baseline(self, name: str, make: Callable[[], nn.Module]) -> Result:
        torch.manual_seed(self.plan.seed)
        net = make()
        self._fit(net, name, self._scaler, self.plan)
        return self._measure(net, self._scaler)

    def _forest(self, name: str) -> Result:
        """Trees get each feature's mean, deviation, minimum and maximum over the window."""
        data = []
        for draw, count in ((self.sets.train, FOREST_WINDOWS), (self.sets.test, self.test_windows)):
            windows, abnormal = draw(np.random.default_rng(2), count)
            scaled = self._scaler(windows)
            data += [np.hstack([scaled.mean(1), scaled.std(1), scaled.min(1), scaled.max(1)]), abnormal]
        return results.forest(name, *data)

    def _fit(self, net: nn.Module, name: str, view: Callable[[np.ndarray], np.ndarray], plan: loop.Plan) -> None:
        def draw(rng: np.random.Generator, size: int) -> loop.Arrays:
            windows, abnormal = self.sets.train(rng, size)
            x = view(windows)
            return {"x": x + self.noise * rng.standard_normal(x.shape, np.float32) if self.noise else x, "y": abnormal}

        held, truth = self.sets.validation(np.random.default_rng(1), self.test_windows // 8)

        def validation_loss(net: nn.Module) -> float:
            score = self._predict(net, view, held)[:, 1]
            return float(-np.log(np.where(truth, score, 1 - score) + 1e-4).mean())

        loop.fit(net, draw, _loss, plan, name, loop.Checkpoint(self.out / f"{name}.pt", self.key), validation_loss)

    def _predict(self, net: nn.Module, view: Callable[[np.ndarray], np.ndarray], windows: np.ndarray) -> np.ndarray:
        return loop.predict(net, _probabilities, lambda rows: {"x": view(windows[rows])}, len(windows), 32)

    def _measure(self, net: nn.Module, view: Callable[[np.ndarray], np.ndarray]) -> Result:
        held, truth = self.sets.validation(np.random.default_rng(1), self.test_windows // 2)
        validation = results.quality(truth, self._predict(net, view, held))["accuracy"]
        windows, abnormal = self.sets.test(np.random.default_rng(2), self.test_windows)
        quality = results.quality(abnormal, self._predict(net, view, windows))
        return quality | {"validation accuracy": validation} | results.cost(net, view(windows[:2]))
