"""Replays one labelled capture, and keeps what the figures are worked out from."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from zeekml.evaluation.flow_labels import key_of, read_flow_labels
from zeekml.evaluation.labels import BENIGN, LabelledCapture
from zeekml.features.extract import Features
from zeekml.pipeline import Step
from zeekml.replay.engines import replay
from zeekml.sensors.batch import FIRST_EXPORT, SECOND, UDP
from zeekml.sensors.capture.files import Capture
from zeekml.settings import Sources, load_once
from zeekml.verdicts import Incident

DAY = 86_400 * SECOND
LONGEST_PAUSE = 3600 * SECOND
"""A longer time without a new connection is a break in the capture, and counts as this long."""

flow_labels = cache(read_flow_labels)


def observed_days(starts: np.ndarray) -> float:
    return float(np.minimum(np.diff(np.sort(starts)), LONGEST_PAUSE).sum() / DAY)


@dataclass
class Observed:
    capture: LabelledCapture
    scores: np.ndarray = field(init=False)
    """One per connection with payload, as are the next three."""
    flagged: np.ndarray = field(init=False)
    encrypted: np.ndarray = field(init=False)
    categories: np.ndarray = field(init=False)
    """Empty where a connection has no label of its own."""
    starts: np.ndarray = field(init=False)
    """Of all connections."""
    benign: int = 0
    attack_hosts: set[str] = field(default_factory=set)
    """With a table of flows: the hosts at either end of its attacks."""
    sources: Counter[str] = field(default_factory=Counter)
    targets: Counter[str] = field(default_factory=Counter)
    incidents: list[Incident] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def observe(capture: LabelledCapture, engine: str, sources: Sources, table: Path | None) -> Observed:
    result = Observed(capture)
    parts = []

    def take(step: Step) -> None:
        features, batch = step.features, step.features.batch
        hosts = np.array(batch.hosts, object).reshape(-1, 2)
        categories = np.full(len(batch), capture.category if capture.pure or capture.category == BENIGN else "")
        if table:
            labels = flow_labels(table)[0]
            keys = map(key_of, hosts.tolist(), batch.ports.tolist())
            categories = np.array([labels.get(key, "") for key in keys], str)
            result.attack_hosts.update(hosts[~np.isin(categories, (BENIGN, ""))].ravel())
        first = batch.duties & FIRST_EXPORT > 0
        result.benign += int((categories[first] == BENIGN).sum())
        source, target = np.where(features.swapped[:, None], hosts[:, ::-1], hosts)[first].T
        result.sources.update(source)
        result.targets.update(target)
        marked = {verdict.uid for verdict in step.verdicts.connections if verdict.flagged}
        flagged = np.array([batch.uids[row] in marked for row in step.scored.tolist()], bool)
        columns = step.session_scores.score, flagged, _encrypted(features)[step.scored], categories[step.scored]
        parts.append((*columns, batch.starts[first]))

    outcome = replay(Capture(capture.path), engine, load_once(sources), observe=take)
    result.scores, result.flagged, result.encrypted, result.categories, result.starts = map(
        np.concatenate, zip(*parts, strict=True)
    )
    result.incidents, result.warnings = outcome.incidents, outcome.warnings
    return result


def _encrypted(features: Features) -> np.ndarray:
    """TLS, DTLS, SSH and QUIC."""
    head = features.payload[:, :4]
    tls = (head[:, 0] >= 20) & (head[:, 0] <= 23) & ((head[:, 1] == 3) | (head[:, 1] == 0xFE))
    ssh = (head == np.frombuffer(b"SSH-", np.uint8)).all(axis=1)
    return tls | ssh | ((features.batch.protocols == UDP) & (features.ports == 443).any(axis=1))
