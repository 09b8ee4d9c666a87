"""The worker's main loop: it answers one Zeek until the link closes."""

import logging
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import closing, suppress

import msgspec
import pybase64
from websockets.exceptions import ConnectionClosed

from zeekml import __version__
from zeekml.detectors.session import SessionDetector
from zeekml.errors import MessageError, version_mismatch
from zeekml.folders import SitePlace
from zeekml.output import coverage
from zeekml.pipeline import Pipeline
from zeekml.sensors.zeek import wire
from zeekml.sensors.zeek.link import Link
from zeekml.sensors.zeek.request import Header, Request
from zeekml.sensors.zeek.spool import Spool
from zeekml.worker.scorer import Scorer

STATUS_INTERVAL = 1.0
SPOOL_INTERVAL = 0.1
MAX_REMEMBERED_BYTES = 32 << 20
MAX_REMEMBERED_REPLIES = 4096
"""A batch that comes again gets the same reply, and is not counted twice."""
ENOUGH_TO_JUDGE_SENSOR = 1000
"""Connections."""
MAX_MESSAGES = 50
MAX_MESSAGE_LENGTH = 8000
"""For Zeek's reporter, per status."""

logger = logging.getLogger(__name__)


class _ForReporter(logging.Handler):
    """Keeps what zeekml logs, tracebacks included, for the next status."""

    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if len(self.messages) < MAX_MESSAGES:
            one_line = " | ".join(line.strip() for line in self.format(record).splitlines())
            self.messages.append(one_line.encode("ascii", "backslashreplace").decode()[:MAX_MESSAGE_LENGTH])


