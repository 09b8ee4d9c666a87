"""A scan that is stopped leaves neither logs nor processes, and can be run again."""

import errno
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests import tiny
from tests.support import cli, notes
from zeekml.errors import ZeekMLError
from zeekml.output.read import find_logs
from zeekml.output.unfinished import UNFINISHED, unfinished
from zeekml.parallel import each
from zeekml.stopping import unwinding_on_sigterm

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds processes in /proc")
ON_TWO_CORES = "import os, sys, zeekml.cli; os.sched_getaffinity = lambda pid: {0, 1}; sys.exit(zeekml.cli.main())"


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def waits(pid):
    """Python drops a signal that comes at some moments of an import, so the tests wait until those are over."""

    def state_and_time():
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return fields[0], fields[11]

    before = state_and_time()
    time.sleep(0.05)
    return before == state_and_time() and before[0] == "S"


class StalledScan:
    """A scan, in a session of its own, of a pipe that brings a capture and then stays open."""

    def __init__(self, folder, office, engine, others):
        self.pipe, self.out = folder / "stalled.pcap", folder / "out"
        os.mkfifo(self.pipe)
        self.writer = os.open(self.pipe, os.O_RDWR)
        os.write(self.writer, office.read_bytes()[:4000])
        arguments = ["scan", *others, self.pipe, "--out", self.out, "--engine", engine, "--models", tiny.MODELS]
        self.process = subprocess.Popen(
            [sys.executable, "-u", "-c", ON_TWO_CORES, *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            env=os.environ | {"XDG_STATE_HOME": str(folder / "state")},
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def processes(self):
        """The name of each living process of the scan, by its id."""
        found = {}
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                name, _, rest = stat.read_text().partition("(")[2].rpartition(")")
                state, _, _, session = rest.split()[:4]
                if int(session) == self.process.pid and state != "Z":
                    found[int(stat.parent.name)] = name
        return found

    def reader(self):
        for pid in self.processes():
            with suppress(OSError):
                if any(link.readlink() == self.pipe for link in Path(f"/proc/{pid}/fd").iterdir()):
                    return pid
        return None


@pytest.fixture
def stalled(tmp_path, office):
    scans = []

    def start(engine, *others):
        scans.append(scan := StalledScan(tmp_path, office, engine, others))
        if others:
            assert "engine" in scan.process.stdout.readline()
        reader = until(scan.reader)
        until(lambda: waits(reader))
        until(lambda: engine != "zeek" or "zeek" in scan.processes().values())
        return scan

    yield start
    for scan in scans:
        for pid in scan.processes():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        scan.process.communicate()
        os.close(scan.writer)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_nothing_is_left_and_a_rerun_works(how, stalled, engine, office):
    scan = stalled(engine, office)
    (os.killpg if how == signal.SIGINT else os.kill)(scan.process.pid, how)
    assert scan.process.communicate(timeout=60)[1] == ""
    assert scan.process.returncode == (130 if how == signal.SIGINT else -how)
    until(lambda: not scan.processes())
    if how == signal.SIGKILL:
        assert os.listdir(scan.out) == [UNFINISHED] and list(scan.out.rglob("notice.log"))
        assert not find_logs([scan.out], "notice")
    else:
        assert not scan.out.exists()
    assert cli("scan", office, "--out", scan.out, "--engine", "builtin") == 0
    assert len(notes(scan.out)) == 2 and not (scan.out / UNFINISHED).exists()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_a_scan_without_a_pool(how, stalled, engine):
    scan = stalled(engine)
    scan.process.send_signal(how)
    until(lambda: not scan.processes())
    assert scan.process.communicate()[1] == "" and scan.out.exists() == (how == signal.SIGKILL)


def test_a_killed_pool_process_costs_only_its_capture(stalled, engine, office):
    scan = stalled(engine, office)
    os.kill(scan.reader(), signal.SIGKILL)
    (line,) = scan.process.communicate(timeout=60)[1].splitlines()
    assert f"{scan.pipe}: not scanned: its process was killed by signal 9" in line and scan.process.returncode == 1
    assert os.listdir(scan.out) == [office.name] and len(notes(scan.out / office.name)) == 2
    until(lambda: not scan.processes())


def test_a_pool_goes_on_after_a_death_and_passes_errors_on(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 1})
    harmless, deadly = signal.SIGCONT, signal.SIGKILL
    results = each(signal.raise_signal, [deadly, deadly, harmless, "text"], "signals", lambda item, cause: "killed")
    assert [next(results) for _ in range(3)] == ["killed", "killed", None]
    with pytest.raises(TypeError):
        next(results)


def write_logs(folder, *names):
    folder.mkdir()
    for name in names:
        (folder / name).write_text("ours")


def test_a_second_scan_leaves_the_first_alone(office, tmp_path, capsys):
    with unfinished(tmp_path) as logs:
        write_logs(logs, "notice.log")
        assert cli("scan", office, "--out", tmp_path, "--engine", "builtin") == 1
        assert "another scan is writing" in capsys.readouterr().err
        assert cli("report", tmp_path, "--out", tmp_path / "r.html") == 1
        assert "still running, or was killed" in capsys.readouterr().err
    assert os.listdir(tmp_path) == ["notice.log"]


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    with pytest.raises(ZeekMLError, match=r"b\.log appeared"), unfinished(tmp_path) as logs:
        write_logs(logs, "a.log", "b.log")
        (tmp_path / "b.log").write_text("the user's")
    assert os.listdir(tmp_path) == ["b.log"] and (tmp_path / "b.log").read_text() == "the user's"


def test_logs_half_put_in_place_are_taken_back(tmp_path):
    logs = tmp_path / UNFINISHED / "scan-killed" / "logs"
    logs.parent.mkdir(parents=True)
    write_logs(logs, "a.log", "b.log")
    os.link(logs / "a.log", tmp_path / "a.log")
    (tmp_path / "b.log").write_text("ours")
    with unfinished(tmp_path):
        pass
    assert os.listdir(tmp_path) == ["b.log"]


def test_a_file_system_without_hard_links(tmp_path, monkeypatch):
    def refuse(source, target):
        raise OSError(errno.EPERM, "no links here")

    monkeypatch.setattr(os, "link", refuse)
    with unfinished(tmp_path) as logs:
        write_logs(logs, "a.log")
    assert os.listdir(tmp_path) == ["a.log"]


def test_an_interrupt_while_a_class_is_made_stays_an_interrupt():
    class Interrupting:
        def __set_name__(self, owner, name):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), unwinding_on_sigterm():
        type("Made", (), {"field": Interrupting()})
