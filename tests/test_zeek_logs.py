"""Zeek's own logs as input."""

import gzip
import json
import lzma
import zlib
from dataclasses import replace
from random import Random

import numpy as np
import pytest

from tests import tiny
from tests.attempts import (
    COUNTING,
    HOST,
    SERVER,
    SERVICE_MANAGER,
    STRANGER,
    basic,
    each,
    peers,
    probe,
    rdp,
    rpc,
    slow_request,
    ssh,
    web,
)
from tests.support import cli, incidents, notes, ordinary_packets, rows, settings, syn_flood, zeek
from training.traffic.packets import write_pcap
from zeekml import api
from zeekml.incidents.news import Evidence
from zeekml.pipeline import Pipeline
from zeekml.sensors.batch import OWN_ORIGINATOR, OWN_RESPONDER, SESSION
from zeekml.sensors.builtin import tracker
from zeekml.sensors.capture.files import Capture
from zeekml.sensors.logs import order, reader

START = 1_780_000_000
FIELDS = (
    "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto duration orig_bytes resp_bytes conn_state history".split()
)


def sweep_rows(count=40, gap=200):
    """A slow sweep, amid conversations."""
    probes = [
        (START + gap * n, f"Cs{n}", HOST, 40_000, f"10.4.7.{n + 1}", 22, "tcp", None, None, None, "S0", "S")
        for n in range(count)
    ]
    talks = [
        (START + 7.5 * n, f"Ct{n}", "10.4.0.3", 40_000, SERVER, 8443, "tcp", n % 90, 9 * n, 900, "SF", "ShADadFf")
        for n in range(count * gap // 8)
    ]
    return sorted(probes + talks, key=lambda row: row[0] + (row[7] or 0))


def as_tabs(table, fields=FIELDS, stream="conn"):
    lines = ["\t".join("-" if cell is None else str(cell) for cell in row) for row in table]
    return "\n".join(["#separator \\x09", f"#path\t{stream}", "\t".join(["#fields", *fields]), *lines, "#close\tx\n"])


def as_json(table):
    records = ({name: cell for name, cell in zip(FIELDS, row, strict=True) if cell is not None} for row in table)
    return "".join(json.dumps(record) + "\n" for record in records)


def scanned(tmp_path, *paths, status=0):
    assert cli("scan", *paths, "--out", tmp_path / "out") == status
    return [(row.host, row.labels, row.connections, row.peers) for row in incidents(tmp_path / "out")]


THE_SWEEP = [(HOST, ["scan"], 40, 40)]


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("conn.log", lambda table: as_tabs(table).encode()),
        ("saved.txt", lambda table: as_tabs(table).replace("\n", "\r\n").encode("utf-8-sig")),
        ("conn.log.gz", lambda table: gzip.compress(as_tabs(table).encode())),
        ("export.json.xz", lambda table: lzma.compress(as_json(table).encode())),
        ("conn.log", lambda table: (as_tabs(table[:99]) + as_tabs(table[99:])).encode()),
    ],
)
def test_every_form_gives_the_same(name, write, tmp_path, capsys):
    (tmp_path / name).write_bytes(write(sweep_rows()))
    assert scanned(tmp_path, tmp_path / name) == THE_SWEEP
    assert "the payload models did not run" in capsys.readouterr().out


def test_rotated_logs_are_read_in_the_order_of_time_in_small_steps(tmp_path, monkeypatch):
    monkeypatch.setattr(order, "BATCH_SIZE", 16)
    monkeypatch.setattr(reader, "BLOCK_BYTES", 2000)
    table, logs = sweep_rows(), tmp_path / "logs"
    names = ["2026-05-28/conn.23:00:00-00:00:00.log.gz", "2026-05-29/conn.00:00:00-01:00:00.log.gz", "a/conn.log.gz"]
    for number, name in enumerate(names):
        (logs / name).parent.mkdir(parents=True)
        (logs / name).write_bytes(gzip.compress(as_tabs(table[400 * number :][:400]).encode()))
    (logs / "2026-05-28/conn-summary.23:00:00-00:00:00.log").write_text("a table for people\n")
    (logs / "current").symlink_to(logs / "a")
    assert scanned(tmp_path, logs) == THE_SWEEP

    held = []
    for stretch in order.stretches({"conn": [logs / name for name in reversed(names)]}, pytest.fail, lambda size: None):
        held += stretch.connections["start"].tolist() if stretch.connections else []
    assert held == sorted(held) and len(held) == len(table)


