"""From signals to incidents and notices."""

from itertools import accumulate, pairwise
from random import Random

import pytest

from tests import tiny
from tests.support import (
    OK,
    RESOLVER,
    cli,
    get,
    incidents,
    lookup,
    notes,
    ordinary_packets,
    outcome_of,
    port_scan,
    rows,
    settings,
    sweep,
    syn_flood,
    visit,
)
from training.traffic.packets import EPOCH, conversation, icmp, tcp, write_pcap
from zeekml.incidents import incident, joining, totals
from zeekml.output.rows import sub_keys
from zeekml.pipeline import Pipeline
from zeekml.sensors.builtin import tracker
from zeekml.sensors.capture.files import Capture
from zeekml.sensors.headers import ACK, RST, SYN

HOST, VICTIM, BAD = "10.0.0.23", "10.0.0.5", "203.0.113.7"
DOUBTFUL = get(tiny.DOUBTFUL)


def visits(*times_and_servers, request=None):
    return [
        packet for time, server in times_and_servers for packet in visit(time, HOST, f"203.0.113.{server}", request)
    ]


def scan_into(folder, packets, engine, *options):
    capture = write_pcap(folder / "x.pcap", packets)
    assert cli("scan", capture, "--out", folder / "out", "--engine", engine, *options) == 0
    return folder / "out"


@pytest.mark.parametrize(
    ("packets", "severity", "notices"),
    [
        (visits((0, 1)), "medium", 1),
        (visits((0, 1), (1, 2), (2, 3), request=DOUBTFUL), "medium", 1),
        (visits(*[(time, 1) for time in range(40)], request=DOUBTFUL), "low", 0),
        (visits((0, 1), (700, 2), (1400, 3), request=DOUBTFUL), "low", 0),
        (visits((0, 1), (1, 2), (2, 3)), "high", 1),
    ],
    ids=["one clear", "three doubtful", "one doubtful, repeated", "doubts lapse", "many clear"],
)
def test_severity_follows_the_evidence(packets, severity, notices, tmp_path):
    outcome = outcome_of(tmp_path, packets)
    assert ([row.severity for row in outcome.incidents], len(outcome.notices)) == ([severity], notices)


@pytest.mark.parametrize(
    ("later", "severity"),
    [
        (visits((3000, 1), request=DOUBTFUL), "medium"),
        (visits((100, 1), request=DOUBTFUL), "high"),
        (visit(3000, HOST, VICTIM, DOUBTFUL), "high"),
        (visits((3000, 1)), "high"),
    ],
    ids=["a chance doubt", "soon after", "the same victim", "enough by itself"],
)
def test_a_second_detector_makes_it_high_unless_by_chance(later, severity, tmp_path):
    outcome = outcome_of(tmp_path, port_scan(0, HOST, VICTIM, 20) + later)
    assert [(row.severity, len(row.detectors)) for row in outcome.incidents] == [(severity, 2)]


def test_an_incident_opens_escalates_and_closes(engine, tmp_path):
    packets = visits((0, 1), request=DOUBTFUL) + visits((100, 2)) + port_scan(200, HOST, VICTIM)
    out = scan_into(tmp_path, packets, engine)
    logged = rows(out, "zeekml_incident")
    assert [(row["state"], row["severity"]) for row in logged] == [
        ("opened", "low"),
        ("escalated", "medium"),
        ("escalated", "high"),
        ("closed", "high"),
    ]
    (closed,) = incidents(out)
    assert (closed.host, closed.role, closed.labels) == (HOST, "source", ["malware", "scan"])
    assert (closed.techniques, closed.direction) == (["T1071.001", "T1046"], "outbound")
    assert (closed.connections, closed.peers, closed.main_peers[0]) == (302, 3, VICTIM)
    assert (closed.first_ts / 1e6 - EPOCH, closed.last_ts / 1e6 - EPOCH) == pytest.approx((0, 202.991))
    first, second = (sub_keys(row["sub"]) for row in rows(out, "notice"))
    assert (first["incident"], first["severity"], first["direction"]) == (closed.incident, "medium", "outbound")
    assert (second["label"], second["direction"], second["techniques"]) == ("scan", "internal", "T1071.001,T1046")


