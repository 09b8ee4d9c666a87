"""Measures a trained model, and sets results side by side."""

import json
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from sklearn import metrics
from sklearn.base import ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from training import loop

Result = dict[str, float]

FORESTS: dict[str, Callable[[], ClassifierMixin]] = {
    "random-forest": lambda: RandomForestClassifier(100, n_jobs=-1, random_state=0),
    "boosted-trees": lambda: HistGradientBoostingClassifier(
        max_iter=60, max_bins=255, max_features=0.3, l2_regularization=1.0, early_stopping=False, random_state=0
    ),
}


def quality(truth: np.ndarray, probabilities: np.ndarray) -> Result:
    """With two classes, the second is the positive one. With more, precision, recall and F1 are macro averages."""
    binary = probabilities.shape[1] == 2
    guess = probabilities[:, 1] > 0.5 if binary else probabilities.argmax(1)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, guess, average="binary" if binary else "macro", zero_division=0
    )
    result = {"accuracy": float((guess == truth).mean()), "precision": precision, "recall": recall, "F1": f1}
    return result | ({"AUC": metrics.roc_auc_score(truth, probabilities[:, 1])} if binary else {})


def microseconds_per_sample(run: Callable[[], object], samples: int) -> float:
    """The best of five runs on one thread."""
    times = []
    with threadpool_limits(1):
        for _ in range(5):
            began = time.perf_counter()
            run()
            times.append(time.perf_counter() - began)
    return min(times) / samples * 1e6


@torch.no_grad()
def cost(net: nn.Module, samples: np.ndarray) -> Result:
    net, batch, total = net.cpu().eval(), torch.as_tensor(samples), 0

    def count(module: nn.Module, given: tuple[Tensor, ...], out: Tensor) -> None:
        nonlocal total
        if isinstance(module, nn.RNNBase):
            total += given[0].shape[1] * sum(weight.numel() for weight in module.parameters() if weight.dim() == 2)
        elif isinstance(module, nn.Conv1d | nn.Conv2d | nn.Linear):
            total += out.numel() * module.weight[0].numel()

    hooks = [module.register_forward_hook(count) for module in net.modules()]
    net(batch[:1])
    for hook in hooks:
        hook.remove()
    return {
        "parameters (M)": sum(parameter.numel() for parameter in net.parameters()) / 1e6,
        "multiply-adds (M)": total / 1e6,
        "time (us)": microseconds_per_sample(lambda: net(batch), len(batch)),
    }


def forest(name: str, train: np.ndarray, labels: np.ndarray, test: np.ndarray, truth: np.ndarray) -> Result:
    model = FORESTS[name]().fit(train, labels)
    result = quality(truth, model.predict_proba(test))
    if name == "random-forest":
        model.set_params(n_jobs=1)
    return result | {"time (us)": microseconds_per_sample(lambda: model.predict_proba(test[:256]), len(test[:256]))}


def run_all(entries: dict[str, Callable[[], Result]], only: list[str] | None, out: Path, key: str) -> None:
    """Run what ``out`` has no result for yet, then print a table. ``key`` is a digest of the data and the code."""
    out.mkdir(parents=True, exist_ok=True)
    files = {name: out / f"{name}-{key}.json" for name in entries}
    if unknown := set(only or ()) - entries.keys():
        raise SystemExit(f"no model named {', '.join(unknown)}; there are {', '.join(entries)}")
    for name in [name for name in only or entries if not files[name].exists()]:
        result = entries[name]()
        if loop.is_leader():
            files[name].write_text(json.dumps(result))
    if loop.is_leader():
        results = {name: json.loads(file.read_text()) for name, file in files.items() if file.exists()}
        columns = list(dict.fromkeys(column for result in results.values() for column in result))
        lines = [["model", *columns], ["---"] * (len(columns) + 1)]
        lines += [
            [name, *(f"{result[c]:.4g}" if c in result else "" for c in columns)] for name, result in results.items()
        ]
        table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
        (out / "table.md").write_text(table)
        print(table)