def test_a_row_that_comes_hours_late_still_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(order, "BATCH_SIZE", 16)
    monkeypatch.setattr(reader, "BLOCK_BYTES", 2000)
    table = sweep_rows()
    late = next(row for row in table if row[1] == "Cs20")
    (tmp_path / "conn.log").write_text(as_tabs([*(row for row in table if row != late), late]))
    assert scanned(tmp_path, tmp_path / "conn.log") == THE_SWEEP


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text + "1\t2\n", "2 columns"),
        (lambda text: text.replace("10.4.7.3\t", "10.4.7\t"), "10.4.7"),
        (lambda text: text.replace("\t22\t", "\t70000\t"), "id.resp_p"),
        (lambda text: text.replace("\tuid\t", "\tname\t"), "no uid"),
    ],
)
def test_a_damaged_log_is_named_and_the_others_are_scanned(damage, message, tmp_path, caplog, capsys):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/conn.log").write_text(as_tabs(sweep_rows()))
    (tmp_path / "logs/conn.1.log").write_text(damage(as_tabs(sweep_rows(3, 1))).replace(HOST, "10.4.0.18"))
    assert scanned(tmp_path, tmp_path / "logs", status=1) == THE_SWEEP
    told = caplog.text + capsys.readouterr().err
    assert "conn.1.log" in told and message in told


@pytest.mark.parametrize("write", [as_tabs, as_json])
def test_the_rows_before_a_bad_cell_count(write, tmp_path):
    (tmp_path / "conn.log").write_text(write(sweep_rows()).replace("10.4.7.31", "10.4.7"))
    assert scanned(tmp_path, tmp_path / "conn.log", status=1) == [(HOST, ["scan"], 30, 30)]


