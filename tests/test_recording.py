"""Recording real programs between test hosts."""

import os
import subprocess
import sys
from pathlib import Path

import dpkt
import pytest

from training.recording import RecordingError, packages, record, recorder
from training.recording.scene import Scene
from training.recording.scenes import SCENES
from zeekml.evaluation.labels import labelled_captures

SCENE = "python-urllib"


@pytest.fixture
def can_record():
    if os.geteuid() != 0:
        pytest.skip("recording needs root")
    if missing := packages.missing(packages.BASE + SCENES[SCENE].packages):
        pytest.skip(f"recording needs the Debian packages {' '.join(missing)}")
    if subprocess.run([*recorder.SANDBOX, "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no new namespaces")


def machine_state():
    files = [Path("/etc", name).read_bytes() for name in ("resolv.conf", "hosts", "ssl/certs/ca-certificates.crt")]
    return files, os.uname().nodename, Path("/run/scene").exists()


def test_a_scene_is_recorded_and_the_machine_is_left_alone(can_record, tmp_path):
    before = machine_state()
    (capture,) = labelled_captures(record(tmp_path, only=[SCENE]))
    assert machine_state() == before
    assert (capture.category, capture.group, capture.may_train) == ("benign", f"recorded-{SCENE}", True)
    with capture.path.open("rb") as file:
        packets = [dpkt.ethernet.Ethernet(frame).data for _, frame in dpkt.pcap.Reader(file)]
    packets = [packet for packet in packets if isinstance(packet, dpkt.ip.IP)]
    assert max(packet.len for packet in packets) == 1500
    assert {53, 80, 443} <= {getattr(packet.data, "dport", None) for packet in packets}
    assert any(b"User-Agent: Python-urllib" in bytes(packet) for packet in packets)


def test_a_scene_without_its_programs_is_skipped_and_named(can_record, tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(SCENES, "absent", Scene("absent", "train", ("no-such-package",), print))
    record(tmp_path, only=["absent"])
    assert "absent: skipped; install the Debian packages no-such-package" in caplog.text


def test_a_failed_scene_is_an_error_and_leaves_no_capture(can_record, tmp_path, monkeypatch):
    monkeypatch.setitem(SCENES, "unknown-to-the-sandbox", Scene("unknown-to-the-sandbox", "train", (), print))
    with pytest.raises(RecordingError, match="failed: unknown-to-the-sandbox"):
        record(tmp_path, only=["unknown-to-the-sandbox"])
    assert [path.name for path in tmp_path.iterdir()] == ["captures.tsv"]


def test_a_scene_is_played_only_in_a_sandbox():
    command = [sys.executable, "-m", "training.recording.sandbox", "no-such-scene"]
    said = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert said.returncode and "would change the machine itself" in said.stderr
