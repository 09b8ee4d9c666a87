"""What is publicly known about names: which are popular, which anyone can get, and how words are spelt.

``training.defaults.names`` makes the file. A model is trained with it, so it belongs to the feature version.
"""

import hashlib
import struct
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from zeekml import bundled

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

FILE = bundled.MODELS / "names.npz"
UNLISTED, LISTED, POPULAR = range(3)

SYMBOLS = 29
"""The letters, any digit, anything else, and the edge of a word."""
EDGE = SYMBOLS - 1
AS_SYMBOL = bytes(
    byte - ord("a") if ord("a") <= byte <= ord("z") else 26 if ord("0") <= byte <= ord("9") else 27
    for byte in bytes(range(256)).lower()
)
ODDS_SCALE = 8
"""The file has the odds of each three symbols in eighths of a bit."""

_WORDS = struct.Struct("<12I")


def bits_of(name: str, size: int, probes: int) -> Iterator[int]:
    """The bits that stand for a name in a Bloom filter of so many."""
    words = _WORDS.unpack(hashlib.blake2b(name.encode(), digest_size=_WORDS.size).digest())
    return (word % size for word in words[:probes])


class _Filter:
    def __init__(self, arrays: Mapping[str, np.ndarray], name: str) -> None:
        self._bytes, self._probes = arrays[name].tobytes(), int(arrays[f"{name}_probes"])

    def __contains__(self, name: str) -> bool:
        data = self._bytes
        return all(data[bit >> 3] >> (bit & 7) & 1 for bit in bits_of(name, 8 * len(data), self._probes))


class NameLists:
    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._listed, self._popular, self._dynamic = (_Filter(arrays, n) for n in ("listed", "popular", "dynamic"))
        self._address_tellers = frozenset(arrays["address_tellers"].tolist())
        self._standing = dict(zip(arrays["endings"].tolist(), arrays["standing"].tolist(), strict=True))
        self._odds = arrays["odds"].tolist()

    def rank(self, domain: str) -> int:
        """Of a registered domain. About one unlisted domain in fifty passes for listed."""
        return POPULAR if domain in self._popular else LISTED if domain in self._listed else UNLISTED

    def is_dynamic(self, domain: str) -> bool:
        """Whether anyone can point a name below it at any address."""
        return domain in self._dynamic

    def tells_address(self, name: str) -> bool:
        """Whether this server tells its clients their own public address."""
        return name in self._address_tellers or name.partition(".")[2] in self._address_tellers

    def standing(self, ending: str) -> float:
        """Of a top-level domain: the share of its listed sites that people really visit."""
        return self._standing.get(ending, 0.0)

    def oddness(self, word: bytes) -> float:
        """By how many bits random characters explain the word better than the spelling of popular names does.

        It is about -25 for "weatherchannel", and 25 for "xjqpwzkrvtblmc".
        """
        odds, total, last_two = self._odds, 0, EDGE * SYMBOLS + EDGE
        for symbol in word.translate(AS_SYMBOL):
            three = last_two * SYMBOLS + symbol
            total += odds[three]
            last_two = three % (SYMBOLS * SYMBOLS)
        return total / ODDS_SCALE


@cache
def name_lists() -> NameLists:
    with np.load(FILE) as arrays:
        return NameLists(arrays)


@lru_cache(1 << 14)
def registered_domain(name: str, any_ending: bool = False) -> str | None:
    """What someone registered or rented: example.co.uk, or someone.github.io.

    None for a made-up ending, unless any will do.
    """
    return _public_suffixes("xn--" in name.lower()).privatesuffix(name, accept_unknown=any_ending)


@cache
def _public_suffixes(with_punycode: bool) -> "PublicSuffixList":
    """Spelling the list in Punycode takes most of the time to load it."""
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(accept_encoded_idn=with_punycode)
