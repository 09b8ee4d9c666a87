import os
import re
import shutil
import subprocess
import sys

import pytest

from tests import tiny
from tests.conftest import ROOT
from tests.support import CLIENT, SERVER, cli, notes, rows
from training.traffic.packets import conversation, write_frames, write_pcap
from zeekml.api import scan
from zeekml.cli import COMMANDS

EXPECTED = [("Abnormal_Traffic", "10.0.0.66"), ("Malicious_Connection", "10.0.0.23")]


def test_the_example_gives_both_kinds_of_notice(office, engine, tmp_path, capsys):
    assert cli("scan", office, "--out", tmp_path, "--engine", engine) == 0
    assert [note[:2] for note in notes(tmp_path)] == EXPECTED
    said = capsys.readouterr().out
    assert f"engine {engine}" in said and "664 connections seen, 64 scored, 600 skipped" in said
    assert "600 connections to 600 ports on one host in 2.40 s, all reset" in said


@pytest.mark.zeek
def test_both_engines_write_the_same_logs(office, tmp_path):
    for engine in ("zeek", "builtin"):
        assert cli("scan", office, "--out", tmp_path / engine, "--engine", engine, "--all") == 0
    for name in ("zeekml", "zeekml_window", "zeekml_incident", "notice"):
        ours, theirs = ((tmp_path / engine / f"{name}.log").read_text().splitlines() for engine in ("builtin", "zeek"))
        assert ours[6:8] == theirs[6:8]
        comparable = [
            sorted(
                str(
                    {
                        **row,
                        "uid": "",
                        "uids": "",
                        "sub": re.sub(r"uids=\S+", "", row.get("sub", "")),
                        "score": float(row.get("score", -1)),
                    }
                )
                for row in rows(tmp_path / engine, name)
            )
            for engine in ("builtin", "zeek")
        ]
        assert comparable[0] == comparable[1]


def test_the_papers_networks_run(office, engine, tmp_path):
    assert cli("scan", office, "--out", tmp_path, "--engine", engine, "--models", "paper", "--all") == 0
    assert sum("score" in row for row in rows(tmp_path, "zeekml")) == 64
    assert any(row["flagged"] == "T" and row["host"] == "10.0.0.66" for row in rows(tmp_path, "zeekml_window"))
    assert [row["src"] for row in rows(tmp_path, "notice")].count("10.0.0.66") == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"hello, this is some text and no capture", "not a pcap"),
        (b"\x1f\x8bjunkjunkjunk", "gzip"),
    ],
)
def test_bad_file_gets_one_line(content, cause, engine, tmp_path, capsys):
    if content is not None:
        (tmp_path / "x.pcap").write_bytes(content)
    assert cli("scan", tmp_path / "x.pcap", "--out", tmp_path / "out", "--engine", engine) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "x.pcap" in line and cause in line and not (tmp_path / "out").exists()


def test_unsupported_link_type_is_named(engine, tmp_path, capsys):
    assert (
        cli("scan", write_frames(tmp_path / "x", [(0, bytes(60))], 220), "--out", tmp_path / "out", "--engine", engine)
        == 1
    )
    assert "link type 220 is not supported" in capsys.readouterr().err


def test_capture_without_packets(engine, tmp_path, capsys):
    assert cli("scan", write_pcap(tmp_path / "x", []), "--out", tmp_path / "out", "--engine", engine) == 0
    assert "holds no IP connections" in capsys.readouterr().err


def test_existing_logs_are_left_alone(office, tmp_path, capsys):
    (tmp_path / "conn.log").write_text("earlier")
    assert cli("scan", office, "--out", tmp_path) == 1
    assert "already holds logs" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["conn.log"]


def test_one_bad_file_does_not_stop_the_others(office, engine, tmp_path, capsys):
    for name in ("a/same.pcap", "b/same.pcap", "no-suffix"):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(office, tmp_path / "in" / name)
    (tmp_path / "in" / "bad.pcap").write_text("junk")
    (tmp_path / "in" / "README").write_text("not a capture")
    assert cli("scan", tmp_path / "in", "--out", tmp_path / "out", "--engine", engine) == 1
    passed_over, bad = capsys.readouterr().err.splitlines()
    assert "README" in passed_over and "bad.pcap" in bad
    assert [len(notes(tmp_path / "out" / name)) for name in ("a/same.pcap", "b/same.pcap", "no-suffix")] == [2, 2, 2]


def test_file_names_cannot_steer_the_terminal(tmp_path, capsys):
    path = write_pcap(tmp_path / "\x1b[2J\n.pcap", conversation(0, CLIENT, SERVER, []))
    assert cli("scan", path, "--out", tmp_path / "out", "--engine", "builtin") == 0
    assert "\\x1b[2J\\n.pcap" in capsys.readouterr().out


def test_a_terminal_that_knows_only_ascii(office, tmp_path):
    command = ["zeekml", "scan", office, "--out", tmp_path / "caf\u00e9", "--engine", "builtin"]
    said = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True, check=True)
    assert b"caf\\xe9" in said.stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli(command, "--help")
    assert f"usage: zeekml {command}" in capsys.readouterr().out


def test_scoring_imports_neither_torch_nor_pandas(office, tmp_path):
    script = (
        f"import sys, zeekml.cli; zeekml.cli.main(['scan', '{office}', '--out', '{tmp_path}']); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "onnxruntime" in loaded and not {"torch", "pandas", "training"} & set(loaded)


def test_python_api(office, engine):
    result = scan(office, engine, tiny.MODELS)
    assert result.features.shape == (664, 78) and result.images.shape == (664, 28, 28)
    assert (result.features["Dst Port"] == result.verdicts.resp_p).all()
    assert all(image.tobytes().startswith(b"POST /panel/gate.php") for image in result.images[result.verdicts.flagged])
    assert result.window_image(0).shape == (3, 224, 224) and len(result.windows) == 8
    assert result.incidents.connections[result.notices.incident].tolist() == [4, 600]
    assert result.notices.uid.dropna().isin(result.verdicts.index).tolist() == [True]


def test_the_wheel_holds_the_models_and_scripts(tmp_path):
    source = shutil.copytree(
        ROOT, tmp_path / "source", symlinks=True, ignore=shutil.ignore_patterns(".*", "*.egg-info", "build", "runs")
    )
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", tmp_path / "site", source], check=True
    )
    shutil.rmtree(source)
    command = [sys.executable, "-m", "zeekml", "scan", ROOT / "examples/office.pcap", "--out", tmp_path / "out"]
    subprocess.run(command, cwd=tmp_path / "site", check=True)
    assert rows(tmp_path / "out", "zeekml_stats")[0]["scored"] == "719"
    for pattern in (
        "bundled/models/paper/window.onnx",
        "bundled/zeek/zeekml/sensor/fragments.sig",
        "output/report/assets/main.js",
    ):
        assert (tmp_path / "site/zeekml" / pattern).is_file()
