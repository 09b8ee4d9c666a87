"""Tables of patterns.

Patterns are verbose, and are matched against lower-case text. To keep the time linear, a pattern that may start
anywhere has an upper bound on each repeat, and no two neighbouring repeats take the same characters.
"""

import re
from typing import Any, cast

from zeekml.features.injection.findings import NOTHING, Finding


class _CompiledOnUse:
    """Most traffic needs few of the patterns, and compiling them all would hold up every start."""

    def __init__(self, pattern: str) -> None:
        self._text = pattern

    def __getattr__(self, name: str) -> Any:
        method = getattr(re.compile(self._text, re.VERBOSE | re.DOTALL | re.ASCII), name)
        setattr(self, name, method)
        return method


def verbose(pattern: str) -> re.Pattern[str]:
    return cast(re.Pattern[str], _CompiledOnUse(pattern))


def any_of(words: str) -> str:
    """A pattern for any of these words: "a b.c" gives ``(?:a|b\\.c)``."""
    return f"(?:{'|'.join(map(re.escape, words.split()))})"


class Rule:
    """``clues`` are bits of text, between spaces. Looking for them is cheap, and every match holds one of them."""

    def __init__(self, kind: str, score: float, *, example: str, clues: str, pattern: str) -> None:
        self.finding = Finding(score, kind)
        self.example = example
        self.clues = clues.split()
        self.pattern = verbose(pattern)


class Rules:
    def __init__(self, *rules: Rule) -> None:
        self.rules = sorted(rules, key=lambda rule: -rule.finding.score)
        self._by_clue = [(clue, rule) for rule in self.rules for clue in rule.clues]

    def surest(self, text: str) -> Finding:
        tried = None
        for clue, rule in self._by_clue:
            if clue in text and rule is not tried:
                if rule.pattern.search(text):
                    return rule.finding
                tried = rule
        return NOTHING
