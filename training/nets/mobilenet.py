"""The parts of MobileNetV3-Small (Howard et al., 2019) that both papers build on."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor, nn

Activation = type[nn.Module]
RE, HS = nn.ReLU, nn.Hardswish


class Stage(NamedTuple):
    kernel: int
    expanded: int
    out: int
    attends: bool
    activation: Activation
    stride: int


SMALL = (
    Stage(3, 16, 16, True, RE, 2),  # from 112 x 112, for an image of 224
    Stage(3, 72, 24, False, RE, 2),  # 56
    Stage(3, 88, 24, False, RE, 1),  # 28
    Stage(5, 96, 40, True, HS, 2),  # 28
    Stage(5, 240, 40, True, HS, 1),  # 14
    Stage(5, 240, 40, True, HS, 1),  # 14
    Stage(5, 120, 48, True, HS, 1),  # 14
    Stage(5, 144, 48, True, HS, 1),  # 14
    Stage(5, 288, 96, True, HS, 2),  # 14
    Stage(5, 576, 96, True, HS, 1),  # 7
    Stage(5, 576, 96, True, HS, 1),  # 7
)


def divisible(channels: float) -> int:
    """The nearest multiple of 8 that loses at most a tenth."""
    rounded = max(8, int(channels + 4) // 8 * 8)
    return rounded + 8 * (rounded < 0.9 * channels)


class Unit(nn.Sequential):
    """Convolution, batch normalisation and, unless it is linear, an activation."""

    def __init__(
        self,
        given: int,
        out: int,
        kernel: int | tuple[int, int] = 1,
        stride: int = 1,
        activation: Activation = nn.Identity,
        depthwise: bool = False,
    ) -> None:
        height, width = (kernel, kernel) if isinstance(kernel, int) else kernel
        padding, groups = (height // 2, width // 2), given if depthwise else 1
        super().__init__(
            nn.Conv2d(given, out, kernel, stride, padding, groups=groups, bias=False), nn.BatchNorm2d(out), activation()
        )


class SqueezeExcite(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        squeezed = divisible(channels / 4)
        self.gate = nn.Sequential(
            nn.Conv2d(channels, squeezed, 1), RE(), nn.Conv2d(squeezed, channels, 1), nn.Hardsigmoid()
        )

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gate(x.mean((2, 3), keepdim=True))


class Bottleneck(nn.Module):
    def __init__(self, given: int, stage: Stage, attention: Callable[[int], nn.Module] | None) -> None:
        super().__init__()
        wide = stage.expanded
        self.residual = stage.stride == 1 and given == stage.out
        self.layers = nn.Sequential(
            Unit(given, wide, activation=stage.activation) if wide != given else nn.Identity(),
            Unit(wide, wide, stage.kernel, stage.stride, stage.activation, depthwise=True),
            attention(wide) if attention else nn.Identity(),
            Unit(wide, stage.out),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x) if self.residual else self.layers(x)


def classifier(given: int, hidden: int, classes: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(nn.Linear(given, hidden), HS(), nn.Dropout(dropout), nn.Linear(hidden, classes))
