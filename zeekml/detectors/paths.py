"""A client that asks a web server for many different paths that it does not have."""

import re

from zeekml.detectors.attempts import Attempts, attempt_at
from zeekml.detectors.base import Context
from zeekml.detectors.behaviour import Behaviour
from zeekml.detectors.signals import Signal
from zeekml.features.activity import NO_ANSWER, Activity
from zeekml.incidents.kinds import SCAN
from zeekml.sensors.batch import DAY
from zeekml.state import Table

LIMIT = 15
SOUGHT, PLAIN, LINKED = 1.5, 0.75, 0.05
"""What a missing path weighs: one that intruders look for; any other; one that a page or a package list leads to."""
FOUND = 1
LOWEST = -15
MEMORY = DAY
MAX_PAIRS = 20_000
MAX_SIZE = 200_000

_MISSING = frozenset((400, 403, 404, 405, 410, 501))
_SOUGHT = re.compile(
    r"/\.(?!well-known)|admin|backup|config|cgi-bin|console|manager|passwd|shell|wp-|\.(?:bak|old|sql|ini|php|aspx?|jsp)$"
)
_LINKED = re.compile(
    r"\.(?:png|jpe?g|gif|svg|ico|webp|css|js|map|woff2?|ttf|mp4|m4s|ts|pom|jar|sha\d+|md5|deb|rpm|whl|cab|crl)$"
    r"|/(?:dists|repodata|simple|objects|blobs|manifests|@v)/|/maven-metadata|\d{4}"
)


class PathDetector(Behaviour):
    name = "paths"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._pairs = Table(Attempts, MEMORY, MAX_PAIRS, Attempts.size, MAX_SIZE)

    def watch(self, activity: Activity) -> None:
        rows = [request.row for request in activity.requests]
        columns = activity.columns(rows, "time", "source", "target", "server", "client", "indirect")
        for request, (now, source, target, server, client, indirect) in zip(activity.requests, columns, strict=True):
            if request.status == NO_ANSWER or request.method == "CONNECT":
                continue
            pair = f"{source} {client} {server if indirect else target}"
            attempts = self._pairs.get(pair, now)
            if request.status not in _MISSING:
                if attempts:
                    attempts.succeed(FOUND, LOWEST)
                continue
            if attempts is None or attempts.is_stale(now, MEMORY):
                attempts = Attempts(now)
            self._pairs.put(pair, attempts, now)
            path = request.path.partition("?")[0].lower()
            weight = LINKED if _LINKED.search(path) else SOUGHT if _SOUGHT.search(path) else PLAIN
            if attempts.is_new(hash(path)) and attempts.fail(attempt_at(activity, request.row), weight, LIMIT):
                named = {"server": server, "indirect": True} if indirect else {}
                self.report(attempts.signal(SCAN, {}, client=client, **named))

    @staticmethod
    def describe(signal: Signal) -> str:
        facts = signal.facts
        return f"{facts['failures']} different web paths were missing or forbidden within {facts['took']}"
