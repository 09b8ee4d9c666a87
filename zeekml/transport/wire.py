"""Zeek's WebSocket JSON, for the events of ``zeek_scripts/messages.zeek``."""

import socket
from collections.abc import Callable
from functools import cache
from types import NoneType
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

import numpy as np
import orjson
import pybase64

from zeekml.batch import Batch
from zeekml.errors import MessageError
from zeekml.verdicts import Address, ConnectionVerdict, Incident, Time, WindowVerdict

HUB_TOPIC = "zeekml/hub/"
MAX_MESSAGE_BYTES = 64 << 20
MAX_CONNECTIONS = 65_536

_LENGTH_BASE = 2048
_NOT_DIGITS = b"[],/abcdefghijklmnopqrstuvwxyz"
_NONE = {"@data-type": "none", "data": {}}
_ATOMS = {bool: "boolean", int: "count", Time: "count", float: "real", str: "string", Address: "address"}


class Reply(NamedTuple):
    number: int
    failed: bool
    connections: list[ConnectionVerdict]
    windows: list[WindowVerdict]
    incidents: list[Incident]


class RuleHits(NamedTuple):
    rule: str
    hits: int


class Status(NamedTuple):
    worker: str
    version: str
    drift: float | None
    allowed: list[RuleHits]
    messages: list[str]


class Request(NamedTuple):
    """A batch as it arrives."""

    sensor: str
    number: int
    clock: int
    log_all: bool
    session_threshold: float
    window_threshold: float
    uids: str
    hosts: str
    ports: str
    connections: str
    packets: str
    frames: str

    def thresholds(self) -> dict[str, float]:
        given = {"session": self.session_threshold, "window": self.window_threshold}
        return {kind: threshold for kind, threshold in given.items() if threshold >= 0}

    def batch(self) -> Batch:
        try:
            uids, hosts = self.uids.split(), self.hosts[1:-1].replace(",", "").split()
            ports, connections = _numbers(self.ports), _numbers(self.connections)
            times, lengths = _numbers(self.packets).reshape(-1, 2).T
            packets = np.column_stack([times, *np.divmod(lengths, _LENGTH_BASE)])
            batch = Batch.from_rows(
                self.clock, uids, hosts, ports, connections, packets, pybase64.b64decode(self.frames)
            )
            for host in set(hosts):
                socket.inet_pton(socket.AF_INET6 if ":" in host else socket.AF_INET, host)
        except (OSError, ValueError) as error:
            raise MessageError(f"a batch cannot be read: {error}") from error
        if not (
            len(uids) == len(hosts) / 2 == len(batch.ports) == len(batch.starts) <= MAX_CONNECTIONS
            and self.uids.isascii()
            and ports.max(initial=0) < 65_536
            and batch.protocols.max(initial=0) < 65_536
            and batch.packet_counts.max(initial=0) <= batch.packet_counts.sum() == len(times)
            and batch.frame_lengths.sum() == len(batch.frames)
        ):
            raise MessageError("a batch's columns do not fit together")
        return batch


class Welcome(NamedTuple):
    version: str


def worker_topic(name: str) -> str:
    return f"zeekml/worker/{name}/"


def decode(message: bytes) -> Request | Welcome:
    try:
        parsed = orjson.loads(message)
        if parsed["type"] == "error":
            raise MessageError(f"Zeek refused a message: {parsed['message']!a}")
        name, arguments = (part["data"] for part in parsed["data"][2]["data"][:2])
        if name == "ZeekML::welcome":
            return Welcome(str(arguments[0]["data"]))
        if name != "ZeekML::batch":
            raise MessageError(f"unexpected event {str(name)[:80]!a}")
        request = Request(*(value["data"] for value in arguments[0]["data"]))
    except (LookupError, TypeError, ValueError) as error:
        raise MessageError(f"a message cannot be read: {error!a:.200}") from error
    for value, kind in zip(request, Request.__annotations__.values(), strict=True):
        if not isinstance(value, (int, float) if kind is float else kind) or (
            kind is int and not 0 <= value < 1 << 63
        ):
            raise MessageError("a batch has a field of the wrong type")
    return request


def encode(topic: str, event: str, *arguments: str | Reply | Status | Request) -> bytes:
    values = _vector([_encoder(type(argument))(argument) for argument in arguments])
    parts = [_encoder(int)(1), _encoder(int)(1), _vector([_encoder(str)(f"ZeekML::{event}"), values])]
    return orjson.dumps({"type": "data-message", "topic": topic, **_vector(parts)})


def _numbers(text: str) -> np.ndarray:
    digits = text.encode("ascii").translate(None, _NOT_DIGITS)
    if digits.translate(None, b"0123456789 "):
        raise ValueError("a column of numbers holds something else")
    return np.fromstring(digits, np.int64, sep=" ") if digits.strip() else np.zeros(0, np.int64)


def _vector(items: list[Any]) -> dict[str, Any]:
    return {"@data-type": "vector", "data": items}


@cache
def _encoder(kind: Any) -> Callable[[Any], dict[str, Any]]:
    """Records and lists both travel as vectors."""
    if kind in _ATOMS:
        name = _ATOMS[kind]
        return lambda value: {"@data-type": name, "data": value}
    if NoneType in get_args(kind):
        present = _encoder(get_args(kind)[0])
        return lambda value: _NONE if value is None else present(value)
    if get_origin(kind) is list:
        item = _encoder(get_args(kind)[0])
        return lambda values: _vector(list(map(item, values)))
    fields = [_encoder(field) for field in get_type_hints(kind).values()]
    return lambda record: _vector([field(value) for field, value in zip(fields, record, strict=True)])
