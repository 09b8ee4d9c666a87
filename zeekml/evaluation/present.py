"""An evaluation as text and as plots."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from zeekml.evaluation.connections import Scored


def _number(value: float | dict[str, float] | None, digits: int = 3) -> str:
    if isinstance(value, dict):
        return f"{value['value']:.{digits}f} ({value['low']:.{digits}f} to {value['high']:.{digits}f})"
    return "-" if value is None else f"{value:.{digits}f}"


def text(evaluation: dict[str, Any]) -> Iterator[str]:
    plain = ("accuracy", "precision", "recall", "f1", "auc")
    slices = evaluation["connections"]
    rows = [
        ["connections", "benign", "attacks", *plain, *(f"recall at {rate} FP" for rate in slices["all"]["recall_at"])]
    ]
    for name, figures in slices.items():
        numbers = [_number(figures[key]) for key in plain] + [
            _number(value, 2) for value in figures["recall_at"].values()
        ]
        rows.append([name, f"{figures['benign']:,}", f"{figures['attacks']:,}", *numbers])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()

    notices = evaluation["notices"]
    yield ""
    yield (
        f"false notices: {notices['false_notices']:,} ({notices['false_window_notices']:,} from windows) in "
        f"{notices['benign_connections']:,} benign connections and {notices['benign_days']:.2f} days"
    )
    yield f"  per 10,000 connections: {_number(notices['false_per_10000'], 1)}"
    yield f"  per day: {_number(notices['false_per_day'], 1)}"
    for name, counts in notices["attack_captures"].items():
        yield (
            f"captures noticed, {name}: {counts['noticed']} of {counts['captures']} ("
            f"{counts['noticed'] / counts['captures']:.0%})"
        )
    if (large := notices["large_scans_and_floods"])["captures"]:
        in_time = large["captures"] - len(large["late_or_missed"])
        yield f"large scans and floods reported in time with the right host: {in_time} of {large['captures']}"


def plots(slices: dict[str, Scored], folder: Path) -> None:
    """Curves are drawn for the slices that have both benign connections and attacks."""
    from matplotlib.figure import Figure
    from sklearn import metrics

    roc, precision_recall, confusion = figures = [Figure((5.5, 4.5), layout="constrained") for _ in range(3)]
    roc_axes = roc.add_subplot(xscale="log", xlim=(1e-4, 1), ylim=(0, 1), xlabel="false-positive rate", ylabel="recall")
    precision_axes = precision_recall.add_subplot(xlim=(0, 1), ylim=(0, 1.02), xlabel="recall", ylabel="precision")
    for name, scored in slices.items():
        if scored.attack.any() and not scored.attack.all():
            label = name.replace("$", r"\$")
            roc_axes.plot(*metrics.roc_curve(scored.attack, scored.score)[:2], label=label)
            precision_axes.plot(
                *metrics.precision_recall_curve(scored.attack, scored.score, drop_intermediate=True)[1::-1], label=label
            )
            roc_axes.legend()
            precision_axes.legend()
    if len((everything := slices["all"]).score):
        matrix = metrics.confusion_matrix(everything.attack, everything.flagged, labels=[False, True])
        display = metrics.ConfusionMatrixDisplay(matrix, display_labels=["benign", "attack"])
        display.plot(ax=confusion.add_subplot(), colorbar=False, cmap="Blues", values_format=",d")
    for figure, name in zip(figures, ("roc", "precision-recall", "confusion"), strict=True):
        figure.savefig(folder / f"{name}.png", dpi=110)
