"""One attachment to Zeek: answers its batches until the connection closes."""

import socket
import ssl
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import orjson
from websockets.exceptions import ConnectionClosed, InvalidHandshake
from websockets.sync.client import ClientConnection, connect

from zeekml import __version__
from zeekml.errors import MessageError, ZeekMLError
from zeekml.pipeline import Pipeline
from zeekml.sensors.zeek import wire
from zeekml.sensors.zeek.request import Request

STATUS_INTERVAL = 1.0
MAX_REMEMBERED_BYTES = 32 << 20
"""Of recent replies. A batch that comes again gets the same reply, and is not counted twice."""
MAX_MESSAGES = 50
"""For Zeek's reporter, per status."""


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def or_free_port(self) -> "Endpoint":
        if self.port:
            return self
        with socket.socket(socket.AF_INET6 if ":" in self.host else socket.AF_INET) as probe:
            probe.bind((self.host, 0))
            return Endpoint(self.host, probe.getsockname()[1])


class NotAttached(ZeekMLError):
    """Zeek is not there, or refused us."""


def score(request: Request, pipeline: Pipeline) -> wire.Reply:
    pipeline.settings.log_all, pipeline.settings.overrides = request.log_all, request.thresholds()
    before = pipeline.tally.seen
    verdicts = pipeline.process(request.batch())
    return wire.Reply(
        request.number, pipeline.tally.seen - before, verdicts.connections, verdicts.windows, verdicts.incidents
    )


class Link:
    def __init__(self, endpoint: Endpoint, tls: ssl.SSLContext, name: str) -> None:
        self.messages: list[str] = []
        """For Zeek's reporter; they go with the next status."""
        self.failures = 0
        """Batches that could not be scored."""
        self.welcomed = False
        self._name = name
        self._replies: OrderedDict[tuple[str, int], bytes] = OrderedDict()
        self._remembered = 0
        try:
            self._socket: ClientConnection = connect(
                f"wss://{endpoint}/v1/messages/json",
                ssl=tls,
                proxy=None,
                compression=None,
                ping_interval=None,
                open_timeout=5,
                close_timeout=1,
                max_size=wire.MAX_MESSAGE_BYTES,
                max_queue=64,
                additional_headers={"X-Application-Name": "zeekml"},
            ).__enter__()
            self._socket.send(orjson.dumps([wire.worker_topic(name)]), text=True)
            self._socket.recv(timeout=10)
        except ConnectionRefusedError as error:
            raise NotAttached(f"nothing listens on {endpoint}") from error
        except (OSError, EOFError, ConnectionClosed, InvalidHandshake) as error:
            raise NotAttached(
                f"cannot attach to {endpoint}; do both ends have the same credentials? ({error})"
            ) from error

    def serve(self, pipeline: Pipeline, housekeeping: Callable[["Link"], object] = lambda link: None) -> None:
        """``housekeeping`` is called between batches: on Zeek's welcome, and about once a second."""
        status_due = 0.0
        with self._socket, suppress(ConnectionClosed):
            while True:
                if time.monotonic() >= status_due:
                    housekeeping(self)
                    self._send_status(pipeline)
                    status_due = time.monotonic() + STATUS_INTERVAL
                try:
                    message = wire.decode(self._socket.recv(max(0, status_due - time.monotonic()), decode=False))
                except TimeoutError:
                    continue
                except MessageError as error:
                    self.say(str(error))
                    continue
                if isinstance(message, Request):
                    self._socket.send(self._answer(message, pipeline), text=True)
                elif message.version == __version__:
                    self.welcomed, status_due = True, 0.0
                else:
                    raise version_mismatch(message.version)

    def say(self, message: str) -> None:
        if len(self.messages) < MAX_MESSAGES:
            self.messages.append(message.encode("ascii", "backslashreplace").decode())

    def _send_status(self, pipeline: Pipeline) -> None:
        settings = pipeline.settings
        drift = pipeline.drift.distance(settings.calibration.score_shares) if settings.calibration else None
        hits = [wire.RuleHits(*item) for item in settings.allowlist.new_hits().items()]
        status = wire.Status(self._name, __version__, drift, hits, self.messages)
        self._socket.send(wire.encode(wire.HUB_TOPIC, "status", status), text=True)
        self.messages = []

    def _answer(self, request: Request, pipeline: Pipeline) -> bytes:
        key = request.sensor, request.number
        if key in self._replies:
            return self._replies[key]
        try:
            reply = score(request, pipeline)
        # Ending here would bring the same batch back to the next worker, for ever.
        except Exception as error:
            self.failures += 1
            self.say(f"batch {request.number} went unscored: {error!r}")
            reply = wire.Reply(request.number, None, [], [], [])
        encoded = self._replies[key] = wire.encode(request.sensor, "reply", self._name, reply)
        self._remembered += len(encoded)
        while self._remembered > MAX_REMEMBERED_BYTES or len(self._replies) > 4096:
            self._remembered -= len(self._replies.popitem(last=False)[1])
        return encoded


def version_mismatch(scripts: str) -> ZeekMLError:
    return ZeekMLError(
        f"the Zeek scripts are version {scripts!s:.20} but the worker is {__version__}; install the same "
        "version of both"
    )


def attach(endpoint: Endpoint, tls: ssl.SSLContext, name: str, keep_trying: Callable[[], bool]) -> Link:
    """Attach as soon as Zeek listens."""
    while True:
        try:
            return Link(endpoint, tls, name)
        except NotAttached:
            if not keep_trying():
                raise
            time.sleep(0.01)
