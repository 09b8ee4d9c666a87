"""Everything that an operator can change about scoring, and the files that it comes from."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from zeekml.errors import ZeekMLError
from zeekml.incidents.allowlist import AllowList
from zeekml.scoring.calibration import Calibration
from zeekml.scoring.models import Models


@dataclass(frozen=True)
class Sources:
    """Where settings are read from. ``None`` means the default."""

    models: Path | None = None
    calibration: Path | None = None
    allowlist: Path | None = None

    def load_models(self) -> tuple[Models, Calibration | None]:
        models = Models.load(self.models)
        return models, Calibration.load(self.calibration, models) if self.calibration else None

    def load_allowlist(self) -> AllowList:
        return AllowList.load(self.allowlist) if self.allowlist else AllowList()

    def load(self) -> "Settings":
        return Settings(*self.load_models(), self.load_allowlist())


@dataclass
class Settings:
    models: Models
    calibration: Calibration | None = None
    allowlist: AllowList = field(default_factory=AllowList)
    log_all: bool = False
    overrides: dict[str, float] = field(default_factory=dict)
    """Thresholds by kind of model, from Zeek's options."""

    def threshold(self, kind: str) -> float:
        """An override if there is one, else the calibration's, else the model's own."""
        if kind in self.overrides:
            return self.overrides[kind]
        if self.calibration:
            return getattr(self.calibration, f"{kind}_threshold")
        return getattr(self.models, kind).metadata.threshold


@cache
def load_once(sources: Sources) -> Settings:
    """For commands that work through many captures. A faulty allow-list is an error: the user is there to mend it."""
    settings = sources.load()
    if problems := settings.allowlist.problems:
        raise ZeekMLError(problems[0] + (f" (and {len(problems) - 1:,} more lines)" if problems[1:] else ""))
    return settings
