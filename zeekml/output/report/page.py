"""Puts the gathered data into the page. The page's script shows all of it as text."""

import base64
import hashlib
from pathlib import Path
from string import Template

import numpy as np
import orjson

from zeekml.output.report.gather import Gathered

TIMELINE_BINS = 96
_ASSETS = Path(__file__).parent


def page(gathered: Gathered, title: str) -> str:
    notice_times = [notice.ts for notice in gathered.notices]
    edges = np.histogram_bin_edges(gathered.flagged_times + notice_times, TIMELINE_BINS)
    data = {
        "title": title,
        "notices": gathered.notices,
        "health": gathered.health,
        "hosts": gathered.hosts,
        "timeline": {
            "edges": edges.tolist(),
            "connections": np.histogram(gathered.flagged_times, edges)[0].tolist(),
            "notices": np.histogram(notice_times, edges)[0].tolist(),
        },
    }
    template, style, script = ((_ASSETS / f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js"))
    digests = {
        name: base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
        for name, text in (("style_digest", style), ("script_digest", script))
    }
    # With no "<" in it, nothing in the data can end its element.
    inert = orjson.dumps(data, default=list).decode().replace("<", "\\u003c")
    return Template(template).substitute(digests, style=style, script=script, data=inert)
