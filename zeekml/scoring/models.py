"""Loads, checks and runs models. docs/models.md has the contract that a model file must meet."""

import hashlib
import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime

from zeekml import bundled
from zeekml.errors import ModelError
from zeekml.features import facts
from zeekml.features.flow import NAMES
from zeekml.features.images import SESSION_SIDE, WINDOW_SIZE, window_images
from zeekml.features.sessions import PACKET_FIELDS
from zeekml.features.windows import CONTEXT_FIELDS, Window, stack
from zeekml.scoring.metadata import KEY, KINDS, Metadata
from zeekml.sensors.batch import PACKET_BUDGET
from zeekml.sensors.headers import ACK, PSH

# Rows per run: enough to hide the cost of a call, few enough to stay in the processor's cache.
_ROWS_PER_RUN = {"session": 64, "window": 4}
_WINDOWS_PER_STACK = 32
_AS_IS = slice(None)

logger = logging.getLogger(__name__)


class Scores(NamedTuple):
    score: np.ndarray
    """NaN where any of the model's outputs was NaN or infinite."""
    label: list[str]
    rows: np.ndarray | None
    """A window model may also score each of a window's flows."""

    def take(self, rows: np.ndarray) -> "Scores":
        """Of sessions."""
        return Scores(self.score[rows], [self.label[row] for row in rows.tolist()], None)

    def logged(self, index: int) -> float | None:
        score = float(self.score[index])
        return None if math.isnan(score) else score


NO_SCORES = Scores(np.zeros(0), [], None)


def runtime(content: bytes) -> onnxruntime.InferenceSession:
    """A session on the calling thread alone. More workers use more cores better than more threads do."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


class Model:
    def __init__(self, path: Path, kind: str) -> None:
        self._path, self._has_warned = path, False
        try:
            content = path.read_bytes()
            self.digest = hashlib.sha256(content).hexdigest()[:16]
            self._session = runtime(content)
            self._shapes = {given.name: given.shape for given in self._session.get_inputs()}
            self._outputs = [output.name for output in self._session.get_outputs()]
            described = self._session.get_modelmeta().custom_metadata_map
            if KEY not in described:
                raise ValueError(f"it has no '{KEY}' metadata")
            self.metadata = Metadata.from_json(described[KEY])
            if self.metadata.kind != kind:
                raise ValueError(f"it is a {self.metadata.kind} model")
            self._fact_columns = [facts.COLUMN[name] for name in self.metadata.facts]
            self._try_out()
        # ONNX Runtime's errors have no base class of their own.
        except Exception as error:
            reason = " ".join(str(error).split())
            raise ModelError(f"{path} cannot be used as the {kind} model: {reason}") from error

    def takes(self, name: str) -> bool:
        return name in self._shapes

    def score_sessions(self, inputs: Mapping[str, np.ndarray]) -> Scores:
        """``inputs`` has those of ``Sessions.inputs`` that the model takes, and "facts" with all its columns."""
        count = len(inputs[next(iter(self._shapes))])
        if not self.takes("image"):
            return self._collect([self._run(inputs, _AS_IS)] if count else [])
        image = inputs["image"]
        if isinstance(self._shapes["image"][1], int) or not count:
            return self._collect([self._run(inputs, rows) for rows in self._runs(count)])
        # The model takes images without their blank last rows, so those of like height go together.
        used = image.view(np.uint32).any(axis=2)
        heights = (used * np.arange(1, SESSION_SIDE + 1, dtype=np.uint8)).max(axis=1, initial=1)
        order = np.argsort(heights, kind="stable")
        runs = [order[rows] for rows in self._runs(count)]
        cropped = [self._run({**inputs, "image": image[:, : heights[rows[-1]]]}, rows) for rows in runs]
        return self._collect(cropped, np.argsort(order))

    def score_windows(self, windows: list[Window]) -> Scores:
        assert self.metadata.scaler is not None
        outputs = []
        for first in range(0, len(windows), _WINDOWS_PER_STACK):
            stacked = stack(windows[first : first + _WINDOWS_PER_STACK])
            for rows in self._runs(len(stacked.flow)):
                image = window_images(self.metadata.scaler(stacked.flow[rows]), self._image_width())
                outputs.append(self._run({"image": image, "context": stacked.context[rows]}, _AS_IS))
        return self._collect(outputs)

    def count_missing(self, scores: Scores) -> int:
        """How many of this model's scores are NaN. The first time that any are, it is logged."""
        missing = int(np.isnan(scores.score).sum())
        if missing and not self._has_warned:
            self._has_warned = True
            logger.warning("%s gives NaN or infinity for some traffic, which goes without a score", self._path)
        return missing

    def _image_width(self) -> int:
        return self._shapes.get("image", [len(NAMES)])[-1]

    def _runs(self, count: int) -> list[slice]:
        step = _ROWS_PER_RUN[self.metadata.kind]
        return [slice(start, start + step) for start in range(0, count, step)]

    def _run(self, inputs: Mapping[str, np.ndarray], rows: slice | np.ndarray) -> list[np.ndarray]:
        taken = {name: inputs[name][rows] for name in self._shapes}
        if "facts" in taken:
            taken["facts"] = taken["facts"][:, self._fact_columns]
        return self._session.run(self._outputs, taken)

    def _collect(self, runs: list[list[np.ndarray]], order: slice | np.ndarray = _AS_IS) -> Scores:
        if not runs:
            return NO_SCORES
        outputs = {name: np.concatenate(parts)[order] for name, *parts in zip(self._outputs, *runs, strict=True)}
        score = outputs["score"].astype(np.float64).round(6)
        for output in outputs.values():
            score[~np.isfinite(output).reshape(len(score), -1).all(axis=1)] = np.nan
        labels = [""] * len(score)
        if "classes" in outputs:
            labels = [self.metadata.classes[column] for column in outputs["classes"].argmax(axis=1).tolist()]
        return Scores(score, labels, outputs.get("rows"))

    def _try_out(self) -> None:
        """Score made-up inputs, so that a bad model is refused now and not under traffic."""
        trial = _trial_sessions() if self.metadata.kind == "session" else _trial_windows(self._image_width())
        if not self._shapes or self._shapes.keys() - trial.keys():
            raise ValueError(f"its inputs must be among: {', '.join(trial)}")
        if self.takes("facts") and not self.metadata.facts:
            raise ValueError("its metadata must list the 'facts' that it takes")
        if "score" not in self._outputs:
            raise ValueError("it has no output named 'score'")
        shapes = {"score": (3,), "classes": (3, len(self.metadata.classes)), "rows": (3, WINDOW_SIZE)}
        self._outputs = [name for name in self._outputs if name in shapes]
        for name, output in zip(self._outputs, self._run(trial, _AS_IS), strict=True):
            if not np.isfinite(output).all():
                raise ValueError(f"its output '{name}' is NaN or infinite for a trial input")
            if output.shape != shapes[name] or not ((output >= 0) & (output <= 1)).all():
                raise ValueError(f"for 3 inputs, '{name}' must have shape {shapes[name]} and lie between 0 and 1")


