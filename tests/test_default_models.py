"""What the shipped models must do. Only these tests, and those of fine-tuning, may change with retraining."""

from random import Random

import pytest

from tests.attempts import each, health_check, peers
from tests.support import SHIPPED, cli, incidents, notes, ordinary_packets, outcome_of
from training.traffic import volume
from training.traffic.packets import EPOCH, Route, conversation, refused, tcp
from training.traffic.volume import ATTACKER, VICTIM
from zeekml.output.rows import ABNORMAL_TRAFFIC
from zeekml.sensors.headers import SYN


def notices_of(tmp_path, packets):
    return outcome_of(tmp_path, packets, models=SHIPPED).notices


def test_the_example_gives_both_kinds_of_notice(office, tmp_path):
    assert cli("scan", office, "--out", tmp_path, "--engine", "builtin", "--models", SHIPPED) == 0
    assert [note[:2] for note in notes(tmp_path)] == [
        ("Abnormal_Traffic", "10.0.0.66"),
        ("Malicious_Connection", "10.0.0.23"),
    ]
    assert [row.connections for row in incidents(tmp_path)] == [4, 600]


def test_a_busy_server_of_small_answers_is_no_flood(tmp_path):
    packets, turns = [], [(0, b"hello"), (1, b"hello")]
    for number in range(1200):
        client, start = (f"127.0.0.{2 + number // 20}", 10_000 + number), number // 20 * 0.055 + number % 20 * 2e-4
        packets += conversation(start, client, ("127.0.0.1", 40_123), turns, Route(2e-5, 4e-5))
    assert notices_of(tmp_path, packets) == []


@pytest.mark.parametrize("mixed", [False, True], ids=["alone", "a tenth of the traffic"])
@pytest.mark.parametrize(
    "scene",
    [volume.tcp_scan, volume.udp_scan, volume.ping_sweep, volume.tcp_flood, volume.datagram_flood, volume.reflection],
)
def test_scan_or_flood_is_one_notice_on_time_with_the_right_host(scene, mixed, tmp_path):
    packets = scene(Random(scene.__name__), 600)
    starts = sorted(time for time, _ in packets)
    if mixed:
        packets += ordinary_packets(1, 5400, starts[-1] / 5400)
    (notice,) = [i for i in notices_of(tmp_path, packets) if i.kind == ABNORMAL_TRAFFIC]
    assert (notice.src or notice.dst) == (ATTACKER if notice.src else VICTIM)
    assert notice.ts / 1e6 - EPOCH <= starts[499] + 1


def test_an_earlier_attack_on_a_host_does_not_hide_the_next(tmp_path):
    flood = [(n / 1000, tcp((f"11.0.{n // 250}.{n % 250}", 2000 + n), (VICTIM, 80), SYN)) for n in range(600)]
    packets = list(flood)
    for turn, scanner in enumerate(("10.0.0.1", "10.0.0.2", "10.0.0.3"), 1):
        for port in range(1, 400):
            ends, start = ((scanner, 40000), (VICTIM, port)), 4 * turn + port / 100
            packets += [(start, tcp(*ends, SYN)), refused(start, *ends, 0.001)]
    assert [notice.src for notice in notices_of(tmp_path, packets)] == [None, "10.0.0.1", "10.0.0.2", "10.0.0.3"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("scene", [volume.busy_server, volume.busy_client])
def test_busy_ordinary_hosts_raise_no_window_notice(scene, seed, tmp_path):
    assert not [i for i in notices_of(tmp_path, scene(Random(seed), 900)) if i.kind == ABNORMAL_TRAFFIC]


def test_health_checks_and_calls_to_peers_raise_no_notice(tmp_path):
    checks = each(900, 0.1, lambda time, number: health_check(time, f"10.4.7.{number % 14 + 1}", 9000))
    for packets in (checks, peers(500, 0.08)):
        assert outcome_of(tmp_path, packets, models=SHIPPED).notices == []
