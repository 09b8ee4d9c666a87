"""Reads a flagged window: which flows are abnormal, who is behind them, and how to say so."""

from dataclasses import dataclass

import numpy as np

from zeekml.features.flow import COLUMN
from zeekml.features.windows import SOURCE, TARGET
from zeekml.sensors.batch import ICMP, ICMP6, SECOND

DOMINANT = 0.8
"""A host with this share of the abnormal flows is their one source, or their one target."""
FLOOD = "dos"


@dataclass(frozen=True)
class Finding:
    label: str
    rows: np.ndarray
    """The abnormal flows."""
    source: str | None
    target: str | None
    sources: int
    answered: bool
    """The target answered most of them."""

    @classmethod
    def of(cls, label: str, rows: np.ndarray) -> "Finding":
        sources = len(np.unique(rows["identities"][:, SOURCE]))
        answered = bool((rows["flow"][:, COLUMN["Tot Bwd Pkts"]] > 0).mean() > 0.5)
        return cls(label, rows, _dominant(rows, SOURCE), _dominant(rows, TARGET), sources, answered)

    def reason(self) -> str:
        """For example: 224 connections to 224 ports on one host in 0.4 s, none answered."""
        rows, flow = self.rows, self.rows["flow"]
        targets = len(np.unique(rows["identities"][:, TARGET]))
        ports = np.unique(rows["ports"][:, TARGET])
        where = "one host" if targets == 1 else f"{targets} hosts"
        if not np.isin(flow[:, COLUMN["Protocol"]], (ICMP, ICMP6)).all():
            where = f"{f'port {ports[0]}' if len(ports) == 1 else f'{len(ports)} ports'} on {where}"
        origin = f" from {self.sources} hosts" if self.sources > 1 else ""
        seconds = np.ptp(rows["start"]) / SECOND

        silent = flow[:, COLUMN["Tot Bwd Pkts"]] == 0
        refused = ~silent & (flow[:, COLUMN["RST Flag Cnt"]] > 0) & (flow[:, COLUMN["TotLen Bwd Pkts"]] == 0)
        if silent.all():
            outcome = "none answered"
        elif refused.all():
            outcome = "all reset"
        else:
            counts = {"unanswered": silent.sum(), "reset": refused.sum()}
            outcome = " and ".join(f"{count} {what}" for what, count in counts.items() if count) or "all answered"
        took = f"{seconds:,.0f}" if seconds >= 10 else f"{seconds:.2f}"
        return f"{len(rows)} connections{origin} to {where} in {took} s, {outcome}"


def _dominant(rows: np.ndarray, side: int) -> str | None:
    _, first, counts = np.unique(rows["identities"][:, side], return_index=True, return_counts=True)
    if counts.max() < DOMINANT * len(rows):
        return None
    return rows["hosts"][first[counts.argmax()], side].decode()