def test_two_detectors_with_a_doubt_each_raise_a_notice(tmp_path):
    doubts = visits((0, 1), request=DOUBTFUL), syn_flood(10, VICTIM, 60, HOST)
    assert [outcome_of(tmp_path, alone).incidents[0].severity for alone in doubts] == ["low", "low"]
    together = outcome_of(tmp_path, doubts[0] + doubts[1])
    assert (together.incidents[0].severity, len(together.notices)) == ("medium", 1)


def test_a_new_server_or_victim_raises_another_notice_and_a_known_one_does_not(tmp_path):
    notices = outcome_of(tmp_path, visits((0, 1), (200, 1), (400, 2), (900, 2), (1000, 1))).notices
    assert [notice.dst for notice in notices] == ["203.0.113.1", "203.0.113.2"]
    scans = port_scan(0, HOST, VICTIM) + port_scan(200, HOST, "10.0.0.6") + port_scan(600, HOST, VICTIM)
    assert [notice.dst for notice in outcome_of(tmp_path, scans).notices] == [VICTIM, "10.0.0.6"]


def test_a_back_off_keeps_a_sweep_of_servers_from_raising_hundreds(tmp_path):
    outcome = outcome_of(tmp_path, visits(*[(15 * number, 1 + number) for number in range(240)]))
    assert 4 <= len(outcome.notices) <= 7
    assert (outcome.notices[-1].n, outcome.incidents[0].peers) == (240, 240)


def test_a_crowd_of_servers_does_not_make_a_known_scan_news_again(tmp_path, monkeypatch):
    monkeypatch.setattr(incident, "MAX_FINDINGS", 8)
    packets = port_scan(0, HOST, VICTIM, 3000) + visits(*[(5 + number / 2, 1 + number) for number in range(60)])
    assert [sub_keys(notice.sub)["label"] for notice in outcome_of(tmp_path, packets).notices].count("scan") == 1


def test_an_incident_closes_after_a_quiet_hour_and_after_a_day(tmp_path):
    assert len(outcome_of(tmp_path, visits((0, 1), (3000, 1), (7000, 1))).incidents) == 2
    # Without a rhythm, which would be a check-in as well.
    rng = Random(0)
    times = accumulate(min(rng.expovariate(1 / 1100), 3400) for _ in range(200))
    lasting = outcome_of(tmp_path, visits(*[(time, 1) for time in times]))
    assert len(lasting.notices) == 3 and sum(row.connections for row in lasting.incidents) == 200


def test_a_scan_that_outlasts_its_incident_is_not_counted_twice(tmp_path):
    days = outcome_of(tmp_path, port_scan(0, HOST, VICTIM, 12_000, gap=10)).incidents
    assert len(days) == 2 and sum(row.connections for row in days) == pytest.approx(12_000, rel=0.005)


def test_totals_count_all_connections_with_a_bad_server_and_no_others(engine, tmp_path):
    failed = [(time, tcp((HOST, 5000 + time), (BAD, 443), SYN)) for time in (0, 300)]
    download = conversation(200, (HOST, 6000), (BAD, 80), [(0, get(b"", "bad.example")), (1, bytes(300_000))])
    slow = [(200 + (time - 200) * 5, packet) for time, packet in download]
    others = visit(120, HOST, BAD, get(b"", "neighbour.example")) + visit(130, HOST, "203.0.113.8", get(b""))
    packets = failed + visit(100, HOST, BAD, get(host="bad.example")) + slow + others
    (row,) = incidents(scan_into(tmp_path, packets, engine))
    assert (row.connections, row.servers, row.main_ports) == (4, ["bad.example"], ["80/tcp", "443/tcp"])
    assert (row.packets, row.resp_bytes) == (len(packets) - len(others), 300_000 + len(OK))
    assert row.first_ts == EPOCH * 1e6


def test_a_scan_and_a_flood_have_their_true_totals(engine, tmp_path):
    customers = [packet for number in range(9) for packet in visit(50 + number / 9, "10.0.0.9", VICTIM, get(b""))]
    packets = port_scan(0, HOST, "10.0.0.6", 1267) + syn_flood(50, VICTIM, 5003) + customers
    scan, flood = incidents(scan_into(tmp_path, packets, engine))
    assert scan.connections == 1267 and "on one host in 13 s, all reset" in scan.reason
    assert (flood.host, flood.role, flood.connections, flood.main_ports) == (VICTIM, "target", 5003, ["80/tcp"])
    assert flood.peers == pytest.approx(5003, rel=0.01)


