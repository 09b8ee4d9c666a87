"""What a parameter's name says about the value that is expected. Names are in lower case."""

from zeekml.features.injection.rules import any_of, verbose

UNKNOWN = "value"
"""Stands for the name of a value that has none, such as a path's segment. Nothing is read into such a value."""

FOR_COMMANDS = verbose(r".{0,20} (?: cmd | command | exec | execute | shell ) \d? | run")
MEANINGLESS = verbose(r"(?! q | s | wd | kw | oq | pq | id | no | to | by ) \w{1,2}")
"""As web shells have them: one or two letters that are neither a word nor usual for a search."""
FOR_QUERIES = verbose(r".{0,20} (?: sql | query | stmt | statement ) .{0,10}")
FOR_DOCUMENTS = verbose(r".{0,30}" + any_of("content html code script body template source snippet embed") + r"s? \]?")
FOR_WORDS = verbose(
    any_of("q s wd kw oq pq do op act")
    + r"| .{0,20}"
    + any_of("query search term word text title name tag value action method type page view mode path route event")
    + "s?"
)
"""Searches, labels, and the choice of what an application is to do."""
