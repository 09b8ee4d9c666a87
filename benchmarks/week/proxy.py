"""Sends the web connections of some workstations through the site's proxy."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.week import clips
from benchmarks.week.casting import CLIENT
from benchmarks.week.clips import Clip, Library
from benchmarks.week.site import Host
from benchmarks.week.timeline import Play, Story, Timeline
from training.traffic.packets import Packet, Route, Turn, conversation
from zeekml.features.extract import extract
from zeekml.sensors.batch import END, SECOND, TCP

PORT = 3128
_REQUEST = re.compile(rb"[A-Z]{3,10} /")
_NEARBY = Route(round_trip=0.001)
_LONGEST_TURNS = 8


def run_on_hosts(timeline: Timeline, story: Story, clip: Clip, runs: Sequence[tuple[Host, int]]) -> None:
    """Each run is a host, and when it starts the clip as its ``CLIENT``."""
    direct, proxied = ([Play(t, {CLIENT: h.address}) for h, t in runs if h.is_proxied == way] for way in (False, True))
    timeline.play(story, clip, direct)
    if proxied:
        timeline.play(story, _through(clip, timeline.site.the("proxy").address, timeline.library), proxied)


def _through(clip: Clip, proxy: int, library: Library) -> Clip:
    """The proxy makes the lookups and the real connections. The client's own ones to the proxy are made up."""
    first = clips.firsts(clip)
    is_outside = [not clips.is_private(server) for server in first["hosts"][:, 1].tolist()]
    web = first[np.isin(first["ports"][:, 1], (80, 443)) & (first["protocols"] == TCP) & is_outside]
    legs = dict(_legs(web, proxy, library)) if len(web) else {}
    if not legs:
        return clip
    outer = clip.copy()
    outer["hosts"][np.isin(clip["connection"], list(legs)) | clips.are_lookups(clip), 0] = proxy
    inner = library.make(packet for leg in legs.values() for packet in leg)
    inner = clips.shifted(inner, round(min(leg[0][0] for leg in legs.values()) * SECOND))
    inner["hosts"][:, 0] = CLIENT
    inner["connection"] += clip["connection"].max()
    return np.concatenate([inner, outer])


def _legs(web: Clip, proxy: int, library: Library) -> Iterator[tuple[int, list[Packet]]]:
    """By connection: a request for the proxy, with the real first payloads."""
    features = extract(clips.as_batch(web, library.samples, END))
    packets, said = features.packets, defaultdict[int, list[Turn]](list)
    for row in np.flatnonzero(packets.payload_length).tolist():
        at = packets.payload_start[row]
        payload = packets.buffer.data[at : at + packets.payload_captured[row]]
        said[packets.connection[row]].append((int(packets.backward[row]), payload.ljust(packets.payload_length[row])))
    for report, service in zip(features.sessions.report.tolist(), features.services, strict=True):
        if service.name not in ("http", "ssl") or not service.server or not packets.opened[report]:
            continue
        name, turns = service.server.encode(), said[report][:_LONGEST_TURNS]
        if service.name == "ssl":
            request = b"CONNECT %s:443 HTTP/1.1\r\nHost: %s:443\r\nProxy-Connection: keep-alive\r\n\r\n" % (name, name)
            turns = [(0, request), (1, b"HTTP/1.1 200 Connection established\r\n\r\n"), *turns]
        else:
            turns = [(side, _for_proxy(text, name)) for side, text in turns]
        ends = ("10.0.0.1", 40000 + report), (clips.dotted(proxy), PORT)
        start = max(int(web["starts"][report]), 0) / SECOND
        yield int(web["connection"][report]), conversation(start, *ends, turns, _NEARBY)


def _for_proxy(text: bytes, server: bytes) -> bytes:
    """Each request of a connection to a proxy names its server."""
    return text.replace(b" /", b" http://%s/" % server, 1) if _REQUEST.match(text) else text
