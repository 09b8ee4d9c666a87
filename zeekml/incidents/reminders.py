"""What goes on unchanged opens incident after incident, but is seldom worth another notice. This takes a memory."""

from collections.abc import Iterator

from zeekml.detectors.signals import ENOUGH, SOURCE
from zeekml.incidents.incident import Finding, Incident
from zeekml.incidents.kinds import FLOOD, SCAN
from zeekml.incidents.phrases import listed
from zeekml.incidents.severity import HIGH
from zeekml.sensors.batch import DAY, HOUR
from zeekml.site.by_server import USUAL
from zeekml.site.hosts import address_of
from zeekml.site.told import Told, ToldFindings
from zeekml.site.words import age_in_words
from zeekml.state import Table

SAME_DAY, SAME_WEEK = DAY - 4 * HOUR, 7 * DAY - 4 * HOUR
"""A little less, so that what comes daily is told daily, or on the same day of the week."""
HARMFUL_EACH_TIME = FLOOD, "exfil"
STRONGER = 2.0
"""So much more evidence is news."""
NAMED_HOSTS = 5
MAX_RAISED = 20_000


class Reminders:
    def __init__(self, told: ToldFindings) -> None:
        self._told = told
        self._raised = Table(Told, SAME_DAY, MAX_RAISED)
        """The same is not raised again while it waits for the budget, or while the memory cannot be written."""

    def is_due(self, incident: Incident, finding: Finding, now: int) -> bool:
        """Whether it is new, has grown, or was told long enough ago."""
        this, pause = _as_told(incident, finding, now), _pause(incident, finding)
        last = self._raised.get(_name(this), now) or self._told.of_host(this.finding, this.host, now)
        if last is None or this.is_high > last.is_high or this.strength >= last.strength + STRONGER:
            return True
        if not self._is_stale(last, pause, now):
            return False
        # Weak evidence that several hosts share has one reminder, which names the others.
        is_shared = pause == SAME_WEEK and finding.subject and this.strength < ENOUGH + USUAL
        others = self._told.of_others(this.finding, this.host, now, 1) if is_shared else []
        return all(self._is_stale(other, pause, now) for other in others)

    def _is_stale(self, told: Told, pause: int, now: int) -> bool:
        """The first days' notices are mostly of what turns out to be usual. What is left of them is told once more."""
        age = abs(now - told.time)
        return age >= pause or (age >= SAME_DAY and told.time < self._told.learning_ended(now))

    def in_words(self, incident: Incident, finding: Finding, now: int) -> Iterator[str]:
        if not _lasts(incident, finding):
            return
        this = _as_told(incident, finding, now)
        last = self._told.of_host(this.finding, this.host, now)
        if last and now - last.time >= SAME_DAY:
            yield f"this was last told {age_in_words(now - last.time)} before"
        if others := self._told.of_others(this.finding, this.host, now, NAMED_HOSTS + 1):
            hosts = [address_of(other.host) for other in others[:NAMED_HOSTS]]
            yield f"the same was told of {listed(hosts + ['others'] * (len(others) > NAMED_HOSTS), len(others))}"

    def note_raised(self, incident: Incident, findings: list[Finding], now: int) -> list[Told]:
        """Returns what to give ``note_sent``, if the budget ever lets the notice pass."""
        return [self._raised.put(_name(told), told, now) for told in (_as_told(incident, f, now) for f in findings)]

    def note_sent(self, findings: list[Told], now: int) -> None:
        self._told.add(findings, now)


def _lasts(incident: Incident, finding: Finding) -> bool:
    """Whether it can be the same again. Many logins or sessions may have other victims, a sum of doubts other parts,
    and a flood or an upload does new harm."""
    is_definite = bool(finding.subject) or _is_sweep(incident, finding)
    return is_definite and finding.weight >= ENOUGH and finding.signal.kind not in HARMFUL_EACH_TIME


def _is_sweep(incident: Incident, finding: Finding) -> bool:
    return incident.role == SOURCE and finding.signal.kind == SCAN and not finding.subject


def _pause(incident: Incident, finding: Finding) -> int:
    if incident.severity == HIGH:
        return SAME_DAY if _lasts(incident, finding) else 0
    return SAME_WEEK if _lasts(incident, finding) else SAME_DAY


def _as_told(incident: Incident, finding: Finding, now: int) -> Told:
    signal = finding.signal
    where = finding.strongest.cover.target if _is_sweep(incident, finding) else finding.subject
    # Remote control goes to whatever port the mapper names.
    way = signal.facts.get("chief_means") or " ".join(signal.ports)
    name, host = f"{incident.role} {signal.kind} {where} {way}", incident.key.partition(" ")[2]
    return Told(name, host, finding.subject, now, finding.weight, incident.severity == HIGH)


def _name(told: Told) -> str:
    return f"{told.host} {told.finding}"
