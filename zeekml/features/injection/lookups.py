"""Log4j's look-ups, which can be nested to hide their name: ``${${lower:j}ndi:ldap://host/}``."""

import re

from zeekml.features.injection.findings import CERTAIN, CLEAR, NOTHING, Finding
from zeekml.features.injection.rules import verbose

_BRACES = re.compile(r"(\$\{|\})")
_DEEPEST = 16
_JNDI = verbose(r"\s{0,4} jnd (?: i | \xc4\xb1 | \u0131 ) \s{0,4} :")  # Java's upper case of a dotless i is I.
_READS_A_SECRET = verbose(r"(?: // | \. ) \$\{ (?: env | sys | java ) : [\w.]{1,60} \} \. [\w-]{1,63} \. [a-z]")
_RUNS_A_SCRIPT = verbose(r"script:(?: javascript | js | groovy ): | url:utf-8: | dns:address\|")


def lookup_in(text: str) -> Finding:
    """Resolves look-ups from the inside out, as Log4j does."""
    if "${" not in text:
        return NOTHING
    unclosed = [""]
    for piece in _BRACES.split(text):
        if piece == "${" and len(unclosed) < _DEEPEST:
            unclosed.append("")
        elif piece == "}" and len(unclosed) > 1:
            inside = unclosed.pop()
            unclosed[-1] += _resolved(inside)
        else:
            unclosed[-1] += piece
        if len(unclosed) > 1 and _JNDI.match(unclosed[-1]):
            return Finding(CERTAIN, "lookup")
        if len(unclosed) > 1 and _RUNS_A_SCRIPT.match(unclosed[-1]):
            return Finding(CLEAR, "code")
    return Finding(CLEAR, "lookup") if _READS_A_SECRET.search(text) else NOTHING


def _resolved(lookup: str) -> str:
    """``env:unset:-j`` gives its default, and ``lower:j`` or ``date:'j'`` its argument."""
    _, has_default, default = lookup.partition(":-")
    return default if has_default else lookup.partition(":")[2].strip("'")
