"""Zeek's WebSocket JSON, for the events of ``zeek_scripts/messages.zeek``."""

from collections.abc import Callable
from functools import cache
from types import NoneType
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

import orjson

from zeekml.errors import MessageError
from zeekml.sensors.zeek.request import Request
from zeekml.verdicts import Address, ConnectionVerdict, Incident, Time, WindowVerdict

HUB_TOPIC = "zeekml/hub/"
MAX_MESSAGE_BYTES = 64 << 20

_NONE = {"@data-type": "none", "data": {}}
_ATOMS = {bool: "boolean", int: "count", Time: "count", float: "real", str: "string", Address: "address"}


class Reply(NamedTuple):
    number: int
    scored: int | None
    """First exports in the batch; None if it could not be scored."""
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
        if not isinstance(value, (int, float) if kind is float else kind) or (kind is int and not 0 <= value < 1 << 63):
            raise MessageError("a batch has a field of the wrong type")
    return request


def encode(topic: str, event: str, *arguments: str | Reply | Status | Request) -> bytes:
    kinds: list[Any] = [type(argument) for argument in arguments]
    values = _vector([_encoder(kind)(argument) for kind, argument in zip(kinds, arguments, strict=True)])
    parts = [_encoder(int)(1), _encoder(int)(1), _vector([_encoder(str)(f"ZeekML::{event}"), values])]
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
