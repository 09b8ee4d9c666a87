"""Floods that are found by counting."""

import pytest

from tests.attempts import HOST, SERVER, STRANGER, client_at, each, found, probe, slow_request, talk, web
from tests.support import get, outcome_of, syn_flood
from training.traffic.packets import udp


def answers(start, server, port, count, from_port=53):
    return each(count, 0.02, lambda t, n: [(t, udp((server, from_port), (SERVER, port), bytes(1400 + n)))], start)


FLOODS = {
    "a few dozen reflectors": (
        each(30, 0.5, lambda t, n: answers(t, f"{20 + n}.1.1.1", 80, 12)),
        ("reflections", SERVER),
    ),
    "forged sources": (syn_flood(0, SERVER, 1500), ("floods", SERVER)),
    "one source": (syn_flood(0, SERVER, 1500, STRANGER), ("floods", STRANGER)),
    "whole requests": (each(1200, 0.008, lambda t, n: web(t, f"/?{n:05}", 200)), ("floods", STRANGER)),
    "slow requests": (each(60, 0.5, lambda t, n: slow_request(t)), ("slow_requests", STRANGER)),
}
ORDINARY = {
    "a resolver seen from one side": each(400, 0.03, lambda t, n: answers(t, f"{20 + n % 70}.1.1.1", 20_000 + n, 1)),
    "a poller seen from one side": each(30, 0.5, lambda t, n: answers(t, f"10.4.7.{n + 1}", 40_000, 12, 161)),
    "video seen from one side": each(30, 0.5, lambda t, n: answers(t, f"{20 + n}.1.1.1", 40_000 + n, 12, 443)),
    "a busy client": each(1200, 0.008, lambda t, n: web(t, "/" + "x" * (n * 37 % 400), 200)),
    "services that call each other": each(1200, 0.008, lambda t, n: web(t, "/rpc", 200, HOST)),
    "clients retry a dead server": each(1500, 0.005, lambda t, n: probe(t, SERVER, 443, f"10.5.{n % 3}.{n % 250}")),
    "logs": each(1500, 0.005, lambda t, n: [(t, udp(client_at(t, HOST), (SERVER, 514), b"<14>up"))]),
    "a server that hangs": each(
        60, 0.5, lambda t, n: [(t + 3 * i, p) for i, (_, p) in enumerate(talk(t, SERVER, 80, [(0, get(b""))]))]
    ),
}


@pytest.mark.parametrize("scene", FLOODS)
def test_a_flood_is_found_and_has_one_notice(scene, tmp_path):
    packets, expected = FLOODS[scene]
    assert found(tmp_path, packets) == [expected]
    assert len(outcome_of(tmp_path, packets).notices) == 1


@pytest.mark.parametrize("scene", ORDINARY)
def test_what_is_only_busy_passes(scene, tmp_path):
    assert found(tmp_path, ORDINARY[scene]) == []
