"""Turns the rows of ``rows.py`` into Zeek's text and JSON, and back, by the types of their fields."""

import datetime
import ipaddress
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from types import NoneType
from typing import Any, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

import orjson

from zeekml.output.rows import SET_BY_ZEEK, Address, ConnectionId, Enum, Interval, Port, Signed, Time, transport_name
from zeekml.sensors.batch import SECOND
from zeekml.site.hosts import vlan_tags

UNSET, EMPTY = "-", "(empty)"
_UNPRINTABLE = re.compile(rb"[^\x20-\x7e]|\\|^-$|^\((?=empty\)$)")

AnyRow = TypeVar("AnyRow", bound=tuple)


class _Type(NamedTuple):
    zeek: str
    write: Callable[[Any], str] = str
    read: Callable[[Any], Any] = str
    """From a cell of text, or from a value of JSON."""
    as_json: Callable[[Any], Any] | None = None
    inner: tuple[tuple[str, "_Type"], ...] = ()
    """Of a record, which has a column for each of these."""


def _write_text(value: str) -> str:
    return _UNPRINTABLE.sub(lambda found: b"\\x%02x" % found[0][0], value.encode()).decode() or EMPTY


def _write_seconds(microseconds: int) -> str:
    return f"{microseconds // SECOND}.{microseconds % SECOND:06}"


def read_time(value: str | float) -> Time:
    """Zeek's JSON may have seconds, milliseconds or ISO 8601."""
    if isinstance(value, str) and "T" in value:
        seconds = datetime.datetime.fromisoformat(value.replace("Z", "+00:00")).timestamp()
    else:
        seconds = value / 1000 if isinstance(value, int) and value > 1 << 32 else float(value)
    if not 0 <= seconds < 1 << 33:
        raise ValueError(f"{value!a} is no time")
    return Time(round(seconds * SECOND))


def _id_as_json(id: ConnectionId) -> dict[str, Any]:
    transport = transport_name(id.ip_proto).removesuffix("_transport")
    return {
        "orig_h": id.orig_h,
        "orig_p": f"{id.orig_p}/{transport}",
        "resp_h": id.resp_h,
        "resp_p": f"{id.resp_p}/{transport}",
        "proto": id.ip_proto,
        "ctx": dict(zip(("vlan", "inner_vlan"), vlan_tags(id.vlan), strict=True)) if id.vlan else {},
    }


_SIMPLE: dict[Any, _Type] = {
    str: _Type("string", _write_text),
    int: _Type("count", read=int),
    Signed: _Type("int", read=int),
    float: _Type("double", "{:.6f}".format, float),
    bool: _Type("bool", "FT".__getitem__, lambda value: value in ("T", True)),
    Time: _Type("time", _write_seconds, read_time, lambda microseconds: microseconds / SECOND),
    Interval: _Type("interval", _write_seconds, read_time, lambda microseconds: microseconds / SECOND),
    Address: _Type("addr", read=lambda value: str(ipaddress.ip_address(value))),
    Port: _Type("port", read=int),
    Enum: _Type("enum"),
}


@cache
def _type_of(kind: Any) -> _Type:
    if NoneType in get_args(kind):
        return _type_of(get_args(kind)[0])
    if kind in _SIMPLE:
        return _SIMPLE[kind]
    if container := get_origin(kind):
        return _container(container, _type_of(get_args(kind)[0]))
    inner = _fields(kind)[:4] if kind is ConnectionId else _fields(kind)
    return _Type("record", lambda record: _line(inner, record), as_json=_id_as_json, inner=inner)


def _container(container: type, item: _Type) -> _Type:
    def write(values: list[Any]) -> str:
        return ",".join(item.write(value).replace(",", "\\x2c") for value in values) or EMPTY

    def read(cell: str | list[Any]) -> Any:
        return container(map(item.read, [] if cell == EMPTY else cell.split(",") if isinstance(cell, str) else cell))

    return _Type(f"{'vector' if container is list else 'set'}[{item.zeek}]", write, read)


@cache
def _fields(row: type) -> tuple[tuple[str, _Type], ...]:
    return tuple((name, _type_of(kind)) for name, kind in get_type_hints(row).items())


def _line(fields: tuple[tuple[str, _Type], ...], values: tuple[Any, ...]) -> str:
    return "\t".join(
        [
            "\t".join(UNSET * max(len(kind.inner), 1)) if value is None else kind.write(value)
            for (_, kind), value in zip(fields, values, strict=False)
        ]
    )


def columns(row: type) -> Iterator[tuple[str, str]]:
    """Each column's name and Zeek type."""
    for name, kind in _fields(row):
        yield from [(f"{name}.{part}", inner.zeek) for part, inner in kind.inner] or [(name, kind.zeek)]


def as_line(row: tuple[Any, ...]) -> str:
    return _line(_fields(type(row)), row)


def as_json(row: tuple[Any, ...]) -> str:
    """For Zeek's ``from_json``."""
    values = {
        name: kind.as_json(value) if kind.as_json else value
        for (name, kind), value in zip(_fields(type(row)), row, strict=True)
        if value is not None and name not in SET_BY_ZEEK
    }
    return orjson.dumps(values).decode()


def from_log(row: type[AnyRow], cells: Mapping[str, Any]) -> AnyRow:
    """A row without records, from what ``read_log`` gave. Raises ``KeyError``, ``TypeError`` or ``ValueError``."""
    hints = _hints(row)
    values = [
        None if name not in cells and NoneType in get_args(hints[name]) else kind.read(cells[name])
        for name, kind in _fields(row)
    ]
    return tuple.__new__(row, values)


_hints = cache(get_type_hints)
