"""The messages of ``zeek_scripts/messages.zeek``, and the JSON that Zeek's WebSocket port wraps them in."""

from typing import Any, NamedTuple

import msgspec
import orjson

from zeekml.errors import MessageError

HUB_TOPIC = "zeekml/hub/"
MAX_MESSAGE_BYTES = 64 << 20

_EVENT_FORMAT = _EVENT_MESSAGE = 1


class Checkpoint(msgspec.Struct):
    key: str
    saved: str
    closing: str


class Conclusions(msgspec.Struct):
    incidents: list[str]
    notices: list[str]
    checkpoints: list[Checkpoint]
    closed: list[str]


class Reply(msgspec.Struct, kw_only=True):
    worker: str
    sensor: str
    number: int
    scored: int | None = None
    """New connections in the batch; None if it could not be scored."""
    missing_scores: int = 0
    connections: list[str] = []
    drafts: list[str] = []
    windows: list[str] = []
    conclusions: str | None = None
    relay: str | None = None


class Status(msgspec.Struct):
    worker: str
    version: str
    run: str
    serial: int
    sees_spool: bool
    drift: float | None
    held_back: int | None
    """Set by the lead."""
    allowed: list[tuple[int, int]]
    """A rule's line, and its hits."""
    messages: list[str]


class Welcome(msgspec.Struct):
    version: str
    run: str
    spool: str


class TakeOver(msgspec.Struct):
    worker: str
    serial: int
    saved: list[str]


class Event(NamedTuple):
    name: str
    """Without the module."""
    text: str
    signature: str
    more: list[str]


def worker_topic(name: str) -> str:
    return f"zeekml/worker/{name}/"


def as_text(message: msgspec.Struct) -> str:
    return msgspec.json.encode(message).decode()


def decode(message: bytes) -> Event:
    try:
        parsed = orjson.loads(message)
        if parsed["type"] == "error":
            raise MessageError(f"Zeek refused a message: {parsed['message']!a}")
        _format, _kind, content = parsed["data"]
        name, arguments, *_metadata = content["data"]
        strings = [name["data"], *(argument["data"] for argument in arguments["data"])]
        name, text, signature, *more = msgspec.convert(strings, list[str])
    except (LookupError, TypeError, ValueError, msgspec.ValidationError) as error:
        raise MessageError(f"a message cannot be read: {error!a:.200}") from error
    return Event(name.removeprefix("ZeekML::"), text, signature, more)


def encode(topic: str, event: str, *arguments: str) -> bytes:
    strings = [_typed("string", argument) for argument in arguments]
    content = _typed("vector", [_typed("string", f"ZeekML::{event}"), _typed("vector", strings)])
    parts = [_typed("count", _EVENT_FORMAT), _typed("count", _EVENT_MESSAGE), content]
    return orjson.dumps({"type": "data-message", "topic": topic, **_typed("vector", parts)})


def _typed(kind: str, value: Any) -> dict[str, Any]:
    return {"@data-type": kind, "data": value}
