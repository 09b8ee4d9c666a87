"""Puts copies of clips on one timeline, and hands it out as a sensor would."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import numpy as np

from benchmarks.week import clips
from benchmarks.week.clips import Clip, Library, Sample
from benchmarks.week.site import START, UPSTREAM_RESOLVER, WEEK, Site
from zeekml.sensors.batch import DAY, END, MINUTE, Batch
from zeekml.sensors.builtin.tracker import BATCH_SIZE

ORDINARY, BACKGROUND, ATTACK, OLD_INFECTION, OUTBREAK = "ordinary", "background", "attack", "old infection", "outbreak"
LONGEST_BATCH = 10 * MINUTE
_PASSING_PORTS = range(32768, 61000)


class Story(NamedTuple):
    """Why some connections are in the week. Their uids say which story they belong to."""

    kind: str
    name: str
    category: str = ""
    host: str = ""
    """The infected one."""


class Play(NamedTuple):
    """One copy of a clip."""

    time: int
    cast: Mapping[int, int]
    """New addresses for old. All plays of a clip name the same old ones."""


@dataclass(frozen=True)
class Week:
    reports: Clip
    samples: list[Sample]
    stories: list[Story]
    kinds: dict[str, str]
    """Of each of the site's hosts."""

    def connections(self, since: int = 0) -> int:
        """Without those of attacks and infections."""
        first = clips.firsts(self.reports)
        is_usual = np.array([story.kind in (ORDINARY, BACKGROUND) for story in self.stories])
        return int(np.count_nonzero(is_usual[first["story"]] & (first["reported"] >= START + since)))

    def batches(self) -> Iterator[Batch]:
        due, first = self.reports["reported"].copy(), 0
        for until in range(START + LONGEST_BATCH, START + WEEK + 1, LONGEST_BATCH):
            last = int(np.searchsorted(due, until))
            while last - first > BATCH_SIZE:
                part, first = self.reports[first : first + BATCH_SIZE], first + BATCH_SIZE
                yield clips.as_batch(part, self.samples, int(due[first]) - 1)
            yield clips.as_batch(self.reports[first:last], self.samples, END if until == START + WEEK else until - 1)
            first = last


class Timeline:
    """A week in the making."""

    def __init__(self, site: Site, library: Library, rng: Random) -> None:
        self.site, self.library, self.rng = site, library, rng
        self.connections = 0
        self._stories: dict[Story, int] = {}
        self._parts: list[Clip] = []
        self._numbered = 0

    def play(self, story: Story, clip: Clip, plays: Sequence[Play]) -> None:
        """Lookups at the site's resolver are passed on, unless it has had the same that day."""
        if not len(clip) or not plays:
            return
        play = np.repeat(np.arange(len(plays)), len(clip))
        copies = clips.shifted(np.tile(clip, len(plays)), np.array([each.time for each in plays])[play])
        copies["story"] = self._stories.setdefault(story, len(self._stories))
        copies["hosts"] = _cast(clip, plays).reshape(-1, 2)

        original = copies["connection"].astype(np.int64)
        self._add(copies, play << 32 | original)

        resolver = self.site.the("resolver").address
        asked = np.flatnonzero(clips.are_lookups(copies) & (copies["hosts"][:, 1] == resolver))
        asked = asked[np.argsort(copies["starts"][asked], kind="stable")]
        alike = copies["starts"][asked] // DAY << 32 | original[asked]
        misses = copies["connection"][asked[np.unique(alike, return_index=True)[1]]]
        passed_on = clips.shifted(copies[np.isin(copies["connection"], misses)], 200)
        passed_on["hosts"] = resolver, UPSTREAM_RESOLVER
        self._add(passed_on, passed_on["connection"])

    def _add(self, reports: Clip, connections: np.ndarray) -> None:
        """Each connection gets a number of its own, and a fresh port if it came from a passing one."""
        distinct, own = np.unique(connections, return_inverse=True)
        reports["connection"] = self._numbered + own
        self._numbered += len(distinct)
        ports, first = reports["ports"], _PASSING_PORTS.start
        is_passing = clips.have_ports(reports) & (ports[:, 0] >= first) & (ports[:, 1] < first)
        fresh = np.array(self.rng.choices(_PASSING_PORTS, k=len(distinct)), int)
        ports[is_passing, 0] = fresh[own[is_passing]]
        self._parts.append(reports[reports["reported"] < WEEK])
        self.connections += len(clips.firsts(self._parts[-1]))

    def finish(self) -> Week:
        reports = np.concatenate(self._parts)
        reports = clips.shifted(reports[np.argsort(reports["reported"], kind="stable")], START)
        used, reports["sample"] = np.unique(reports["sample"], return_inverse=True)
        kinds = {clips.dotted(host.address): host.kind for host in self.site.hosts}
        return Week(reports, [self.library.samples[index] for index in used], list(self._stories), kinds)


def _cast(clip: Clip, plays: Sequence[Play]) -> np.ndarray:
    """The two ends of each report, for each play."""
    hosts = np.repeat(clip["hosts"][None], len(plays), axis=0)
    for old in plays[0].cast:
        hosts[:, clip["hosts"] == old] = np.array([play.cast[old] for play in plays])[:, None]
    return hosts
