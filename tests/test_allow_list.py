"""Allow-list rules, and ``zeekml allow``."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import cli, get, incidents, lookup, notes, port_scan, rows, sweep, syn_flood, visit
from training.traffic.packets import EPOCH, write_pcap
from zeekml.detectors.signals import Contact, Signal
from zeekml.incidents.allowlist import AllowList
from zeekml.incidents.cover import MAX_RULES, Cover, add_cover

NOW = round(EPOCH * 1e6)
"""On 28 May 2026."""


def signal(host="10.0.0.1", peer="192.0.2.1", port="80/tcp", label="malware", **fields):
    return Signal(
        time=NOW, first_ts=NOW, ts=NOW, strength=3, label=label, host=host, peer=peer, ports=(port,), **fields
    )


@pytest.mark.parametrize(
    ("rule", "matching", "other"),
    [
        ("10.0.0.1", {"host": "1.1.1.1", "peer": "10.0.0.1"}, {"host": "10.0.0.2"}),
        ("10.0.0.0/16 80/tcp # both", {}, {"port": "80/udp"}),
        ("10.0.0.7/24", {}, {"host": "10.0.1.1"}),
        ("  *.Example.com.", {"server": "a.b.example.com"}, {"server": "badexample.com"}),
        ("exact.org", {"server": "exact.org"}, {"server": "www.exact.org"}),
        ("[fd00::]/8", {"host": "fd00::1", "peer": "fe80::2"}, {}),
        ("5353", {"port": "5353/udp"}, {"port": "icmp"}),
        ("10.0.0.1 80 443", {"port": "443/tcp"}, {"port": "22/tcp"}),
        ("10.0.0.1 tcp", {}, {"port": "80/udp"}),
        ("icmp", {"port": "icmp"}, {}),
        ("[fd00::23]:80", {"host": "fd00::23", "peer": "fd00::1"}, {"host": "fd00::23:80", "peer": "fd00::1"}),
        ("192.0.2.1:80", {}, {"port": "81/tcp"}),
        ("src=10.0.0.0/8", {}, {"host": "192.0.2.1", "peer": "10.0.0.1"}),
        ("dst=10.0.0.0/8", {"host": "192.0.2.1", "peer": "10.0.0.1"}, {}),
        ("dst=10.0.0.1", {"role": "target"}, {}),
        ("dst=a.example", {"server": "a.example"}, {}),
        ("SRC=10.0.0.1 Label=scan", {"label": "scan"}, {}),
        ("client=10.1.2.0/24", {"client": "10.1.2.50"}, {"host": "10.1.2.50"}),
        ("10.0.0.1 vlan=7", {"host": "10.0.0.1%7.12"}, {"host": "10.0.0.1%8"}),
    ],
)
def test_rules(rule, matching, other):
    rules = AllowList(rule)
    assert rules.problems == []
    assert [rules.overrules(signal(**matching)), rules.overrules(signal(**other))] == [True, False]


def test_a_rule_holds_until_the_end_of_its_last_day():
    assert [AllowList(f"10.0.0.1 until=2026-05-{day}").overrules(signal()) for day in (27, 28)] == [False, True]


def test_one_allowed_port_does_not_excuse_a_scan():
    def scan(allowed):
        contacts = Contact("10.0.0.1", "10.0.0.2", "22/tcp", allowed), Contact("10.0.0.1", "10.0.0.2", "23/tcp", 10)
        return signal(contacts=contacts)

    assert [AllowList("22").overrules(scan(allowed)) for allowed in (80, 95)] == [False, True]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("10.0.0.300", "not an address"),
        ("70000", "highest port"),
        ("http://a.com/", "not an address"),
        ("10.0.0.1, 10.0.0.2", "not an address"),
        ("10.0.0.1 10.0.0.2 10.0.0.3", "only two ends"),
        ("src=10.0.0.1 src=10.0.0.2", "more than one src"),
        ("a.example b.example", "more than one name"),
        ("10.0.0.1 fd00::1", "both IPv4 and IPv6"),
        ("udp 80/tcp", "none of these ports"),
        ("192.0.2.5/2", "all of 192.0.0.0/2"),
        ("source=10.0.0.1", "no key"),
        ("10.0.0.1 label=scan,dos", "no label"),
        ("10.0.0.1 until=01/02/2027", "no date"),
        ("until=2027-01-01", "everything"),
    ],
)
def test_a_line_that_cannot_mean_what_it_says_is_named_and_the_rest_apply(line, cause):
    rules = AllowList(f"\r\n{line}\n10.0.0.1\n", "list")
    (problem,) = rules.problems
    assert problem.startswith("list, line 2: ") and cause in problem and len(rules.rules) == 1


WORDS = "src= dst= name= label= until= vlan= scan 10.0.0.1 /8 [ ] :: : 80 /tcp tcp *. a. 2027-01-01 #".split()


@given(
    st.text().filter(lambda text: not {"\r", "\n"} & set(text)) | st.lists(st.sampled_from([*WORDS, " "])).map("".join)
)
def test_any_line_is_a_rule_or_a_problem(line):
    rules = AllowList(line)
    assert len(rules.rules) + len(rules.problems) == bool(line.partition("#")[0].split())
    assert all(problem.isascii() for problem in rules.problems)


HOSTS = st.ip_addresses(network="10.0.0.0/12").map(str)
PORTS = st.sampled_from(["icmp", "", "53/udp", *(f"{port}/tcp" for port in range(12))])
NAMES = st.none() | st.lists(st.sampled_from(["a", "b?", "1", "example"]), min_size=1, max_size=4).map(".".join)
CONTACTS = st.lists(st.builds(Contact, HOSTS, HOSTS, PORTS, st.sampled_from([1, 100])), max_size=5).map(tuple)


@given(
    st.lists(st.builds(signal, HOSTS, HOSTS, PORTS, server=NAMES, contacts=CONTACTS), min_size=1),
    st.sampled_from([1, 4]),
)
def test_an_incidents_rules_overrule_all_its_signals(monkeypatch, signals, most):
    monkeypatch.setattr("zeekml.incidents.cover.MAX_RULES", most)
    covers = {}
    for each in signals:
        add_cover(covers, each, Cover.of(each))
    rules = AllowList("\n".join(cover.text() for cover in covers.values()))
    assert rules.problems == [] and len(covers) <= most and all(map(rules.overrules, signals))


def test_scan_applies_the_allow_list_and_counts_hits(office, tmp_path, capsys):
    (tmp_path / "allow").write_bytes(b"\xef\xbb\xbf10.0.0.66\r\n10.0.0.23 80/tcp\r\n")
    cli("scan", office, "--out", tmp_path / "out", "--engine", "builtin", "--allow-list", tmp_path / "allow", "--all")
    assert notes(tmp_path / "out") == [] == incidents(tmp_path / "out")
    assert sum(row.get("label") == "allowed" for row in rows(tmp_path / "out", "zeekml")) == 4
    assert "allowed 4 by: 10.0.0.23 80/tcp" in capsys.readouterr().out


@pytest.fixture(scope="module")
def busy_day(tmp_path_factory):
    """Among them, three attacks on one victim, and two hosts that call one server."""
    packets = syn_flood(0, "10.0.0.5") + port_scan(20, "10.0.0.66", "10.0.0.5") + visit(30, "10.0.0.7", "10.0.0.5")
    packets += (
        sweep(40, "198.51.100.1", "10.0.1") + sweep(50, "198.51.100.2", "10.0.1") + sweep(60, "10.0.1.9", "8.8.8")
    )
    for number in range(2):
        headers = f"X-Forwarded-For: 10.1.2.{number}\r\n"
        packets += visit(70 + number, "10.0.0.8", "203.0.113.7", get(host="bad.example", headers=headers))
        packets += visit(80 + number, f"10.0.0.2{number}", "203.0.113.7", get(host="bad.example"))
    for number in range(2 * MAX_RULES):
        packets += lookup(100 + number, "10.0.0.30", f"n{number}.tunnel.example")
    folder = tmp_path_factory.mktemp("busy")
    cli("scan", write_pcap(folder / "x.pcap", packets), "--out", folder / "logs", "--engine", "builtin")
    return folder


def test_the_rules_for_an_incident_remove_it_and_no_other(busy_day, tmp_path, capsys):
    before = incidents(busy_day / "logs")
    assert len(before) == 10
    for chosen in before:
        allowed, out = tmp_path / f"{chosen.incident}.txt", tmp_path / chosen.incident
        capsys.readouterr()
        assert cli("allow", busy_day / "logs", chosen.incident, "--allow-list", allowed) == 0
        assert f"would silence 1 incident:\n  {chosen.incident}" in capsys.readouterr().out
        cli("scan", busy_day / "x.pcap", "--out", out, "--engine", "builtin", "--allow-list", allowed)
        assert incidents(out) == [row for row in before if row != chosen]
    assert before[0].rules == ["src=11.0.0.0/22 dst=10.0.0.5 80/tcp label=dos"]
    assert before[-1].rules[0] == "src=10.0.0.30 dst=10.0.0.53 name=*.tunnel.example 53/udp label=malware"


def test_no_rule_is_written_that_a_wider_one_covers(tmp_path):
    packets = port_scan(0, "10.0.0.66", "10.0.0.5") + port_scan(9000, "10.0.0.66", "10.0.0.5")
    packets += sweep(18_000, "10.0.0.66", "10.0.1")[:30] + sweep(27_000, "10.0.0.66", "10.0.1")
    cli("scan", write_pcap(tmp_path / "x.pcap", packets), "--out", tmp_path / "logs", "--engine", "builtin")
    found, allowed = incidents(tmp_path / "logs"), tmp_path / "allow.txt"
    assert cli("allow", tmp_path / "logs", *(row.incident for row in found), "--allow-list", allowed) == 0
    written = [line for line in allowed.read_text().splitlines() if not line.startswith("#")]
    assert written == found[0].rules + found[3].rules and found[2].rules != found[3].rules


def test_rules_are_appended_once_with_a_comment_that_stays_one(busy_day, tmp_path, capsys):
    allowed, scan = tmp_path / "allow.txt", incidents(busy_day / "logs")[1]
    allowed.write_text("10.9.9.9")
    options = "--allow-list", allowed, "--until", "2027-03-31", "--comment", "ours\n0.0.0.0/0"
    assert [cli("allow", busy_day / "logs", scan.incident, *options) for _ in range(2)] == [0, 0]
    old, comment, rule = allowed.read_text().splitlines()
    assert (old, rule) == ("10.9.9.9", "src=10.0.0.66 dst=10.0.0.5 tcp label=scan until=2027-03-31")
    assert comment.startswith(f"# {scan.incident}, scan, 10.0.0.66; allowed on") and comment.endswith(
        "ours\\n0.0.0.0/0"
    )
    assert "already covers this" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["Inothing"], "has no incident 'Inothing'"),
        (["--until", "soon"], "no date"),
        (["--until", "2020-01-01"], "before"),
    ],
)
def test_nothing_is_written_after_a_mistake(more, cause, busy_day, tmp_path, capsys):
    first = incidents(busy_day / "logs")[0].incident
    assert cli("allow", busy_day / "logs", first, *more, "--allow-list", tmp_path / "allow.txt") == 1
    assert cause in capsys.readouterr().err and not any(tmp_path.iterdir())


def test_allow_names_the_other_incidents_that_it_would_silence(tmp_path, capsys):
    packets = [packet for time in (0, 9000, 20_000) for packet in visit(time, "10.0.0.1", "203.0.113.7")]
    packets += visit(20_001, "10.0.0.1", "203.0.113.8")
    cli("scan", write_pcap(tmp_path / "x.pcap", packets), "--out", tmp_path / "logs", "--engine", "builtin")
    assert cli("allow", tmp_path / "logs", incidents(tmp_path / "logs")[0].incident) == 0
    said = capsys.readouterr().out
    assert "silence 2 incidents" in said and "silence part of 1 incident" in said and "nothing was written" in said
