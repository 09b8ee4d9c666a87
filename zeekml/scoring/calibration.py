"""A site's thresholds, as ``zeekml calibrate`` writes them."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from zeekml.errors import ModelError
from zeekml.textfile import read_text

MAX_BYTES = 1 << 20

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Calibration(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: Literal[1]
    session_model: str
    window_model: str
    """Digests of the model files that the thresholds belong to."""
    session_threshold: Share
    window_threshold: Share
    score_shares: list[Share]
    """The share of the site's session scores in each bin of ``zeekml.scoring.drift``."""
    basis: dict[str, Any] = {}
    """For people: the budget, and the traffic that the thresholds came from."""

    def save(self, path: Path) -> None:
        path.write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")

    @classmethod
    def load(cls, path: Path) -> "Calibration":
        try:
            return msgspec.json.decode(read_text(path, MAX_BYTES), type=cls)
        except (msgspec.DecodeError, RecursionError) as error:
            raise ModelError(f"{path} is not a usable calibration: {error}") from error
