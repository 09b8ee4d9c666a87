"""What a scan tells the terminal."""

import datetime
from collections import defaultdict
from collections.abc import Iterator

from zeekml.replay.engines import Outcome
from zeekml.sensors.batch import SECOND
from zeekml.verdicts import Incident

MAX_HOSTS = 20
MAX_PER_HOST = 5


def summary(outcome: Outcome) -> Iterator[str]:
    tally = outcome.tally
    yield (
        f"{tally.seen:,} connections seen, {tally.scored:,} scored, {tally.seen - tally.scored:,} skipped "
        f"(no payload), {tally.flagged:,} flagged; {tally.windows:,} windows scored, {tally.flagged_windows:,} flagged"
    )
    for rule, hits in outcome.allowed.most_common(MAX_HOSTS):
        yield f"allowed {hits:,} by: {rule}"
    by_host: dict[str | None, list[Incident]] = defaultdict(list)
    for incident in sorted(outcome.incidents, key=lambda incident: incident.ts):
        by_host[incident.src or incident.dst].append(incident)
    count = len(outcome.incidents)
    yield f"{count:,} notice{'s' * (count > 1)}:" if count else "no notices"
    ranked = sorted(by_host.items(), key=lambda item: -len(item[1]))
    for host, incidents in ranked[:MAX_HOSTS]:
        yield f"  {host}"
        for incident in incidents[:MAX_PER_HOST]:
            when = datetime.datetime.fromtimestamp(incident.ts // SECOND, datetime.timezone.utc)
            yield f"    {when:%Y-%m-%d %H:%M:%SZ}  ZeekML::{incident.note}  {incident.msg}"
    shown = sum(min(len(incidents), MAX_PER_HOST) for _, incidents in ranked[:MAX_HOSTS])
    if shown < count:
        yield f"  and {count - shown:,} more in notice.log"
