"""HTTP clients: a user agent, and the headers that go with it."""

from random import Random

from training.traffic import messages, text

Client = tuple[str, list[str]]

_AGENT, _HOST, _ANYTHING, _KEEP = "User-Agent: {agent}", "Host: {host}", "Accept: */*", "Connection: Keep-Alive"
_CLOSE = "Connection: close"
_FRESH = "Cache-Control: no-cache"
_LIBRARIES = (
    [_ANYTHING, "Accept-Encoding: gzip, deflate", _AGENT, _HOST, _KEEP],
    [_AGENT, _HOST, _FRESH],
    [_AGENT, _HOST, _KEEP, _FRESH],
    [_ANYTHING, _AGENT, _HOST, _KEEP, _FRESH],
    [_FRESH, _KEEP, "Pragma: no-cache", _AGENT, _HOST],
    [_KEEP, _AGENT, _HOST],
    [_KEEP, _ANYTHING, _AGENT, _HOST],
    [_AGENT, _HOST, _KEEP],
    [_AGENT, _HOST, _ANYTHING, _CLOSE],
    [_HOST, _AGENT, _ANYTHING],
    [_HOST, _AGENT, "Accept-Encoding: gzip"],
    [_HOST, _AGENT],
)
"""How the HTTP libraries of Windows and others lay a request out when a program, and no person, makes it."""


def program(rng: Random) -> Client:
    """It says what it is."""
    if rng.random() < 0.5:
        return messages.tool(rng)
    name = text.words(rng, 1, 2, rng.choice(("", " ", "-"))).title()
    return name + rng.choice((f"/{rng.randrange(9)}.{rng.randrange(30)}",) * 3 + (" Client", "")), _library(rng)


def posing(rng: Random) -> Client:
    """A program with a browser's user agent. Updaters, widgets and malware all do that."""
    return messages.browser(rng)[0], _library(rng)


def nameless(rng: Random) -> Client:
    return "", rng.choice(
        ([_HOST, _KEEP], [_HOST], [_HOST, "Expect: 100-continue", _KEEP], [_HOST, _FRESH], [_HOST, _CLOSE])
    )


def script(rng: Random) -> Client:
    agents = (
        "Mozilla/4.0 (compatible; Win32; WinHttp.WinHttpRequest.5)",
        f"Mozilla/5.0 (Windows NT; {messages.windows(rng)}; en-US) WindowsPowerShell/5.1.{rng.randrange(30_000)}.1",
        "AutoIt",
    )
    return rng.choice(agents), _library(rng)


def garbled(rng: Random) -> Client:
    """A user agent typed from memory, or a password in its place."""
    real = messages.browser(rng)[0]
    agents = (
        "Mozilla/4.0",
        "Mozilla/5.0",
        real[: rng.randint(14, 45)],
        real.replace("0", "1", 1),
        text.token(rng, 4, 24),
    )
    return rng.choice(agents), _library(rng)


def headless(rng: Random) -> Client:
    """Any that is neither a browser nor honest about itself."""
    return rng.choices((posing, nameless, script, garbled), (6, 2, 1, 1.5))[0](rng)


def _library(rng: Random) -> list[str]:
    return list(rng.choice(_LIBRARIES))
