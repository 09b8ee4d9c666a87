"""The default window network.

It reads the image's 78 own columns and skips their mirror images. Each flow is embedded alone, the
embeddings are pooled, and each flow is then judged in the light of the pool. So it can point to an
attack that is a tenth of a window, at a two-hundredth of IM-MobileNetV3's multiply-adds.
"""

import torch
from torch import Tensor, nn

from zeekml.features.flow import NAMES
from zeekml.features.windows import CONTEXT_FIELDS

WIDTH = 32


class FlowSetNet(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.channels = nn.Parameter(
            torch.randn(3, len(NAMES), WIDTH) * torch.tensor([0.05, 0.01, 0.01])[:, None, None]
        )
        self.context = nn.Linear(len(CONTEXT_FIELDS), WIDTH)
        self.embed = nn.Sequential(nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU())
        self.pool = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))
        self.relate = nn.Linear(WIDTH, WIDTH, bias=False)
        self.per_flow = nn.Linear(WIDTH, 1)
        self.head = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1 + classes))

    def forward(self, image: Tensor, context: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits of the window, of its classes, and of each flow."""
        scale = context.new_tensor([1e-4 if name == "gap" else 1.0 for name in CONTEXT_FIELDS])
        flows = self.embed((image @ self.channels).sum(1) + self.context(torch.log1p(context / scale) / 2 - 1))
        pooled = self.pool(torch.cat([flows.mean(1), flows.amax(1)], 1))
        related = torch.relu(self.relate(flows) + pooled[:, None])
        rows = self.per_flow(related)
        suspects = (rows.sigmoid().transpose(1, 2) @ related)[:, 0] / 32
        out = self.head(torch.cat([related.mean(1), torch.log1p(suspects)], 1))
        return out[:, 0], out[:, 1:], rows[:, :, 0]


class Probabilities(nn.Module):
    """The outputs of a model file."""

    def __init__(self, net: FlowSetNet) -> None:
        super().__init__()
        self.net = net

    def forward(self, image: Tensor, context: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        score, classes, rows = self.net(image, context)
        return score.sigmoid(), classes.softmax(1), rows.sigmoid()
