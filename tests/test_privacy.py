"""Who can read the keys, the spool, the metrics and a report."""

import os
import signal

import pytest

from tests.live import Lab, require_sniffing
from tests.support import cli, wait_for, zeek
from tests.test_zeek_bus import PAYLOAD, QUICK, mode
from zeekml.sensors.zeek import credentials


@pytest.fixture
def lab(tmp_path):
    require_sniffing()
    with Lab(tmp_path) as lab:
        yield lab


@pytest.mark.zeek
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_keys_are_private_and_end_with_zeek(lab, ending):
    process = lab.zeek()
    wait_for(lambda: lab.metric("zeekml_workers") == 1)
    (folder,) = lab.state.glob("zeekml/run-*")
    assert [mode(path) for path in (folder, folder / credentials.KEY, folder / "spool")] == [0o700, 0o600, 0o700]
    process.send_signal(ending)
    wait_for(lambda: not folder.exists(), 10)


@pytest.mark.zeek
def test_keys_do_not_outlive_a_replay_of_a_truncated_capture(tmp_path, office):
    (tmp_path / "cut.pcap").write_bytes(office.read_bytes()[:-7])
    run = zeek(tmp_path, "-Cr", "cut.pcap", "zeekml", env=os.environ | {"XDG_STATE_HOME": str(tmp_path / "state")})
    assert run.returncode == 1
    wait_for(lambda: not os.listdir(tmp_path / "state" / "zeekml"), 10)


@pytest.mark.zeek
def test_metrics_do_not_show_allow_list_rules(lab):
    (lab.folder / "allow").write_text("# The backup server\n127.0.0.77\n")
    lab.zeek(f'{QUICK} redef ZeekML::allow_list = "{lab.folder}/allow";')
    lab.talk(3, "127.0.0.77", PAYLOAD)
    wait_for(lambda: lab.metric("allow_list_hits", '"line 2"') == 3)
    assert not any("127.0.0.77" in name for name in lab.metrics())


def test_a_report_with_payload_is_for_its_owner_alone(tmp_path, office):
    report = tmp_path / "report.html"
    report.touch()
    report.chmod(0o644)
    cli("scan", office, "--out", tmp_path / "logs", "--engine", "builtin")
    cli("report", tmp_path / "logs", "--out", report)
    assert mode(report) == 0o644
    cli("report", tmp_path / "logs", "--out", report, "--capture", office)
    assert mode(report) == 0o600 and report.stat().st_size
