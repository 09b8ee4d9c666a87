"""One attachment to Zeek's WebSocket port."""

import socket
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass

import orjson
from websockets.exceptions import ConnectionClosed, InvalidHandshake
from websockets.sync.client import ClientConnection, connect

from zeekml.errors import ZeekMLError
from zeekml.sensors.zeek import wire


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


class Link:
    """``receive`` and ``send`` raise ``ConnectionClosed`` once Zeek is gone."""

    def __init__(self, endpoint: Endpoint, tls: ssl.SSLContext, name: str) -> None:
        self.name = name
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

    def receive(self, seconds: float) -> wire.Message | None:
        try:
            return wire.decode(self._socket.recv(seconds, decode=False))
        except TimeoutError:
            return None

    def send(self, encoded: bytes) -> None:
        self._socket.send(encoded, text=True)

    def close(self) -> None:
        self._socket.close()


def attach(endpoint: Endpoint, tls: ssl.SSLContext, name: str, keep_trying: Callable[[], bool]) -> Link:
    """Attach as soon as Zeek listens."""
    while True:
        try:
            return Link(endpoint, tls, name)
        except NotAttached:
            if not keep_trying():
                raise
            time.sleep(0.01)
