"""Finds each incident in its capture, and adds what the model saw."""

import base64
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from zeekml.features.flow import NAMES
from zeekml.features.images import window_images
from zeekml.features.windows import SOURCE, TARGET, Window, stack
from zeekml.output.report.gather import Notice
from zeekml.pipeline import Step
from zeekml.replay.engines import replay
from zeekml.sensors.batch import SECOND
from zeekml.sensors.capture.files import Capture
from zeekml.settings import Settings

MAX_SESSIONS = 5000
MAX_WINDOWS = 100
"""So many incidents get pictures, highest score first. Each window adds 70 kB to the page."""
_SAME_TIME = 0.002
"""JSON logs may keep only milliseconds."""
_NEAR = 60.0


def add_pictures(notices: list[Notice], captures: list[Path], settings: Settings) -> None:
    ranked = sorted(notices, key=lambda notice: -notice.score)
    sessions: dict[frozenset[tuple[str | None, int]], list[Notice]] = defaultdict(list)
    windows: dict[tuple[int, str | None], list[Notice]] = defaultdict(list)
    for notice in [notice for notice in ranked if notice.ports][:MAX_SESSIONS]:
        sessions[frozenset(zip((notice.src, notice.dst), notice.ports or (), strict=True))].append(notice)
    for notice in [notice for notice in ranked if not notice.ports][:MAX_WINDOWS]:
        windows[(SOURCE, notice.src) if notice.src else (TARGET, notice.dst)].append(notice)
    nearest: dict[int, tuple[float, Notice, Window]] = {}
    ports = [port for ends in sessions for _, port in ends]

    def take(step: Step) -> None:
        features, batch = step.features, step.features.batch
        for row in step.scored[np.isin(batch.ports[step.scored], ports).all(axis=1)].tolist():
            ends = frozenset(zip(batch.hosts[2 * row : 2 * row + 2], batch.ports[row].tolist(), strict=True))
            for notice in sessions.get(ends, ()):
                if abs(batch.starts[row] / SECOND - notice.ts) <= _SAME_TIME:
                    span = re.search(r"payload bytes (\d+)-(\d+)", notice.msg)
                    payload = _base64(features.payload[row, : features.payload_length[row]])
                    notice.pictures = {"payload": payload, "span": span and [int(span[1]), int(span[2])]}
        for window in step.windows:
            for notice in windows.get((window.side, window.host), ()):
                distance = abs(window.rows["start"].max() / SECOND - notice.ts)
                if distance < nearest.get(id(notice), (_NEAR,))[0]:
                    nearest[id(notice)] = distance, notice, window

    for capture in captures:
        replay(Capture(capture), "builtin", settings, observe=take)
    scaler = settings.models.window.metadata.scaler
    assert scaler
    for _, notice, window in nearest.values():
        image = window_images(scaler(stack([window]).flow), len(NAMES))[0]
        notice.pictures = {"channels": [_base64(((channel + 1) * 127.5).round().astype(np.uint8)) for channel in image]}


def _base64(values: np.ndarray) -> str:
    return base64.b64encode(values.tobytes()).decode()
