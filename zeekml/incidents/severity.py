"""How severe an incident is."""

from collections import defaultdict
from itertools import combinations

from zeekml.detectors.signals import ENOUGH, FAINT
from zeekml.incidents.incident import Finding, Incident
from zeekml.sensors.batch import MINUTE
from zeekml.site.networks import INBOUND

LOW, MEDIUM, HIGH = SEVERITIES = "low", "medium", "high"

OVERWHELMING = 5 * ENOUGH
AGREEING = 1.0
"""A detector with this much evidence backs up another."""
TOGETHER = 30 * MINUTE
"""What begins this close together may be steps of one attack."""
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


def _is_no_coincidence(incident: Incident, by_detector: dict[str, float], one: Finding, other: Finding) -> bool:
    """A busy host draws some doubt in the course of a day. That must not lift a lasting incident past the budget."""
    detectors = one.signal.detector, other.signal.detector
    if all(by_detector[detector] >= ENOUGH for detector in detectors):
        return True
    ones, others = (
        [each for each in incident.findings.values() if each.signal.detector == detector and each.weight > FAINT]
        for detector in detectors
    )
    if {each.subject for each in ones if each.subject} & {each.subject for each in others}:
        return True
    return abs(one.signal.first_ts - other.signal.first_ts) <= TOGETHER


def severity_of(incident: Incident) -> str:
    """It never falls. The background is never high."""
    by_detector = evidence_by_detector(incident)
    sums = by_detector.values()
    strongest = {finding.signal.detector: finding for finding in reversed(incident.ranked())}
    witnesses = [finding for detector, finding in strongest.items() if by_detector[detector] >= AGREEING]
    pairs = [(one, other) for one, other in combinations(witnesses, 2) if not one.repeats(other)]
    if max(sums) >= ENOUGH:
        pairs = [pair for pair in pairs if _is_no_coincidence(incident, by_detector, *pair)]
    level = (max(sums) >= ENOUGH) + (max(sums) >= OVERWHELMING) + bool(pairs)
    highest = SEVERITIES.index(HIGH if incident.host else MEDIUM)
    return SEVERITIES[max(min(level, highest), SEVERITIES.index(incident.severity or LOW))]
