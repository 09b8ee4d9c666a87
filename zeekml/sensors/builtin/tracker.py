"""The built-in sensor's loop over packets: it finds each one's connection, as Zeek would, and collects it."""

import struct
from collections import deque
from collections.abc import Iterator

import numpy as np

from zeekml.sensors.batch import END, MINUTE, OPENING_BYTES, SESSION_BYTES, Batch
from zeekml.sensors.builtin.connection import DNS_CHECK, DNS_QUIET, Connection
from zeekml.sensors.builtin.keys import CARRIES, KEY, OPAQUE, REQUEST, REVERSE, UNREADABLE, Keyed, keyed
from zeekml.sensors.builtin.reports import Reports
from zeekml.sensors.capture.datagrams import Datagrams, datagrams
from zeekml.sensors.capture.files import Capture
from zeekml.sensors.capture.times import new_timelines
from zeekml.sensors.headers import FIN, RST, SYN

BATCH_SIZE = 8192
_CONTROL = SYN | FIN | RST
_UNUSUAL = _CONTROL | UNREADABLE | REQUEST | CARRIES | OPAQUE
"""Most packets have none of these marks, and so skip all tests of them."""
_PURGE_INTERVAL = MINUTE
_FEWEST_TO_PURGE_EARLY = 10_000


def batches(capture: Capture, log_all: bool = False, timeless: bool = False) -> Iterator[Batch]:
    """All batches of a capture. With ``log_all``, each connection has exactly one report that is marked as its last.

    ``timeless`` stops the clock, so that nothing times out or is reported before the capture ends. That
    is how published data sets such as USTC-TFC2016 cut their sessions.
    """
    reports = Reports(log_all)
    tracker = _Tracker(reports, timeless)
    for chunk in datagrams(capture):
        packets = keyed(chunk)
        begin = 0
        for end in tracker.new_timelines(chunk, packets):
            tracker.track(chunk, packets.part(begin, end))
            yield from tracker.finish()
            begin = end
        tracker.track(chunk, packets.part(begin, None))
        while reports.ready() >= BATCH_SIZE:
            yield reports.take(BATCH_SIZE)
    yield from tracker.finish()


def _rows(keys: np.ndarray, *columns: np.ndarray) -> Iterator[tuple]:
    """As ``zip`` of the columns' lists, but each row's objects are made only when its turn comes."""
    table = np.empty(len(keys), [("key", f"V{KEY.itemsize}"), ("numbers", np.int64, len(columns))])
    table["key"], table["numbers"] = keys.view(table.dtype["key"]), np.column_stack(columns)
    return struct.iter_unpack(f"={KEY.itemsize}s{len(columns)}q", table.view(np.uint8).data)


class _Tracker:
    def __init__(self, reports: Reports, timeless: bool) -> None:
        self._reports = reports
        self._timeless = timeless
        self._open: dict[bytes, Connection] = {}
        self._dns_checks: deque[tuple[int, Connection]] = deque()
        self._now = 0
        self._count = 0
        self._purge_due = 0
        self._purge_size = _FEWEST_TO_PURGE_EARLY

    def new_timelines(self, chunk: Datagrams, packets: Keyed) -> list[int]:
        times = chunk.frames.time[chunk.frame[packets.rows]]
        return [] if self._timeless else new_timelines(times, self._now)

    def track(self, chunk: Datagrams, packets: Keyed) -> None:
        """The one loop over packets; all that can be done on columns has been."""
        if not len(packets.rows):
            return
        frame, start = chunk.frame[packets.rows], chunk.start[packets.rows]
        times = chunk.frames.time[frame]
        clock = np.maximum.accumulate(np.maximum(times * (not self._timeless), self._now))
        stop = np.minimum(
            chunk.captured_end[packets.rows], packets.payload_start + packets.payload_length.clip(0, SESSION_BYTES)
        )
        far_stop = np.minimum(
            chunk.captured_end[packets.rows], packets.payload_start + packets.payload_length.clip(0, OPENING_BYTES)
        )
        kinds = packets.marks, packets.marks & REVERSE > 0, packets.marks & _UNUSUAL > 0
        numbers = packets.sequence, packets.acknowledged, packets.payload_length
        rows = _rows(packets.keys, times, clock, *kinds, *numbers, start, stop, far_stop)

        data, find, reports, next_timer = chunk.buffer.data, self._open.get, self._reports, 0
        for key, time, now, marks, side, is_unusual, sequence, acknowledged, length, a, b, far in rows:
            if now >= next_timer:
                next_timer = self._run_timers(now)
            c = find(key)
            if (
                c is None
                or now >= c.deadline
                or now - c.last >= c.idle
                or (is_unusual and marks & SYN and c.reused_by(marks, sequence))
            ):
                c = self._begin(key, time, now, marks, sequence)
            if is_unusual:
                if marks & UNREADABLE:
                    continue
                if marks & _CONTROL or c.seen != 3:
                    c.note(side, marks, now, sequence, acknowledged)
                if length:
                    c.note_payload(marks)
                    sequence += bool(marks & SYN)
            elif c.seen != 3:
                c.note(side, marks, now, sequence, acknowledged)
            c.last = time
            c.totals[side] += 1
            if length and c.next_sequence:
                c.advance(side, sequence + length)
            elif length:
                c.totals[side + 2] += length

            if c.room > 0:
                c.room -= 1
                c.frames.append(data[a : far if far > b and c.is_opening(side) else b])
                c.times.append(time)
                if c.due == END:
                    reports.after_the_wait(c, now)
            if is_unusual and marks & REQUEST and c.is_later_request(side):
                reports.follow(c).make_room_for_request()
            if now >= c.later.wake if c.later else c.room < 0 and not c.finished:
                reports.look(c, now, time, data[a:far])
        self._now = int(clock[-1])

    def finish(self) -> Iterator[Batch]:
        """The last batches of a timeline."""
        self._purge(END, self._now)
        self._dns_checks.clear()
        self._now = self._purge_due = 0
        reports = self._reports
        reports.run_timers(END)
        while reports.ready() > BATCH_SIZE:
            yield reports.take(BATCH_SIZE)
        yield reports.take(BATCH_SIZE, END)

    def _begin(self, key: bytes, time: int, now: int, marks: int, sequence: int) -> Connection:
        if key in self._open:
            self._reports.end(self._open[key], now)
        self._count += 1
        c = self._open[key] = Connection(self._count, key, time, now, marks, sequence)
        self._reports.wait(c, now)
        if c.dns:
            self._dns_checks.append((now + DNS_CHECK, c))
        return c

    def _run_timers(self, now: int) -> int:
        """Returns a time before which no timer is due."""
        next_report = self._reports.run_timers(now)
        checks = self._dns_checks
        while checks and checks[0][0] <= now:
            c = checks.popleft()[1]
            if now - c.last >= DNS_QUIET:
                c.deadline = now
            else:
                checks.append((now + DNS_CHECK, c))
        if now >= self._purge_due or len(self._open) > self._purge_size:
            self._purge(now, now)
        return checks[0][0] if checks and checks[0][0] < next_report else next_report

    def _purge(self, ended_by: int, now: int) -> None:
        for c in [c for c in self._open.values() if c.ended(ended_by)]:
            self._reports.end(self._open.pop(c.key), now)
        self._purge_due = now + _PURGE_INTERVAL
        self._purge_size = max(_FEWEST_TO_PURGE_EARLY, 2 * len(self._open))
