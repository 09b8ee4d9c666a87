"""Says what the site's memory had to do with a signal."""

from collections.abc import Iterator

from zeekml.detectors.signals import Signal
from zeekml.incidents.phrases import counted, how_long
from zeekml.sensors.batch import DAY, MINUTE


def site_in_words(signal: Signal) -> Iterator[str]:
    """``zeekml.site.weighing`` and its parts set these facts."""
    facts = signal.site
    age = int(facts.get("known_for", 0))
    if "new_hosts" in facts:
        when = f"first seen {age_in_words(age)} before" if age >= MINUTE else "not seen before"
        who = "no other host uses it" if facts["new_hosts"] == 1 else f"{facts['new_hosts']:,} hosts use it by now"
        yield f"the server is new at this site, {when}, and {who}"
    if "new_means" in facts:
        yield f"the {facts['new_means']} is new here too"
    if "usual_hosts" in facts:
        yield f"{counted(int(facts['usual_hosts']), 'host')} here use this server, some for {age_in_words(age)}"
    if "usual_client" in facts:
        yield "many hosts here have long had this client"
    if "usual_upload" in facts:
        yield "the host often sends as much, and has long used this server"
    if "stale_password" in facts:
        yield "logins have long been failing there like this, as with an old password"
    if "acquainted" in facts:
        yield "this is slow, and mostly with hosts that it has reached on earlier days"
    if "shared_habit" in facts:
        yield f"{counted(int(facts['shared_habit']), 'host')} here do so with this server, many of them long since"
    if "job" in facts:
        yield f"this is its usual work as a {facts['job']}"
    if "acts_as" in facts:
        yield f"the host is a {facts['acts_as']}, so look for the client behind it"


def age_in_words(age: int) -> str:
    return counted(age // DAY, "day") if age >= 2 * DAY else how_long(age)
