"""Small networks to compare with. Each reads a sequence of shape (samples, steps, features)."""

from torch import Tensor, nn


def _convolutions(features: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv1d(features, 32, 25, padding=12), nn.ReLU(), nn.MaxPool1d(3),
        nn.Conv1d(32, 64, 25, padding=12), nn.ReLU(), nn.MaxPool1d(3),
    )  # fmt: skip


class Cnn1d(nn.Module):
    def __init__(self, steps: int, features: int, classes: int) -> None:
        super().__init__()
        head = nn.Flatten(), nn.Linear(64 * (steps // 9), 128), nn.ReLU(), nn.Linear(128, classes)
        self.layers = nn.Sequential(_convolutions(features), *head)

    def forward(self, sequence: Tensor) -> Tensor:
        return self.layers(sequence.transpose(1, 2))


class CnnLstm(nn.Module):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.convolutions = _convolutions(features)
        self.lstm = nn.LSTM(64, 64, batch_first=True, bidirectional=True)
        self.head = nn.Linear(128, classes)

    def forward(self, sequence: Tensor) -> Tensor:
        states, _ = self.lstm(self.convolutions(sequence.transpose(1, 2)).transpose(1, 2))
        return self.head(states.mean(1))


class AttentiveGru(nn.Module):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.gru = nn.GRU(features, 64, batch_first=True, bidirectional=True)
        self.attention = nn.Sequential(nn.Linear(128, 64), nn.Tanh(), nn.Linear(64, 1), nn.Softmax(1))
        self.head = nn.Linear(128, classes)

    def forward(self, sequence: Tensor) -> Tensor:
        states, _ = self.gru(sequence)
        return self.head((self.attention(states) * states).sum(1))
