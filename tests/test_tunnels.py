"""Tunnels through DNS and ICMP."""

from random import Random

import pytest

from tests.scenes import HOST, only, packets_of, played, told
from tests.support import lookup, outcome_of
from training.traffic import messages, text
from training.traffic.outbound import tunnels
from training.traffic.outbound.parts import datagrams
from training.traffic.packets import icmp
from zeekml.incidents.allowlist import AllowList


@pytest.mark.parametrize("name", tunnels.ATTACKS)
def test_it_is_found(name, tmp_path):
    assert told(played(tmp_path, tunnels.ATTACKS[name], seed=name).notices) == only("tunnel")


@pytest.mark.parametrize("name", tunnels.ORDINARY)
def test_it_passes(name, tmp_path):
    assert not played(tmp_path, tunnels.ORDINARY[name], seed=name).notices


@pytest.mark.parametrize("name", ["DNS tunnel, MX records", "DNS tunnel in one flow", "ICMP tunnel", "upload in pings"])
def test_both_engines_find_it(name, engine, tmp_path):
    assert told(played(tmp_path, tunnels.ATTACKS[name], engine).notices) == only("tunnel")


def test_a_flow_is_found_when_its_first_packet_is_an_answer(tmp_path):
    packets = packets_of(tunnels.through_dns, one_flow=True)[1:]
    assert told(outcome_of(tmp_path, packets).notices) == only("tunnel")


def test_a_tunnel_straight_to_its_server_needs_no_domain(tmp_path):
    rng, packets = Random(0), []
    for time in range(40):
        turns = messages.lookup(rng, f"shell.{text.hexadecimal(rng, 40, 60)}", messages.TXT, [b"\2ok"])
        packets += datagrams(rng, time, HOST, ("203.0.113.5", 53), turns)
    assert told(outcome_of(tmp_path, packets).notices) == only("tunnel")


@pytest.mark.parametrize(
    ("payload", "notices"),
    [(b"uid=0(root) gid=0(root) groups=0(root) on db1\n", 1), (b"Uptime Watch - a monitor of your network", 0)],
)
def test_one_ping_with_a_line_of_text_is_enough_and_one_with_a_name_is_not(payload, notices, tmp_path):
    assert len(outcome_of(tmp_path, [(0, icmp(HOST, "203.0.113.5", 8, payload=payload))]).notices) == notices


def test_a_tunnels_notice_counts_names_and_not_servers(tmp_path):
    packets = [packet for n in range(6) for packet in lookup(n / 10, HOST, f"part{n}.far.example")]
    (notice,) = outcome_of(tmp_path, packets).notices
    assert "6 connections for 6 names" in notice.msg


def test_the_incidents_rule_covers_the_whole_domain(tmp_path):
    (incident,) = played(tmp_path, tunnels.through_dns).incidents
    (rule,) = incident.rules
    assert " name=*." in rule
    assert not AllowList(rule).problems
    (tmp_path / "rules.txt").write_text(rule)
    assert not outcome_of(tmp_path, packets_of(tunnels.through_dns), allowlist=tmp_path / "rules.txt").incidents


def test_the_incident_counts_all_of_the_tunnels_lookups(tmp_path):
    packets = packets_of(tunnels.through_dns)
    outcome = outcome_of(tmp_path, packets)
    (incident,) = outcome.incidents
    assert (incident.connections, incident.packets) == (outcome.tally.seen, len(packets))
