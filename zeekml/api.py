"""Scans captures or Zeek's logs into DataFrames and arrays, for notebooks. Needs the ``analysis`` extra."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from zeekml.allocation import tuned
from zeekml.detectors.session import SessionDetector
from zeekml.detectors.window import WindowDetector
from zeekml.errors import CaptureError, ZeekMLError
from zeekml.features.flow import NAMES
from zeekml.features.images import Scaler, session_images, window_images
from zeekml.features.windows import Window, stack
from zeekml.output.outcome import Outcome
from zeekml.output.rows import ConnectionId, ConnectionRow, IncidentRow, NoticeRow, WindowRow, sub_keys
from zeekml.pipeline import Step
from zeekml.replay.engines import choose_engine, replay
from zeekml.replay.logs import WITHOUT_MODELS, replay_logs
from zeekml.replay.rotation import AUTO, MERGE, SEPARATE, timelines
from zeekml.sensors.batch import FIRST, SESSION, SESSION_BYTES
from zeekml.sensors.capture.find import find_captures
from zeekml.sensors.capture.timeline import Timeline
from zeekml.sensors.logs.find import find_zeek_logs
from zeekml.settings import Options, Settings
from zeekml.site.networks import Networks

AnyPath = str | PathLike[str]


@dataclass(frozen=True, repr=False)
class Scan:
    """Except in ``features``, the column ``capture`` names the file whose time holds the row's ``ts``."""

    verdicts: pd.DataFrame
    """One row per connection, indexed by uid."""
    features: pd.DataFrame
    """The 78 features, with the same index."""
    images: np.ndarray
    """The 28 x 28 session images, in the same order. Of a later request, if that is what was flagged."""
    windows: pd.DataFrame
    notices: pd.DataFrame
    incidents: pd.DataFrame
    """One row per incident, as it closed, indexed by its id."""
    _windows: list[Window]
    _scaler: Scaler

    def window_image(self, number: int) -> np.ndarray:
        """The image of that row of ``windows``: 3 x 224 x 224, from -1 to 1."""
        return window_images(self._scaler(stack([self._windows[number]]).flow))[0]


def scan(
    capture: AnyPath | Iterable[AnyPath],
    engine: str = "auto",
    models: AnyPath | None = None,
    calibration: AnyPath | None = None,
    allow_list: AnyPath | None = None,
    local_nets: str | Iterable[str] = (),
    separate: bool = False,
    merge: bool = False,
    site: AnyPath | None = None,
    session_threshold: float | None = None,
    window_threshold: float | None = None,
) -> Scan:
    """The arguments are those of ``zeekml scan``. Raises ``zeekml.errors.ZeekMLError`` for what the user can mend.

    ``capture`` is a file, a folder, or a list of them. A file that cannot be read is a warning, unless none can.
    Zeek's logs give only ``notices`` and ``incidents``.
    """
    if separate and merge:
        raise ZeekMLError("choose either separate or merge")
    paths = [Path(capture)] if isinstance(capture, str | PathLike) else [Path(path) for path in capture]
    if not paths:
        raise ZeekMLError("the list of captures is empty")
    settings = Options(_path(models), _path(calibration), _path(allow_list), site=_path(site)).load()
    settings.networks, settings.log_all = Networks(local_nets), True
    settings.overrides = Options(session_threshold=session_threshold, window_threshold=window_threshold).overrides()
    if logs := find_zeek_logs(paths):
        with tuned():
            outcome = replay_logs(logs, settings)
        for warning in [*settings.allowlist.problems, *outcome.warnings, WITHOUT_MODELS]:
            warnings.warn(warning, stacklevel=2)
        return _result(_Kept(), outcome, Timeline((paths[0],)), settings)
    engine = choose_engine(engine)[0]

    scans: list[Scan] = []
    errors: list[CaptureError] = []
    doubts = settings.allowlist.problems + settings.doubts()
    for timeline in timelines(find_captures(paths), SEPARATE if separate else MERGE if merge else AUTO):
        try:
            one, its_doubts = _scan(timeline, engine, settings)
        except CaptureError as error:
            errors.append(error)
            continue
        scans.append(_with_suffix(one, f"-{len(scans) + 1}") if scans else one)
        doubts += its_doubts
    if not scans:
        raise errors[0]
    for warning in [*doubts, *map(str, errors)]:
        warnings.warn(warning, stacklevel=2)
    return _together(scans)


def _scan(timeline: Timeline, engine: str, settings: Settings) -> tuple[Scan, list[str]]:
    kept = _Kept()
    with tuned():
        outcome = replay(timeline.open(), engine, settings, observe=kept.take)
        return _result(kept, outcome, timeline, settings), list(map(timeline.named, outcome.warnings))


