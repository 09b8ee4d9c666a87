"""Mends stray times in a capture, and tells where its clock steps back for good."""

from collections.abc import Iterable, Iterator

import numpy as np

from zeekml.sensors.batch import MINUTE, SECOND
from zeekml.sensors.capture.files import Frames

# zeek_scripts/sensor/clock.zeek has the same two.
TOLERATED_STEP = 3 * SECOND
NEW_TIMELINE_STEP = MINUTE
"""After a longer step back, the traffic has nothing to do with what came before."""

MAX_STRAYS = 8
"""Up to so many packets in a row that are out of line get the time of their neighbours."""


class Times:
    def __init__(self) -> None:
        self._strays = self._steps = 0
        self._before = np.zeros(0, np.int64)

    def mended(self, chunks: Iterable[Frames]) -> Iterator[Frames]:
        """Each chunk waits for the next, which tells whether its last packets are strays."""
        held: Frames | None = None
        for chunk in chunks:
            if held:
                self._mend(held.time, chunk.time)
                yield held
            held = chunk
        if held:
            self._mend(held.time, held.time[:0])
            yield held

    def warnings(self) -> list[str]:
        warnings = []
        if self._strays:
            packets = "1 packet was" if self._strays == 1 else f"{self._strays:,} packets were"
            warnings.append(f"{packets} far out of time order, and got the time of the packets around")
        if self._steps:
            often = "once" if self._steps == 1 else f"{self._steps:,} times"
            warnings.append(
                f"the clock steps back {often}, as when files are joined out of order; an attack across such a step "
                "can be missed, so sort the packets with `reordercap`"
            )
        return warnings

    def _mend(self, own: np.ndarray, after: np.ndarray) -> None:
        times = np.concatenate([self._before, own, after])
        begin, end = len(self._before), len(self._before) + len(own)
        steps = np.flatnonzero(np.diff(times[: end + MAX_STRAYS]) < -TOLERATED_STEP) + 1
        for at in steps[steps >= begin].tolist():
            if times[at - 1] - times[at] > TOLERATED_STEP:
                strays = _mend_step(times, at)
                self._strays += strays
                self._steps += not strays and at < end
        own[:], after[:] = times[begin:end], times[end:]
        self._before = times[:end][-MAX_STRAYS - 1 :]


def _mend_step(times: np.ndarray, at: int) -> int:
    """Either the packets before ``at`` are ahead, or those from there on are behind. Returns how many were moved."""
    ahead = _leading(times[:at][: -MAX_STRAYS - 2 : -1] > times[at] + TOLERATED_STEP)
    behind = _leading(times[at : at + MAX_STRAYS + 1] < times[at - 1] - TOLERATED_STEP)
    if min(ahead, behind) > MAX_STRAYS:
        return 0
    # With as many on each side, the strays are those further from the rest.
    if ahead == behind and at > ahead:
        rest = times[at - ahead - 1]
        behind += abs(times[at - 1] - rest) > abs(times[at] - rest)
    if ahead < behind:
        times[at - ahead : at] = times[at]
        return ahead
    times[at : at + behind] = times[at - 1]
    return behind


def _leading(truths: np.ndarray) -> int:
    return len(truths) if truths.all() else int(truths.argmin())


def new_timelines(times: np.ndarray, before: int) -> list[int]:
    """The packets with which a timeline begins, after a packet at the time ``before``."""
    return np.flatnonzero(np.diff(times, prepend=before) < -NEW_TIMELINE_STEP).tolist()
