"""Real attack captures, played on ordinary workstations. They are drawn blindly, so some show next to nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, cycle, islice, zip_longest
from random import Random

from benchmarks.week import clips
from benchmarks.week.casting import CLIENT, run_of, settled
from benchmarks.week.clips import Clip
from benchmarks.week.site import DEVICE, JUDGED, SERVER, WEEK, WORKSTATION, Host, after, beats, moments
from benchmarks.week.timeline import ATTACK, OLD_INFECTION, OUTBREAK, Play, Story, Timeline
from zeekml.evaluation.labels import LabelledCapture
from zeekml.sensors.batch import DAY, HOUR, MINUTE

EACH_CATEGORY = 8
OLD_INFECTIONS, OUTBREAKS, OUTBREAK_HOSTS = 4, 2, 20
"""Several strains of each, as the models miss about one malware capture in three."""
RELAPSE, A_CONNECTION = 3 * HOUR, 6 * MINUTE
"""An infected host plays its capture again when it is switched on, and then this often; a large capture less often."""
FROM_OUTSIDE = ("web", "dos", "bruteforce")
"""Where their attacker has a public address, it stays outside and goes for the site's web server."""


def add_attacks(timeline: Timeline, captures: Sequence[LabelledCapture]) -> None:
    """No workstation gets more than one attack or infection, while the site has enough of them."""
    rng = timeline.rng
    present = [host for host in timeline.site.all(WORKSTATION)[2:] if after(host.in_use, WEEK - DAY)]
    hosts = cycle(rng.sample(present, len(present)))
    by_category = {
        category: _by_turns([capture for capture in captures if capture.category == category], rng)
        for category in sorted({capture.category for capture in captures})
    }
    strains = _strains(timeline, by_category.get("malware", iter(())))
    for capture, run in islice(strains, OLD_INFECTIONS):
        _infect(timeline, OLD_INFECTION, capture, run, next(hosts), 0)
    for capture, run in islice(strains, OUTBREAKS):
        for turn, host in enumerate(islice(hosts, OUTBREAK_HOSTS)):
            _infect(timeline, OUTBREAK, capture, run, host, JUDGED + DAY + turn * 3 * DAY // 2 // OUTBREAK_HOSTS)
    for waiting in by_category.values():
        for capture, clip, culprit in islice(_read(timeline, waiting), EACH_CATEGORY):
            _attack(timeline, capture, clip, culprit, next(hosts))


def _by_turns(captures: list[LabelledCapture], rng: Random) -> Iterator[LabelledCapture]:
    """At random, but one of each publisher before a second of any."""
    by_publisher = defaultdict(list)
    for capture in rng.sample(captures, len(captures)):
        by_publisher[capture.publisher].append(capture)
    return filter(None, chain.from_iterable(zip_longest(*by_publisher.values())))


def _read(timeline: Timeline, captures: Iterator[LabelledCapture]) -> Iterator[tuple[LabelledCapture, Clip, int]]:
    """Each with its culprit: the busiest of its attackers or, if it names none, of all its hosts."""
    for capture in captures:
        clip = timeline.library.read(capture.path)
        sources = Counter(filter(clips.is_one_host, clips.firsts(clip)["hosts"][:, 0].tolist()))
        if sources:
            yield capture, clip, max(sources, key=lambda host: (clips.dotted(host) in capture.attackers, sources[host]))


def _strains(timeline: Timeline, malware: Iterator[LabelledCapture]) -> Iterator[tuple[LabelledCapture, Clip]]:
    for capture, clip, culprit in _read(timeline, malware):
        site = timeline.site
        yield capture, settled(run_of(clip, culprit), culprit, site, site.all(SERVER), timeline.rng)


def _infect(timeline: Timeline, kind: str, capture: LabelledCapture, run: Clip, host: Host, since: int) -> None:
    times = beats(timeline.rng, after(host.on, since), max(RELAPSE, A_CONNECTION * len(clips.firsts(run))), 0.2)
    story = Story(kind, _name(capture), capture.category, clips.dotted(host.address))
    timeline.play(story, run, [Play(time, {CLIENT: host.address}) for time in times])


def _attack(timeline: Timeline, capture: LabelledCapture, clip: Clip, culprit: int, host: Host) -> None:
    """The whole capture is played once, with whatever else its other hosts do."""
    site, rng, address = timeline.site, timeline.rng, host.address
    if capture.category in FROM_OUTSIDE and not clips.is_private(culprit):
        victim = Counter(clip["hosts"][clip["hosts"][:, 0] == culprit, 1].tolist()).most_common(1)[0][0]
        culprit, address = victim, site.the("web server").address
    is_lateral = capture.category == "lateral"
    others = [other for other in site.all(*[WORKSTATION] if is_lateral else [SERVER, DEVICE]) if other != host]
    moved = settled(clip, culprit, site, others, rng, by_role=not is_lateral)
    (time,) = moments(rng, after(host.in_use, JUDGED), 1)
    time = min(time, max(WEEK - 1 - int(clip["reported"].max()), JUDGED))
    timeline.play(Story(ATTACK, _name(capture), capture.category), moved, [Play(time, {CLIENT: address})])


def _name(capture: LabelledCapture) -> str:
    return f"{capture.group}/{capture.path.name}"
