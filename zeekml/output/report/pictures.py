"""Finds each incident in its capture, and adds what the model saw."""

import base64
from collections import defaultdict

import numpy as np

from zeekml.detectors.session import SessionDetector
from zeekml.detectors.window import WindowDetector
from zeekml.features.flow import NAMES
from zeekml.features.images import window_images
from zeekml.features.windows import SOURCE, TARGET, Window, stack
from zeekml.output.report.gather import Notice
from zeekml.pipeline import Step
from zeekml.replay.engines import replay
from zeekml.scoring.occlusion import decisive
from zeekml.sensors.batch import SECOND
from zeekml.sensors.capture.timeline import Timeline
from zeekml.settings import Settings

MAX_SESSIONS = 5000
MAX_WINDOWS = 100
"""So many incidents get pictures, highest score first. Each window adds 70 kB to the page."""
_SAME_TIME = 0.002
"""JSON logs may keep only milliseconds."""
_NEAR = 60.0


def add_pictures(notices: list[Notice], captures: list[Timeline], settings: Settings) -> None:
    ranked = sorted(notices, key=lambda notice: -notice.score)
    sessions: dict[frozenset[tuple[str | None, int]], list[Notice]] = defaultdict(list)
    windows: dict[tuple[int, str | None], list[Notice]] = defaultdict(list)
    for notice in [notice for notice in ranked if notice.ends][:MAX_SESSIONS]:
        sessions[frozenset(zip(notice.ends or (), notice.ports or (), strict=True))].append(notice)
    for notice in [notice for notice in ranked if not notice.ends][:MAX_WINDOWS]:
        windows[(SOURCE, notice.src) if notice.src else (TARGET, notice.dst)].append(notice)
    nearest: dict[int, tuple[float, Notice, Window]] = {}
    strongest: dict[int, tuple[float, Notice, int, dict[str, np.ndarray]]] = {}
    ports = [port for ends in sessions for _, port in ends]

    def take(step: Step) -> None:
        found, batch, detector = step.features.sessions, step.features.batch, step.of(SessionDetector)
        scores = detector.scores.score
        for session in np.flatnonzero(np.isin(batch.ports[found.report], ports).all(axis=1)).tolist():
            report = found.report[session]
            ends = frozenset(zip(batch.hosts[2 * report : 2 * report + 2], batch.ports[report].tolist(), strict=True))
            for notice in sessions.get(ends, ()):
                is_same = abs(batch.starts[report] / SECOND - notice.ts) <= _SAME_TIME
                if is_same and scores[session] > strongest.get(id(notice), (-1.0,))[0]:
                    strongest[id(notice)] = (
                        scores[session],
                        notice,
                        int(found.length[session]),
                        detector.inputs_of(session),
                    )
        for window in step.of(WindowDetector).windows:
            for notice in windows.get((window.side, window.host), ()):
                distance = abs(window.rows["start"].max() / SECOND - notice.ts)
                if distance < nearest.get(id(notice), (_NEAR,))[0]:
                    nearest[id(notice)] = distance, notice, window

    for capture in captures:
        replay(capture.open(), "builtin", settings, observe=take)
    for _, notice, length, inputs in strongest.values():
        notice.pictures = {"payload": _base64(inputs["image"].ravel()[:length])}
        if not settings.models.session.takes("facts"):
            span = decisive(settings.models.session, inputs, length)
            notice.pictures["span"] = span and [span.start, span.stop - 1]
    scaler = settings.models.window.metadata.scaler
    assert scaler
    for _, notice, window in nearest.values():
        image = window_images(scaler(stack([window]).flow), len(NAMES))[0]
        notice.pictures = {"channels": [_base64(((channel + 1) * 127.5).round().astype(np.uint8)) for channel in image]}


def _base64(values: np.ndarray) -> str:
    return base64.b64encode(values.tobytes()).decode()
