"""The thresholds that a scan can be given."""

import pytest

from tests import tiny
from tests.support import cli, get, notes, port_scan, rows, settings, visit
from training.traffic.packets import write_pcap
from zeekml.api import scan
from zeekml.errors import ZeekMLError
from zeekml.scoring.calibration import Calibration


@pytest.fixture
def capture(tmp_path):
    packets = visit(0, "10.0.0.1", "198.18.0.1") + visit(1, "10.0.0.2", "198.18.0.1", get(tiny.DOUBTFUL))
    return write_pcap(tmp_path / "x.pcap", packets + port_scan(2, "10.0.0.3", "10.0.0.4"))


def test_they_overrule_the_calibration(capture, engine, tmp_path):
    models, file = settings().models, tmp_path / "site.json"
    digests = {"session_model": models.session.digest, "window_model": models.window.digest}
    Calibration(format=1, **digests, session_threshold=1, window_threshold=1, score_shares=[]).save(file)
    given = "--calibration", file, "--session-threshold", "0.95", "--window-threshold", "1e-7"
    assert cli("scan", capture, "--out", tmp_path / "out", "--engine", engine, *given) == 0
    assert [row["id.orig_h"] for row in rows(tmp_path / "out", "zeekml")] == ["10.0.0.1"]
    assert ("Malicious_Connection", "10.0.0.1", "198.18.0.1") in notes(tmp_path / "out")
    assert rows(tmp_path / "out", "zeekml_window")


def test_the_api_takes_them(capture):
    flagged = [scan(capture, "builtin", tiny.MODELS, session_threshold=t).verdicts.flagged.sum() for t in (None, 0.95)]
    assert flagged == [2, 1]
    for bad in ("0.9", True, 95):
        with pytest.raises(ZeekMLError, match="the window threshold is a score from 0 to 1"):
            scan(capture, "builtin", tiny.MODELS, window_threshold=bad)


@pytest.mark.parametrize("bad", ["95", "-1", "nan", "inf"])
def test_what_is_no_score_is_refused(bad, capture, tmp_path, capsys):
    assert cli("scan", capture, "--out", tmp_path / "out", "--engine", "builtin", "--session-threshold", bad) == 1
    assert "the session threshold is a score from 0 to 1" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_logs_have_no_scores_to_hold_against_them(tmp_path, capsys):
    (tmp_path / "conn.log").write_text("#fields\tts\tconn_state\n")
    assert cli("scan", tmp_path / "conn.log", "--out", tmp_path / "out", "--session-threshold", "0.95") == 1
    assert "thresholds are for captures" in capsys.readouterr().err
