"""Decides when the built-in sensor reports a connection, as ``zeek_scripts/sensor`` does, and makes the batches."""

import struct
from collections import deque

import numpy as np

from zeekml.sensors.batch import (
    CARRIER,
    END,
    ENDED,
    FIRST,
    LATER,
    OWN_ORIGINATOR,
    OWN_RESPONDER,
    SESSION,
    WAIT,
    Batch,
)
from zeekml.sensors.builtin.connection import Connection
from zeekml.sensors.builtin.keys import KEY, address_text
from zeekml.sensors.builtin.later import Later

_BOTH_ENDS = OWN_ORIGINATOR | OWN_RESPONDER
_NUMBERS = np.dtype(
    [(name, "i8") for name in ("originator", "start", "due", "marks", "latest", "packet_count")]
    + [("totals", "i8", 4), ("totals_before", "i8", 4), ("uid", "i8"), ("key", KEY)]
)
"""A report without its packets. Totals are by the sides of the connection's key."""
_pack_numbers = struct.Struct(f"=15q{KEY.itemsize}s").pack


class Reports:
    """With ``log_all``, every connection gets a report that is marked as its last."""

    def __init__(self, log_all: bool) -> None:
        self._numbers: list[bytes] = []
        self._frames: list[bytes] = []
        self._times: list[int] = []
        """These three are of the reports that are ready, one after the other."""
        self._log_all = log_all
        self._first_packets: deque[Connection] = deque()
        self._samples: deque[tuple[Connection, Later]] = deque()

    def ready(self) -> int:
        """How many can be taken."""
        return len(self._numbers)

    def wait(self, c: Connection, now: int) -> None:
        """Collect the connection's first packets from now on, and then report them."""
        c.due = now + WAIT
        self._first_packets.append(c)

    def after_the_wait(self, c: Connection, now: int) -> None:
        """For one more packet of a connection that was reported without payload."""
        later = self.follow(c)
        if c.size():
            self.wait(c, now)
        elif not c.room:
            c.stop_collecting()
            later.resume(now + 1, 0)

    def follow(self, c: Connection) -> Later:
        """From here on, the connection is sure to get a report at its end."""
        if c.later is None:
            c.later = Later(c.told[2] + c.told[3])
        return c.later

    def look(self, c: Connection, now: int, time: int, frame: bytes) -> None:
        later = self.follow(c)
        said, heard = c.totals[2 + c.originator], c.totals[3 - c.originator]
        if later.look(now, time, said, heard, None if c.opaque else frame):
            self._wait_for_sample(c, later, now)

    def end(self, c: Connection, now: int) -> None:
        c.gone = True
        if c.later:
            self._wait_for_sample(c, c.later, now)

    def run_timers(self, now: int) -> int:
        """Returns a time before which nothing is due."""
        first_packets, samples = self._first_packets, self._samples
        while True:
            next_first = first_packets[0].due if first_packets else END + 1
            next_sample = samples[0][1].due if samples else END + 1
            if next_first <= now and next_first <= next_sample:
                self._report_first_packets(first_packets.popleft())
            elif next_sample <= now:
                self._report_sample(*samples.popleft())
            else:
                return min(next_first, next_sample, now + WAIT)

    def _wait_for_sample(self, c: Connection, later: Later, now: int) -> None:
        if later.due == END:
            later.due = now + WAIT
            self._samples.append((c, later))

    def _report_first_packets(self, c: Connection) -> None:
        due, has_payload, used_up = c.due, c.size() > 0, not c.room
        marks = FIRST * (not c.announced) | SESSION * has_payload | CARRIER * c.carrier
        frames, times = ([], []) if c.carrier else (c.frames, c.times)
        c.announced, c.due = True, END
        if c.later is None and (c.carrier or c.gone or c.is_closed()):
            marks |= ENDED
            c.finish()
        elif c.later is None and not (used_up or self._log_all or c.next_sequence) and c.is_to_group():
            c.finish()  # No detector reads such chatter.
        elif has_payload or used_up:
            c.stop_collecting()
        self._add(c, due, marks, frames, times)
        if not c.finished and (used_up or c.later or self._log_all):
            later = self.follow(c)
            if c.room < 0:
                later.resume(due, 0 if used_up else c.size())

    def _report_sample(self, c: Connection, later: Later) -> None:
        has_ended = c.gone or c.is_closed()
        self._add(c, later.due, LATER | ENDED * has_ended, *later.take())
        if has_ended and c.due == END:
            c.finish()

    def _add(self, c: Connection, due: int, marks: int, frames: list[bytes], times: list[int]) -> None:
        numbers = c.originator, c.start, due, marks | _BOTH_ENDS, c.last, len(frames), *c.totals, *c.told, c.uid
        self._numbers.append(_pack_numbers(*numbers, c.key))
        self._frames += frames
        self._times += times
        c.told = c.totals[:]

    def take(self, most: int, clock: int | None = None) -> Batch:
        """The oldest reports, as a batch."""
        numbers = np.frombuffer(b"".join(_take_first(self._numbers, most)), _NUMBERS)
        keys, count = numbers["key"], int(numbers["packet_count"].sum())
        frames, times = _take_first(self._frames, count), _take_first(self._times, count)

        # A key has its two sides in the order of their addresses, and a batch has the originator first.
        row = np.arange(len(numbers))[:, None]
        sides = numbers["originator"][:, None] ^ np.array([0, 1])
        sides_of_totals = np.hstack([sides, sides + 2])
        addresses = keys["hosts"][row, sides].ravel().tolist()
        as_text = {address: address_text(address) for address in set(addresses)}

        lengths = np.fromiter(map(len, frames), np.int64, len(frames))
        ends = np.cumsum(lengths)
        return Batch(
            clock=clock or int(numbers["due"][-1]) - 1,
            uids=[f"B{uid}" for uid in numbers["uid"].tolist()],
            hosts=list(map(as_text.__getitem__, addresses)),
            vlans=[],
            ports=keys["ports"][row, sides].astype(np.int64),
            protocols=keys["protocol"].astype(np.int64),
            starts=numbers["start"].copy(),
            reported=numbers["due"].copy(),
            marks=numbers["marks"].copy(),
            totals=numbers["totals"][row, sides_of_totals],
            totals_before=numbers["totals_before"][row, sides_of_totals],
            latest=numbers["latest"].copy(),
            packet_counts=numbers["packet_count"].copy(),
            times=np.fromiter(times, np.int64, count),
            frame_starts=ends - lengths,
            frame_ends=ends,
            frames=b"".join(frames),
        )


def _take_first(items: list, count: int) -> list:
    taken = items[:count]
    del items[:count]
    return taken
