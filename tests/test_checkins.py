"""Check-ins: what is found, what passes, and what a rhythm needs to earn a notice."""

import socket
from dataclasses import replace
from itertools import pairwise
from random import Random

import pytest

from tests import tiny
from tests.scenes import HOST, notices_with_workers, only, packets_of, played, told
from tests.support import get, outcome_of, settings, syn_flood, visit
from training.traffic import messages
from training.traffic.outbound import checkins, domains, tunnels
from training.traffic.outbound.parts import beats, connection, neighbour, tls
from training.traffic.packets import exchange, tcp, write_pcap
from zeekml.detectors import checkins as detector
from zeekml.detectors.rhythm import CLEARLY_RHYTHMIC, rhythm_of
from zeekml.pipeline import Pipeline
from zeekml.sensors.builtin import tracker
from zeekml.sensors.capture.files import Capture
from zeekml.sensors.headers import SYN


@pytest.mark.parametrize("name", checkins.ATTACKS)
def test_it_is_found(name, tmp_path):
    assert told(played(tmp_path, checkins.ATTACKS[name], seed=name).notices) == only("beacon")


@pytest.mark.parametrize("name", checkins.ORDINARY)
def test_it_passes(name, tmp_path):
    assert not played(tmp_path, checkins.ORDINARY[name], seed=name).notices


@pytest.mark.parametrize("period", [3.3, 17, 250, 1400])
@pytest.mark.parametrize("jitter", [0, 0.2, 0.45])
def test_any_period_and_jitter_is_found(period, jitter, tmp_path):
    assert told(played(tmp_path, checkins.over_tls, period=period, jitter=jitter).notices) == only("beacon")


@pytest.mark.parametrize(
    "scene", [checkins.over_tls, checkins.heartbeats, checkins.to_dead_server, checkins.as_lookups]
)
def test_both_engines_find_it(scene, engine, tmp_path):
    assert told(played(tmp_path, scene, engine).notices) == only("beacon")


def test_the_notice_gives_the_numbers(tmp_path):
    (notice,) = played(tmp_path, checkins.over_tls, period=96, jitter=0, name=None).notices
    assert "8 check-ins in 11 min, every 96 s ± 0%, nearly all about" in notice.msg


def test_an_hourly_check_in_is_one_incident_a_day(tmp_path):
    outcome = played(tmp_path, checkins.over_tls, period=3600, jitter=0.3)
    assert len(outcome.notices) == len(outcome.incidents) == 2


def test_rhythm_alone_is_a_low_incident(tmp_path):
    outcome = played(tmp_path, checkins.over_tls, name="www.smashburger.com")
    assert [(row.severity, row.labels) for row in outcome.incidents] == [("low", ["beacon"])]


@pytest.mark.parametrize("server, name", [("10.0.0.80", ""), ("93.184.216.34", "www.google.com")])
def test_a_suspect_session_makes_any_server_count(server, name, tmp_path):
    def severities(mark, times):
        packets = [packet for time in times for packet in visit(time, HOST, server, get(mark, name))]
        return [row.severity for row in outcome_of(tmp_path, packets).incidents if row.severity != "low"]

    assert severities(tiny.DOUBTFUL, range(0, 300, 15))
    assert not severities(tiny.DOUBTFUL, [0, 3, 50, 58, 140, 141, 300])
    assert not severities(b"ok", range(0, 300, 15))


def test_chance_is_rarely_taken_for_a_rhythm():
    rng = Random(0)
    series = ([rng.expovariate(1) for _ in range(rng.randint(5, 31))] for _ in range(3000))
    assert all(rhythm_of(gaps).bits < CLEARLY_RHYTHMIC for gaps in series)


def test_a_pause_does_not_hide_the_period():
    gaps = [later - earlier for earlier, later in pairwise(beats(Random(0), 40, 20, 0.1))]
    assert rhythm_of([*gaps[:9], 9000, *gaps[9:]]).period == pytest.approx(40, rel=0.05)


def test_retries_do_not_hide_the_period():
    assert rhythm_of([3, 6, 291] * 10).period == 300


def test_a_flood_of_new_addresses_does_not_push_a_slow_check_in_out(tmp_path, monkeypatch):
    for cap in ("MAX_SERIES", "MAX_FIRST_CONTACTS", "MAX_FIRST_ATTEMPTS"):
        monkeypatch.setattr(detector, cap, 100)
    packets = packets_of(checkins.over_tls, period=1800, jitter=0.1)
    for start in range(600, 40_000, 1800):
        packets += syn_flood(start, "93.184.216.34", 300)
        # The same host also tries many servers, each twice.
        targets = [(f"12.{start // 1800}.{number // 2}.1", 80) for number in range(400)]
        packets += [(start + at / 2, tcp((HOST, 2000 + at), target, SYN)) for at, target in enumerate(targets)]
    notices = outcome_of(tmp_path, packets).notices
    assert min(row.ts for row in notices if "label=beacon" in row.sub) - min(row.ts for row in notices) < 20_000e6


