"""What goes wrong around a real Zeek: workers that die or hang, idle connections, bad files and sudden ends."""

import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
from contextlib import suppress

import pytest

from tests import tiny
from tests.live import Lab, free_port, require_sniffing, stop
from tests.support import get, notes, ordinary_packets, rows, visit, wait_for, wrapper, zeek
from training.traffic.packets import write_pcap
from zeekml.scoring.calibration import Calibration

pytestmark = pytest.mark.zeek
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
idle_connections = pytest.mark.parametrize("greeting", [b"", b"\x16\x03"], ids=["silent", "stalled handshake"])

CONNECTIONS = 1500
THE_PAIR = ["Abnormal_Traffic", "Malicious_Connection"]


@pytest.fixture(autouse=True)
def keys(tmp_path, monkeypatch):
    """Lists the keys that lie in the state folder."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return lambda: list((tmp_path / "state").rglob("key.pem"))


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        yield lab


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return write_pcap(tmp_path_factory.mktemp("capture") / "x.pcap", ordinary_packets(0, CONNECTIONS, 0.1))


class PausedReplay:
    """A ``zeek -r`` that stands still at its first verdict, until ``finish``."""

    def __init__(self, lab, capture, script="", prefix=()):
        self._folder, self.port = lab.folder, free_port()
        pause = """global verdicts = 0;
            event ZeekML::log_zeekml(rec: ZeekML::Info)
                { if ( ++verdicts == 1 ) piped_exec("touch paused; while [ -e paused ]; do sleep 0.05; done", ""); }"""
        site = lab.script(f"redef ZeekML::log_all = T; redef ZeekML::listen_port = {self.port}/tcp; {pause} {script}")
        self.zeek = lab.start(*prefix, "zeek", "-r", capture, site, wrapper(lab.folder, "echo $$ >> workers"))
        lab.callback((lab.folder / "paused").unlink, missing_ok=True)
        wait_for((lab.folder / "paused").exists)

    @property
    def workers(self):
        return list(map(int, (self._folder / "workers").read_text().split()))

    def finish(self, status=0):
        (self._folder / "paused").unlink()
        assert self.zeek.wait(90) == status
        assert_all_scored(self._folder)


def assert_all_scored(folder):
    stats = rows(folder, "zeekml_stats")[-1]
    assert stats["exported"] == stats["scored"] == str(len(rows(folder, "conn")))


def kinds(folder):
    return [note for note, _, _ in notes(folder)]


@pytest.fixture
def may_borrow_sockets():
    with socket.socket():
        probe = "import os, zeekml.worker.blocked_port as port; next(port.sockets_of(os.getppid()))"
        if subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode:
            pytest.skip("needs the right to debug a parent process")


@pytest.fixture
def without_debugging(tmp_path):
    """The script that has Zeek's children run in a user namespace of their own, where they may not debug it."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-r", "true"], capture_output=True).returncode:
        pytest.skip("needs a user namespace of its own")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "zeekml").write_text(f'#!/bin/sh\nexec unshare -r {shutil.which("zeekml")} "$@"\n')
    (tmp_path / "bin" / "zeekml").chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
        yield


def connect_idly(lab, port, greeting):
    lab.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(greeting)


def zeek_with_service_worker_behind_idle_connection(lab, greeting):
    live = lab.zeek(lab.as_service())
    wait_for(lambda: (lab.credentials / "spool").exists())

    def is_connected():
        with suppress(ConnectionRefusedError):
            connect_idly(lab, lab.hub_port, greeting)
            return True

    wait_for(is_connected)
    lab.worker()
    wait_for(lambda: lab.metric("zeekml_workers") == 1, 60)
    return live


def test_a_status_that_comes_after_its_workers_death_does_not_hang_a_replay(lab, capture):
    late_status = """module ZeekML;
        global last_status: Status;
        event status(text: string, signature: string) { last_status = from_json(text, Status)$v as Status; }
        hook worker_lost(name: string)
            {
            ++last_status$serial;
            event status(to_json(last_status), sign("status", to_json(last_status)));
            }"""
    replay = PausedReplay(lab, capture, late_status)
    os.kill(replay.workers[0], signal.SIGKILL)
    replay.finish()
    assert len(replay.workers) == 2 and "error" not in lab.said()


