"""Condenses public lists of names into the file that ``zeekml.features.name_lists`` reads."""

import json
import math
from collections import Counter
from collections.abc import Collection
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np
from publicsuffixlist import PublicSuffixList

from zeekml.features.name_lists import AS_SYMBOL, EDGE, ODDS_SCALE, SYMBOLS, bits_of

POPULAR_LISTS = ("cisco_top20k", "tranco10k", "majestic_million", "microsoft", "apple", "crl-hostname")
_NOBODYS = {"example.com", "example.net", "example.org"}
"""They are much asked for, but stand for any site."""
_FEWEST_SITES = 50
"""A top-level domain with fewer than this has about the usual standing."""


@cache
def entries(list_name: str) -> tuple[str, ...]:
    """One of the MISP warning lists."""
    path = files("pymispwarninglists") / "data" / "misp-warninglists" / "lists" / list_name / "list.json"
    return tuple(entry.strip(".*").lower() for entry in json.loads(path.read_text("utf-8"))["list"])


def build(path: Path) -> None:
    suffixes = PublicSuffixList()

    def domains(*list_names: str) -> set[str]:
        return {suffixes.privatesuffix(name) or name for each in list_names for name in entries(each)} - _NOBODYS

    asked_for, visited = domains("tranco"), domains("google-chrome-crux-1million")
    popular = domains(*POPULAR_LISTS)
    arrays = {
        **_bloom("listed", asked_for | visited, wrong=0.02),
        **_bloom("popular", popular, wrong=0.0003),
        # The list also has some large sites that once let their users have names.
        **_bloom("dynamic", set(entries("dynamic-dns")) - set(entries("moz-top500")), wrong=0.0003),
        "address_tellers": np.array(sorted(entries("whats-my-ip"))),
        **_standing(asked_for, visited),
        "odds": _odds([domain.partition(".")[0] for domain in sorted(visited)]),
    }
    np.savez(path, **arrays)  # type: ignore[arg-type]


def _bloom(name: str, members: Collection[str], wrong: float) -> dict[str, np.ndarray]:
    """``wrong`` is the share of other names that pass for members."""
    probes = round(-math.log2(wrong))
    size = 8 * math.ceil(len(members) * probes / math.log(2) / 8)
    bits = np.zeros(size, bool)
    bits[np.fromiter((bit for member in members for bit in bits_of(member, size, probes)), np.int64)] = True
    return {name: np.packbits(bits, bitorder="little"), f"{name}_probes": np.array(probes)}


def _standing(asked_for: set[str], visited: set[str]) -> dict[str, np.ndarray]:
    """Throwaway domains are often asked for, by resolvers' counts, but few are visited with a browser for long."""
    totals = Counter(domain.rpartition(".")[2] for domain in asked_for)
    both = Counter(domain.rpartition(".")[2] for domain in asked_for & visited)
    usual, endings = both.total() / totals.total(), sorted(totals)
    shares = [(both[ending] + usual * _FEWEST_SITES / 5) / (totals[ending] + _FEWEST_SITES / 5) for ending in endings]
    return {"endings": np.array(endings), "standing": np.array(shares, np.float32).round(2)}


def _odds(words: list[str]) -> np.ndarray:
    """For each three symbols: the bits by which the last is less likely after the other two than by chance."""
    text = b"".join(bytes([EDGE, EDGE]) + word.encode().translate(AS_SYMBOL) for word in words)
    symbols = np.frombuffer(text, np.uint8).astype(np.int64)
    threes = (symbols[:-2] * SYMBOLS + symbols[1:-1]) * SYMBOLS + symbols[2:]
    counts = np.bincount(threes[symbols[2:] != EDGE], minlength=SYMBOLS**3).reshape(-1, SYMBOLS) + 0.5
    likelihood = counts / counts.sum(axis=1, keepdims=True)
    chance = np.full(SYMBOLS, 1 / 30)
    chance[AS_SYMBOL[ord("0")]] = 4 / 30
    return (ODDS_SCALE * np.log2(chance / likelihood)).round().clip(-127, 127).astype(np.int8).ravel()
