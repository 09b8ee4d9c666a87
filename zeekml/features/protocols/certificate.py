"""Who issued an X.509 certificate, to whom and for how long (RFC 5280, section 4.1).

A session holds only a certificate's first few hundred bytes, which libraries refuse.
"""

from functools import lru_cache
from typing import NamedTuple

_VERSION, _CONSTRUCTED, _IDENTIFIER, _SHORT_TIME = 0xA0, 0x20, 0x06, 0x17
_DEEPEST = 3
"""A name is a list of sets of pairs."""


class Certificate(NamedTuple):
    issuer: tuple[bytes, ...]
    """The values of its parts, such as country, organisation and common name."""
    subject: tuple[bytes, ...] | None
    """None if it was cut off."""
    valid_days: int


_Element = tuple[int, bytes, bool]
"""Its tag, its content, and whether all of that is there."""


def read(data: bytes) -> Certificate | None:
    """None unless it is there up to the end of its dates."""
    for _ in range(2):  # The certificate begins with the part that is signed.
        data = elements[0][1] if (elements := _elements(data)) else b""
    fields = [content for tag, content, is_whole in _elements(data) if is_whole and tag != _VERSION]
    if len(fields) < 4:
        return None
    _serial, _algorithm, issuer, validity, *rest = fields
    return _certificate(issuer, validity, rest[0] if rest else None)


@lru_cache(1 << 11)
def _certificate(issuer: bytes, validity: bytes, subject: bytes | None) -> Certificate:
    """Each session cuts a server's certificate at another place, but these parts are the same."""
    days = [_day(tag, digits) for tag, digits, _ in _elements(validity)]
    valid_days = days[1] - days[0] if len(days) == 2 else 0
    return Certificate(_values(issuer), None if subject is None else _values(subject), valid_days)


def _elements(data: bytes) -> list[_Element]:
    """Each is a tag, a length and that many bytes. A length from 128 up says how many bytes the real one has."""
    elements, at, size = [], 0, len(data)
    while at + 2 <= size:
        tag, length, at = data[at], data[at + 1], at + 2
        if length > 0x80:
            length, at = int.from_bytes(data[at : at + length - 0x80], "big"), at + length - 0x80
        elements.append((tag, data[at : at + length], at + length <= size))
        at += length
    return elements


def _values(data: bytes, depth: int = 0) -> tuple[bytes, ...]:
    values = []
    for tag, content, _ in _elements(data):
        if not tag & _CONSTRUCTED:
            if tag != _IDENTIFIER:
                values.append(content)
        elif depth < _DEEPEST:
            values += _values(content, depth + 1)
    return tuple(values)


def _day(tag: int, digits: bytes) -> int:
    """Roughly, since the year 0. Times are YYMMDD... up to 2049, and YYYYMMDD... after."""
    if tag == _SHORT_TIME:
        digits = (b"20" if digits < b"50" else b"19") + digits
    if len(digits) < 8 or not digits[:8].isdigit():
        return 0
    return round(int(digits[:4]) * 365.25 + int(digits[4:6]) * 30.4 + int(digits[6:8]))
