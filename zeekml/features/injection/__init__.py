"""Finds web attacks in what a client sent, once it is decoded as a server would.

``requests`` and ``bodies`` take a request apart, ``values`` decodes each value, and one module per language says
whether the value goes on as SQL, a shell command, markup, and so on. docs/web-attacks.md has the whole picture.
"""

from zeekml.features.injection.findings import KINDS, PHRASES, PLACES, Injection
from zeekml.features.injection.requests import injection_in

__all__ = ["KINDS", "PHRASES", "PLACES", "Injection", "injection_in"]
