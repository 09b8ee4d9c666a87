"""Who issued an X.509 certificate, to whom and for how long (RFC 5280, section 4.1).

A session holds only a certificate's first few hundred bytes, which libraries refuse.
"""

from collections.abc import Iterator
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


class _Element(NamedTuple):
    tag: int
    content: bytes
    whole: bool


def read(data: bytes) -> Certificate | None:
    """None unless it is there up to the end of its dates."""
    for _ in range(2):  # The certificate begins with the part that is signed.
        data = next(_elements(data), _Element(0, b"", False)).content
    fields = [field for field in _elements(data) if field.whole and field.tag != _VERSION]
    if len(fields) < 4:
        return None
    _serial, _algorithm, issuer, validity, *rest = fields
    days = [_day(time) for time in _elements(validity.content)]
    subject = tuple(_values(rest[0].content)) if rest else None
    return Certificate(tuple(_values(issuer.content)), subject, days[1] - days[0] if len(days) == 2 else 0)


def _elements(data: bytes) -> Iterator[_Element]:
    """Each is a tag, a length and that many bytes. A length from 128 up says how many bytes the real one has."""
    at = 0
    while at + 2 <= len(data):
        tag, length, at = data[at], data[at + 1], at + 2
        if length > 0x80:
            length, at = int.from_bytes(data[at : at + length - 0x80], "big"), at + length - 0x80
        yield _Element(tag, data[at : at + length], at + length <= len(data))
        at += length


def _values(data: bytes, depth: int = 0) -> Iterator[bytes]:
    for element in _elements(data):
        if not element.tag & _CONSTRUCTED:
            if element.tag != _IDENTIFIER:
                yield element.content
        elif depth < _DEEPEST:
            yield from _values(element.content, depth + 1)


def _day(time: _Element) -> int:
    """Roughly, since the year 0. Times are YYMMDD... up to 2049, and YYYYMMDD... after."""
    digits = time.content
    if time.tag == _SHORT_TIME:
        digits = (b"20" if digits < b"50" else b"19") + digits
    if len(digits) < 8 or not digits[:8].isdigit():
        return 0
    return round(int(digits[:4]) * 365.25 + int(digits[4:6]) * 30.4 + int(digits[6:8]))
