"""How severe an incident is."""

from collections import defaultdict
from itertools import combinations

from zeekml.detectors.signals import ENOUGH
from zeekml.incidents.incident import Finding, Incident
from zeekml.site.networks import INBOUND

LOW, MEDIUM, HIGH = SEVERITIES = "low", "medium", "high"

OVERWHELMING = 5 * ENOUGH
AGREEING = 1.0
"""A detector with this much evidence backs up another."""
DOUBTFUL_LOOKUP = 0.5
"""A host looks up many more names than it has servers, so a few doubtful ones are to be expected."""


def evidence_by_detector(incident: Incident) -> dict[str, float]:
    """The sum, over servers or victims, of the strongest signal about each. So repetition alone adds nothing."""
    strongest: dict[tuple[str, str], float] = defaultdict(float)
    for finding in incident.findings.values():
        about = finding.signal.detector, finding.subject
        strongest[about] = max(strongest[about], _weight(finding))
    sums: dict[str, float] = defaultdict(float)
    for (detector, _), weight in strongest.items():
        sums[detector] += weight
    return sums


def urgency(incident: Incident) -> float:
    """For the budget. An outsider's attempts, and more news of what has been told, matter less than a fresh find."""
    is_inbound = all(finding.strongest.origin.direction == INBOUND for finding in incident.findings.values())
    is_told = incident.notices > incident.held_back
    return sum(evidence_by_detector(incident).values()) / (1 + is_inbound + is_told)


def _weight(finding: Finding) -> float:
    is_doubtful_lookup = finding.weight < ENOUGH and finding.signal.facts.get("service") == "dns"
    return finding.weight * DOUBTFUL_LOOKUP if is_doubtful_lookup else finding.weight


def severity_of(incident: Incident) -> str:
    """It never falls. The background is never high."""
    by_detector = evidence_by_detector(incident)
    sums = by_detector.values()
    strongest = {finding.signal.detector: finding for finding in reversed(incident.ranked())}
    witnesses = [finding for detector, finding in strongest.items() if by_detector[detector] >= AGREEING]
    several_agree = any(not one.repeats(other) for one, other in combinations(witnesses, 2))
    level = (max(sums) >= ENOUGH) + (max(sums) >= OVERWHELMING) + several_agree
    highest = SEVERITIES.index(HIGH if incident.host else MEDIUM)
    return SEVERITIES[max(min(level, highest), SEVERITIES.index(incident.severity or LOW))]