def test_a_worker_that_is_killed_as_it_starts_is_replaced(office, tmp_path):
    run = zeek(tmp_path, "-r", office, "zeekml", wrapper(tmp_path, "mkdir once 2>/dev/null && kill -KILL $$"))
    assert run.returncode == 0 and kinds(tmp_path) == THE_PAIR
    assert_all_scored(tmp_path)


def test_a_hung_worker_is_replaced(lab, capture):
    replay = PausedReplay(lab, capture)
    os.kill(replay.workers[0], signal.SIGSTOP)
    replay.finish()
    assert len(replay.workers) == 2 and "Worker_Down" in kinds(lab.folder)


@pytest.mark.usefixtures("may_borrow_sockets")
@idle_connections
@pytest.mark.parametrize("worker_dies", [True, False], ids=["next worker", "exit"])
def test_an_idle_connection_does_not_hold_up_a_replay(worker_dies, greeting, lab, capture):
    replay = PausedReplay(lab, capture)
    connect_idly(lab, replay.port, greeting)
    if worker_dies:
        os.kill(replay.workers[0], signal.SIGKILL)
    replay.finish()


@pytest.mark.usefixtures("may_borrow_sockets")
@idle_connections
def test_an_idle_connection_holds_up_neither_a_service_worker_nor_a_live_zeeks_exit(greeting, lab):
    require_sniffing()
    live = zeek_with_service_worker_behind_idle_connection(lab, greeting)
    connect_idly(lab, lab.hub_port, greeting)
    assert stop(live) == 0 and "blocks port" not in lab.said()


@pytest.mark.usefixtures("without_debugging")
def test_a_replay_gets_around_an_idle_connection_that_it_may_not_drop(lab, capture, keys):
    replay = PausedReplay(lab, capture)
    connect_idly(lab, replay.port, b"")
    os.kill(replay.workers[0], signal.SIGKILL)
    replay.finish(-signal.SIGKILL)
    assert any(f"blocks port {replay.port}" in row["msg"] for row in rows(lab.folder, "notice"))
    assert "keeps Zeek from ending" in lab.said() and not keys()
    assert all(path.read_text().splitlines()[-1].startswith("#close") for path in lab.folder.glob("*.log"))


@pytest.mark.usefixtures("without_debugging")
def test_a_service_worker_gets_around_an_idle_connection_that_zeek_may_not_drop(lab):
    require_sniffing()
    live = zeek_with_service_worker_behind_idle_connection(lab, b"")
    lab.talk(3)
    assert lab.settled()["scored"] == 3 and f"blocks port {lab.hub_port}" in lab.said()
    assert stop(live) == -signal.SIGKILL
    wait_for(lambda: not list(lab.credentials.glob("spool/*")))