class Server:
    def __init__(self, link: Link, pipeline: Pipeline, site: SitePlace | None = None) -> None:
        self.failures: list[str] = []
        """Why the first few batches that could not be scored failed."""
        self.welcome: wire.Welcome | None = None
        self.tells_of_blind_spots = True
        self._link = link
        self._scorer = Scorer(pipeline, link.name, site)
        self._spool = Spool("")
        self._is_dismissed = False
        self._reporter = _ForReporter()
        self._replies: OrderedDict[tuple[str, int], str] = OrderedDict()
        self._remembered = 0
        self._blind_spots_told: set[str] = set()
        self._status_due = self._spool_due = 0.0
        self._statuses = self._latest_take_over = 0
        self._is_dismissed = False

    def serve(self, housekeeping: Callable[["Server"], object] = lambda server: None) -> None:
        """``housekeeping`` is called between batches: on Zeek's welcome, and about once a second."""
        everything = logging.getLogger("zeekml")
        everything.addHandler(self._reporter)
        try:
            with closing(self._link), suppress(ConnectionClosed):
                while not self._is_dismissed:
                    if time.monotonic() >= self._status_due:
                        housekeeping(self)
                        self._send_status()
                    if time.monotonic() >= self._spool_due:
                        self._answer_last_batches()
                    if message := self._link.receive(max(0, min(self._status_due, self._spool_due) - time.monotonic())):
                        self._take_message(message)
        finally:
            if memory := self._scorer.pipeline.settings.site:
                memory.finish()
            everything.removeHandler(self._reporter)

    def _take_message(self, message: bytes) -> None:
        try:
            event = wire.decode(message)
            purpose = f"{event.name} {self._link.name}" if event.name in ("welcome", "farewell") else event.name
            if not self._link.signer.has_signed(purpose, event.text, event.signature):
                raise MessageError("a message was not signed with our key, and was ignored")
            if event.name == "batch":
                self._take_batch(msgspec.json.decode(event.text, type=Header), event.more)
            elif event.name == "take_over":
                self._take_over(msgspec.json.decode(event.text, type=wire.TakeOver))
            elif event.name == "welcome":
                self._take_welcome(msgspec.json.decode(event.text, type=wire.Welcome))
            elif event.name == "farewell" and self.welcome and event.text == self.welcome.run:
                self._is_dismissed = True
        except (MessageError, msgspec.DecodeError) as error:
            logger.warning("%s", error)

    def _take_welcome(self, welcome: wire.Welcome) -> None:
        if welcome.version != __version__:
            raise version_mismatch(welcome.version)
        self.welcome, self._spool, self._status_due = welcome, Spool(welcome.spool), 0.0

    def _take_over(self, handover: wire.TakeOver) -> None:
        if handover.worker == self._link.name and handover.serial > self._latest_take_over:
            self._latest_take_over = handover.serial
            self._scorer.take_over(handover.saved)

    def _take_batch(self, header: Header, content: list[str]) -> None:
        # Anyone on an open bus can send a header again. Once it has been answered, its file is gone.
        if header.worker != self._link.name or (header.spooled and not self._spool.holds(header.spooled)):
            return
        reply = self._reply_to(header, content)
        if self.tells_of_blind_spots:
            self._tell_of_blind_spots()
        if self._reporter.messages:
            self._send_status()
        self._link.send(header.sensor, "reply", reply)

    def _answer_last_batches(self) -> None:
        self._spool_due = time.monotonic() + SPOOL_INTERVAL
        for text in self._spool.last_headers(self._link.name):
            header = msgspec.json.decode(text, type=Header)
            self._spool.leave_reply(header.spooled, self._reply_to(header, []))
            self._spool_due = time.monotonic() + SPOOL_INTERVAL / 5

    def _tell_of_blind_spots(self) -> None:
        """Each kind is told once, and only on enough traffic to judge the sensor by."""
        tally = self._scorer.pipeline.tally
        if tally.seen < ENOUGH_TO_JUDGE_SENSOR and not self._scorer.pipeline.finished:
            return
        for kind, warning in coverage.blind_spots(tally).items():
            if kind not in self._blind_spots_told:
                self._blind_spots_told.add(kind)
                logger.warning("%s", warning)

    def _send_status(self) -> None:
        """Until the welcome has come, Zeek heeds nothing that a status says."""
        pipeline, welcome = self._scorer.pipeline, self.welcome
        calibration = pipeline.settings.calibration_of("session")
        self._statuses += 1
        status = wire.Status(
            worker=self._link.name,
            version=__version__,
            run=welcome.run if welcome else "",
            serial=self._statuses,
            sees_spool=self._spool.is_seen,
            drift=pipeline.detector(SessionDetector).drift.distance(calibration.score_shares) if calibration else None,
            held_back=pipeline.incidents.budget.held_back() if self._scorer.leads else None,
            allowed=pipeline.settings.allowlist.new_hits_by_line(),
            messages=self._reporter.messages,
        )
        self._link.send(wire.HUB_TOPIC, "status", wire.as_text(status))
        if welcome:
            self._reporter.messages = []
        self._status_due = time.monotonic() + STATUS_INTERVAL

    def _reply_to(self, header: Header, content: list[str]) -> str:
        key = header.sensor, header.number
        if key in self._replies:
            return self._replies[key]
        try:
            columns, frames = self._spool.content(header.spooled) if header.spooled else _unpacked(*content)
            reply = self._scorer.answer(Request.of(header, columns, frames))
        # Ending here would bring the same batch back to the next worker, for ever.
        except Exception as error:
            logger.exception("batch %d went unscored", header.number)
            self.failures = [*self.failures, f"batch {header.number} went unscored: {error}"][:MAX_MESSAGES]
            reply = wire.Reply(worker=self._link.name, sensor=header.sensor, number=header.number)
        text = self._replies[key] = wire.as_text(reply)
        self._remembered += len(text)
        while self._remembered > MAX_REMEMBERED_BYTES or len(self._replies) > MAX_REMEMBERED_REPLIES:
            self._remembered -= len(self._replies.popitem(last=False)[1])
        return text


def _unpacked(columns: str, frames: str) -> tuple[str, bytes]:
    return columns, pybase64.b64decode(frames)
