"""Swaps in changed models, calibrations and allow-lists between batches."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

from zeekml.errors import ZeekMLError
from zeekml.scoring.metadata import KINDS
from zeekml.scoring.models import Models
from zeekml.settings import Options, Settings

logger = logging.getLogger(__name__)


class _Watched:
    """Files whose change counts once they have stayed the same for one check, so that half a copy is not read."""

    def __init__(self, paths: Iterable[Path | None]) -> None:
        self._paths = [path for path in paths if path]
        self._in_use = self._last_seen = self._stamp()

    def _stamp(self) -> list[tuple[int, ...] | None]:
        stats = [path.stat() if path.exists() else None for path in self._paths]
        return [stat and (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]

    def changed(self) -> bool:
        before, self._last_seen = self._last_seen, self._stamp()
        if self._last_seen != before or self._last_seen == self._in_use:
            return False
        self._in_use = self._last_seen
        return True


class Reloader:
    """Owns the worker's settings. A file that fails to load is reported, and what was there before stays.

    Only the models must be good at the start: without a calibration or an allow-list, a sensor is merely noisier.
    """

    def __init__(self, options: Options) -> None:
        self._options = options
        self._models = _Watched([options.models / f"{kind}.onnx" for kind in KINDS] if options.models else [])
        self._calibration = _Watched([options.calibration])
        self._allowlist = _Watched([options.allowlist])
        self.settings = Settings(Models.load(options.models))
        self._untold: list[str] = []
        for load in (self._load_calibration, self._load_allowlist):
            self._attempt(load, "starting without it")

    def check(self) -> None:
        for files, load in (
            (self._models, self._load_models),
            (self._calibration, self._load_calibration),
            (self._allowlist, self._load_allowlist),
        ):
            if files.changed():
                self._attempt(load, "keeping what was loaded before")
        untold, self._untold = self._untold, []
        for message in dict.fromkeys(untold):
            logger.warning("%s", message)

    def _attempt(self, load: Callable[[], list[str]], otherwise: str) -> None:
        try:
            self._untold += load()
        except ZeekMLError as error:
            self._untold.append(f"{error}; {otherwise}")

    def _load_models(self) -> list[str]:
        models = self.settings.models = Models.load(self._options.models)
        names = f"{models.session.metadata.name} and {models.window.metadata.name}"
        return [f"now scoring with {names}", *self.settings.doubts()]

    def _load_calibration(self) -> list[str]:
        self.settings.calibration = self._options.load_calibration()
        return self.settings.doubts()

    def _load_allowlist(self) -> list[str]:
        self.settings.allowlist = self._options.load_allowlist()
        return self.settings.allowlist.problems
