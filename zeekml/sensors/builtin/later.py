"""Which packets of a connection that goes on are sampled. zeek_scripts/sensor/follow.zeek has the same rules."""

from zeekml.sensors.batch import END, MINUTE, WAIT

SAMPLE_PACKETS = 4
LONGEST_INTERVAL = 5 * MINUTE
MAX_IDLE_LOOKS = 64
"""So many packets without new payload count as one with, so that their totals are reported too."""
MAX_REQUESTS = 64
REQUEST_PACKETS = 3


class Later:
    """The sample for a connection's next later report."""

    __slots__ = ("due", "frames", "idle_looks", "interval", "next_sample", "requests", "room", "size", "times", "wake")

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

    def resume(self, now: int, size: int) -> None:
        """Take over from the collection of first packets, which saw that much payload."""
        self.wake, self.size = min(self.wake, now), max(self.size, size)

    def make_room_for_request(self) -> None:
        """An HTTP request is sampled whenever it comes, up to a limit."""
        self.requests += 1
        if self.requests <= MAX_REQUESTS:
            self.room, self.wake = REQUEST_PACKETS, 0

    def look(self, now: int, time: int, size: int, frame: bytes | None) -> bool:
        """Returns whether there is something to report. Without a frame, that is the totals alone."""
        resting = not self.room and now < self.next_sample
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
                self.frames.append(frame)
                self.times.append(time)
                self.room -= 1
            else:
                self.room = 0
        self.wake = now + 1 if self.room else max(now + 1, self.next_sample)
        return is_news

    def take(self) -> tuple[list[bytes], list[int]]:
        """Hand the sample over to its report."""
        frames, times = self.frames, self.times
        self.frames, self.times, self.room, self.due = [], [], 0, END
        return frames, times
