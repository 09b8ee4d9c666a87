import json
import shutil
from random import Random

import numpy as np
import pytest

from examples.make_office import INFECTED, SCANNER, office
from tests.support import cli, notes, ordinary_packets, rows
from training.traffic import intrusions
from training.traffic.packets import write_pcap
from zeekml.errors import ZeekMLError
from zeekml.evaluation import connections
from zeekml.evaluation.labels import labelled_captures
from zeekml.evaluation.notices import threshold_for


def of_host(host):
    address = bytes(map(int, host.split(".")))
    return [
        packet
        for packet in office()
        if address in (packet[1][12:16], packet[1][16:20]) and (host == SCANNER or 60 <= packet[0] < 66)
    ]


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled")
    for category, packets in (
        ("Benign", ordinary_packets(0, 200)),
        ("malware", of_host(INFECTED)),
        ("scan", of_host(SCANNER)),
    ):
        (folder / category).mkdir()
        write_pcap(folder / category / "1.pcap", packets)
    return folder


def test_evaluate_folders(labelled, engine, tmp_path, capsys):
    assert cli("evaluate", labelled, "--out", tmp_path, "--engine", engine) == 0
    found = json.loads((tmp_path / "evaluation.json").read_text())
    everything, notices = found["connections"]["all"], found["notices"]
    assert (everything["benign"], everything["true_positives"], everything["false_positives"]) == (200, 4, 0)
    assert found["connections"]["encrypted"]["auc"] is None
    assert notices["false_notices"] == 0 and notices["false_per_10000"]["high"] == pytest.approx(184.4, abs=0.1)
    assert notices["attack_captures"]["scan"] == {"captures": 1, "noticed": 1}
    assert notices["large_scans_and_floods"] == {"captures": 1, "late_or_missed": []}
    assert {path.name for path in tmp_path.glob("*.png")} == {"roc.png", "precision-recall.png", "confusion.png"}
    assert "captures noticed, malware: 1 of 1" in capsys.readouterr().out


def test_evaluate_with_a_table_of_flows(office, tmp_path, capsys):
    cli("scan", office, "--out", tmp_path / "logs", "--all", "--engine", "builtin")
    lines = [" Source IP; Source Port; Destination IP; Destination Port; Label"]
    for row in rows(tmp_path / "logs", "zeekml")[1:]:
        label = "Bot - Ares" if row["id.resp_h"].startswith("203.") else "BENIGN"
        lines.append(";".join([row["id.resp_h"], row["id.resp_p"], row["id.orig_h"], row["id.orig_p"], label]))
    (tmp_path / "flows.csv").write_bytes("\r\n".join([*lines, "broken"]).encode("latin-1"))
    assert cli("evaluate", office, "--flows", tmp_path / "flows.csv", "--out", tmp_path) == 0
    found = json.loads((tmp_path / "evaluation.json").read_text())
    assert found["connections"]["bot - ares"]["recall"] == 1 and found["connections"]["all"]["benign"] == 59
    assert found["notices"]["false_notices"] == 1
    said = capsys.readouterr().err
    assert "1 rows cannot be read" in said and "1 connections with payload have no label" in said


@pytest.mark.parametrize(
    "text",
    [
        "file,category\nBenign/1.pcap,benign\n",
        '\ufeff File ;Label;\r\n\r\n"Benign/1.pcap"; Normal ;\r\n;;\r\n',
        "category\tfile\tnote\nBENIGN\tBenign/1.pcap\nbenign\tBenign/1.pcap",
    ],
)
def test_manifests_as_people_save_them(text, labelled, tmp_path):
    (tmp_path / "m.csv").write_text(text, newline="")
    (capture,) = labelled_captures(tmp_path / "m.csv", root=labelled)
    assert (capture.path, capture.category) == (labelled / "Benign/1.pcap", "benign")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,category\n", "column named 'file'"),
        ("file,category\nBenign/1.pcap,benign\nnone.pcap,scan\n", "line 3: .*does not exist"),
        ("file,category\nBenign/1.pcap,benign\nBenign/1.pcap,scan\n", "listed twice"),
        ("file,category\n", "names no captures"),
    ],
)
def test_bad_manifests(text, cause, labelled, tmp_path):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(ZeekMLError, match=cause):
        labelled_captures(tmp_path / "m.csv", root=labelled)


def test_recall_is_a_mean_over_captures_at_the_benign_quantile():
    benign = np.arange(2000) / 2000
    assert (benign > threshold_for(benign, 0.001)).sum() == 2
    score = np.concatenate([benign, [1.0] * 99, [0.0]])
    category, capture = np.array(["benign"] * 2000 + ["web"] * 100), np.array([0] * 2000 + [1] * 99 + [2])
    figures = connections.figures(connections.Scored(score, score > 0.9, score < 0, category, capture))
    assert figures["recall"] == 0.99 and figures["recall_at"]["0.1%"] == {"value": 0.5, "low": 0, "high": 1}


def test_too_little_traffic_is_said_and_lowers_nothing(labelled, engine, tmp_path, capsys):
    assert cli("calibrate", labelled / "Benign", "--out", tmp_path / "site.json", "--engine", engine) == 0
    assert "too little traffic to support 5 notices a day" in capsys.readouterr().err
    assert json.loads((tmp_path / "site.json").read_text())["session_threshold"] == 0.9
    assert cli("calibrate", labelled / "Benign", "--out", tmp_path / "site.json") == 1


def test_train_learns_a_site_and_evaluate_sees_the_overlap(office, tmp_path, capsys):
    rng, packets = Random(0), ordinary_packets(3, 300)
    for number in range(80):
        session = intrusions.check_in(rng)
        asked = session.turns[0][1].replace(b"\r\n", b"\r\nX-Till-Number: cash register\r\n", 1)
        packets += session._replace(turns=[(0, asked), session.turns[1]]).packets(
            rng, 3.7 * number, "10.2.0.1", "198.18.9.9"
        )
    (tmp_path / "site" / "benign").mkdir(parents=True)
    shutil.move(write_pcap(tmp_path / "x.pcap", packets), tmp_path / "site" / "benign")
    assert cli("train", tmp_path / "site", "--out", tmp_path / "models", "--steps", 20) == 0
    shares = {
        " ".join(line.split()[:3]): [float(s[:-1]) for s in line.split()[-2:]]
        for line in capsys.readouterr().out.splitlines()
        if line.endswith("%")
    }
    before, after = shares["site benign connections"]
    assert before > 10 and after < before / 2
    assert shares["generated attack connections"][1] > 0.85 * shares["generated attack connections"][0]

    assert cli("scan", office, "--out", tmp_path / "out", "--models", tmp_path / "models", "--engine", "builtin") == 0
    assert len(notes(tmp_path / "out")) == 2
    assert cli("evaluate", tmp_path / "site", "--models", tmp_path / "models") == 0
    assert "was trained on 1 of these captures" in capsys.readouterr().err
