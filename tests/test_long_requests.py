"""Both engines hand over the first 4,096 bytes of each HTTP request."""

import numpy as np
import pytest

from tests.support import CLIENT, OK, SERVER, settings
from training.traffic.packets import Route, conversation, write_pcap
from zeekml.features.exchanges import cut_exchanges
from zeekml.features.openings import Openings
from zeekml.replay.engines import replay
from zeekml.sensors.batch import LATER, OPENING_BYTES
from zeekml.sensors.builtin.later import REQUEST_PACKETS
from zeekml.sensors.capture.files import Capture

BODY = b"".join(b"%05d," % number for number in range(3000))
HEAD = b"POST /long HTTP/1.1\r\nHost: a.example\r\nCookie: %b\r\nContent-Length: %d\r\n\r\n" % (b"c" * 400, len(BODY))
GET = (0, b"GET / HTTP/1.1\r\nHost: a.example\r\n\r\n")
DOWNLOADS = [GET, (1, b"HTTP/1.1 200 OK\r\nContent-Length: 90000\r\n\r\n" + bytes(90_000))] * 2
"""These use up the first packets and the first sample."""
EARLIER = {"first": [], "second": [GET, (1, OK)], "after downloads": DOWNLOADS}
WAYS = {
    "at once": ([(0, HEAD + BODY)], 1448),
    "body apart": ([(0, HEAD), (0, BODY)], 1448),
    "after a go-ahead": ([(0, HEAD), (1, b"HTTP/1.1 100 Continue\r\n\r\n"), (0, BODY)], 1448),
    "small segments": ([(0, HEAD + BODY)], 536),
    "offloaded segments": ([(0, HEAD + BODY)], 9000),
}


def replayed(tmp_path, engine, turns, segment):
    steps = []
    capture = write_pcap(tmp_path / "x.pcap", conversation(0, CLIENT, SERVER, turns, Route(segment=segment)))
    replay(Capture(capture), engine, settings(), observe=lambda step: steps.append(step.features))
    return steps


def requests_in(features):
    streams = [stream for (stream,) in features.openings[0].said]
    if exchanges := cut_exchanges(features.batch, features.packets):
        later = Openings(exchanges.whole, np.arange(len(exchanges.report)), features.batch.protocols[exchanges.report])
        streams += [stream for (stream,) in later.said]
    return streams


@pytest.mark.parametrize("earlier", EARLIER)
@pytest.mark.parametrize("way", WAYS)
def test_the_start_of_a_long_request_arrives(way, earlier, engine, tmp_path):
    turns, segment = WAYS[way]
    steps = replayed(tmp_path, engine, [*EARLIER[earlier], *turns, (1, OK)], segment)
    requests = [request[:OPENING_BYTES] for features in steps for request in requests_in(features)]
    assert (HEAD + BODY)[:OPENING_BYTES] in requests


def test_models_do_not_see_the_packets_that_complete_a_request(engine, tmp_path):
    steps = replayed(tmp_path, engine, [*DOWNLOADS, (0, HEAD + BODY), (1, OK)], 536)
    (pattern,) = [
        features.sessions.pattern[row]
        for features in steps
        for row in range(len(features.sessions))
        if features.sessions.text(row).startswith(b"POST /long")
    ]
    assert np.count_nonzero(pattern[:, 1]) == REQUEST_PACKETS


def test_little_more_than_that_is_exported(engine, tmp_path):
    steps = replayed(tmp_path, engine, [*DOWNLOADS, (0, HEAD + BODY), (1, OK)], 1448)
    exported = b"".join(features.batch.frames for features in steps if features.batch.has(LATER).any())
    assert b"00010," in exported and b"01000," not in exported
