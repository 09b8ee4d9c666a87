"""``zeek -r capture zeekml``, on real Zeek."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from examples import make_office
from tests import tiny
from tests.conftest import ROOT
from tests.forms import FORMS, fragmented
from tests.support import (
    CLIENT,
    SERVER,
    attacks_across_hosts,
    cli,
    get,
    incidents,
    notes,
    ordinary_packets,
    port_scan,
    rows,
    sweep,
    visit,
    wait_for,
    wrapper,
    zeek,
)
from training.traffic.packets import conversation, datagram, ethernet, exchange, icmp, tcp, write_frames, write_pcap
from zeekml import __version__
from zeekml.sensors.builtin.keys import SERVER_PORTS
from zeekml.sensors.headers import ACK, SYN

pytestmark = pytest.mark.zeek
OF_SPICY_ANALYZERS = {"79/tcp", "389/tcp", "3268/tcp", "5432/tcp", "6379/tcp", "389/udp", "443/udp", "514/udp"}
"""A Zeek that was built without Spicy lacks these."""


def test_notices_carry_the_connection_and_other_logs_stay_as_they_are(office, tmp_path):
    zeek(tmp_path / "plain", "-Dr", office)
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda name: zeek(tmp_path / name, "-Dr", office, "zeekml"), "ab"))
    assert [run.returncode for run in runs] == [0, 0]
    plain = {path.stem for path in (tmp_path / "plain").iterdir()}
    assert {path.stem for path in (tmp_path / "a").iterdir()} == plain | {
        "notice",
        "zeekml",
        "zeekml_window",
        "zeekml_incident",
        "zeekml_stats",
    }
    for name in plain - {"packet_filter"}:
        assert rows(tmp_path / "a", name) == rows(tmp_path / "plain", name)
    for name in ("notice", "zeekml", "zeekml_window", "zeekml_incident"):
        assert rows(tmp_path / "a", name) == rows(tmp_path / "b", name)

    malicious, abnormal = rows(tmp_path / "a", "notice")
    (connection,) = [row for row in rows(tmp_path / "a", "conn") if row["uid"] == malicious["uid"]]
    assert all(
        malicious[field] == connection[field] for field in ("ts", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p")
    )
    assert (
        malicious["note"] == "ZeekML::Malicious_Connection"
        and "score=0.9" in malicious["sub"]
        and "model=" in malicious["sub"]
    )
    assert (abnormal["note"], abnormal["src"]) == ("ZeekML::Abnormal_Traffic", "10.0.0.66")


def test_one_row_for_each_connection_and_both_engines_find_the_same_ones(tmp_path):
    odd = [
        *[(time, tcp(CLIENT, ("10.0.0.3", 81), SYN)) for time in (0, 1, 3, 7, 15)],
        *conversation(0, CLIENT, SERVER, [(0, b"first")]),
        *conversation(1, CLIENT, SERVER, [(0, b"same ports")], sequences=(7, 8)),
        *conversation(0, CLIENT, ("10.0.0.4", 22), [], close=0),
        *[packet for time in (0, 5, 30) for packet in exchange(time, CLIENT, ("10.0.0.5", 53), [(0, bytes(20))])],
        (0, icmp("10.0.0.1", "10.0.0.2", 8)),
        (0.1, icmp("10.0.0.2", "10.0.0.1", 0)),
        (1, icmp("10.0.0.2", "10.0.0.1", 3, 1, bytes(28))),
        (2, datagram("10.0.0.1", "10.0.0.2", 50, bytes(40))),
        (3, tcp(("10.0.0.7", 443), CLIENT, ACK)),
    ]
    path = write_pcap(tmp_path / "x.pcap", odd + ordinary_packets(0, 3000, 0.02))
    zeek(tmp_path / "zeek", "-r", path, "zeekml", "ZeekML::log_all=T")
    cli("scan", path, "--out", tmp_path / "builtin", "--engine", "builtin", "--all")

    def identities(folder, name, *more):
        fields = ("ts", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto", *more)
        return sorted(tuple(row[field] for field in fields) for row in rows(tmp_path / folder, name))

    assert identities("zeek", "zeekml", "uid") == identities("zeek", "conn", "uid")
    assert identities("builtin", "zeekml") == identities("zeek", "conn")
    (stats,) = rows(tmp_path / "zeek", "zeekml_stats")
    assert stats["exported"] == stats["scored"] == str(len(identities("zeek", "conn")))


def test_the_builtin_sensor_knows_zeeks_server_ports(tmp_path):
    listed = zeek(tmp_path, "-e", "event zeek_done() { for ( p in likely_server_ports ) print p; }").stdout.split()
    ours = {f"{port}/{'tcp' if protocol == 6 else 'udp'}" for protocol, ports in SERVER_PORTS.items() for port in ports}
    assert set(listed) - OF_SPICY_ANALYZERS == ours - OF_SPICY_ANALYZERS


def test_thresholds_event_json_and_community_id(office, tmp_path):
    script = "event ZeekML::log_zeekml(rec: ZeekML::Info) { print rec$uid; }"
    options = "ZeekML::session_threshold=0.0", "ZeekML::window_threshold=1.1", "LogAscii::use_json=T"
    run = zeek(tmp_path, "-r", office, "frameworks/notice/community-id", "zeekml", *options, "-e", script)
    flagged = {row["uid"]: row for row in rows(tmp_path, "zeekml")}
    assert len(flagged) == 64 and set(run.stdout.split()) == set(flagged)
    assert rows(tmp_path, "zeekml_window") == []
    notices = [row for row in rows(tmp_path, "notice") if row["note"] == "ZeekML::Malicious_Connection"]
    assert notices and all(row["community_id"] == flagged[row["uid"]]["community_id"] for row in notices)


@pytest.mark.parametrize("form", ["two vlan tags", "vxlan"])
def test_the_hook_keeps_connections_from_being_exported(form, tmp_path):
    packets = conversation(0, CLIENT, SERVER, [(0, b"secret")]) + conversation(
        1, CLIENT, ("10.0.0.3", 81), [(0, b"public")]
    )
    hook = "hook ZeekML::should_export(c: connection) { if ( c$id$resp_p == 80/tcp ) break; }"
    zeek(tmp_path, "-r", FORMS[form](tmp_path / "x.pcap", packets), "zeekml", "ZeekML::log_all=T", "-e", hook)
    assert [row["id.resp_p"] for row in rows(tmp_path, "zeekml") if "score" in row] == ["81"]


@pytest.mark.parametrize("hosts", [("10.0.0.1", "10.0.0.2"), ("fd00::1", "fd00::2")])
def test_a_fragmented_datagram_is_scored_whole(hosts, tmp_path):
    packets = exchange(0, (hosts[0], 40000), (hosts[1], 9999), [(0, bytes(400) + tiny.CLEAR + bytes(1600)), (1, b"ok")])
    path = write_pcap(tmp_path / "x.pcap", fragmented(packets[:1]) + packets[1:])
    zeek(tmp_path, "-r", path, "zeekml", "ZeekML::log_all=T")
    assert [float(row["score"]) for row in rows(tmp_path, "zeekml")] == [0.999]


@pytest.mark.parametrize("ip_too", [False, True])
def test_offloaded_checksums_are_reported(ip_too, tmp_path):
    at = 10 if ip_too else 36
    packets = [
        (time, packet[:at] + b"\1\2" + packet[at + 2 :])
        for time, packet in conversation(0, CLIENT, SERVER, [(0, b"x")])
    ]
    run = zeek(tmp_path, "-r", write_pcap(tmp_path / "x.pcap", packets), "zeekml")
    assert notes(tmp_path) == [("Unreadable_Traffic", None, None)] and "run Zeek with -C" in run.stderr


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        (lambda tmp_path: "ZeekML::command=not-installed", "not found"),
        (lambda tmp_path: "ZeekML::models=/no/such/folder", "/no/such/folder is not a folder"),
        (
            lambda tmp_path: wrapper(tmp_path, 'shift 3; exec zeekml worker --for-zeek 0.0.1 "$@"'),
            f"the worker is {__version__}",
        ),
        (lambda tmp_path: "ZeekML::workers=0", "set ZeekML::listen_port"),
    ],
)
def test_zeek_says_why_there_is_no_worker_and_goes_on(option, cause, office, tmp_path):
    run = zeek(tmp_path, "-r", office, "zeekml", option(tmp_path))
    assert run.returncode == 1 and cause in run.stderr and notes(tmp_path) == [("Worker_Down", None, None)]
    assert len(rows(tmp_path, "conn")) == 664 and rows(tmp_path, "zeekml_stats")[0]["shed"] == "664"


def test_the_worker_and_its_credentials_end_with_zeek(office, tmp_path):
    option = wrapper(tmp_path, f"echo $$ > {tmp_path}/pid")
    script = """event Cluster::websocket_client_lost(endpoint: Cluster::EndpointInfo, code: count, reason: string)
        { print "hung up", code, zeek_is_terminating(); }"""
    environment = os.environ | {"XDG_STATE_HOME": str(tmp_path / "state")}
    run = zeek(tmp_path, "-r", office, "zeekml", option, "-e", script, env=environment)
    assert run.stdout == "hung up, 1000, F\n"
    assert len(notes(tmp_path)) == 2 and not any((tmp_path / "state" / "zeekml").iterdir())
    state = ["ps", "-o", "stat=", "-p", (tmp_path / "pid").read_text().strip()]
    wait_for(lambda: subprocess.run(state, capture_output=True, text=True).stdout.strip()[:1] in ("", "Z"), 10)


def test_a_replay_loses_no_row_when_its_worker_is_killed(tmp_path):
    path = write_pcap(tmp_path / "x.pcap", ordinary_packets(0, 8000, 0.02))
    once = f"""global rows = 0; event ZeekML::log_zeekml(rec: ZeekML::Info)
        {{ if ( ++rows == 1 ) system("kill -KILL $(cat {tmp_path}/pid)"); }}"""
    option = wrapper(tmp_path, f"echo $$ > {tmp_path}/pid")
    zeek(tmp_path, "-br", path, "zeekml", option, "ZeekML::log_all=T", "-e", once)
    assert ("Worker_Down", None, None) in notes(tmp_path)
    assert sorted(row["uid"] for row in rows(tmp_path, "zeekml")) == sorted(
        row["uid"] for row in rows(tmp_path, "conn")
    )


def test_a_replay_sleeps_only_while_it_waits_for_its_worker(tmp_path):
    """The burst fills more batches than may be in flight, and a packet follows it."""
    burst = [(n * 1e-5, tcp((CLIENT[0], 1024 + n), SERVER, SYN)) for n in range(6000)]
    path = write_pcap(tmp_path / "x.pcap", burst + visit(6, "10.0.0.7", SERVER[0]))
    script = """module ZeekML; event doze(n: count) &priority=-1
        { if ( n == 1 && is_dozing ) print is_processing_suspended() || capture_done; }"""
    run = zeek(tmp_path, "-br", path, "zeekml", "-e", script)
    assert set(run.stdout.split()) == {"T"} and rows(tmp_path, "zeekml_stats")[0]["scored"] == "6001"


def test_the_packet_budget_can_be_raised(tmp_path):
    packets = [(n * 0.06, tcp(CLIENT, SERVER, ACK, 1, 1, tiny.CLEAR * (n == 39))) for n in range(40)]
    raised = "redef ConnThreshold::generic_packet_thresholds = ZeekML::first_packets(40);"
    for folder, script in (("default", "print 1;"), ("raised", raised)):
        zeek(
            tmp_path / folder,
            "-r",
            write_pcap(tmp_path / "x.pcap", packets),
            "zeekml",
            "ZeekML::log_all=T",
            "-e",
            script,
        )
    assert [len(notes(tmp_path / folder)) for folder in ("default", "raised")] == [0, 1]


def test_the_scripts_run_compiled(tmp_path):
    later = conversation(0, CLIENT, SERVER, [(0, get(b"")), (1, bytes(99_000)), (0, get())])
    office = write_pcap(tmp_path / "x.pcap", make_office.office() + later)
    for folder, options in (("plain", []), ("compiled", ["-O", "ZAM"])):
        assert zeek(tmp_path / folder, *options, "-Dr", office, "zeekml", "ZeekML::log_all=T").returncode == 0
    for name in ("zeekml", "zeekml_incident", "notice"):
        assert rows(tmp_path / "compiled", name) == rows(tmp_path / "plain", name) != []


def test_doctor(capsys, monkeypatch):
    assert cli("doctor") == 0 and "got a verdict" in capsys.readouterr().out
    monkeypatch.delenv("ZEEKPATH")
    monkeypatch.setenv("PATH", os.path.dirname(shutil.which("zeek")) + ":/bin:/usr/bin")
    assert cli("doctor") == 1 and "to mend it" in capsys.readouterr().out


def test_zkg_install_makes_load_work(office, tmp_path):
    package = tmp_path / "zeekml"
    shutil.copytree(ROOT / "zeek_scripts", package / "zeek_scripts")
    shutil.copy(ROOT / "zkg.meta", package)
    git = "git init -q -b main && git add . && git -c user.name=test -c user.email=test@example.org commit -qm package"
    subprocess.run(git, shell=True, cwd=package, check=True)
    folders = "".join(f"{name}_dir = {tmp_path / name}\n" for name in ("state", "script", "plugin", "bin"))
    (tmp_path / "config").write_text(f"[sources]\n[paths]\n{folders}")
    subprocess.run(
        ["zkg", "--configfile", tmp_path / "config", "install", "--force", package], check=True, cwd=tmp_path
    )
    path = f"{os.environ['ZEEKPATH'].rpartition(':')[0]}:{tmp_path / 'script'}"
    zeek(tmp_path / "logs", "-r", office, "zeekml", env=os.environ | {"ZEEKPATH": path})
    assert len(notes(tmp_path / "logs")) == 2


def test_equal_addresses_on_different_vlans_are_kept_apart(tmp_path):
    def on_vlan(number, packets):
        return [(time, ethernet(p)[:12] + b"\x81\0\0" + bytes([number]) + ethernet(p)[12:]) for time, p in packets]

    frames = on_vlan(7, visit(0, "10.0.0.1", "203.0.113.7")) + on_vlan(8, port_scan(1, "10.0.0.1", "10.0.0.2"))
    capture = write_frames(tmp_path / "x.pcap", frames + on_vlan(9, visit(9, "10.0.0.1", "203.0.113.7", get(b""))))
    keyed, plain = tmp_path / "keyed", tmp_path / "plain"
    zeek(keyed, "-r", capture, "zeekml", "frameworks/conn_key/vlan_fivetuple")
    assert [(row.host, row.vlan, row.connections) for row in incidents(keyed)] == [
        ("10.0.0.1", 7, 1),
        ("10.0.0.1", 8, 300),
    ]
    assert [row["id.ctx.vlan"] for row in rows(keyed, "zeekml")] == ["7"]
    assert {row["vlan"] for row in rows(keyed, "zeekml_window")} == {"8"}
    assert sorted(row["sub"].split()[-1] for row in rows(keyed, "notice")) == ["vlan=7", "vlan=8"]
    assert incidents(keyed)[0].rules == ["src=10.0.0.1 dst=203.0.113.7 vlan=7 80/tcp label=malware"]
    zeek(plain, "-r", capture, "zeekml")
    assert [(row.vlan, row.connections) for row in incidents(plain)] == [(None, 302)]


@pytest.mark.parametrize(
    ("script", "direction"),
    [
        ("global nothing = 0;", "external"),
        ("redef Site::local_nets += { 192.0.2.0/24 };", "inbound"),
        ('event zeek_init() { Option::set("Site::local_nets", set(192.0.2.0/24)); }', "inbound"),
        ('event zeek_init() { Option::set("Site::local_nets", Site::local_nets | set(11.0.0.0/8)); }', "external"),
    ],
)
def test_a_documentation_range_is_inside_only_if_the_site_names_it(script, direction, tmp_path):
    zeek(tmp_path, "-r", write_pcap(tmp_path / "x.pcap", sweep(0, "198.51.100.1", "192.0.2")), "zeekml", "-e", script)
    assert [row.direction for row in incidents(tmp_path)] == [direction]


def test_the_sites_notice_policy_applies(office, tmp_path):
    zeek(tmp_path, "-r", office, "zeekml", "-e", "redef Notice::ignored_types += { ZeekML::Abnormal_Traffic };")
    assert [note for note, _, _ in notes(tmp_path)] == ["Malicious_Connection"]


def test_another_scripts_duration_threshold_still_fires(tmp_path):
    script = """event new_connection(c: connection) { ConnThreshold::set_duration_threshold(c, 100secs); }
        event ConnThreshold::duration_threshold_crossed(c: connection, threshold: interval, is_orig: bool)
        { if ( threshold == 100secs ) print "theirs"; }"""
    packets = exchange(0, CLIENT, (SERVER[0], 9999), [(0, tiny.CLEAR), (1, b"x")] * 200, 1.0)
    run = zeek(tmp_path, "-r", write_pcap(tmp_path / "x.pcap", packets), "zeekml", "-e", script)
    assert run.stdout.split() == ["theirs"] and incidents(tmp_path)[0].packets == 400


def test_several_workers_make_the_same_incidents_as_one(tmp_path):
    capture = write_pcap(tmp_path / "x.pcap", attacks_across_hosts())
    for workers in (1, 3):
        zeek(tmp_path / str(workers), "-Dr", capture, "zeekml", f"ZeekML::workers={workers}")
    for name in ("zeekml_incident", "notice"):
        assert sorted(map(str, rows(tmp_path / "3", name))) == sorted(map(str, rows(tmp_path / "1", name)))
    assert len(incidents(tmp_path / "3")) == 5
