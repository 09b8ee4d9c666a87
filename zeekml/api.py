"""Scans a capture into DataFrames and arrays, for notebooks. Needs the ``analysis`` extra."""

import warnings
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from zeekml.features.flow import NAMES
from zeekml.features.images import Scaler, session_images, window_images
from zeekml.features.windows import Window, stack
from zeekml.pipeline import Step
from zeekml.replay.engines import choose_engine, replay
from zeekml.sensors.batch import SESSION
from zeekml.sensors.capture.files import Capture
from zeekml.settings import Sources
from zeekml.verdicts import ConnectionVerdict, Incident, WindowVerdict

AnyPath = str | PathLike[str]


@dataclass(frozen=True, repr=False)
class Scan:
    verdicts: pd.DataFrame
    """One row per connection, indexed by uid."""
    features: pd.DataFrame
    """The 78 features, with the same index."""
    images: np.ndarray
    """The 28 x 28 session images, in the same order."""
    windows: pd.DataFrame
    notices: pd.DataFrame
    _windows: list[Window]
    _scaler: Scaler

    def window_image(self, number: int) -> np.ndarray:
        """The image of that row of ``windows``: 3 x 224 x 224, from -1 to 1."""
        return window_images(self._scaler(stack([self._windows[number]]).flow))[0]


def scan(
    capture: AnyPath,
    engine: str = "auto",
    models: AnyPath | None = None,
    calibration: AnyPath | None = None,
    allow_list: AnyPath | None = None,
) -> Scan:
    """The arguments are those of ``zeekml scan``. Raises ``zeekml.errors.ZeekMLError`` for what the user can mend."""
    settings = Sources(*(Path(path) if path else None for path in (models, calibration, allow_list))).load()
    settings.log_all = True
    connections: list[ConnectionVerdict] = []
    window_verdicts: list[WindowVerdict] = []
    flows, payloads, windows = [], [], []

    def take(step: Step) -> None:
        rows = step.features.batch.duties & SESSION > 0
        flows.append(step.features.flow_table()[rows])
        payloads.append(step.features.payload[rows])
        connections.extend(step.verdicts.connections)
        window_verdicts.extend(step.verdicts.windows)
        windows.extend(step.windows)

    outcome = replay(Capture(Path(capture)), choose_engine(engine)[0], settings, observe=take)
    for warning in settings.allowlist.problems + outcome.warnings:
        warnings.warn(warning, stacklevel=2)
    verdicts = _frame(connections, ConnectionVerdict._fields).astype({"score": float, "flagged": bool}).set_index("uid")
    notices = _frame(outcome.incidents, Incident._fields).drop(columns="key")
    notices["uid"] = [connection and connection.uid for connection in notices.pop("connection")]
    assert settings.models.window.metadata.scaler
    return Scan(
        verdicts,
        pd.DataFrame(np.concatenate(flows), verdicts.index, list(NAMES)),
        session_images(np.concatenate(payloads)),
        _frame(window_verdicts, WindowVerdict._fields),
        notices,
        windows,
        settings.models.window.metadata.scaler,
    )


def _frame(rows: list, fields: tuple[str, ...]) -> pd.DataFrame:
    frame = pd.DataFrame(rows, columns=list(fields))
    return frame.assign(
        **{name: pd.to_datetime(frame[name], unit="us", utc=True) for name in fields if name in ("ts", "first_ts")}
    )
