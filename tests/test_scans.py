"""Small and slow scans, and probing a web server for paths."""

import pytest

from tests.attempts import (
    HOST,
    MAPPER,
    SERVER,
    STRANGER,
    client_at,
    each,
    found,
    health_check,
    peers,
    probe,
    rpc,
    talk,
    web,
)
from tests.support import OK, cli, get, outcome_of, port_scan, rows, syn_flood
from training.traffic.packets import exchange, icmp, udp, write_pcap
from zeekml.detectors import scans
from zeekml.sensors.headers import FIN, PSH, URG


def ping(start, target, is_answered=False):
    echo = [(start, icmp(HOST, target, 8, payload=bytes(32)))]
    return echo + [(start + 0.001, icmp(target, HOST, 0, payload=bytes(32)))] * is_answered


SCANS = {
    "16 ports at once": each(16, 0.003, lambda t, n: probe(t, SERVER, 7000 + 13 * n, is_refused=True)),
    "16 hosts in a day": each(16, 5200, lambda t, n: probe(t, f"10.4.7.{n + 1}", 8081)),
    "a third of the hosts answer": each(
        36, 9, lambda t, n: (probe if n % 3 else health_check)(t, f"10.4.7.{n + 1}", 9100)
    ),
    "udp ports": each(17, 40, lambda t, n: [(t, udp(client_at(t, HOST), (SERVER, 100 + 7 * n)))]),
    "udp hosts": each(17, 300, lambda t, n: [(t, udp(client_at(t, HOST), (f"10.4.7.{n + 1}", 161), b"0\0"))]),
    "pings": each(25, 60, lambda t, n: ping(t, f"10.4.7.{n + 1}", n % 5 == 0)),
    "odd flags": each(15, 1, lambda t, n: probe(t, SERVER, 20 + n, flags=FIN | PSH | URG)),
    "outward": each(15, 100, lambda t, n: probe(t, f"{30 + n}.1.2.3", 23)),
    "ipv6": each(16, 2, lambda t, n: probe(t, f"fd00::{n + 2}", 8081, "fd00::1")),
}
ORDINARY = {
    "a poller with a quarter of its hosts down": each(480, 2, lambda t, n: ping(t, f"10.4.7.{n % 120 + 1}", n % 4 > 0)),
    "a poller whose network fails": each(240, 2, lambda t, n: ping(t, f"10.4.7.{n % 80 + 1}", n < 160)),
    "health checks": each(400, 0.4, lambda t, n: health_check(t, f"10.4.7.{n % 40 + 1}", 3306)),
    "peer-to-peer": peers(),
    "a dead service": each(300, 1, lambda t, n: probe(t, SERVER, 5672, is_refused=True)),
    "browsing without a line": each(90, 1, lambda t, n: probe(t, f"{30 + n}.1.2.3", 443)),
    "traceroute": each(45, 0.1, lambda t, n: [(t, udp(client_at(t, HOST), ("9.9.9.9", 33_434 + n), bytes(32)))]),
    "answers without their questions": each(45, 1, lambda t, n: [(t, udp((SERVER, 53), (HOST, 9000 + n), bytes(40)))]),
    "multicast": each(45, 1, lambda t, n: exchange(t, (HOST, 5000), (f"239.1.1.{n}", 1900), [(0, b"hello")])),
}


@pytest.mark.parametrize("scene", SCANS)
def test_a_scan_is_found(scene, tmp_path):
    assert found(tmp_path, SCANS[scene]) == [("scans", "fd00::1" if scene == "ipv6" else HOST)]


@pytest.mark.parametrize("scene", ORDINARY)
def test_what_only_resembles_one_passes(scene, tmp_path):
    assert found(tmp_path, ORDINARY[scene]) == []


@pytest.mark.parametrize(("call", "inquiry", "is_scan"), [(2, 0, True), (2, 1, False), (3, 0, False)])
def test_listing_all_rpc_services_is_a_scan_and_asking_for_one_is_not(call, inquiry, is_scan, tmp_path):
    packets = each(3, 7200, lambda t, n: rpc(t, SERVER, MAPPER, call, arguments=bytes([inquiry]) + bytes(39)))
    assert found(tmp_path, packets) == [("listings", HOST)] * is_scan


def test_the_totals_go_back_to_the_first_probe_and_on_to_the_last(tmp_path):
    (row,) = outcome_of(tmp_path, each(50, 700, lambda t, n: probe(t, f"10.4.7.{n + 1}", 22))).incidents
    assert (row.connections, row.peers, row.main_ports) == (50, 50, ["22/tcp"])
    assert "10 hosts were tried in vain on 22/tcp within 105 min" in row.reason


def test_a_scan_that_the_window_model_sees_too_has_one_notice(tmp_path):
    outcome = outcome_of(tmp_path, port_scan(0, HOST, SERVER, 400, gap=0.2))
    (row,) = outcome.incidents
    assert (len(outcome.notices), row.severity, set(row.detectors)) == (1, "medium", {"scans", "window"})


def test_a_flood_of_forged_sources_does_not_push_a_slow_scanner_out(tmp_path, monkeypatch):
    monkeypatch.setattr(scans, "MAX_NEWCOMERS", 100)
    monkeypatch.setattr(scans, "MAX_HOSTS", 100)
    packets = each(16, 600, lambda t, n: probe(t, f"10.4.7.{n + 1}", 8081)) + syn_flood(3300, "10.0.0.80", 2000)
    assert ("scans", HOST) in found(tmp_path, packets)


def test_a_rule_for_the_scanner_silences_it(tmp_path):
    (tmp_path / "allow").write_text(f"src={HOST} label=scan\n")
    capture = write_pcap(tmp_path / "x.pcap", SCANS["pings"])
    assert cli("scan", capture, "--out", tmp_path / "o", "--engine", "builtin", "--allow-list", tmp_path / "allow") == 0
    assert rows(tmp_path / "o", "zeekml_incident") == []


def test_probing_for_paths_is_found_and_the_paths_are_not_logged(tmp_path):
    packets = each(28, 45, lambda t, n: web(t, f"/secret{chr(97 + n % 26)}{n}", 200 if n % 14 == 0 else 404))
    outcome = outcome_of(tmp_path, packets)
    assert [(row.detectors, row.host) for row in outcome.incidents] == [(["paths"], STRANGER)]
    assert "secret" not in str(outcome)


@pytest.mark.parametrize("path", [lambda n: "/gone", lambda n: f"/img/{n}.png", lambda n: f"/maven/lib{n}/1.0/lib.pom"])
def test_broken_links_and_package_lookups_pass(path, tmp_path):
    assert found(tmp_path, each(50, 1, lambda t, n: web(t, path(n), 404))) == []


def test_a_crawler_that_mostly_finds_its_pages_passes(tmp_path):
    packets = each(
        120,
        1,
        lambda t, n: web(t, f"/p{n}", 404) if n % 3 == 0 else talk(t, SERVER, 80, [(0, get(b"")), (1, OK)], STRANGER),
    )
    assert found(tmp_path, packets) == []
