"""Puts the gathered data into the page. The page's script shows all of it as text."""

import base64
import hashlib
from collections import Counter
from pathlib import Path
from string import Template

import orjson

from zeekml import __version__
from zeekml.features.flow import NAMES
from zeekml.output.report import data
from zeekml.output.report.gather import Gathered
from zeekml.output.story.chapters import chapters_of
from zeekml.site.networks import Networks

MOST_LISTED, FEWEST_LISTED, LISTED_IN_ALL = 2000, 5, 30_000
"""Connections in the page: of one incident, and shared among those with a notice or among those without."""

SCRIPTS = "dom format data state search table charts timeline payload pictures chapter incident lists overview main"
"""In the order in which they need one another."""
_ASSETS = Path(__file__).parent / "assets"


def is_report(head: bytes) -> bool:
    """Those of every version begin so."""
    return head.startswith(b"<!DOCTYPE html>") and b"<title>zeekml report</title>" in head


def page(gathered: Gathered, title: str, networks: Networks) -> str:
    covered, exhibits, briefs, files = gathered.covered, gathered.exhibits, [], []
    sizes = Counter(case.is_raised for case in gathered.cases)
    for case in gathered.cases:
        chapters = chapters_of(case)
        room = min(max(LISTED_IN_ALL // sizes[case.is_raised], FEWEST_LISTED), MOST_LISTED)
        briefs.append(data.brief(case, chapters))
        files.append(_inert(data.file(case, chapters, exhibits, networks, room)))
    overview = {
        "title": title,
        "version": __version__,
        "period": covered.period and list(map(data.seconds, covered.period)),
        "connections": covered.connections,
        "blind": covered.is_blind,
        "summary": covered.summary,
        "warnings": covered.warnings,
        "gaps": [[data.seconds(gap.first), data.seconds(gap.last), gap.connections] for gap in covered.gaps],
        "hasConnLog": gathered.has_conn_log,
        "hasCapture": exhibits is not None,
        "threshold": exhibits and exhibits.threshold,
        "features": NAMES,
        "incidents": briefs,
    }
    template, style = ((_ASSETS / f"page.{kind}").read_text("utf-8") for kind in ("html", "css"))
    script = '"use strict";\n' + "\n".join((_ASSETS / f"{name}.js").read_text("utf-8") for name in SCRIPTS.split())
    digests = {
        name: base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
        for name, text in (("style_digest", style), ("script_digest", script))
    }
    return Template(template).substitute(
        digests, style=style, script=script, overview=_inert(overview), files="\n".join(files)
    )


def _inert(value: data.Data) -> str:
    """One line of JSON. With no "<" in it, nothing in the data can end its element."""
    return orjson.dumps(value, default=list).decode().replace("<", "\\u003c")
