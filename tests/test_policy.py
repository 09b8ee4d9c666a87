import ssl
from contextlib import suppress
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import cli, features_of, notes, rows
from training.traffic import intrusions, messages
from zeekml.evaluation.notices import session_notices
from zeekml.features.protocols.service import identify
from zeekml.incidents.allowlist import AllowList
from zeekml.scoring import occlusion
from zeekml.scoring.drift import Drift, histogram
from zeekml.scoring.models import Models
from zeekml.sensors.batch import SECOND, TCP, UDP


def flagged(*connections):
    return session_notices([(time * SECOND, "host", peer, score) for time, peer, score in connections], 0.9)


def test_evidence_needs_a_clear_score_or_several_destinations():
    assert flagged((0, "a", 0.995)) == 1
    assert flagged((0, "a", 0.91), (1, "b", 0.91), (2, "c", 0.91)) == 1
    assert flagged(*[(time, "a", 0.91) for time in range(100)]) == 0


def test_evidence_is_forgotten_and_a_lasting_incident_is_reported_hourly():
    assert flagged((0, "a", 0.91), (700, "b", 0.91), (1400, "c", 0.91)) == 0
    assert flagged(*[(time, "a", 0.999) for time in range(0, 9000, 10)]) == 3


RULES = AllowList("10.0.0.5\n10.1.0.0/16 8443/tcp # both\r\n  *.Example.com.\nexact.org\n[fd00::]/8\n5353\n")


@pytest.mark.parametrize(
    ("hosts", "port", "protocol", "server", "rule"),
    [
        (("1.1.1.1", "10.0.0.5"), 1, TCP, None, "10.0.0.5"),
        (("10.1.2.3", "1.1.1.1"), 8443, TCP, None, "10.1.0.0/16 8443/tcp"),
        (("10.1.2.3", "1.1.1.1"), 8443, UDP, None, None),
        (("10.2.2.3", "1.1.1.1"), 8443, TCP, None, None),
        (("1.1.1.1", "2.2.2.2"), 80, TCP, "a.b.example.com", "*.example.com."),
        (("1.1.1.1", "2.2.2.2"), 80, TCP, "badexample.com", None),
        (("1.1.1.1", "2.2.2.2"), 80, TCP, "www.exact.org", None),
        (("fd00::1", "fe80::2"), 80, TCP, None, "[fd00::]/8"),
        (("1.1.1.1", "2.2.2.2"), 5353, UDP, None, "5353"),
    ],
)
def test_allow_list_rules(hosts, port, protocol, server, rule):
    assert RULES.problems == []
    assert RULES.rule_for(hosts, port, protocol, server) == rule


def test_unreadable_lines_are_named_and_the_rest_apply():
    rules = AllowList("10.0.0.300\n\n10.0.0.1\n70000\nhttp://a.com/\n10.0.0.1, 10.0.0.2\n", "list")
    assert [problem.partition(":")[0] for problem in rules.problems] == [
        "list, line 1",
        "list, line 4",
        "list, line 5",
        "list, line 6",
    ]
    assert rules.rule_for(("10.0.0.1", "1.1.1.1"), 1, TCP) == "10.0.0.1"


@given(st.text())
def test_any_text_is_a_rule_or_a_problem(text):
    rules = AllowList(text)
    assert all(problem.isascii() for problem in rules.problems)
    assert rules.rule_for(("1.1.1.1", "::1"), 70000, TCP, "?") is None or rules


def test_scan_applies_the_allow_list_and_counts_hits(office, tmp_path, capsys):
    (tmp_path / "allow").write_bytes(b"\xef\xbb\xbf10.0.0.66\r\n10.0.0.23 80/tcp\r\n")
    assert (
        cli(
            "scan",
            office,
            "--out",
            tmp_path / "out",
            "--engine",
            "builtin",
            "--allow-list",
            tmp_path / "allow",
            "--all",
        )
        == 0
    )
    assert notes(tmp_path / "out") == []
    assert sum(row.get("label") == "allowed" for row in rows(tmp_path / "out", "zeekml")) == 4
    assert "allowed 4 by: 10.0.0.23 80/tcp" in capsys.readouterr().out


def test_server_names():
    outgoing = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname="tls.example").do_handshake()
    assert identify(outgoing.read()[:784], TCP, (1, 443)) == ("ssl", "tls.example")
    assert identify(b"GET / HTTP/1.1\r\nhost: Web.Example:8080\r\n\r\n", TCP, (1, 2)) == ("http", "web.example")
    assert identify(b"GET / HTTP/1.1\r\n\r\nHost: in-the-body\r\n", TCP, (1, 2)) == ("http", None)
    assert identify(messages.lookup(Random(0), "dns.example")[0][1], UDP, (9, 53)) == ("dns", "dns.example")


def test_removing_the_decisive_part_lowers_the_score_more_than_removing_a_random_part(tmp_path):
    rng, model = Random("occlusion"), Models.load().session
    makers = [intrusions.check_in, intrusions.web_attack, intrusions.second_stage]
    features = features_of(
        tmp_path, [p for n in range(90) for p in makers[n % 3](rng).packets(rng, n, "10.0.0.1", "10.0.0.2")]
    )
    scores = model.score_sessions(features.session_inputs(features.scorable())).score
    drops = []
    for row in features.scorable()[scores >= model.metadata.threshold]:
        inputs, length = features.session_inputs(np.array([row])), int(features.payload_length[row])
        start = rng.randrange(length - occlusion.SPAN)
        parts = [occlusion.decisive(model, inputs, length), range(start, start + occlusion.SPAN)]
        drops.append(model.score_sessions(inputs).score[0] - occlusion.scores_without(model, inputs, parts))
    decisive, random = np.array(drops).T
    assert len(drops) > 20 and decisive.mean() > 3 * random.mean() and (decisive >= random).mean() > 0.85


def test_drift_grows_when_scores_move():
    usual = np.full(1000, 0.002)
    shares, drift = (histogram(usual) / 1000).tolist(), Drift()
    assert drift.distance(shares) is None
    drift.add(usual)
    assert drift.distance(shares) == 0
    drift.add(np.full(1000, 0.8))
    assert drift.distance(shares) == pytest.approx(0.5, abs=0.02)
