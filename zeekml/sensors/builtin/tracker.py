"""The built-in sensor: tracks connections as Zeek does, and exports them as ``zeek_scripts`` do."""

from collections import deque
from collections.abc import Iterator
from itertools import chain

import numpy as np

from zeekml.sensors.batch import (
    END,
    FIRST_EXPORT,
    ORIG_WINDOW,
    PACKET_BUDGET,
    RESP_WINDOW,
    SESSION,
    SESSION_BYTES,
    WAIT,
    Batch,
)
from zeekml.sensors.builtin.connection import DNS_CHECK, DNS_QUIET, Connection
from zeekml.sensors.builtin.keys import CARRIER, KEY, UNREADABLE, address_text, keyed
from zeekml.sensors.capture.datagrams import Datagrams, datagrams
from zeekml.sensors.capture.files import Capture
from zeekml.sensors.headers import FIN, RST, SYN

BATCH_SIZE = 2048
_CONTROL = SYN | FIN | RST
_WINDOWS = ORIG_WINDOW | RESP_WINDOW


def batches(capture: Capture, log_all: bool = False, timeless: bool = False) -> Iterator[Batch]:
    """All batches of a capture. With ``log_all``, each connection has the session duty exactly once.

    ``timeless`` stops the clock, so that nothing times out or is exported before the capture ends. That
    is how published data sets such as USTC-TFC2016 cut their sessions.
    """
    sensor = _Sensor(log_all, timeless)
    for chunk in datagrams(capture):
        sensor.track(chunk)
        while len(sensor.exports) >= BATCH_SIZE:
            yield sensor.take()
    sensor.finish()
    while len(sensor.exports) > BATCH_SIZE:
        yield sensor.take()
    yield sensor.take(END)