def test_distinct_names_are_counted_in_bounded_memory():
    distinct = totals.Distinct()
    for first in range(0, 200_000, 1000):
        distinct.add({f"host {number}": 1 for number in range(first, first + 2000)} | {"busy": 5})
    assert distinct.number() == pytest.approx(201_001, rel=0.005)
    assert distinct.commonest(1) == ["busy"] and len(distinct.counts) <= totals.MAX_NAMED


def test_a_flood_from_one_host_blames_it_and_one_from_several_is_its_victims(tmp_path):
    (alone,) = outcome_of(tmp_path, syn_flood(0, VICTIM, source=HOST)).incidents
    assert (alone.host, alone.role, alone.main_peers) == (HOST, "source", [VICTIM])
    bots = [packet for bot in range(10) for packet in syn_flood(bot / 1e5, VICTIM, 400, f"10.1.0.{bot}")]
    outcome = outcome_of(tmp_path, bots)
    assert [(row.host, row.role, row.connections, row.peers) for row in outcome.incidents] == [
        (VICTIM, "target", 4000, 10)
    ]
    assert [(notice.src, notice.dst) for notice in outcome.notices] == [(None, VICTIM)]
    in_turn = [packet for bot in range(10) for packet in syn_flood(1000 * bot / 9, VICTIM, 400, f"10.1.0.{bot}")]
    assert len(outcome_of(tmp_path, in_turn).incidents) == 2


@pytest.mark.parametrize(
    "reaction",
    [
        lambda peer: icmp(HOST, peer, 11),
        lambda peer: icmp(HOST, peer, 3, 1, get()),
        lambda peer: icmp(HOST, peer, 0),
        lambda peer: tcp((HOST, 80), (peer, 4000), SYN | ACK),
        lambda peer: tcp((HOST, 8081), (peer, 4000), RST | ACK),
    ],
    ids=["time exceeded", "an error that quotes an attack", "echo reply", "syn-ack", "reset"],
)
def test_a_host_that_only_reacts_is_no_culprit(reaction, engine, tmp_path):
    out = scan_into(tmp_path, [(number / 100, reaction(f"11.0.0.{number}")) for number in range(250)], engine)
    assert {path.stem for path in out.glob("zeekml*")} == {"zeekml_stats", "zeekml_scan"} and notes(out) == []


def test_a_web_server_that_was_taken_for_the_client_is_no_culprit(engine, tmp_path):
    whole = conversation(0, (HOST, 4000), (VICTIM, 7001), [(1, OK), (0, get())])
    (row,) = incidents(scan_into(tmp_path, whole[3:], engine))
    assert (row.host, row.main_ports) == (HOST, ["7001/tcp"]) and row.servers == [VICTIM]


def test_outside_scanners_share_one_incident_a_day_and_an_inside_one_stands_out(engine, tmp_path):
    outside = [packet for n in range(12) for packet in sweep(10_000 * n, f"198.51.100.{n}", "192.0.2")]
    packets = outside + sweep(500, "192.0.2.80", "203.0.113") + visit(20_100, "198.51.100.2", "192.0.2.9")
    out = scan_into(tmp_path, packets, engine, "--local-nets", "192.0.2.0/24,2001:db8::/32")
    assert [(row.host, row.direction, row.labels, row.peers) for row in incidents(out)] == [
        (None, "inbound", ["scan"], 9),
        ("192.0.2.80", "outbound", ["scan"], 254),
        ("198.51.100.2", "inbound", ["malware"], 1),
        (None, "inbound", ["scan"], 3),
    ]
    assert len(notes(out)) == 4 and incidents(out)[0].connections == 9 * 254


def test_where_neither_end_is_inside_each_scanner_has_its_notice(engine, tmp_path):
    out = scan_into(tmp_path, sweep(0, "198.51.100.1", "192.0.2") + sweep(9, "198.51.100.2", "192.0.2"), engine)
    assert [row.direction for row in incidents(out)] == ["external"] * 2 and len(notes(out)) == 2


