import csv

import pytest

from tests.bad_hour import BARE, CONTROLLER, DOUBTED, DROPPER, HARMLESS, POPULAR
from tests.scenes import packets_of
from tests.support import RESOLVER, cli, get, incidents, lookup, rows, syn_flood, visit, zeek
from training.traffic.outbound import tunnels
from training.traffic.packets import write_pcap


def listed(capsys, *arguments):
    capsys.readouterr()
    assert cli("indicators", *arguments) == 0
    said = capsys.readouterr()
    return list(csv.DictReader(said.out.splitlines())), said.err


def of_packets(tmp_path, capsys, packets, *options):
    assert cli("scan", write_pcap(tmp_path / "x.pcap", packets), "--out", tmp_path / "logs", "--engine", "builtin") == 0
    found, left_out = listed(capsys, tmp_path / "logs", *options)
    return [(row["indicator"], row["role"]) for row in found], left_out


def test_servers_and_names_come_in_order_without_popular_ones(hour, capsys):
    found, left_out = listed(capsys, hour.logs)
    assert [row["indicator"] for row in found] == [*DROPPER, *CONTROLLER, BARE, *DROPPER]
    assert [found[0][key] for key in ("type", "ports", "first_seen")] == ["name", "80/tcp", "2026-05-28T20:27:01Z"]
    assert all(value in left_out for value in POPULAR)


def test_a_low_incident_is_listed_when_it_is_named(hour, capsys):
    (low,) = [row.incident for row in incidents(hour.logs) if row.host == DOUBTED]
    assert [row["indicator"] for row in listed(capsys, hour.logs, low)[0]] == list(HARMLESS)
    assert cli("indicators", hour.logs, "Inothing") == 1 and "no incident 'Inothing'" in capsys.readouterr().err


def test_resolvers_are_left_out_and_a_tunnel_is_its_domain(tmp_path, capsys):
    packets = lookup(0, "10.0.0.1", "a.qzbad.top") + packets_of(tunnels.through_dns)
    public = [(time, packet.replace(bytes([10, 0, 0, 53]), bytes([8, 8, 8, 8]))) for time, packet in packets]
    found, left_out = of_packets(tmp_path, capsys, public)
    assert ("a.qzbad.top", "server") in found and len(found) == 2 and all(name.count(".") <= 2 for name, _ in found)
    assert "8.8.8.8 (a resolver" in left_out and RESOLVER not in left_out


def test_a_proxy_is_left_out_and_what_it_was_asked_for_is_not(tmp_path, capsys):
    wanted = "http://x.qzbad.top", "http://203.0.113.7", "http://10.0.0.7"
    packets = [p for n, url in enumerate(wanted) for p in visit(n, "10.0.0.1", "192.0.2.8", get(target=url), 3128)]
    found, left_out = of_packets(tmp_path, capsys, packets)
    assert [value for value, _ in found] == ["x.qzbad.top", "203.0.113.7"]
    assert "192.0.2.8 (a resolver or a proxy)" in left_out and "10.0.0.7 (inside" in left_out


def test_of_an_attack_from_outside_it_is_the_attacker(tmp_path, capsys):
    packets = visit(0, "198.51.100.9", "10.0.0.5", get(host="shop.qzours.org")) + visit(9, "10.0.0.1", "192.0.2.8")
    found, left_out = of_packets(tmp_path, capsys, packets, "--local-nets", "192.0.2.0/24")
    assert found == [("198.51.100.9", "attacker")] and "192.0.2.8 (inside the site)" in left_out


def test_neither_the_one_source_of_a_flood_nor_a_host_of_the_site_is_an_attacker(tmp_path, capsys):
    packets = syn_flood(0, "10.0.0.80", source="8.8.8.8") + visit(9, "192.0.2.8", "10.0.0.5")
    found, left_out = of_packets(tmp_path, capsys, packets, "--local-nets", "192.0.2.0/24")
    assert not found and "8.8.8.8 (a flood's source" in left_out and "192.0.2.8 (inside the site)" in left_out


def test_text_from_the_wire_stays_text(tmp_path, capsys):
    names = "=cmd|x.qzbad.top", "-2+3.qzbad.top", "-a1.qzbad.top", 'a",b.qzbad.top'
    packets = [p for n, name in enumerate(names) for p in visit(n, "10.0.0.1", f"203.0.113.{n + 1}", get(host=name))]
    found, left_out = of_packets(tmp_path, capsys, packets)
    assert [value for value, _ in found] == [f"203.0.113.{n + 1}" for n in range(4)]
    assert left_out.count("no valid host name") == 4

    log = tmp_path / "logs/zeekml.log"
    log.write_text(log.read_text().replace("\tmalware\t", "\t=SUM(A1)\\x0a\\x09x\t"))
    assert listed(capsys, tmp_path / "logs")[0][0]["labels"].startswith("'=SUM(A1)\\n\\tx")
    assert cli("indicators", tmp_path / "logs", "--format", "intel") == 0
    assert [line.count("\t") for line in capsys.readouterr().out.splitlines()] == [4, 3, 3, 3, 3]


def test_only_a_list_of_ours_is_overwritten(hour, tmp_path, capsys):
    out = tmp_path / "feed.intel"
    assert all(cli("indicators", hour.logs, "--format", "intel", "--out", out) == 0 for _ in range(2))
    theirs = out.read_text().replace("\tzeekml\t", "\tsome feed\t")
    out.write_text(theirs)
    assert cli("indicators", hour.logs, "--format", "intel", "--out", out) == 1 and out.read_text() == theirs


@pytest.mark.zeek
def test_zeek_finds_them_again(hour, tmp_path):
    assert cli("indicators", hour.logs, "--format", "intel", "--out", tmp_path / "zeekml.intel") == 0
    script = """redef Intel::read_files += { "zeekml.intel" };
        event zeek_init() &priority=-5 { suspend_processing(); }
        event Input::end_of_data(name: string, source: string) { continue_processing(); }"""
    run = zeek(tmp_path, "-Cr", hour.capture, "frameworks/intel/seen", "-e", script)
    assert run.returncode == 0 and "zeekml.intel" not in run.stderr
    assert {row["seen.indicator"] for row in rows(tmp_path, "intel")} == {*DROPPER, *CONTROLLER, BARE}
