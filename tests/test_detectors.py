"""The detector interface, its table, and what the session detector builds on."""

import re
import sys
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.conftest import ROOT
from tests.support import CLIENT, SERVER, cli, features_of, get, incidents, notes, rows, settings, visit
from training.traffic import messages
from training.traffic.packets import conversation, write_pcap
from zeekml import detectors
from zeekml.features.protocols.service import Service, identify
from zeekml.scoring import occlusion
from zeekml.scoring.drift import Drift, histogram
from zeekml.sensors.batch import SECOND, TCP, UDP
from zeekml.state import Table


@pytest.fixture
def manuals_detector(tmp_path, monkeypatch):
    """The example of docs/architecture.md, dropped into the package as one more module."""
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL)
    (tmp_path / "added").mkdir()
    (tmp_path / "added/telnet.py").write_text(code)
    monkeypatch.setattr(detectors, "__path__", [*detectors.__path__, str(tmp_path / "added")])
    yield
    del sys.modules["zeekml.detectors.telnet"], detectors.telnet


def test_a_new_module_gets_notices_totals_rules_and_a_report(manuals_detector, engine, tmp_path):
    packets = [packet for n in range(7) for packet in visit(n, "10.0.0.1", "203.0.113.7", b"root\r\n", port=23)]
    capture, out = write_pcap(tmp_path / "x.pcap", packets), tmp_path / "out"
    assert cli("scan", capture, "--out", out, "--engine", engine) == 0
    assert notes(out) == [("Abnormal_Traffic", "10.0.0.1", "203.0.113.7")]
    (row,) = incidents(out)
    assert (row.detectors, row.techniques, row.connections) == (["telnet"], ["T1110"], 7)
    assert "7 Telnet logins" in row.reason

    assert (
        cli("report", out, "--out", tmp_path / "r.html") == 0 and "Telnet logins" in (tmp_path / "r.html").read_text()
    )
    assert cli("allow", out, row.incident, "--allow-list", tmp_path / "allow") == 0
    cli("scan", capture, "--out", tmp_path / "again", "--engine", engine, "--allow-list", tmp_path / "allow")
    assert rows(tmp_path / "again", "zeekml_incident") == []


def test_a_table_forgets_what_is_not_put_again():
    table = Table(str, lifetime=10, cap=100)
    table.put("kept", "a", 0)
    table.put("left", "b", 0)
    table.put("kept", "a", 8)
    assert (table.get("kept", 15), table.get("left", 15)) == ("a", None)
    table.put("other", "c", 16)
    assert set(table.names()) == {"kept", "other"}


@given(st.lists(st.integers(0, 300), min_size=200))
def test_a_table_stays_near_its_caps_and_names_what_it_evicts(names):
    evicted = []
    table = Table(list[int], 10**9, cap=20, size=len, total_size=40, on_eviction=evicted.extend)
    for now, name in enumerate(map(str, names)):
        table.put(name, table.get(name, now) or [], now).append(now)
        assert len(table) <= 26
    assert sorted(evicted + [now for value in table.values() for now in value]) == list(range(len(names)))


def test_a_crowd_of_small_entries_goes_before_a_large_older_one():
    table = Table(int, 10**9, cap=30, size=lambda value: value)
    table.put("slow scanner", 50, 0)
    for number in range(1000):
        table.put(f"spoofed {number}", 1, number * SECOND // 100)
    assert table.get("slow scanner", 10 * SECOND) == 50


def test_an_entry_is_restored_with_its_age():
    one, other = (Table(set[str], 10, 5) for _ in range(2))
    one.put("name", {"a"}, 100)
    other.restore(one.save("name"))
    assert (other.get("name", 110), other.get("name", 111)) == ({"a"}, None)


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        (b"GET / HTTP/1.1\r\nhost: Web.Example:8080", Service("http", "web.example")),
        (b"GET / HTTP/1.1\r\n\r\nHost: in-the-body", Service("http")),
        (b"GET / HTTP/1.1\r\nHost: *.example", Service("http", "?.example")),
        (b"GET http://me@Far.example/x HTTP/1.1\r\nHost: other", Service("http", "far.example", indirect=True)),
        (b"CONNECT [fd00::1]:443 HTTP/1.1", Service("http", "fd00::1", indirect=True)),
        (b"GET / HTTP/1.1\r\nx-forwarded-for: 10.0.0.1:4711, 10.0.0.2", Service("http", client="10.0.0.1")),
        (b"GET / HTTP/1.1\r\nX-Forwarded-For: [FD00::1]:80", Service("http", client="fd00::1")),
        (b"GET / HTTP/1.1\r\nX-Forwarded-For: unknown", Service("http")),
    ],
)
def test_http_names_its_server_and_client(head, expected):
    assert identify(head + b"\r\n\r\n", TCP, (1, 2)) == expected


def test_a_header_that_is_cut_short_names_nothing():
    assert identify(b"GET / HTTP/1.1\r\nX-Forwarded-For: 10.0.0.1", TCP, (1, 2)) == Service("http")
    assert identify(b"GET / HTTP/1.1\r\nHost: example.co", TCP, (1, 2)) == Service("http")


def test_tls_and_dns_name_their_servers(client_hello):
    query = messages.lookup(Random(0), "dns.example")[0][1]
    assert identify(client_hello[:784], TCP, (1, 443)) == Service("ssl", "tls.example")
    assert (
        identify(query, UDP, (9, 53)) == identify(b"\0\0" + query, TCP, (9, 53)) == ("dns", "dns.example", True, None)
    )


@pytest.mark.parametrize("padding", [0, 100, 500])
def test_the_decisive_bytes_are_those_that_the_score_rests_on(padding, tmp_path):
    request = get(target="/" + "x" * padding, host="y" * 200)
    sessions = features_of(tmp_path, conversation(0, CLIENT, SERVER, [(0, request)])).sessions
    span = occlusion.decisive(settings().models.session, sessions.inputs(), len(request))
    assert set(span) & set(range(padding + 6, padding + 10)) and len(span) == occlusion.SPAN


def test_drift_grows_when_scores_move():
    usual = np.full(1000, 0.002)
    shares, drift = (histogram(usual) / 1000).tolist(), Drift()
    assert drift.distance(shares) is None
    drift.add(usual)
    assert drift.distance(shares) == 0
    drift.add(np.full(1000, 0.8))
    assert drift.distance(shares) == pytest.approx(0.5, abs=0.02)
