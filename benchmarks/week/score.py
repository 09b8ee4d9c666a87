"""Runs a week through the pipeline, and tells true notices from false ones.

A notice is about the connection that it names or, if it names none, about those of its ``uids``. It is false unless one
of them was added as an attack or an infection. The scans from the Internet are real, so their one notice a day counts
neither as false nor as an attack noticed. A second one on a day is false.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from benchmarks.week.clips import story_of
from benchmarks.week.site import DAYS, JUDGED, START, WEEK
from benchmarks.week.timeline import ATTACK, BACKGROUND, OLD_INFECTION, ORDINARY, OUTBREAK, Story, Week
from zeekml.output.rows import NoticeRow, sub_keys
from zeekml.output.terminal import printable
from zeekml.pipeline import Pipeline
from zeekml.sensors.batch import DAY
from zeekml.settings import Settings

_GRAVEST_FIRST = (ATTACK, OUTBREAK, OLD_INFECTION, BACKGROUND, ORDINARY)


class Raised(NamedTuple):
    day: int
    """From 0."""
    notice: NoticeRow
    story: Story


def run(week: Week, settings: Settings) -> list[Raised]:
    pipeline = Pipeline(settings)
    return [each for batch in week.batches() for each in raised(week, batch.clock, pipeline.process(batch).notices)]


def raised(week: Week, clock: int, notices: Iterable[NoticeRow]) -> Iterator[Raised]:
    for notice in notices:
        uids = [notice.uid] if notice.uid else sub_keys(notice.sub)["uids"].split(",")
        story = min((week.stories[story_of(uid)] for uid in uids), key=lambda story: _GRAVEST_FIRST.index(story.kind))
        yield Raised(min(clock - START, WEEK - 1) // DAY, notice, story)


def judged(notices: Iterable[Raised]) -> list[Raised]:
    return [each for each in notices if each.day >= JUDGED // DAY]


def false_notices(notices: Iterable[Raised]) -> Iterator[Raised]:
    days_with_background = set()
    for each in notices:
        if each.story.kind == BACKGROUND and each.day not in days_with_background:
            days_with_background.add(each.day)
        elif each.story.kind in (ORDINARY, BACKGROUND):
            yield each


def in_words(week: Week, notices: list[Raised], in_full: bool = False) -> Iterator[str]:
    """The figures of the last four days. ``in_full`` also lists each false notice and each missed attack."""
    counted, connections = judged(notices), week.connections(JUDGED)
    false, by_day = list(false_notices(counted)), Counter(each.day for each in false_notices(notices))
    yield f"connections, without attacks: {connections:,}"
    yield f"false notices: {len(false)}, or {len(false) / connections * 100_000:.2f} per 100,000 connections"
    for key in ("label", "severity"):
        yield f"  by {key}: {_shares(sub_keys(each.notice.sub)[key] for each in false)}"
    yield f"  by host: {_shares(week.kinds.get(each.notice.src or each.notice.dst or '', 'outside') for each in false)}"
    yield f"  from so many programs and services: {len({each.story for each in false})}"
    yield f"  on each day of the whole week: {', '.join(str(by_day[day]) for day in range(DAYS))}"
    yield f"notices of scans from the Internet: {sum(each.story.kind == BACKGROUND for each in counted)}"

    attacks, noticed = [story for story in week.stories if story.kind == ATTACK], {each.story for each in counted}
    added, found = (Counter(story.category for story in some) for some in (attacks, noticed.intersection(attacks)))
    yield f"attacks noticed: {found.total()} of {added.total()}"
    yield "  by category: " + ", ".join(f"{category} {found[category]} of {added[category]}" for category in added)

    days_told: dict[Story, set[int]] = defaultdict(set)
    for each in counted:
        if each.notice.src == each.story.host:
            days_told[each.story].add(each.day)
    for story in (story for story in week.stories if story.kind == OLD_INFECTION):
        yield f"infected before the week, by {story.name}: noticed on {len(days_told[story])} days"
    spread = [story for story in week.stories if story.kind == OUTBREAK]
    for name, hosts in Counter(story.name for story in spread).items():
        yield f"spread of {name}: {sum(s.name == name and bool(days_told[s]) for s in spread)} of {hosts} hosts noticed"

    if in_full:
        yield from (f"false on day {day + 1}: {story.name}: {printable(notice.msg)}" for day, notice, story in false)
        yield from (f"missed: {story.category}, {story.name}" for story in attacks if story not in noticed)


def _shares(names: Iterable[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in Counter(names).most_common()) or "none"
