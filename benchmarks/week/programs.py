"""Ordinary programs and sites: real benign captures, drawn blindly, that recur by use or on timers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.week import clips
from benchmarks.week.casting import a_client, run_of, settled
from benchmarks.week.clips import Clip
from benchmarks.week.proxy import run_on_hosts
from benchmarks.week.site import DEVICE, GUEST, PHONE, SERVER, WEEK, WORKSTATION, Host, after, beats, moments
from benchmarks.week.timeline import ORDINARY, Story, Timeline
from zeekml.sensors.batch import DAY, HOUR, MINUTE

NEW = 0.3
"""The share of programs that first come during the week. Those that are seldom used also look new."""
USES = (1, 1, 2, 2, 3, 5, 10, 20)
"""In a week, on one host."""
PERIODS = (MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 4 * HOUR, DAY)
JITTERS = (0, 0, 0.1, 0.25, 0.5)
DEVICE_TAIL = 2
"""Devices are less alike than computers, so a program is on fewer of them."""
LARGEST = 0.015
"""The share of the week's connections that one program may have. It runs less often if it would have more."""


class Recorded(NamedTuple):
    name: str
    kind: str
    """In the manifest's words."""
    clip: Clip


class Program(NamedTuple):
    name: str
    clip: Clip
    installed: list[tuple[Host, int]]
    """On which hosts, and from when."""


def add_timers(timeline: Timeline, pool: Sequence[Recorded], size: int, share: float) -> None:
    """Each calls one server of a capture, as an updater or an agent does."""
    rng, goal = timeline.rng, timeline.connections + share * size
    for program in _programs(timeline, pool, tail=0.5):
        if timeline.connections >= goal:
            return
        call, jitter = _one_call(timeline, program.clip), rng.choice(JITTERS)
        spans = [(host, after(host.on, since)) for host, since in program.installed]
        time_on = sum(end - begin for _, own in spans for begin, end in own)
        periods = [period for period in PERIODS if time_on / period * len(clips.firsts(call)) <= LARGEST * size]
        period = rng.choice(periods or [DAY])
        runs = [(host, time) for host, own in spans for time in beats(rng, own, period, jitter)]
        name = f"{program.name}, every {period // MINUTE} min ± {jitter:.0%}, {_spread(program)}"
        run_on_hosts(timeline, Story(ORDINARY, name), call, runs)


def add_uses(timeline: Timeline, pool: Sequence[Recorded], size: int) -> None:
    """Each plays a capture's whole run at some moments of its hosts' working hours, until the week has its size."""
    rng = timeline.rng
    for program in _programs(timeline, pool, tail=1.0):
        if timeline.connections >= size:
            return
        most_runs = max(int(LARGEST * size / len(clips.firsts(program.clip))), 1)
        program = program._replace(installed=program.installed[:most_runs])
        uses = min(rng.choice(USES), most_runs // len(program.installed))
        runs = [
            (host, time)
            for host, since in program.installed
            for time in moments(
                rng, after(host.in_use, since), max(round(rng.expovariate(1 / uses) * (1 - since / WEEK)), 1)
            )
        ]
        run_on_hosts(timeline, Story(ORDINARY, f"{program.name}, by use, {_spread(program)}"), program.clip, runs)


def _programs(timeline: Timeline, pool: Sequence[Recorded], tail: float) -> Iterator[Program]:
    """No capture comes again before all have had their turn. A share of ``n ** -tail`` is on n hosts or more."""
    rng, site = timeline.rng, timeline.site
    while True:
        for name, kind, clip in rng.sample(pool, len(pool)):
            client = a_client(clip, rng)
            assert client
            users = site.all(*_users_of(kind))
            spread = rng.paretovariate(tail * (DEVICE_TAIL if users[0].kind == DEVICE else 1))
            hosts = rng.sample(users, min(int(spread), len(users)))
            since, rollout = (rng.randrange(WEEK), rng.choice((HOUR, DAY))) if rng.random() < NEW else (0, 1)
            run = settled(run_of(clip, client), client, site, site.all(SERVER, DEVICE), rng)
            yield Program(name, run, [(host, since + rng.randrange(rollout)) for host in hosts])


def _users_of(kind: str) -> tuple[str, ...]:
    if kind.startswith(("iot", "ics", "games", "voip", "network-equipment")):
        return (DEVICE,)
    if kind.startswith(("mobile", "phone")):
        return PHONE, GUEST
    if kind.startswith(("browsing", "desktop", "student")):
        return WORKSTATION, GUEST
    return WORKSTATION, SERVER


def _one_call(timeline: Timeline, run: Clip) -> Clip:
    """The first minute of one connection, behind the lookup whose answer has its server's address."""
    first = clips.firsts(run)
    is_lookup = clips.are_lookups(first)
    calls = first if is_lookup.all() else first[~is_lookup]
    row = timeline.rng.randrange(len(calls))
    call = clips.only(run, calls["connection"][row])
    address = int(call["hosts"][0, 1]).to_bytes(4, "big")
    samples = timeline.library.samples
    answered = [each["connection"] for each in first[is_lookup] if address in samples[each["sample"]].frames[20:]]
    lookup = clips.only(run, np.array([] if is_lookup.all() else answered[:1]))
    together = np.concatenate([lookup, clips.shifted(call, 50_000)])
    return together[together["reported"] < MINUTE]


def _spread(program: Program) -> str:
    since = min(since for _, since in program.installed)
    return f"on {len(program.installed)} hosts" + f" from day {since // DAY + 1}" * bool(since)
