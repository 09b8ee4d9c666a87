"""The session paper's network: a narrow MobileNetV3-Small with coordinate attention and multi-scale blocks."""

import torch
from torch import Tensor, nn

from training.nets.mobilenet import HS, SMALL, Bottleneck, SqueezeExcite, Stage, Unit, classifier, divisible
from zeekml.features.images import SESSION_SIDE

COLOURS = 8


class CoordinateAttention(nn.Module):
    """Hou et al., 2021: one gate per row and one per column."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        squeezed = divisible(channels / 4)
        self.shared = Unit(channels, squeezed, activation=HS)
        self.rows, self.columns = nn.Conv2d(squeezed, channels, 1), nn.Conv2d(squeezed, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        both = self.shared(torch.cat([x.mean(3, keepdim=True), x.mean(2, keepdim=True).transpose(2, 3)], 2))
        rows, columns = both.chunk(2, 2)
        return x * self.rows(rows).sigmoid() * self.columns(columns).sigmoid().transpose(2, 3)


class _Factorised(nn.Module):
    """A 1 x 3 and a 3 x 1 depthwise convolution side by side, in place of a 3 x 3."""

    def __init__(self, channels: int, stride: int, stage: Stage) -> None:
        super().__init__()
        self.both = nn.ModuleList(
            Unit(channels, channels, kernel, stride, stage.activation, True) for kernel in ((1, 3), (3, 1))
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([half(x) for half in self.both], 1)


class MultiScale(nn.Module):
    """Four branches at stride 2, which see 1, 3, 3 and 5 pixels across."""

    def __init__(self, given: int, stage: Stage) -> None:
        super().__init__()
        width, activation = divisible(stage.expanded / 2), stage.activation
        self.branches = nn.ModuleList(
            [
                Unit(given, width, 1, 2, activation),
                nn.Sequential(nn.MaxPool2d(3, 2, 1), Unit(given, width, activation=activation)),
                nn.Sequential(Unit(given, width, activation=activation), _Factorised(width, 2, stage)),
                nn.Sequential(
                    Unit(given, width, activation=activation),
                    Unit(width, width, 3, 1, activation, True),
                    _Factorised(width, 2, stage),
                ),
            ]
        )
        self.project = Unit(6 * width, stage.out)

    def forward(self, x: Tensor) -> Tensor:
        return self.project(torch.cat([branch(x) for branch in self.branches], 1))


class CaMobileNet(nn.Module):
    """Takes 28 x 28 bytes. With attention and multi-scale blocks off it is plain MobileNetV3-Small.

    ``embedding`` is not in the paper: it gives each byte value a learnt colour in place of its grey.
    """

    def __init__(
        self,
        classes: int,
        attention: bool = True,
        multi_scale: bool = True,
        width: float = 0.25,
        resolution: float = 4 / 7,
        embedding: bool = False,
    ) -> None:
        super().__init__()
        side = round(224 * resolution)
        self.source: Tensor
        self.register_buffer("source", torch.arange(side) * SESSION_SIDE // side, persistent=False)
        self.colours = nn.Embedding(256, COLOURS) if embedding else None
        channels = divisible(16 * width)
        layers: list[nn.Module] = [Unit(COLOURS if embedding else 1, channels, 3, 2, HS)]
        for full in SMALL:
            stage = full._replace(expanded=divisible(full.expanded * width), out=divisible(full.out * width))
            if multi_scale and stage.stride == 2:
                layers.append(MultiScale(channels, stage))
            elif attention and stage.stride == 1:
                layers.append(Bottleneck(channels, stage, CoordinateAttention))
            else:
                layers.append(Bottleneck(channels, stage, SqueezeExcite if stage.attends else None))
            channels = stage.out
        self.features = nn.Sequential(*layers, Unit(channels, divisible(576 * width), activation=HS))
        self.head = classifier(divisible(576 * width), 1024, classes, 0.2)

    def forward(self, image: Tensor) -> Tensor:
        pixels = self.colours(image.long()) if self.colours else image[..., None].float() / 128 - 1
        enlarged = pixels[:, self.source][:, :, self.source].permute(0, 3, 1, 2)
        return self.head(self.features(enlarged).mean((2, 3)))
