"""A running score of one host's attempts at something, which failures raise and successes lower.

It is the threshold random walk of Jung et al., "Fast portscan detection using sequential hypothesis testing" (2004).
"""

from collections import Counter
from typing import Any, NamedTuple

import msgspec

from zeekml.detectors.signals import ENOUGH, Contact, Signal, port_name
from zeekml.features.activity import Activity
from zeekml.incidents.phrases import how_long
from zeekml.sensors.batch import HOUR, SECOND

MAX_SEEN = 256
MAX_EXAMPLES = 16
REMIND = 30 * SECOND
"""An attack that goes on is signalled again this often, so that its incident goes on counting."""
SURGE = 3
OVER = HOUR
"""After such a pause its incident has closed, and it has to earn another."""


class Attempt(NamedTuple):
    """Its fields are columns of an ``Activity``."""

    time: int
    start: int
    uid: str
    source: str
    target: str
    port: int
    protocol: int
    outcome: int


def attempt_at(activity: Activity, row: int) -> Attempt:
    return Attempt._make(getattr(activity, name).item(row) for name in Attempt._fields)


class Attempts(msgspec.Struct, gc=False):
    began: int
    score: float = 0
    seen: set[str | int] = set()
    """What has been counted: hosts, ports, paths or passwords. Doing the same again says nothing new."""
    failures: int = 0
    first_failure: int = 0
    examples: list[Attempt] = []
    """The latest failures."""
    signalled: int = 0
    """When that last happened."""
    failures_signalled: int = 0

    def is_stale(self, now: int, memory: int) -> bool:
        return now - self.signalled > OVER if self.signalled else now - self.began > memory

    def is_new(self, what: str | int, most: int = MAX_SEEN) -> bool:
        if what in self.seen:
            return False
        if len(self.seen) >= most:
            self.seen.clear()
        self.seen.add(what)
        return True

    def succeed(self, weight: float, lowest: float) -> None:
        self.score = max(self.score - weight, lowest)

    def fail(self, attempt: Attempt, weight: float, limit: float, count: int = 1) -> bool:
        """Returns whether a signal is due."""
        self.score += weight
        self.failures += count
        self.first_failure = self.first_failure or attempt.start
        self.examples.append(attempt)
        del self.examples[:-MAX_EXAMPLES]
        return self.score >= limit and (not self.signalled or attempt.time - self.signalled >= REMIND)

    def has_surged(self) -> bool:
        """Since the last signal. The site may have excused that for being about a few, and a burst is soon over."""
        return self.failures >= SURGE * self.failures_signalled > 0

    def signal(self, label: str, facts: dict[str, str | int | float], **fields: Any) -> Signal:
        """Its facts also have ``failures``, and how long they ``took``."""
        last, examples = self.examples[-1], self.examples
        contacts = Counter(Contact(each.source, each.target, port_name(each.port, each.protocol)) for each in examples)
        ports = {contact.port for contact in contacts}
        uids = tuple(dict.fromkeys(each.uid for each in examples))
        usual: dict[str, Any] = {
            "time": last.time,
            "host": last.source,
            "peer": last.target if all(each.target == last.target for each in examples) else None,
            "strength": ENOUGH,
            "uids": uids,
            "first_ts": min(self.first_failure, *(each.start for each in examples)),
            "ts": max(each.start for each in examples),
            "connections": min(self.failures - self.failures_signalled, len(uids)),
            "ports": tuple(ports) if len(ports) == 1 else (),
            "outcome": Counter(each.outcome for each in examples).most_common(1)[0][0],
            "contacts": tuple(contact._replace(connections=count) for contact, count in contacts.items()),
        }
        self.signalled, self.failures_signalled = last.time, self.failures
        facts = facts | {"failures": self.failures, "took": how_long(usual["ts"] - usual["first_ts"])}
        return Signal(label=label, facts=facts, **usual | fields)

    def size(self) -> int:
        """In units of about 100 bytes."""
        return 4 + len(self.seen) + 4 * len(self.examples)