def _trial_sessions() -> dict[str, np.ndarray]:
    """A blank one, a short request with its answer, and a long run of all byte values."""
    request = b"GET / HTTP/1.1\r\nHost: example.com\r\n\r\nHTTP/1.1 200 OK\r\n\r\n"
    image = np.zeros((3, SESSION_SIDE * SESSION_SIDE), np.uint8)
    image[1, : len(request)] = list(request)
    image[2] = np.arange(image.shape[1]) % 256
    packets = np.zeros((3, PACKET_BUDGET, len(PACKET_FIELDS)), np.float32)
    packets[1, :2] = (1, 37, 0, PSH | ACK), (-1, 19, 0.02, PSH | ACK)
    packets[2] = 1, 1448, 0.1, ACK
    flow = np.zeros((3, len(NAMES)), np.float32)
    flow[1], flow[2] = 1, 1000
    table = np.repeat(np.array([[0], [0.5], [1]], np.float32), len(facts.NAMES), axis=1)
    return {"image": image.reshape(3, SESSION_SIDE, SESSION_SIDE), "packets": packets, "flow": flow, "facts": table}


def _trial_windows(width: int) -> dict[str, np.ndarray]:
    """A blank one, and two of noise over the whole range of an image."""
    image = np.zeros((3, 3, WINDOW_SIZE, width), np.float32)
    image[1:] = np.sin(np.arange(image[1:].size, dtype=np.float32) * 1000).reshape(image[1:].shape)
    return {"image": image, "context": np.ones((3, WINDOW_SIZE, len(CONTEXT_FIELDS)), np.float32)}


@dataclass(frozen=True)
class Models:
    session: Model
    window: Model

    @classmethod
    def load(cls, folder: Path | None = None) -> "Models":
        return cls(*(Model(path, kind) for kind, path in model_paths(folder).items()))


def model_paths(folder: Path | None) -> dict[str, Path]:
    """``session.onnx`` and ``window.onnx`` of a folder, or of a shipped set such as ``paper``.

    Where the folder has only one, the default model stands in for the other.
    """
    if folder is None:
        folder = bundled.MODELS
    elif not folder.exists() and len(folder.parts) == 1 and (bundled.MODELS / folder).is_dir():
        folder = bundled.MODELS / folder
    own = {kind: path for kind in KINDS if (path := folder / f"{kind}.onnx").exists()}
    if not own:
        raise ModelError(f"{folder} is not a folder with a session.onnx or a window.onnx")
    return {kind: own.get(kind, bundled.MODELS / f"{kind}.onnx") for kind in KINDS}
