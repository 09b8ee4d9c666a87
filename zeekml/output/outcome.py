"""What a pipeline has counted, and what came of a whole capture."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from zeekml.features.activity import Activity
from zeekml.output.rows import IncidentRow, NoticeRow
from zeekml.sensors.batch import END


@dataclass
class Tally:
    seen: int = 0
    scored: int = 0
    """Connections with payload, which the session model scored."""
    unreadable: int = 0
    """Connections of which no packet could be read."""
    flagged: int = 0
    windows: int = 0
    flagged_windows: int = 0
    payload_cut: int = 0
    """Connections that carried payload of which none was captured."""
    cut_short: int = 0
    """Connections of whose first payload only a part was captured."""
    one_sided: int = 0
    two_sided: int = 0
    """Connections that were answered: out of the sensor's sight, and within it."""
    missing_scores: int = 0
    """Sessions and windows for which a model gave NaN or infinity."""
    first: int = END
    last: int = 0
    """When the earliest and the latest connection began."""


@dataclass(frozen=True)
class Outcome:
    tally: Tally
    incidents: list[IncidentRow]
    """The closing row of each."""
    notices: list[NoticeRow]
    allowed: Counter[str]
    """Hits by allow-list rule."""
    warnings: list[str]
    whole: bool
    """No damage kept the rest of the capture from being read."""
    traffic: Sequence[Activity] = ()
    """For the summary of a small scan."""
