"""Gathers flagged windows, and decides when they amount to a new incident."""

from dataclasses import dataclass

from zeekml.features.windows import FORGET, TARGET
from zeekml.policy.evidence import QUIET
from zeekml.policy.findings import FLOOD, Finding

ENOUGH_FLOWS = 80
"""Abnormal flows, each counted once although windows overlap."""
MANY_SOURCES = 5
"""Fewer scanners or guessers are reported one by one."""
MAX_INCIDENTS = 50_000


@dataclass(slots=True)
class _Open:
    last: int
    flows: int = 0
    counted_until: int = -1
    reported: int | None = None


class Incidents:
    def __init__(self) -> None:
        self._open: dict[str, _Open] = {}

    def add(self, now: int, side: int, finding: Finding) -> tuple[str, int] | None:
        """Returns the incident's key and its abnormal flows so far, if it is now to be reported.

        A flood belongs to its victim and anything else to its source, so either is one incident. What
        one host does is left to that host's own window, which may be with another worker.
        """
        flood, flood_key = finding.label == FLOOD, f"flood on {finding.target}"
        if side == TARGET:
            if finding.source is not None or (not flood and finding.sources < MANY_SOURCES):
                return None
            key = flood_key if flood or self._reported(flood_key, now) else f"on {finding.target}"
        elif finding.target and (flood or (not finding.answered and self._reported(flood_key, now))):
            # One reflector's share of a flood looks like a scan. What the victim answers is another matter.
            key = flood_key
        else:
            key = f"by {finding.source}"
        if self._reported(key, now):
            return None
        incident = self._open.pop(key, None)
        if incident is None or incident.reported is not None or now - incident.last > FORGET:
            incident = _Open(now)
        self._open[key] = incident
        if len(self._open) > MAX_INCIDENTS:
            del self._open[next(iter(self._open))]

        starts = finding.rows["start"]
        # Where many flows began in one microsecond, their times cannot tell which are new.
        incident.flows += max(int((starts > incident.counted_until).sum()), len(starts) // 4)
        incident.last, incident.counted_until = now, max(int(starts.max()), incident.counted_until)
        if incident.flows < ENOUGH_FLOWS:
            return None
        incident.reported = now
        return key, incident.flows

    def _reported(self, key: str, now: int) -> bool:
        incident = self._open.get(key)
        return incident is not None and incident.reported is not None and now - incident.reported <= QUIET