def test_lookups_are_about_their_domains_and_no_notice_points_at_the_resolver(engine, tmp_path):
    names = "a.one.co.uk", "b.one.co.uk", "two.co.uk"
    out = scan_into(tmp_path, [p for n, name in enumerate(names) for p in lookup(200 * n, HOST, name)], engine)
    assert notes(out) == [("Malicious_Connection", HOST, None)] * 2
    assert [sub_keys(row["sub"])["server"] for row in rows(out, "notice")] == [names[0], names[2]]
    assert rows(out, "notice")[0]["id.resp_h"] == RESOLVER
    assert incidents(out)[0].servers == ["one.co.uk", "two.co.uk"]


def test_requests_through_a_proxy_are_about_their_servers(engine, tmp_path):
    requests = (
        get(target="http://one.example"),
        get(b"", target="http://harmless.example"),
        b"CONNECT two.example:443 HTTP/1.1\r\nUser-Agent: " + tiny.CLEAR + b"\r\n\r\n",
    )
    packets = [p for n, request in enumerate(requests) for p in visit(200 * n, HOST, "10.0.0.8", request, 3128)]
    out = scan_into(tmp_path, packets, engine)
    (row,) = incidents(out)
    assert (row.servers, row.connections) == (["one.example", "two.example"], 2)
    assert notes(out) == [("Malicious_Connection", HOST, None)] * 2


def forwarded(start, sender, server, client):
    return visit(start, sender, server, get(host="bad.example", headers=f"X-Forwarded-For: {client}, 10.9.9.9\r\n"))


def test_clients_behind_a_proxy_are_named_as_its_claim(engine, tmp_path):
    packets = [p for n in range(6) for p in forwarded(n, "10.0.0.8", BAD, f"10.1.2.{50 + n % 2}")]
    out = scan_into(tmp_path, packets, engine)
    assert [(row.host, row.forwarded_for, row.connections) for row in incidents(out)] == [
        ("10.0.0.8", ["10.1.2.50"], 3),
        ("10.0.0.8", ["10.1.2.51"], 3),
    ]
    assert "on behalf of 10.1.2.50, its X-Forwarded-For header claims" in rows(out, "notice")[0]["msg"]
    assert rows(out, "zeekml")[0]["forwarded_for"] == "10.1.2.50"


@pytest.mark.parametrize(("sender", "server", "count"), [(BAD, VICTIM, 1), (HOST, BAD, joining.MAX_CLIENTS_APART + 1)])
def test_a_forged_header_cannot_raise_notices_without_end(sender, server, count, tmp_path):
    packets = [packet for n in range(100) for packet in forwarded(n / 10, sender, server, f"10.1.2.{n}")]
    assert [notice.src for notice in outcome_of(tmp_path, packets).notices] == [sender] * count


def test_an_incident_that_is_pushed_out_of_memory_is_closed(tmp_path, monkeypatch):
    monkeypatch.setattr(joining, "MAX_INCIDENTS", 12)
    outcome = outcome_of(tmp_path, [packet for n in range(100) for packet in visit(n / 10, f"10.1.0.{n}", BAD)])
    assert len({row.host for row in outcome.incidents}) == len(outcome.incidents) == len(outcome.notices) == 100


def test_nothing_depends_on_the_size_of_batches(tmp_path, monkeypatch):
    packets = port_scan(0, HOST, VICTIM, 600, 0.1) + ordinary_packets(0, 400, 0.1, HOST) + syn_flood(20, VICTIM)
    path = write_pcap(tmp_path / "x.pcap", packets + visits(*[(7 * number, 1 + number % 5) for number in range(30)]))
    results = []
    for size in (7, 100, 2048):
        monkeypatch.setattr(tracker, "BATCH_SIZE", size)
        pipeline = Pipeline(settings())
        pipeline.settings.log_all = True
        replies = [pipeline.process(batch) for batch in tracker.batches(Capture(path), True)]
        parts = "connections", "windows", "incidents", "notices"
        results.append([sorted(str(row) for reply in replies for row in getattr(reply, part)) for part in parts])
    assert all(one == other for one, other in pairwise(results)) and all(results[0])