def _result(kept: "_Kept", outcome: Outcome, timeline: Timeline, settings: Settings) -> Scan:
    verdicts = _verdicts(kept.connections)
    flows, payloads = kept.in_order(verdicts.index)
    assert settings.models.window.metadata.scaler
    return Scan(
        verdicts=_with_capture(verdicts, timeline),
        features=pd.DataFrame(flows, verdicts.index, list(NAMES)),
        images=session_images(payloads),
        windows=_with_capture(_frame(kept.window_rows, WindowRow._fields), timeline),
        notices=_with_capture(_notices(outcome.notices), timeline),
        incidents=_with_capture(_frame(outcome.incidents, IncidentRow._fields).set_index("incident"), timeline),
        _windows=kept.windows,
        _scaler=settings.models.window.metadata.scaler,
    )


def _with_capture(frame: pd.DataFrame, timeline: Timeline) -> pd.DataFrame:
    times = frame.ts.to_numpy("datetime64[us]").astype(np.int64).tolist()
    names = [str(file) for file in timeline.files]
    return frame.assign(capture=[names[timeline.file_at(time)] for time in times])


def _with_suffix(one: Scan, suffix: str) -> Scan:
    """Every timeline hands out the same uids, so those of the later ones get a suffix."""

    def renamed(uid: str) -> str:
        return uid + suffix

    return replace(
        one,
        verdicts=one.verdicts.rename(index=renamed),
        features=one.features.rename(index=renamed),
        notices=one.notices.assign(uid=one.notices.uid.map(renamed, na_action="ignore")),
        incidents=one.incidents.assign(uids=one.incidents.uids.map(lambda uids: list(map(renamed, uids)))),
    )


def _together(scans: list[Scan]) -> Scan:
    def stacked(frames: list[pd.DataFrame], renumber: bool = False) -> pd.DataFrame:
        # An empty frame's columns have no types, and would spoil the others'.
        return pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=renumber)

    return Scan(
        verdicts=stacked([one.verdicts for one in scans]),
        features=stacked([one.features for one in scans]),
        images=np.concatenate([one.images for one in scans]),
        windows=stacked([one.windows for one in scans], renumber=True),
        notices=stacked([one.notices for one in scans], renumber=True),
        incidents=stacked([one.incidents for one in scans]),
        _windows=[window for one in scans for window in one._windows],
        _scaler=scans[0]._scaler,
    )


def _path(path: AnyPath | None) -> Path | None:
    return Path(path) if path else None


class _Kept:
    def __init__(self) -> None:
        self.connections: list[ConnectionRow] = []
        self.window_rows: list[WindowRow] = []
        self.windows: list[Window] = []
        self._flows: dict[str, np.ndarray] = {}
        self._payloads: dict[str, np.ndarray] = {}
        self._flagged_scores: dict[str, float] = {}

    def take(self, step: Step) -> None:
        self.connections += step.verdicts.connections
        self.window_rows += step.verdicts.windows
        self.windows += step.of(WindowDetector).windows

        features, batch, detector = step.features, step.features.batch, step.of(SessionDetector)
        reports = np.flatnonzero(batch.has(FIRST) | batch.has(SESSION))
        self._flows.update(zip(map(batch.uids.__getitem__, reports), features.flow_table()[reports], strict=True))
        sessions = features.sessions
        for report, payload, score in zip(
            sessions.report.tolist(), sessions.payload, detector.scores.score, strict=True
        ):
            uid = batch.uids[report]
            if report in detector.flagged and score > self._flagged_scores.get(uid, -1):
                self._flagged_scores[uid], self._payloads[uid] = score, payload
            self._payloads.setdefault(uid, payload)

    def in_order(self, uids: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
        blank = np.zeros(SESSION_BYTES, np.uint8)
        flows = np.array([self._flows[uid] for uid in uids], np.float32)
        payloads = np.array([self._payloads.get(uid, blank) for uid in uids], np.uint8)
        return flows.reshape(-1, len(NAMES)), payloads.reshape(-1, SESSION_BYTES)


def _verdicts(rows: list[ConnectionRow]) -> pd.DataFrame:
    frame = _frame(rows, ConnectionRow._fields).astype({"score": float, "flagged": bool})
    ids = pd.DataFrame([row.id for row in rows], columns=ConnectionId._fields).drop(columns="vlan")
    flat = pd.concat([frame[["ts", "uid"]], ids, frame.drop(columns=["ts", "uid", "id", "proto"])], axis=1)
    return flat.sort_values("ts", kind="stable").set_index("uid")


def _notices(rows: list[NoticeRow]) -> pd.DataFrame:
    return _frame(
        [(n.ts, n.kind, n.src, n.dst, n.n, n.msg, n.sub, n.uid, sub_keys(n.sub)["incident"]) for n in rows],
        ("ts", "note", "src", "dst", "connections", "msg", "sub", "uid", "incident"),
    )


def _frame(rows: list, fields: tuple[str, ...]) -> pd.DataFrame:
    frame = pd.DataFrame(rows, columns=list(fields))
    times = [name for name in fields if name in ("ts", "first_ts", "last_ts")]
    return frame.assign(**{name: pd.to_datetime(frame[name], unit="us", utc=True) for name in times})
