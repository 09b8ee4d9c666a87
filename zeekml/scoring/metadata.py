"""What a model file says about itself: JSON under the ONNX metadata key ``zeekml``."""

import json
from dataclasses import dataclass

import numpy as np

from zeekml.features import FEATURE_VERSION
from zeekml.features.facts import NAMES as FACT_NAMES
from zeekml.features.flow import NAMES
from zeekml.features.images import Scaler

KEY = "zeekml"
FORMAT = 1
KINDS = ("session", "window")
_LISTS = ("classes", "trained_on", "facts")


@dataclass(frozen=True)
class Metadata:
    kind: str
    name: str
    threshold: float
    classes: tuple[str, ...] = ()
    """The names of the columns of the ``classes`` output."""
    scaler: Scaler | None = None
    """Window models only."""
    trained_on: tuple[str, ...] = ()
    """Fingerprints of the training captures."""
    facts: tuple[str, ...] = ()
    """The names of the columns of the ``facts`` input."""

    def to_json(self) -> str:
        scaler = self.scaler and {
            "low": self.scaler.low.tolist(),
            "high": self.scaler.high.tolist(),
            "log": self.scaler.log,
        }
        return json.dumps({"format": FORMAT, "feature_version": FEATURE_VERSION, **vars(self), "scaler": scaler})

    @classmethod
    def from_json(cls, text: str) -> "Metadata":
        """Raises ``ValueError`` with the reason."""
        try:
            fields = json.loads(text)
            if fields["format"] != FORMAT:
                raise ValueError(f"its metadata has format {fields['format']}; this release reads {FORMAT}")
            if fields["feature_version"] not in range(1, FEATURE_VERSION + 1):
                raise ValueError(
                    f"it was made for feature version {fields['feature_version']}; "
                    f"this release computes versions 1 to {FEATURE_VERSION}"
                )
            if fields["kind"] not in KINDS or not 0 <= fields["threshold"] <= 1:
                raise ValueError("its kind must be session or window, and its threshold between 0 and 1")
            scaler = None
            if fields["kind"] == "window":
                low, high = (np.array(fields["scaler"][end], np.float32) for end in ("low", "high"))
                if not low.shape == high.shape == (len(NAMES),):
                    raise ValueError(f"its scaler must have {len(NAMES)} features")
                scaler = Scaler(low, high, bool(fields["scaler"]["log"]))
            classes, trained_on, facts = (tuple(map(str, fields.get(key, ()))) for key in _LISTS)
            if unknown := [fact for fact in facts if fact not in FACT_NAMES]:
                raise ValueError(f"it takes a fact that this release does not know: {unknown[0]!r}")
            name, threshold = str(fields["name"]), float(fields["threshold"])
            return cls(fields["kind"], name, threshold, classes, scaler, trained_on, facts)
        except KeyError as error:
            raise ValueError(f"its metadata lacks {error}") from error
        except TypeError as error:
            raise ValueError(f"its metadata has a value of the wrong type ({error})") from error
