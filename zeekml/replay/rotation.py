"""Decides which capture files continue one another, as those do that tcpdump or dumpcap rotates."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import pairwise
from pathlib import Path

from zeekml.errors import ZeekMLError
from zeekml.replay.outline import Outline, outline
from zeekml.sensors.batch import END, MINUTE, SECOND
from zeekml.sensors.capture.compressed import SUFFIXES
from zeekml.sensors.capture.files import STDIN
from zeekml.sensors.capture.timeline import Timeline

AUTO, SEPARATE, MERGE = "auto", "separate", "merge"
MAX_GAP = 15 * MINUTE
SEAM = 2 * SECOND
"""A gap or an overlap of this much says nothing: rotating takes time, and packets are not quite in order."""
_MAX_SEQUENCE_STEP = 1 << 24
_REUSED_PORTS = 3
_COMPRESSED = re.compile(rf"\.({'|'.join(SUFFIXES)})$", re.IGNORECASE)
_DIGITS = re.compile(r"\d+")


def timelines(
    captures: list[Path],
    joining: str = AUTO,
    outline_all: Callable[[list[Path]], Iterable[Outline | None]] = lambda files: map(outline, files),
) -> list[Timeline]:
    """Each capture is in exactly one timeline. One that is empty or unreadable is alone in it."""
    if STDIN in captures and len(captures) > 1:
        raise ZeekMLError("standard input can only be scanned alone")
    families = _families(captures, joining)
    files = [file for family in families for file in family]
    outlines = dict(zip(files, outline_all(files), strict=True))
    runs: list[list[Outline]] = []
    for family in families:
        readable = sorted(filter(None, map(outlines.get, family)), key=lambda each: (each.first, each.last))
        unreadable = [file for file in family if not outlines[file]]
        runs += [_merged(readable)] if joining == MERGE else _runs(readable, unreadable)
    joined: dict[Path, Timeline] = {}
    for run in runs:
        timeline = Timeline(tuple(each.path for each in run), tuple(each.first for each in run[1:]))
        joined |= dict.fromkeys(timeline.files, timeline)
    return list(dict.fromkeys(joined.get(capture) or Timeline((capture,)) for capture in captures))


def _families(captures: list[Path], joining: str) -> list[list[Path]]:
    """The sets of files that are worth a look: those of one folder whose names differ only in digits."""
    if joining == SEPARATE or len(captures) < 2:
        return []
    # A pipe can be read only once.
    pipes = [capture for capture in captures if capture.exists() and not capture.is_file()]
    if joining == MERGE:
        if pipes:
            raise ZeekMLError(f"{pipes[0]} is not a regular file, which --merge needs")
        return [captures]
    by_name = defaultdict(list)
    for capture in captures:
        if capture not in pipes:
            by_name[capture.parent.resolve(), _DIGITS.sub("", _COMPRESSED.sub("", capture.name))].append(capture)
    return [family for family in by_name.values() if len(family) > 1]


def _merged(outlines: list[Outline]) -> list[Outline]:
    for earlier, later in pairwise(outlines):
        if later.first < earlier.last - SEAM:
            raise ZeekMLError(
                f"{earlier.path} and {later.path} overlap in time, so --merge cannot put one after the other; "
                "interleave them with Wireshark's `mergecap -w merged.pcapng FILES`, and scan that"
            )
    return outlines


def _runs(outlines: list[Outline], unreadable: list[Path]) -> list[list[Outline]]:
    """``outlines`` are in time order. Where sensors rotate side by side, the likeliest links are made first."""
    starts = [each.first for each in outlines]
    links = []
    for a, earlier in enumerate(outlines):
        nearby = range(
            max(a + 1, bisect_left(starts, earlier.last - SEAM)), bisect_right(starts, earlier.last + MAX_GAP)
        )
        rivals_until = END
        for b in nearby:
            # A file that begins after a possible successor has ended is not the next one.
            if starts[b] >= rivals_until:
                break
            if _continues(earlier, outlines[b], unreadable):
                links.append((_distance(earlier, outlines[b]), a, b))
                rivals_until = min(rivals_until, outlines[b].last)
    successor: dict[int, int] = {}
    continuations: set[int] = set()
    for _, a, b in sorted(links):
        if a not in successor and b not in continuations:
            successor[a] = b
            continuations.add(b)
    runs = [[number] for number in range(len(outlines)) if number not in continuations]
    for run in runs:
        while run[-1] in successor:
            run.append(successor[run[-1]])
    return [[outlines[number] for number in run] for run in runs]


def _continues(earlier: Outline, later: Outline, unreadable: list[Path]) -> bool:
    """Captures that someone starts one by one share their hosts too, and even their connections. But rotation misses
    no packet, so it leaves only a pause like those inside the files. And in a sandbox the ports start over."""
    gap, tail, head = later.first - earlier.last, earlier.tail, later.head
    is_next = later.last > earlier.last and -gap <= (earlier.last - earlier.first) // 10
    if not is_next or not earlier.link_types & later.link_types:
        return False
    if not (tail.pairs & head.pairs or tail.busiest & head.busiest):
        return False
    if gap <= SEAM:
        return True
    starts_over = len(earlier.head.clients & head.clients) >= _REUSED_PORTS and not _a_connection_goes_on(
        earlier, later
    )
    is_usual_pause = gap <= 2 * min(earlier.usual_pause, later.usual_pause)
    lost_between = any(_numbers(earlier.path) < _numbers(file) < _numbers(later.path) for file in unreadable)
    return not starts_over and (is_usual_pause or earlier.damaged or lost_between)


def _a_connection_goes_on(earlier: Outline, later: Outline) -> bool:
    before, after = earlier.tail.sequences, later.head.sequences
    return any((after[ends] - before[ends]) % (1 << 32) < _MAX_SEQUENCE_STEP for ends in before.keys() & after.keys())


def _distance(earlier: Outline, later: Outline) -> tuple[bool, int, int, int]:
    """Smaller for the likelier link. From tap1-07, tap1-08 differs in one number and tap2-08 in two."""
    changed = sum(a != b for a, b in zip(_numbers(earlier.path), _numbers(later.path), strict=False))
    shared = len(earlier.tail.pairs & later.head.pairs)
    return not _a_connection_goes_on(earlier, later), changed, -shared, abs(later.first - earlier.last)


def _numbers(file: Path) -> list[int]:
    return [int(digits) for digits in _DIGITS.findall(_COMPRESSED.sub("", file.name))]
