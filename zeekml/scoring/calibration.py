"""A site's thresholds, as ``zeekml calibrate`` writes them."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from zeekml.errors import ModelError
from zeekml.scoring.models import Models
from zeekml.textfile import read_text

FORMAT = 1
MAX_BYTES = 1 << 20


@dataclass(frozen=True)
class Calibration:
    session_model: str
    window_model: str
    """Digests of the model files that the thresholds belong to."""
    session_threshold: float
    window_threshold: float
    score_shares: list[float]
    """The share of the site's session scores in each bin of ``zeekml.scoring.drift``."""
    basis: dict[str, Any] = field(default_factory=dict)
    """For people: the budget, and the traffic that the thresholds came from."""

    def save(self, path: Path) -> None:
        path.write_text(json.dumps({"format": FORMAT, **asdict(self)}, indent=2) + "\n")

    @classmethod
    def load(cls, path: Path, models: Models) -> "Calibration":
        try:
            fields = json.loads(read_text(path, MAX_BYTES))
            if fields.pop("format") != FORMAT:
                raise ValueError(f"this release reads format {FORMAT}")
            calibration = cls(**fields)
            numbers = (calibration.session_threshold, calibration.window_threshold, *calibration.score_shares)
            if not all(0 <= number <= 1 for number in numbers):
                raise ValueError("thresholds and shares lie between 0 and 1")
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
            raise ModelError(f"{path} is not a usable calibration: {error}") from error
        if (calibration.session_model, calibration.window_model) != (models.session.digest, models.window.digest):
            raise ModelError(f"{path} was made for other models; run `zeekml calibrate` again")
        return calibration
