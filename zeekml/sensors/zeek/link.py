"""One attachment to Zeek's WebSocket port."""

import asyncio
import queue
import socket
import ssl
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import orjson
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidHandshake

from zeekml.errors import ZeekMLError
from zeekml.sensors.zeek import credentials, wire

MAX_WAITING = 1024

Result = TypeVar("Result")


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


class Unanswered(NotAttached):
    """Zeek listens, but does not get to us."""


class Link:
    """``receive`` and ``send`` raise ``ConnectionClosed`` once Zeek is gone.

    A thread of its own goes on reading while a reply is being sent, or both ends could wait on full buffers.
    """

    def __init__(self, endpoint: Endpoint, folder: Path, name: str) -> None:
        self.name = name
        tls, self.signer = credentials.client_context(folder), credentials.Signer(folder)
        self._arrived: queue.SimpleQueue[bytes | ConnectionClosed] = queue.SimpleQueue()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._run_loop, daemon=True).start()
        try:
            self._socket = self._wait_for(self._open(endpoint, tls))
        except (OSError, EOFError, asyncio.TimeoutError, ConnectionClosed, InvalidHandshake) as error:
            self._loop.call_soon_threadsafe(self._loop.stop)
            if isinstance(error, ConnectionRefusedError):
                raise NotAttached(f"nothing listens on {endpoint}") from error
            if isinstance(error, TimeoutError | asyncio.TimeoutError):
                raise Unanswered(f"{endpoint} does not answer; an idle connection may be blocking it") from error
            cause = str(error) or "no answer"
            raise NotAttached(
                f"cannot attach to {endpoint}; do both ends have the same credentials? ({cause})"
            ) from error
        self._reading = asyncio.run_coroutine_threadsafe(self._read(), self._loop)

    def receive(self, seconds: float) -> bytes | None:
        try:
            arrived = self._arrived.get(timeout=seconds)
        except queue.Empty:
            return None
        if isinstance(arrived, ConnectionClosed):
            raise arrived
        return arrived

    def send(self, topic: str, event: str, text: str) -> None:
        self._wait_for(self._socket.send(wire.encode(topic, event, text, self.signer.sign(event, text)), text=True))

    def close(self) -> None:
        self._reading.cancel()
        self._wait_for(self._socket.close())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _run_loop(self) -> None:
        with closing(self._loop):
            self._loop.run_forever()

    def _wait_for(self, work: Coroutine[Any, Any, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _open(self, endpoint: Endpoint, tls: ssl.SSLContext) -> ClientConnection:
        opened = await connect(
            f"wss://{endpoint}/v1/messages/json",
            ssl=tls,
            proxy=None,
            compression=None,
            ping_interval=None,
            open_timeout=5,
            close_timeout=1,
            max_size=wire.MAX_MESSAGE_BYTES,
            additional_headers={"X-Application-Name": "zeekml"},
        )
        topics = [wire.worker_topic(self.name), f"zeekml/proof/{self.signer.sign('name', self.name)}/"]
        await opened.send(orjson.dumps(topics), text=True)
        await asyncio.wait_for(opened.recv(), 10)
        return opened

    async def _read(self) -> None:
        try:
            while True:
                message = await self._socket.recv(decode=False)
                # Zeek sends again what stays unanswered, so only a flood of junk loses anything here.
                if self._arrived.qsize() < MAX_WAITING:
                    self._arrived.put(message)
        except ConnectionClosed as closed:
            self._arrived.put(closed)


def attach(
    endpoint: Endpoint, folder: Path, name: str, keep_trying: Callable[[], bool], detour: Callable[[Endpoint], Endpoint]
) -> Link:
    """Attach as soon as Zeek listens. ``detour`` says where to try next when it does not answer."""
    while True:
        try:
            return Link(endpoint, folder, name)
        except NotAttached as error:
            if isinstance(error, Unanswered):
                endpoint = detour(endpoint)
            if not keep_trying():
                raise
            time.sleep(0.01)