def test_neither_batches_nor_workers_change_the_notices(tmp_path, monkeypatch):
    scenes = checkins.over_tls, checkins.heartbeats, checkins.telemetry, checkins.resolver, tunnels.reputation
    scenes += tunnels.through_dns, tunnels.through_icmp, domains.trying
    packets = [packet for at, scene in enumerate(scenes) for packet in packets_of(scene, neighbour(200 + at))]
    expected = notices_with_workers(tmp_path, packets, 1)
    assert len(expected) == 5
    assert notices_with_workers(tmp_path, packets, 3) == expected
    monkeypatch.setattr(tracker, "BATCH_SIZE", 37)
    assert notices_with_workers(tmp_path, packets, 1) == expected


@pytest.mark.parametrize(("name", "notices"), [("", 1), (None, 0)])
def test_from_one_side_a_missing_name_is_no_sign(name, notices, tmp_path):
    packets = checkins.over_tls(Random(0), HOST, period=96, jitter=0, name=name)
    outbound = [(time, packet) for time, packet in packets if packet[12:16] == socket.inet_aton(HOST)]
    assert len(outcome_of(tmp_path, outbound).notices) == notices


@pytest.mark.parametrize(("turns", "notices"), [(2, 1), (1, 0)], ids=["lookups are answered", "they are not"])
def test_an_address_has_no_name_only_if_lookups_are_seen_to_be_answered(turns, notices, tmp_path):
    lookup = messages.lookup(Random(0), "www.google.com", answers=[bytes(4)])[:turns]
    attempts = [(10 + 61 * n, tcp((HOST, 40_000 + n), ("203.0.113.5", 21116), SYN)) for n in range(70)]
    assert len(outcome_of(tmp_path, exchange(0, (HOST, 9999), ("10.0.0.53", 53), lookup) + attempts).notices) == notices


@pytest.mark.parametrize("name", ["cdn.amberlanternfield.org", None])
def test_quick_bursts_hours_apart_have_not_kept_time_for_hours(name, tmp_path):
    rng, times = Random(1), [3 * 3600 * burst + 5 * beat for burst in range(3) for beat in range(7)]
    turns = tls(rng, name, 300, 90)
    packets = [packet for time in times for packet in connection(rng, time, HOST, ("45.1.1.1", 443), turns)]
    assert not outcome_of(tmp_path, packets).notices


def test_a_pool_that_polls_its_outside_database_passes(tmp_path):
    rng, turns = Random(1), [(0, b"\0\0\0\x08\x04\xd2\x16\x2f"), (1, b"S"), (0, bytes(200)), (1, bytes(900))]
    packets = [packet for n in range(60) for packet in connection(rng, 60 * n, HOST, ("45.1.1.1", 15432), turns)]
    assert not outcome_of(tmp_path, packets).notices


def test_beats_count_when_one_sensor_of_two_lags(tmp_path):
    rng, halves = Random(3), ([], [])
    for number, time in enumerate(beats(rng, 12, 15, jitter=0.15)):
        turns = tls(rng, "printer-status.duckdns.org", 180, 60)
        halves[number % 3 < 2].extend(connection(rng, time, HOST, ("203.0.113.50", 443), turns))
    (ahead,), (behind,) = ([*tracker.batches(Capture(write_pcap(tmp_path / "x.pcap", half)))] for half in halves)
    pipeline = Pipeline(settings())
    pipeline.process(replace(ahead, clock=0))
    late = replace(behind, uids=[f"late{uid}" for uid in behind.uids])
    assert told(pipeline.process(late).notices) == only("beacon")


@pytest.mark.parametrize(("name", "notices"), [("co.nz", 0), ("amberlanternfield.co.nz", 1)])
def test_polling_an_ending_that_nobody_can_have_is_no_check_in(name, notices, tmp_path):
    turns = messages.lookup(Random(0), name, answers=[bytes([45, 1, 1, 1])])
    polls = [packet for n in range(40) for packet in exchange(1800 * n, (HOST, 30_000 + n), ("10.0.0.53", 53), turns)]
    assert len(outcome_of(tmp_path, polls).notices) == notices
