"""Zeek's WebSocket JSON, for the events of ``zeek_scripts/messages.zeek``."""

from collections.abc import Callable
from functools import cache
from types import NoneType
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

import msgspec
import orjson

from zeekml.errors import MessageError
from zeekml.sensors.zeek.request import Request

HUB_TOPIC = "zeekml/hub/"
MAX_MESSAGE_BYTES = 64 << 20

_NONE = {"@data-type": "none", "data": {}}
_ATOMS = {bool: "boolean", int: "count", float: "real", str: "string"}
_EVENT_FORMAT = _EVENT_MESSAGE = 1


class Checkpoint(NamedTuple):
    key: str
    saved: str
    closing: str


class Conclusions(NamedTuple):
    incidents: list[str]
    notices: list[str]
    checkpoints: list[Checkpoint]
    closed: list[str]


class Reply(NamedTuple):
    number: int
    scored: int | None
    """New connections in the batch; None if it could not be scored."""
    connections: list[str]
    drafts: list[str]
    windows: list[str]
    conclusions: Conclusions | None = None
    relay: str | None = None


class RuleHits(NamedTuple):
    rule: str
    hits: int


class Status(NamedTuple):
    worker: str
    version: str
    drift: float | None
    allowed: list[RuleHits]
    messages: list[str]


class Welcome(NamedTuple):
    version: str


class TakeOver(NamedTuple):
    saved: list[str]


Message = Request | Welcome | TakeOver


class _Event(NamedTuple):
    name: str
    arguments: list[Any]


def worker_topic(name: str) -> str:
    return f"zeekml/worker/{name}/"


def decode(message: bytes) -> Message:
    try:
        event = _event(orjson.loads(message))
        if event.name == "ZeekML::batch":
            (record,) = event.arguments
            request = msgspec.convert(record, Request)
            if not all(0 <= count < 1 << 63 for count in (request.number, request.clock, request.sensors)):
                raise ValueError("a count is out of range")
            return request
        if event.name == "ZeekML::welcome":
            return msgspec.convert(event.arguments, Welcome)
        if event.name == "ZeekML::take_over":
            return msgspec.convert(event.arguments, TakeOver)
    except (LookupError, RecursionError, TypeError, ValueError, msgspec.ValidationError) as error:
        raise MessageError(f"a message cannot be read: {error!a:.200}") from error
    raise MessageError(f"unexpected event {str(event.name)[:80]!a}")


def _event(parsed: dict[str, Any]) -> _Event:
    if parsed["type"] == "error":
        raise MessageError(f"Zeek refused a message: {parsed['message']!a}")
    _format, _kind, content = parsed["data"]
    name, arguments, *_metadata = content["data"]
    return _Event(_plain(name), _plain(arguments))


def _plain(value: dict[str, Any]) -> Any:
    """Without the type that Zeek wraps around each value. A record is a list."""
    data = value["data"]
    return list(map(_plain, data)) if isinstance(data, list) else data


def encode(topic: str, event: str, *arguments: str | Reply | Status | Request) -> bytes:
    kinds: list[Any] = [type(argument) for argument in arguments]
    values = _vector([_encoder(kind)(argument) for kind, argument in zip(kinds, arguments, strict=True)])
    content = _vector([_encoder(str)(f"ZeekML::{event}"), values])
    parts = [_encoder(int)(_EVENT_FORMAT), _encoder(int)(_EVENT_MESSAGE), content]
    return orjson.dumps({"type": "data-message", "topic": topic, **_vector(parts)})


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
