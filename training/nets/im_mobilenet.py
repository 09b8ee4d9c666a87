"""IM-MobileNetV3, from "Improving Real-Time Detection of Abnormal Traffic Using MobileNetV3 in a Cloud Environment"."""

import math

from torch import Tensor, nn

from training.nets.mobilenet import HS, RE, SMALL, Bottleneck, SqueezeExcite, Stage, Unit, classifier

COMPONENTS = "ABCDE"
"""A: ECA. B: the 5 x 5 stem. C: the blocks of Table 2. D: the tail. E: ReduceLROnPlateau, which is training's."""

# ``attends`` only matters without component A, and then follows the original network.
TABLE_2 = (
    Stage(3, 16, 16, True, RE, 1),  # from 224 x 224
    Stage(3, 72, 24, False, RE, 2),  # 224
    Stage(3, 88, 24, False, RE, 1),  # 112
    Stage(5, 96, 40, True, HS, 2),  # 112
    Stage(5, 240, 48, True, HS, 2),  # 56
    Stage(5, 120, 48, True, HS, 2),  # 28
    Stage(5, 120, 64, True, HS, 1),  # 14
    Stage(5, 288, 96, True, HS, 2),  # 14
    Stage(5, 576, 96, True, HS, 1),  # 7
)


def eca_kernel(channels: int) -> int:
    """The odd number closest to (log2(channels) + b) / gamma, with b = 1 and gamma = 2."""
    return int((math.log2(channels) + 1) / 2) | 1


class EfficientChannelAttention(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        kernel = eca_kernel(channels)
        self.mix = nn.Conv1d(1, 1, kernel, padding=kernel // 2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.mix(x.mean((2, 3))[:, None]).sigmoid()[:, 0, :, None, None]


class ImMobileNet(nn.Module):
    """Without components it is MobileNetV3-Small. It gives two logits, normal and abnormal."""

    def __init__(self, components: str = COMPONENTS) -> None:
        super().__init__()
        eca, self.dual_tail = "A" in components, "D" in components

        def attended(unit: Unit, channels: int) -> list[nn.Module]:
            return [unit, EfficientChannelAttention(channels)] if eca else [unit]

        layers = attended(Unit(3, 16, 5, 1, HS) if "B" in components else Unit(3, 16, 3, 2, HS), 16)
        channels = 16
        for stage in TABLE_2 if "C" in components else SMALL:
            attention = EfficientChannelAttention if eca else SqueezeExcite if stage.attends else None
            layers.append(Bottleneck(channels, stage, attention))
            channels = stage.out
        layers += attended(Unit(channels, 384, 3, 1, HS), 384) if self.dual_tail else [Unit(channels, 576, 1, 1, HS)]
        self.features = nn.Sequential(*layers)
        self.head = classifier(384, 576, 2, 0.5) if self.dual_tail else classifier(576, 1280, 2, 0.2)

    def forward(self, image: Tensor) -> Tensor:
        x = self.features(image)
        return self.head(x.mean((2, 3)) + x.amax((2, 3)) if self.dual_tail else x.mean((2, 3)))
