"""Swaps in changed models, calibrations and allow-lists between batches."""

from collections.abc import Callable, Iterable
from pathlib import Path

from zeekml.errors import ZeekMLError
from zeekml.scoring.metadata import KINDS
from zeekml.settings import Settings, Sources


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
    """Owns the worker's settings. What fails to load is reported, and the old version stays."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        models = [sources.models / f"{kind}.onnx" for kind in KINDS] if sources.models else []
        self._models = _Watched([*models, sources.calibration])
        self._allowlist = _Watched([sources.allowlist])
        self.settings: Settings = sources.load()

    def check(self, say: Callable[[str], object]) -> None:
        settings = self.settings
        try:
            if self._models.changed():
                settings.models, settings.calibration = self._sources.load_models()
                names = (model.metadata.name for model in (settings.models.session, settings.models.window))
                say(f"now scoring with {' and '.join(names)}{', calibrated' if settings.calibration else ''}")
            if self._allowlist.changed():
                settings.allowlist = self._sources.load_allowlist()
        except ZeekMLError as error:
            say(f"{error}; keeping what was loaded before")
        while settings.allowlist.problems:
            say(settings.allowlist.problems.pop(0))
