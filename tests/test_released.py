"""What users stored with an earlier release still opens and works."""

import json
from pathlib import Path

import pytest

from tests.support import cli, notes, rows, zeek
from zeekml.output.report.gather import gather

RELEASED = Path(__file__).parent / "released" / "0.1.0"
CALIBRATION = RELEASED / "calibration.json"


def scan(office, out, engine, *options):
    assert cli("scan", office, "--out", out, "--engine", engine, *options) == 0
    return out


def test_models_give_the_same_rows(office, engine, tmp_path):
    scan(office, tmp_path, engine, "--models", RELEASED / "models")
    for name in ("zeekml", "zeekml_window"):
        then, now = rows(RELEASED / "logs", name), rows(tmp_path, name)
        assert [float(row.pop("score")) for row in now] == pytest.approx(
            [float(r.pop("score")) for r in then], abs=2e-6
        )
        assert [row | {"uid": ""} for row in now] == [row | {"uid": ""} for row in then] != []


def test_a_calibration_applies_to_its_models(office, tmp_path):
    scan(office, tmp_path, "builtin", "--models", RELEASED / "models", "--calibration", CALIBRATION, "--all")
    threshold = json.loads(CALIBRATION.read_text())["session_threshold"]
    scored = [row for row in rows(tmp_path, "zeekml") if "score" in row]
    assert all((row["flagged"] == "T") == (float(row["score"]) >= threshold) for row in scored)
    assert sum(row["flagged"] == "T" for row in scored) < len(rows(RELEASED / "logs", "zeekml"))


def test_a_calibration_for_other_models_is_left_aside_with_a_warning(office, tmp_path, capsys):
    assert len(notes(scan(office, tmp_path, "builtin", "--calibration", CALIBRATION))) == 2
    assert "made for another session model" in capsys.readouterr().err


@pytest.mark.zeek
def test_neither_that_nor_a_missing_allow_list_stops_a_worker(office, tmp_path):
    options = f"ZeekML::calibration={CALIBRATION}", "ZeekML::allow_list=/no/such/list"
    run = zeek(tmp_path, "-r", office, "zeekml", *options)
    assert len(notes(tmp_path)) == 2 and rows(tmp_path, "zeekml_stats")[0]["scored"] == "664"
    assert "made for another session model" in run.stderr and "starting without it" in run.stderr


def test_an_allow_list_applies(office, tmp_path):
    scan(office, tmp_path, "builtin", "--allow-list", RELEASED / "allow-list.txt")
    assert [src for _, src, _ in notes(tmp_path)] == ["10.0.0.23"]


def test_logs_make_a_report():
    cases = gather([RELEASED / "logs"]).cases
    assert sum(len(case.notices) for case in cases) == len(rows(RELEASED / "logs", "notice")) > 2
    assert ["src=10.0.0.66 dst=10.0.0.5 label=abnormal"] in [case.row.rules for case in cases]


def test_new_columns_are_at_the_end(office, tmp_path):
    scan(office, tmp_path, "builtin")
    for then in (RELEASED / "logs").iterdir():
        for old, new in zip(*(log.read_text().splitlines()[6:8] for log in (then, tmp_path / then.name)), strict=True):
            assert new.startswith(old)