@pytest.mark.parametrize("block_bytes", [100, 1 << 20])
@pytest.mark.parametrize(("sizes", "expected"), [([40], []), ([40, 41, 42], [["bruteforce"]])])
def test_a_login_that_is_repeated_is_no_guess_wherever_blocks_end(sizes, expected, block_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(order, "BATCH_SIZE", 2)
    fields = [*FIELDS[:6], "method", "uri", "request_body_len", "status_code"]
    table = [
        (START + 60 * n, f"C{n}", HOST, 40_000, SERVER, 80, "POST", "/login", size, 200)
        for n, size in enumerate(sizes * 60)
    ]
    (tmp_path / "http.log").write_text(as_tabs(table, fields, "http"))
    assert [labels for _, labels, _, _ in scanned(tmp_path, tmp_path / "http.log")] == expected


def test_logs_and_captures_are_not_mixed(office, tmp_path, caplog, capsys):
    (tmp_path / "conn.log").write_text(as_tabs(sweep_rows()))
    assert cli("scan", tmp_path / "conn.log", office, "--out", tmp_path / "out") != 0
    assert "scan captures and logs apart" in caplog.text + capsys.readouterr().err


def test_the_report_the_allow_list_and_the_api_work(tmp_path):
    log, out, allow = tmp_path / "conn.log", tmp_path / "out", tmp_path / "allow"
    log.write_text(as_tabs(sweep_rows()))
    scanned(tmp_path, log)
    assert notes(out) == [("Abnormal_Traffic", HOST, None)]
    assert cli("report", out, "--out", tmp_path / "r.html") == 0 and HOST in (tmp_path / "r.html").read_text()
    with pytest.warns(UserWarning, match="payload models did not run"):
        result = api.scan(log, models=tiny.MODELS)
    assert (result.incidents.connections.tolist(), len(result.notices), len(result.verdicts)) == ([40], 1, 0)

    assert cli("allow", out, incidents(out)[0].incident, "--allow-list", allow) == 0
    assert cli("scan", log, "--out", tmp_path / "again", "--allow-list", allow) == 0
    assert rows(tmp_path / "again", "zeekml_incident") == []


def mixed_traffic():
    rng = Random(3)
    packets = ordinary_packets(11, 150, gap=9) + peers(50, 2)
    packets += each(22, 50, lambda t, n: probe(t, f"10.4.7.{n + 1}", 5900, "10.4.0.31", rng.random() < 0.5))
    packets += each(14, 40, lambda t, n: ssh(t, "10.4.9.3", "198.51.100.45"), 5)
    packets += each(13, 30, lambda t, n: web(t, "/admin", 401, "198.51.100.46", headers=basic(n)), 7)
    packets += each(26, 20, lambda t, n: web(t, f"/old{n}.bak", 404, "10.4.0.32"), 9)
    packets += each(11, 70, lambda t, n: rdp(t, f"10.4.8.{n + 1}", "10.4.0.33", screen=9000), 11)
    packets += each(45, 0.3, lambda t, n: slow_request(t, STRANGER), 600)
    return packets + rpc(800, "10.4.9.4", SERVICE_MANAGER, source="10.4.0.34") + syn_flood(900, "10.4.9.5", 1300)


def behaviour_in(folder):
    found = [row for row in incidents(folder) if COUNTING.intersection(row.detectors)]
    return sorted((row.host, row.labels, row.severity, row.connections, row.first_ts) for row in found)


@pytest.mark.zeek
def test_both_engines_and_zeeks_logs_give_the_same_incidents(tmp_path, monkeypatch):
    capture = write_pcap(tmp_path / "x.pcap", mixed_traffic())
    assert cli("scan", capture, "--out", tmp_path / "builtin", "--engine", "builtin") == 0
    expected = behaviour_in(tmp_path / "builtin")
    assert len(expected) == 8

    assert cli("scan", capture, "--out", tmp_path / "zeek", "--engine", "zeek") == 0
    assert behaviour_in(tmp_path / "zeek") == expected
    monkeypatch.setattr(tracker, "BATCH_SIZE", 37)
    assert cli("scan", capture, "--out", tmp_path / "small", "--engine", "builtin") == 0
    assert behaviour_in(tmp_path / "small") == expected

    forms = {"tabs": [], "json": ["LogAscii::use_json=T", "LogAscii::json_timestamps=JSON::TS_ISO8601"]}
    for form, options in forms.items():
        assert zeek(tmp_path / form, "-Cr", capture, *options).returncode == 0
        assert cli("scan", tmp_path / form, "--out", tmp_path / f"{form}-out") == 0
        assert behaviour_in(tmp_path / f"{form}-out") == expected
        monkeypatch.setattr(order, "BATCH_SIZE", 29)


def test_workers_that_share_the_hosts_give_the_signals_of_one(tmp_path):
    capture = write_pcap(tmp_path / "x.pcap", mixed_traffic())

    def signals_of(worker, workers):
        pipeline, found = Pipeline(settings()), []
        for batch in tracker.batches(Capture(capture)):
            owns = np.array([zlib.crc32(host.encode()) % workers == worker for host in batch.hosts]).reshape(-1, 2)
            taken = (OWN_ORIGINATOR | SESSION) * ~owns[:, 0] | OWN_RESPONDER * ~owns[:, 1]
            news = pipeline.detect(replace(batch, marks=batch.marks & ~taken)).news
            found += [each.signal for each in news if isinstance(each, Evidence)]
        return [(each.time, each.detector, each.host, each.uids) for each in found if each.detector in COUNTING]

    shared = [signal for worker in range(3) for signal in signals_of(worker, 3)]
    assert shared and sorted(shared) == sorted(signals_of(0, 1))
