"""Tunnels between relays over TCP."""

import hashlib

import pytest

from tests.attempts import HOST, STRANGER, each, talk
from tests.support import OK, get, outcome_of

SECRET = hashlib.sha256(b"password").digest()[:12]
RDP = b"\x03\x00\x00\x13\x0e\xe0\x00\x00\x00\x00\x00\x01\x00\x08\x00\x03\x00\x00\x00"


def greeting(token, *more):
    return [(0, token), (1, token), *(more or [(0, b"who is there"), (1, b"the second hop")])]


RELAYS = {
    "a remote desktop comes in": [(1, RDP), (0, b"\x03\x00\x00\x13\x0e\xd0" + bytes(13))],
    "a browser comes in behind a login": [(0, b"o\0\0\0\0\0\0\0\2{}"), (1, b"s\0\2{}"), (1, get(b"")), (0, OK)],
    "a secret": greeting(SECRET),
    "a digest": greeting(SECRET.hex().encode()),
}
ORDINARY = {
    "a remote desktop": [(0, RDP), (1, b"\x03\x00\x00\x13\x0e\xd0" + bytes(13))],
    "AirPlay": [(0, b"POST /reverse HTTP/1.1\r\n\r\n"), (1, b"HTTP/1.1 101 OK\r\n\r\n"), (1, get(b"")), (0, OK)],
    "a version": greeting(b"storage v027"),
    "ZeroMQ": greeting(b"\xff\0\0\0\0\0\0\0\1\x7f"),
    "an echo": greeting(SECRET, (0, b"and again"), (1, b"and again")),
    "nonces": [(0, SECRET), (1, SECRET[:4] + bytes(8)), (0, b"who is there"), (1, b"a server")],
}


def test_relays_are_found_and_what_resembles_them_passes(engine, tmp_path):
    scenes = {f"10.4.1.{number}": name for number, name in enumerate(RELAYS | ORDINARY, 1)}
    packets = []
    for number, (host, name) in enumerate(scenes.items()):
        packets += talk(number, f"203.0.113.{number + 1}", 7000, (RELAYS | ORDINARY)[name], host)
    notices = outcome_of(tmp_path, packets, engine).notices
    assert [scenes[notice.src] for notice in notices] == list(RELAYS)
    assert all("label=tunnel" in notice.sub and SECRET.hex() not in notice.msg for notice in notices)


def test_a_capture_that_begins_with_an_answer_turns_nothing_round(tmp_path):
    packets = talk(0, STRANGER, 7000, [(1, b"the end of a page"), (0, get(b"")), (1, OK)], HOST)[3:]
    assert not outcome_of(tmp_path, packets).incidents


@pytest.mark.parametrize(("hosts", "notices"), [(2, 2), (8, 3)])
def test_what_many_hosts_do_with_one_server_is_ordinary(hosts, notices, tmp_path):
    packets = each(hosts, 60, lambda t, n: talk(t, STRANGER, 7000, greeting(SECRET), f"10.4.1.{n + 1}"))
    assert len(outcome_of(tmp_path, packets).notices) == notices
