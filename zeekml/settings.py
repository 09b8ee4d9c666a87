"""Everything that an operator can change about detection, and the files that it comes from."""

import logging
from dataclasses import dataclass, field
from functools import cache
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

from zeekml.errors import ZeekMLError
from zeekml.folders import NO_SITE
from zeekml.incidents.allowlist import AllowList
from zeekml.scoring.calibration import Calibration
from zeekml.scoring.metadata import KINDS
from zeekml.scoring.models import Models
from zeekml.site.networks import Networks

if TYPE_CHECKING:
    from zeekml.site.memory import Memory

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    """What the user named. ``None`` means the default."""

    models: Path | None = None
    calibration: Path | None = None
    allowlist: Path | None = None
    local_nets: str = ""
    site: Path | None = None
    session_threshold: float | None = None
    window_threshold: float | None = None

    def overrides(self) -> dict[str, float]:
        given = {kind: value for kind in KINDS if (value := getattr(self, f"{kind}_threshold")) is not None}
        for kind, value in given.items():
            if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
                raise ZeekMLError(f"the {kind} threshold is a score from 0 to 1, such as 0.95, and not {value!r}")
        return {kind: float(value) for kind, value in given.items()}

    def load_calibration(self) -> Calibration | None:
        return Calibration.load(self.calibration) if self.calibration else None

    def load_allowlist(self) -> AllowList:
        return AllowList.load(self.allowlist) if self.allowlist else AllowList()

    def load(self) -> "Settings":
        networks, overrides = Networks(self.local_nets), self.overrides()
        settings = Settings(Models.load(self.models), self.load_calibration(), self.load_allowlist(), networks)
        settings.overrides = overrides
        if self.site and str(self.site) != NO_SITE:
            from zeekml.site.memory import Memory

            settings.site = Memory(self.site)
        return settings


@dataclass
class Settings:
    models: Models
    calibration: Calibration | None = None
    allowlist: AllowList = field(default_factory=AllowList)
    networks: Networks = field(default_factory=Networks)
    log_all: bool = False
    overrides: dict[str, float] = field(default_factory=dict)
    """Thresholds by kind of model, from Zeek's options or the command line."""
    site: "Memory | None" = None

    def calibration_of(self, kind: str) -> Calibration | None:
        """A calibration holds only for the very model file that it was made with."""
        fits = self.calibration and getattr(self.calibration, f"{kind}_model") == getattr(self.models, kind).digest
        return self.calibration if fits else None

    def threshold(self, kind: str) -> float:
        """An override if there is one, else the calibration's, else the model's own."""
        if kind in self.overrides:
            return self.overrides[kind]
        if calibration := self.calibration_of(kind):
            return getattr(calibration, f"{kind}_threshold")
        return getattr(self.models, kind).metadata.threshold

    def doubts(self) -> list[str]:
        """What is not in use as the operator would expect."""
        stale = [kind for kind in KINDS if self.calibration and not self.calibration_of(kind)]
        return [
            f"the calibration was made for another {kind} model, so this one's own threshold applies; "
            "run `zeekml calibrate` again"
            for kind in stale
        ]


@cache
def load_once(options: Options) -> Settings:
    """For commands that work through many captures. A faulty allow-list is an error: the user is there to mend it."""
    settings = options.load()
    if problems := settings.allowlist.problems:
        raise ZeekMLError(problems[0] + (f" (and {len(problems) - 1:,} more lines)" if problems[1:] else ""))
    return settings


def load_and_check(options: Options) -> Settings:
    """As ``load_once``, for a command's main process, which is the one to warn."""
    settings = load_once(options)
    for doubt in settings.doubts():
        logger.warning("%s", doubt)
    return settings
