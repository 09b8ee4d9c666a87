"""What can be found, and how sure a finding is."""

from typing import NamedTuple

PHRASES = {
    "sql": "an SQL injection",
    "command": "a shell command",
    "traversal": "a path out of the web root",
    "script": "cross-site scripting",
    "lookup": "a JNDI look-up",
    "code": "code for the server to run",
    "query": "a NoSQL, LDAP or XPath injection",
    "entity": "an external XML entity",
    "gadget": "a serialized object that runs code",
    "splitting": "a forged response header",
    "webshell": "a web shell, or an order for one",
    "scanner": "the name of an attack scanner",
}
KINDS = tuple(PHRASES)
PLACES = ("path", "parameter", "header", "body")

DOUBTFUL = 0.3
"""Attacks look like this, and so does some ordinary text. It is not to be flagged."""
LIKELY = 0.6
"""An attack where a user's value is expected. In a header or inside base64, it counts as doubtful."""
CLEAR = 0.85
CERTAIN = 1.0


class Finding(NamedTuple):
    """Findings compare by their score first, so ``max`` gives the surest."""

    score: float
    kind: str

    def if_clear(self) -> "Finding":
        """For places where programs write all sorts of things."""
        return Finding(DOUBTFUL, self.kind) if DOUBTFUL < self.score < CLEAR else self

    def at(self, place: str) -> "Injection":
        return Injection(self.score, self.kind, place) if self.score else NO_INJECTION


class Injection(NamedTuple):
    score: float
    """0 is nothing, below 0.5 is doubtful and not to be flagged, from 0.5 it is an attack, and 1 is beyond doubt."""
    kind: str
    """One of ``KINDS``, or empty."""
    place: str
    """One of ``PLACES``, or empty."""


NOTHING = Finding(0.0, "")
NO_INJECTION = Injection(0.0, "", "")