def test_small_socket_buffers_do_not_block_both_ends(lab, tmp_path):
    shrink = "ip link set lo up && echo 4096 8192 8192 | tee /proc/sys/net/ipv4/tcp_rmem /proc/sys/net/ipv4/tcp_wmem"
    in_own_network = ["unshare", "-rn", "sh", "-c", f'{shrink} && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*in_own_network, "true"], capture_output=True).returncode:
        pytest.skip("needs a network namespace of its own")
    large_batches = write_pcap(tmp_path / "x.pcap", ordinary_packets(0, 5000, 0.001))
    replay = PausedReplay(lab, large_batches, prefix=in_own_network)
    replay.finish()
    assert len(replay.workers) == 1


@linux_only
def test_a_worker_keeps_off_the_core_that_zeek_is_pinned_to(lab, capture):
    zeeks_core, *others = sorted(os.sched_getaffinity(0))
    if not others:
        pytest.skip("needs two cores")
    replay = PausedReplay(lab, capture, prefix=("taskset", "-c", zeeks_core))
    cores = os.sched_getaffinity(replay.workers[0])
    replay.finish()
    assert cores >= set(others) and zeeks_core not in cores


def test_a_worker_starts_with_the_good_rules_and_without_a_mismatched_calibration(office, tmp_path):
    (tmp_path / "rules.txt").write_text("src=10.0.0.66\nsrc=not-an-address\n")
    Calibration(
        format=1, session_model="other", window_model="other", session_threshold=1, window_threshold=1, score_shares=[]
    ).save(tmp_path / "site.json")
    run = zeek(tmp_path, "-r", office, "zeekml", "ZeekML::allow_list=rules.txt", "ZeekML::calibration=site.json")
    assert run.returncode == 0 and kinds(tmp_path) == ["Malicious_Connection"]
    said = " ".join(row["message"] for row in rows(tmp_path, "reporter"))
    assert "not-an-address" in said and "made for another session model" in said


def test_a_worker_starts_without_files_that_it_cannot_read(office, tmp_path):
    (tmp_path / "site.json").write_text("{")
    run = zeek(tmp_path, "-r", office, "zeekml", "ZeekML::allow_list=missing.txt", "ZeekML::calibration=site.json")
    assert run.returncode == 0 and kinds(tmp_path) == THE_PAIR
    assert sum("starting without it" in row["message"] for row in rows(tmp_path, "reporter")) == 2


@pytest.mark.parametrize("theirs", ["{ 100 }", "{ 1, 2, 5 }"])
def test_another_scripts_packet_thresholds_change_no_verdict(theirs, office, tmp_path):
    redef = f"redef ConnThreshold::generic_packet_thresholds = {theirs};"
    alone = zeek(tmp_path / "alone", "-Dr", office, "zeekml", "ZeekML::log_all=T")
    beside = zeek(tmp_path / "beside", "-Dr", office, "zeekml", "ZeekML::log_all=T", "-e", redef)
    assert "generic_packet_thresholds" in beside.stderr and "generic_packet_thresholds" not in alone.stderr
    for name in ("zeekml", "zeekml_window", "notice"):
        assert rows(tmp_path / "beside", name) == rows(tmp_path / "alone", name) != []


@pytest.mark.parametrize("fault", ["echo broken; exit", "kill -KILL $$"])
def test_a_replay_that_scores_nothing_fails_and_leaves_whole_logs(fault, office, tmp_path):
    zeek(tmp_path / "plain", "-Dr", office)
    assert zeek(tmp_path / "ours", "-Dr", office, "zeekml", wrapper(tmp_path, fault)).returncode == 1
    assert kinds(tmp_path / "ours") == ["Worker_Down"]
    plain = {path.stem for path in (tmp_path / "plain").iterdir()}
    assert {path.stem for path in (tmp_path / "ours").iterdir()} == plain | {"notice", "reporter", "zeekml_stats"}
    for name in plain - {"packet_filter"}:
        assert rows(tmp_path / "ours", name) == rows(tmp_path / "plain", name)
    assert all(path.read_text().splitlines()[-1].startswith("#close") for path in (tmp_path / "ours").iterdir())


def live_zeek_with_reports_not_yet_due(lab):
    require_sniffing()
    live = lab.zeek("redef ZeekML::wait = 1hr;", wrapper(lab.folder, "echo $$ > worker"))
    wait_for(lambda: lab.metric("zeekml_workers") == 1)
    lab.talk(3, payload=get())
    wait_for(lambda: lab.stats()["waiting"] == 3)
    return live


def test_a_live_zeek_finishes_its_last_seconds(lab, keys):
    assert stop(live_zeek_with_reports_not_yet_due(lab)) == 0
    assert lab.stats()["scored"] == 3 and kinds(lab.folder) == ["Malicious_Connection"] and not keys()


def test_a_live_zeek_does_not_wait_for_ever_for_its_last_verdicts(lab):
    live = live_zeek_with_reports_not_yet_due(lab)
    worker = int((lab.folder / "worker").read_text())
    os.kill(worker, signal.SIGSTOP)
    assert stop(live) == 0
    # The worker is still there, so it was not its watchdog that let Zeek go.
    os.kill(worker, signal.SIGKILL)
    assert lab.stats()["waiting"] == 3 and "3 connections were still waiting" in lab.said()


def test_a_short_replay_does_not_end_while_its_second_worker_is_starting(office, tmp_path):
    """A worker that finds Zeek gone keeps trying to attach, and one that comes as Zeek ends holds it up."""
    slow_second = wrapper(tmp_path, "mkdir first 2>/dev/null || sleep 2")
    script = 'module ZeekML; event Pcap::file_done(path: string) { print "workers", |working|; }'
    run = zeek(tmp_path, "-r", office, "zeekml", "ZeekML::workers=2", slow_second, "-e", script)
    assert run.returncode == 0 and run.stdout == "workers, 2\n" and kinds(tmp_path) == THE_PAIR


def test_odd_characters_in_the_temporary_and_the_state_folder(office, tmp_path):
    odd = tmp_path / "a \"b' $c\\d"
    odd.mkdir()
    environment = os.environ | {"TMPDIR": str(odd), "XDG_STATE_HOME": str(odd)}
    scan = ["zeekml", "scan", office, "--out", tmp_path / "scan", "--engine", "zeek", "--models", tiny.MODELS]
    subprocess.run(scan, env=environment, check=True, timeout=60)
    zeek(tmp_path / "plain", "-r", office, "zeekml", env=environment)
    assert kinds(tmp_path / "scan") == kinds(tmp_path / "plain") == THE_PAIR
    assert list(odd.rglob("*")) == [odd / "zeekml"]


def test_a_capture_that_is_cut_gives_the_verdicts_of_its_whole_packets(keys, tmp_path):
    packets = ordinary_packets(0, 50) + visit(60, "10.0.0.1", "203.0.113.7")
    whole, cut = write_pcap(tmp_path / "whole.pcap", packets), tmp_path / "cut.pcap"
    first_record = whole.read_bytes()[24:]
    cut.write_bytes(whole.read_bytes() + first_record[:30])
    assert zeek(tmp_path / "whole", "-CDr", whole, "zeekml").returncode == 0
    run = zeek(tmp_path / "cut", "-CDr", cut, "zeekml")
    assert run.returncode == 1 and "ends in the middle of a packet" in run.stderr and not keys()
    for name in ("conn", "notice", "zeekml_incident"):
        assert rows(tmp_path / "cut", name) == rows(tmp_path / "whole", name) != []


def test_the_cut_in_a_large_capture_is_found_too(tmp_path):
    capture = write_pcap(tmp_path / "large.pcap", visit(0, "10.0.0.1", "203.0.113.7"))
    seconds, size = int.from_bytes(capture.read_bytes()[24:28], "little") + 2, 65_000
    with capture.open("r+b") as file:
        file.seek(0, os.SEEK_END)
        for _ in range((300 << 20) // size):
            file.write(struct.pack("<4I", seconds, 0, size, size))
            file.seek(size, os.SEEK_CUR)
    run = zeek(tmp_path / "out", "-Cr", capture, "zeekml")
    assert run.returncode == 1 and kinds(tmp_path / "out") == ["Malicious_Connection"]


def test_a_zeek_that_is_killed_leaves_no_key(lab, capture, keys):
    replay = PausedReplay(lab, capture)
    assert keys()
    replay.zeek.kill()
    wait_for(lambda: not keys())


def test_a_service_worker_tells_systemd_that_it_is_alive(lab):
    systemd = lab.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind(str(lab.folder / "notify"))
    systemd.settimeout(30)
    options = "--port", lab.hub_port, "--credentials", lab.credentials, "--models", tiny.MODELS
    lab.start("zeekml", "worker", *options, env=os.environ | {"NOTIFY_SOCKET": systemd.getsockname()})
    assert [systemd.recv(100) for _ in range(2)] == [b"WATCHDOG=1"] * 2
