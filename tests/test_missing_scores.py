"""A model's NaN or infinity never passes for a benign score."""

import logging

import numpy as np
import onnx
import pytest

from tests import tiny
from tests.live import Lab, require_sniffing
from tests.support import cli, get, outcome_of, port_scan, rows, visit, wait_for, zeek
from training.traffic.packets import write_pcap
from zeekml.errors import ModelError
from zeekml.scoring.drift import histogram
from zeekml.scoring.models import Models

NOT_NUMBERS = [np.nan, np.inf, -np.inf]


def spoiled(folder, kind, output, is_spoiled, value=np.nan):
    """A tiny model whose output is ``value`` where the node ``is_spoiled`` says so."""
    model = onnx.load(tiny.MODELS / f"{kind}.onnx")
    for node in model.graph.node:
        for names in (node.input, node.output):
            names[:] = ["sound" if name == output else name for name in names]
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(value, np.float32), "value"))
    model.graph.node.extend(map(onnx.parser.parse_node, [*is_spoiled, f"{output} = Where(spoil, value, sound)"]))
    onnx.save(model, folder / f"{kind}.onnx")
    return folder


def fails_on_doubtful(folder, value=np.nan):
    return spoiled(folder, "session", "score", ["spoil = Equal(sound, middle)"], value)


def three_visits():
    marks = tiny.CLEAR, tiny.DOUBTFUL, b"fine"
    return [packet for start, mark in enumerate(marks) for packet in visit(start, "10.0.0.1", "10.0.0.2", get(mark))]


@pytest.mark.parametrize("value", NOT_NUMBERS)
@pytest.mark.parametrize("kind", ["session", "window"])
def test_a_model_that_is_sound_only_on_blank_input_is_refused(kind, value, tmp_path):
    unless_blank = [
        "real = Cast<to = 1>(image)",
        "peak = ReduceMax<keepdims = 0>(real)",
        "spoil = Cast<to = 9>(peak)",
    ]
    with pytest.raises(ModelError, match=rf"{kind}\.onnx cannot be used.*'score' is NaN or infinite"):
        Models.load(spoiled(tmp_path, kind, "score", unless_blank, value))


@pytest.mark.parametrize("value", NOT_NUMBERS)
def test_a_missing_score_is_counted_and_flags_nothing(value, tmp_path):
    outcome = outcome_of(tmp_path, three_visits(), models=fails_on_doubtful(tmp_path, value))
    assert (outcome.tally.missing_scores, outcome.tally.flagged, len(outcome.warnings)) == (1, 1, 1)


def test_a_scan_leaves_missing_scores_unset_and_fails(engine, tmp_path, capfd):
    fails_on_doubtful(tmp_path)
    spoiled(tmp_path, "window", "score", ["spoil = Equal(sound, one)"])
    capture = write_pcap(tmp_path / "x.pcap", three_visits() + port_scan(10, "10.0.0.7", "10.0.0.8"))
    out = tmp_path / "out"
    assert cli("scan", capture, "--engine", engine, "--all", "--models", tmp_path, "--out", out) == 1

    visits = sorted((row for row in rows(out, "zeekml") if row["id.resp_h"] == "10.0.0.2"), key=lambda row: row["ts"])
    assert [row.get("score") and float(row["score"]) for row in visits] == [0.999, None, 0.01]
    windows = rows(out, "zeekml_window")
    assert windows and all(row.get("score") is None for row in windows)
    assert f"{1 + len(windows)} sessions or windows have no score" in capfd.readouterr().err
    assert rows(out, "zeekml_stats")[-1]["missing_scores"] == str(1 + len(windows))


@pytest.mark.zeek
def test_plain_zeek_counts_missing_scores_and_fails(tmp_path):
    capture = write_pcap(tmp_path / "x.pcap", three_visits())
    run = zeek(tmp_path / "out", "-r", capture, "zeekml", f"ZeekML::models={fails_on_doubtful(tmp_path)}")
    assert run.returncode == 1 and rows(tmp_path / "out", "zeekml_stats")[-1]["missing_scores"] == "1"


@pytest.mark.zeek
def test_missing_scores_are_a_metric(tmp_path):
    require_sniffing()
    with Lab(tmp_path) as lab:
        lab.zeek(f'redef ZeekML::wait = 300msecs; redef ZeekML::models = "{fails_on_doubtful(tmp_path)}";')
        lab.talk(3, payload=get(tiny.DOUBTFUL))
        wait_for(lambda: lab.metric("zeekml_missing_scores_total") == 3)


def test_the_log_names_the_model_once(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("zeekml"), "propagate", True)
    model = Models.load(fails_on_doubtful(tmp_path)).session
    image = np.frombuffer(tiny.DOUBTFUL.ljust(784), np.uint8).reshape(1, 28, 28)
    assert [model.count_missing(model.score_sessions({"image": image})) for _ in range(2)] == [1, 1]
    assert len(caplog.messages) == 1 and str(tmp_path / "session.onnx") in caplog.messages[0]


def test_missing_scores_are_in_no_bin_of_the_drift():
    assert histogram(np.array([0.5, np.nan])).sum() == 1


def test_no_calibration_is_made_with_missing_scores(tmp_path, capfd):
    capture, out = write_pcap(tmp_path / "x.pcap", three_visits()), tmp_path / "c.json"
    assert cli("calibrate", capture, "--engine", "builtin", "--models", fails_on_doubtful(tmp_path), "--out", out)
    assert "cannot be calibrated" in capfd.readouterr().err and not out.exists()
