"""The budget of false notices by which a session model's threshold is set."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from zeekml.detectors.session import SessionDetector
from zeekml.detectors.signals import Signal
from zeekml.evaluation.labels import BENIGN, LabelledCapture
from zeekml.evaluation.notices import count_notices
from zeekml.incidents.news import Evidence
from zeekml.site.networks import Networks

FALSE_NOTICES_PER_100K = 2
LONG_TIMELINE = "university-lan"
"""This group is measured apart, by the day. It has half of all benign connections, and few with a server."""
_PRIVATE = Networks()


def counts_false_notices(capture: LabelledCapture, left_out: Collection[str]) -> bool:
    is_benign = capture.category == BENIGN and capture.group != LONG_TIMELINE
    return is_benign and capture.may_train and capture.publisher not in left_out


def allowed_notices(connections: int) -> float:
    return connections * FALSE_NOTICES_PER_100K / 100_000


class Alarms(NamedTuple):
    """What decides, for each scored session, which incident it would join."""

    capture: np.ndarray
    host: np.ndarray
    peer: np.ndarray
    server: np.ndarray
    service: np.ndarray
    time: np.ndarray

    def notices(self, scores: np.ndarray, threshold: float) -> int:
        flagged = np.flatnonzero(scores >= threshold)
        by_capture = np.split(flagged, np.flatnonzero(np.diff(self.capture[flagged])) + 1)
        thresholds = {SessionDetector.name: threshold}
        return sum(count_notices((self._evidence(n, scores[n]) for n in rows), thresholds) for rows in by_capture)

    def _evidence(self, row: int, score: float) -> Evidence:
        time = int(self.time[row])
        signal = Signal(
            time=time,
            label="malware",
            host=str(self.host[row]),
            peer=str(self.peer[row]),
            server=self.server[row],
            strength=0,
            score=float(score),
            first_ts=time,
            ts=time,
            facts={"service": str(self.service[row])},
        )
        return Evidence.of(SessionDetector.signed(signal, ""), _PRIVATE)
