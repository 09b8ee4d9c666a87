"""Replays one labelled capture, and keeps what the figures are worked out from."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from zeekml.detectors.session import SessionDetector
from zeekml.evaluation.flow_labels import key_of, read_flow_labels
from zeekml.evaluation.labels import BENIGN, LabelledCapture
from zeekml.features.extract import Features
from zeekml.output.rows import NoticeRow
from zeekml.pipeline import Step
from zeekml.replay.engines import replay
from zeekml.sensors.batch import DAY, FIRST, HOUR, UDP
from zeekml.sensors.capture.files import Capture
from zeekml.settings import Options, load_once

LONGEST_PAUSE = HOUR
"""A longer time without a new connection is a break in the capture, and counts as this long."""

flow_labels = cache(read_flow_labels)


def observed_days(starts: np.ndarray) -> float:
    return float(np.minimum(np.diff(np.sort(starts)), LONGEST_PAUSE).sum() / DAY)


@dataclass
class Observed:
    capture: LabelledCapture
    scores: np.ndarray = field(init=False)
    """One per connection with payload, as are the next three. A later request counts if it scores higher."""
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
    notices: list[NoticeRow] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def observe(capture: LabelledCapture, engine: str, options: Options, table: Path | None) -> Observed:
    result = Observed(capture)
    starts = []
    by_uid: dict[str, tuple[float, bool, bool, str]] = {}

    def take(step: Step) -> None:
        features, batch = step.features, step.features.batch
        hosts = np.array(batch.hosts, object).reshape(-1, 2)
        categories = np.full(len(batch), capture.category if capture.pure or capture.category == BENIGN else "")
        if table:
            labels = flow_labels(table)[0]
            keys = map(key_of, hosts.tolist(), batch.ports.tolist())
            categories = np.array([labels.get(key, "") for key in keys], str)
            result.attack_hosts.update(hosts[~np.isin(categories, (BENIGN, ""))].ravel())
        first = batch.has(FIRST)
        result.benign += int((categories[first] == BENIGN).sum())
        source, target = np.where(features.packets.swapped[:, None], hosts[:, ::-1], hosts)[first].T
        result.sources.update(source)
        result.targets.update(target)
        starts.append(batch.starts[first])

        detector, reports = step.of(SessionDetector), features.sessions.report
        columns = reports, detector.scores.score, _encrypted(features), categories[reports]
        for report, score, encrypted, category in zip(*(column.tolist() for column in columns), strict=True):
            if np.isnan(score):
                continue
            found, uid = (score, report in detector.flagged, encrypted, category), batch.uids[report]
            by_uid[uid] = max(found, by_uid.get(uid, found))

    outcome = replay(Capture(capture.path), engine, load_once(options), observe=take)
    best = np.array(list(by_uid.values()), object).reshape(-1, 4)
    result.scores, result.flagged, result.encrypted, result.categories = (
        column.astype(kind) for column, kind in zip(best.T, (float, bool, bool, str), strict=True)
    )
    result.starts = np.concatenate(starts)
    result.notices, result.warnings = outcome.notices, outcome.warnings
    return result


def _encrypted(features: Features) -> np.ndarray:
    """Per session: TLS, DTLS, SSH and QUIC."""
    head, reports = features.sessions.payload[:, :4], features.sessions.report
    tls = (head[:, 0] >= 20) & (head[:, 0] <= 23) & ((head[:, 1] == 3) | (head[:, 1] == 0xFE))
    ssh = (head == np.frombuffer(b"SSH-", np.uint8)).all(axis=1)
    return tls | ssh | ((features.batch.protocols[reports] == UDP) & (features.ports[reports] == 443).any(axis=1))