class _Sensor:
    def __init__(self, log_all: bool, timeless: bool) -> None:
        self.exports: deque[tuple[Connection, int, list[int], list[bytes], list[int]]] = deque()
        self._log_all = log_all
        self._timeless = timeless
        self._open: dict[bytes, Connection] = {}
        self._waiting: deque[Connection] = deque()
        self._dns_checks: deque[tuple[int, Connection]] = deque()
        self._now = 0
        self._count = 0
        self._purge_at = 10_000

    def track(self, chunk: Datagrams) -> None:
        """The one loop over packets; all that can be done on columns has been."""
        packets = keyed(chunk)
        if not len(packets.rows):
            return
        frame, start = chunk.frame[packets.rows], chunk.start[packets.rows]
        times = chunk.frames.time[frame]
        clock = np.maximum.accumulate(np.maximum(times * (not self._timeless), self._now))
        stop = np.minimum(
            chunk.captured_end[packets.rows], packets.payload_start + packets.payload_length.clip(0, SESSION_BYTES)
        )
        keys = packets.keys.view(f"V{KEY.itemsize}")
        columns = (keys, times, clock, packets.marks, packets.sequence, start, stop, packets.payload_length)

        data, find, next_timer = chunk.buffer.data, self._open.get, 0
        for key, time, now, marks, sequence, a, b, length in zip(*(c.tolist() for c in columns), strict=True):
            if now >= next_timer:
                next_timer = self._run_timers(now)
            c = find(key)
            if (
                c is None
                or now >= c.deadline
                or now - c.last >= c.idle
                or (marks & SYN and c.reused_by(marks, sequence))
            ):
                if c is not None:
                    self._close(c, now)
                self._count += 1
                c = self._open[key] = Connection(self._count, key, time, now, marks, sequence, PACKET_BUDGET)
                self._wait(c, now)
                if c.dns:
                    self._dns_checks.append((now + DNS_CHECK, c))
            if marks & UNREADABLE:
                continue
            c.last = time
            side = marks >> 8 & 1
            if marks & _CONTROL or c.seen != 3:
                c.note(side, marks, time)
            if c.room < 0:
                continue
            c.totals[side] += 1
            c.totals[side + 2] += length
            if c.room:
                c.room -= 1
                c.frames.append(data[a:b])
                c.times.append(time)
                if length:
                    c.has_payload = True
                    if marks & CARRIER:
                        c.carrier = True
                    if c.due == END:
                        self._wait(c, now)
        self._now = int(clock[-1])
        if len(self._open) > self._purge_at:
            self._purge(self._now)

    def finish(self) -> None:
        self._purge(END, self._now)
        self._run_timers(END)

    def take(self, clock: int | None = None) -> Batch:
        """The oldest exports, as a batch."""
        taken = [self.exports.popleft() for _ in range(min(BATCH_SIZE, len(self.exports)))]
        keys = np.frombuffer(b"".join([export[0].key for export in taken]), KEY)
        sides = np.array([export[1] for export in taken], np.intp)[:, None] ^ np.arange(2)
        rows = np.arange(len(taken))[:, None]
        table = np.fromiter(chain.from_iterable(export[2] for export in taken), np.int64).reshape(-1, 8)
        totals = table[:, 4:][rows, np.hstack([sides, sides + 2])]
        packed = keys["hosts"][rows, sides].ravel().tolist()
        text = {address: address_text(address) for address in set(packed)}
        frames = list(chain.from_iterable(export[3] for export in taken))
        lengths = np.fromiter(map(len, frames), np.int64, len(frames))
        ends = np.cumsum(lengths)
        starts, exported, duties, packet_counts = table[:, :4].T
        return Batch(
            clock=clock or int(exported[-1]) - 1,
            uids=[f"B{export[0].uid}" for export in taken],
            hosts=list(map(text.__getitem__, packed)),
            ports=keys["ports"][rows, sides].astype(np.int64),
            protocols=keys["protocol"].astype(np.int64),
            starts=starts,
            exported=exported,
            duties=duties,
            totals=totals,
            packet_counts=packet_counts,
            times=np.fromiter(chain.from_iterable(export[4] for export in taken), np.int64, len(frames)),
            frame_starts=ends - lengths,
            frame_ends=ends,
            frames=b"".join(frames),
        )

    def _wait(self, c: Connection, now: int) -> None:
        c.due = now + WAIT
        self._waiting.append(c)

    def _run_timers(self, now: int) -> int:
        """Returns a time before which no timer is due."""
        waiting, checks = self._waiting, self._dns_checks
        while waiting and waiting[0].due <= now:
            self._export(waiting.popleft())
        while checks and checks[0][0] <= now < END:
            c = checks.popleft()[1]
            if now - c.last >= DNS_QUIET:
                c.deadline = now
            else:
                checks.append((now + DNS_CHECK, c))
        return min(waiting[0].due if waiting else now + WAIT, checks[0][0] if checks else END)

    def _export(self, c: Connection) -> None:
        duties = 0 if c.announced else FIRST_EXPORT if c.carrier else FIRST_EXPORT | _WINDOWS
        frames, times = ([], []) if c.carrier else (c.frames, c.times)
        if c.has_payload or (self._log_all and c.last == -END):
            duties |= SESSION
            c.room, c.frames, c.times = -1, [], []
        else:
            c.frames, c.times = frames[:], times[:]
        self.exports.append((c, c.originator, [c.start, c.due, duties, len(frames), *c.totals], frames, times))
        c.announced, c.due = True, END

    def _close(self, c: Connection, now: int) -> None:
        """Under ``log_all``, a connection that never had payload gets its row now."""
        c.last = -END
        if self._log_all and c.room >= 0 and c.due == END:
            self._wait(c, now)

    def _purge(self, ended_by: int, now: int | None = None) -> None:
        for c in [c for c in self._open.values() if c.ended(ended_by)]:
            self._close(self._open.pop(c.key), now or ended_by)
        self._purge_at = max(10_000, 2 * len(self._open))
