"""Which packets of a connection that goes on are sampled. zeek_scripts/sensor/follow.zeek has the same rules."""

from zeekml.sensors.batch import END, MINUTE, OPENING_BYTES, SESSION_BYTES, WAIT

SAMPLE_PACKETS = 4
LONGEST_INTERVAL = 5 * MINUTE
MAX_IDLE_LOOKS = 64
"""So many packets without new payload count as one with, so that their totals are reported too."""
MAX_REQUESTS = 64
REQUEST_PACKETS = 3
MAX_REQUEST_LOOKS = 24
"""The rest of a request must be among so many packets."""
GO_AHEAD = len(b"HTTP/1.1 100 Continue\r\n\r\n")
"""An answer of this size asks for the request's body, so the request goes on."""
_FRAME_HEAD = 256
"""Room for the headers of a frame."""


class _Request:
    """An HTTP request whose packets are kept whole, until it is answered or ``OPENING_BYTES`` of it have come."""

    __slots__ = ("end", "heard", "looks", "said")

    def __init__(self) -> None:
        self.looks = self.said = self.heard = self.end = 0

    def goes_on_in(self, frame: bytes, said: int, heard: int) -> bool:
        """``said`` and ``heard`` are the client's and the server's payload bytes, with this frame."""
        if not self.looks:
            self.heard, self.end = heard, said - len(frame) + _FRAME_HEAD + OPENING_BYTES
        self.looks += 1
        has_grown, self.said = said > self.said, said
        return has_grown

    def is_over(self, heard: int) -> bool:
        return self.said >= self.end or heard - self.heard not in (0, GO_AHEAD) or self.looks >= MAX_REQUEST_LOOKS


class Later:
    """The sample for a connection's next later report."""

    __slots__ = (
        "due", "frames", "idle_looks", "interval", "next_sample", "request", "requests", "room", "size", "times", "wake"
    )  # fmt: skip

    def __init__(self, size: int) -> None:
        self.frames: list[bytes] = []
        self.times: list[int] = []
        self.due = END
        self.wake = END
        """The next packet from this time on is looked at."""
        self.size = size
        """The connection's payload bytes at the last look."""
        self.room = self.idle_looks = self.requests = self.next_sample = 0
        self.interval = WAIT
        self.request: _Request | None = None

    def resume(self, now: int, size: int) -> None:
        """Take over from the collection of first packets, which saw that much payload."""
        self.wake, self.size = min(self.wake, now), max(self.size, size)

    def make_room_for_request(self) -> None:
        """An HTTP request is sampled whenever it comes, up to a limit."""
        self.requests += 1
        if self.requests <= MAX_REQUESTS:
            self.room, self.wake, self.request = REQUEST_PACKETS, 0, _Request()
        else:
            self.request = None

    def look(self, now: int, time: int, said: int, heard: int, frame: bytes | None) -> bool:
        """Returns whether there is something to report. Without a frame, that is the totals alone.

        ``said`` and ``heard`` are the originator's and the responder's payload bytes.
        """
        size, resting = said + heard, not self.room and now < self.next_sample
        request, is_whole = self.request, False
        if request:
            is_whole = frame is not None and request.goes_on_in(frame, said, heard)
            if request.is_over(heard):
                self.request = None
            if resting:
                if frame is not None and is_whole:
                    # The empty frame tells zeekml.features.exchanges that the next is no part of the sample itself.
                    self.frames += b"", frame
                    self.times += time, time
                self._sleep(now)
                return False
        has_grown = size > self.size
        is_news = not resting and (has_grown or self.idle_looks >= MAX_IDLE_LOOKS)
        self.idle_looks = 0 if is_news else self.idle_looks + 1
        if is_news:
            self.size = size
            if not self.room:
                self.room = SAMPLE_PACKETS
                self.next_sample = now + self.interval
                self.interval = min(2 * self.interval, LONGEST_INTERVAL)
            if frame is not None and has_grown:
                self.frames.append(frame if is_whole else frame[: _FRAME_HEAD + SESSION_BYTES])
                self.times.append(time)
                self.room -= 1
            else:
                self.room = 0
        self._sleep(now)
        return is_news

    def _sleep(self, now: int) -> None:
        self.wake = now + 1 if self.room or self.request else max(now + 1, self.next_sample)

    def take(self) -> tuple[list[bytes], list[int]]:
        """Hand the sample over to its report."""
        frames, times = self.frames, self.times
        self.frames, self.times, self.room, self.due, self.request = [], [], 0, END, None
        return frames, times
