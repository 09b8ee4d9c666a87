"""Puts the pieces of a stream together."""

from collections.abc import Iterable
from operator import itemgetter

Piece = tuple[int, bytes]
"""Where in the stream some bytes belong, and those bytes."""


def up_to_first_hole(pieces: Iterable[Piece]) -> bytes:
    """The stream from place 0. Pieces may overlap: (2, b"cd"), (0, b"abc") and (5, b"f") give b"abcd"."""
    stream = b""
    for place, data in sorted(pieces, key=itemgetter(0)):
        if place > len(stream):
            break
        stream += data[len(stream) - place :]
    return stream
