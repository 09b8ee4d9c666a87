"""The worker's main loop: it answers one Zeek until the link closes."""

import logging
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import closing, suppress

from websockets.exceptions import ConnectionClosed

from zeekml import __version__
from zeekml.detectors.session import SessionDetector
from zeekml.errors import MessageError, ZeekMLError
from zeekml.pipeline import Pipeline
from zeekml.sensors.zeek import wire
from zeekml.sensors.zeek.link import Link
from zeekml.sensors.zeek.request import Request
from zeekml.worker.scorer import Scorer

STATUS_INTERVAL = 1.0
MAX_REMEMBERED_BYTES = 32 << 20
MAX_REMEMBERED_REPLIES = 4096
"""A batch that comes again gets the same reply, and is not counted twice."""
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
    def __init__(self, link: Link, pipeline: Pipeline) -> None:
        self.failures: list[str] = []
        """Why the first few batches that could not be scored failed."""
        self.welcomed = False
        self._link = link
        self._scorer = Scorer(pipeline, link.name)
        self._reporter = _ForReporter()
        self._replies: OrderedDict[tuple[str, int], bytes] = OrderedDict()
        self._remembered = 0
        self._status_due = 0.0

    def serve(self, housekeeping: Callable[["Server"], object] = lambda server: None) -> None:
        """``housekeeping`` is called between batches: on Zeek's welcome, and about once a second."""
        everything = logging.getLogger("zeekml")
        everything.addHandler(self._reporter)
        try:
            with closing(self._link), suppress(ConnectionClosed):
                while True:
                    if time.monotonic() >= self._status_due:
                        housekeeping(self)
                        self._send_status()
                    self._take_message()
        finally:
            everything.removeHandler(self._reporter)

    def _take_message(self) -> None:
        try:
            message = self._link.receive(max(0, self._status_due - time.monotonic()))
        except MessageError as error:
            logger.warning("%s", error)
            return
        if isinstance(message, Request):
            self._link.send(self._answer(message))
        elif isinstance(message, wire.TakeOver):
            try:
                self._scorer.take_over(message.saved)
            except Exception:
                logger.exception("the open incidents could not be taken over")
        elif message and message.version != __version__:
            raise version_mismatch(message.version)
        elif message:
            self.welcomed, self._status_due = True, 0.0

    def _send_status(self) -> None:
        pipeline = self._scorer.pipeline
        calibration = pipeline.settings.calibration_of("session")
        drift = pipeline.detector(SessionDetector).drift.distance(calibration.score_shares) if calibration else None
        hits = [wire.RuleHits(*item) for item in pipeline.settings.allowlist.new_hits().items()]
        messages, self._reporter.messages = self._reporter.messages, []
        self._link.send(
            wire.encode(wire.HUB_TOPIC, "status", wire.Status(self._link.name, __version__, drift, hits, messages))
        )
        self._status_due = time.monotonic() + STATUS_INTERVAL

    def _answer(self, request: Request) -> bytes:
        key = request.sensor, request.number
        if key in self._replies:
            return self._replies[key]
        try:
            reply = self._scorer.answer(request)
        # Ending here would bring the same batch back to the next worker, for ever.
        except Exception as error:
            logger.exception("batch %d went unscored", request.number)
            self.failures = [*self.failures, f"batch {request.number} went unscored: {error!r}"][:MAX_MESSAGES]
            reply = wire.Reply(request.number, None, [], [], [])
        encoded = self._replies[key] = wire.encode(request.sensor, "reply", self._link.name, reply)
        self._remembered += len(encoded)
        while self._remembered > MAX_REMEMBERED_BYTES or len(self._replies) > MAX_REMEMBERED_REPLIES:
            self._remembered -= len(self._replies.popitem(last=False)[1])
        return encoded


def version_mismatch(scripts: str) -> ZeekMLError:
    return ZeekMLError(
        f"the Zeek scripts are version {scripts!s:.20} but the worker is {__version__}; install the same "
        "version of both"
    )
