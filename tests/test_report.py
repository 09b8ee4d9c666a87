"""What goes into the report, and its file. test_report_page.py has the page in a browser."""

import base64
import gzip
import json
import re
import shutil
import subprocess

import pytest

from tests import bad_hour
from tests.bad_hour import BARE, CONTROLLER, DROPPER, INFECTED, POPULAR, SCANNER, SECOND_INFECTED, VICTIM
from tests.scenes import packets_of
from tests.support import CLIENT, OK, SERVER, cli, get, outcome_of, port_scan, rows, sweep, visit
from training.traffic.outbound import checkins, domains
from training.traffic.packets import conversation, write_pcap
from zeekml.errors import ZeekMLError
from zeekml.features.protocols.service import Service
from zeekml.output.read import read_log
from zeekml.output.report import marks
from zeekml.output.report.exhibits import Turn
from zeekml.output.report.gather import gather
from zeekml.output.rows import CLOSED, IncidentRow
from zeekml.output.story import cases, traffic
from zeekml.output.summary import findings
from zeekml.scoring.reasons import REASONS
from zeekml.sensors.batch import DAY, HOUR, MINUTE, SECOND


def data_of(page):
    """The overview, and each incident's brief and file together, by its host."""
    overview, files = re.findall(r'<script id="\w+" type="[^"]+">(.*?)</script>', page.read_text(), re.DOTALL)
    overview = json.loads(overview)
    together = zip(overview["incidents"], map(json.loads, files.splitlines()), strict=True)
    return overview, {brief["host"]: brief | file for brief, file in together}


def reported(tmp_path, logs, *options):
    assert cli("report", logs, "--out", tmp_path / "r.html", *options) == 0
    return data_of(tmp_path / "r.html")


def scanned(tmp_path, packets):
    capture = write_pcap(tmp_path / "x.pcap", packets)
    assert cli("scan", capture, "--out", tmp_path / "logs", "--engine", "builtin") == 0
    return reported(tmp_path, tmp_path / "logs", "--capture", capture)[1]


def steps(incident):
    return [chapter["subject"] or chapter["labels"][0] for chapter in incident["chapters"] if chapter["evidence"]]


def test_the_terminal_and_the_page_tell_one_story(hour, tmp_path):
    story = [DROPPER[0], CONTROLLER[0], BARE, POPULAR[0], "scan"]
    lines = hour.said.split("\n\n")[1].splitlines()
    assert "also  2026-05-28 20:26:40Z  not flagged: news.qzportal.org" in lines.pop(2)
    assert lines[0].split()[0] == INFECTED and [line.split()[0] for line in lines[2:]] == ["first", *["then"] * 4]
    assert all(step in line for step, line in zip(story, lines[2:], strict=True))
    assert "every 120 s" in lines[3] and "254 connections to port 445 on 254 hosts" in lines[6]
    assert steps(reported(tmp_path, hour.logs)[1][INFECTED]) == story
    assert steps(reported(tmp_path, hour.logs, "--capture", hour.capture)[1][INFECTED]) == story


def test_the_summary_of_a_large_scan_has_the_same_steps(hour, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(traffic, "MAX_RECORDED", 100)
    assert cli("scan", hour.capture, "--out", tmp_path, "--engine", "builtin") == 0
    small, large = (
        re.findall(r"(?:first|then) .*?Z  (.*?)(?:;| against)", said) for said in (hour.said, capsys.readouterr().out)
    )
    assert small == large and len(large) == 8


def test_the_summary_does_without_a_log_that_it_cannot_read(tmp_path):
    outcome = outcome_of(tmp_path, visit(0, INFECTED, BARE))
    (tmp_path / "zeekml.log").write_text("no log\n")
    assert f"first 2026-05-28 20:26:40Z  malware: {BARE} port 80" in "".join(findings(outcome, [tmp_path]))


def test_rotated_gzipped_and_json_logs_give_the_same(hour, tmp_path):
    (tmp_path / "2026-05-28").mkdir()
    rotated = tmp_path / "2026-05-28" / "zeekml.20:00:00-21:00:00.log.gz"
    rotated.write_bytes(gzip.compress((hour.logs / "zeekml.log").read_bytes()))
    for name in ("notice", "zeekml_window", "zeekml_incident"):
        lines = [json.dumps(row | {"ts": float(row["ts"])}) for row in rows(hour.logs, name)]
        (tmp_path / f"{name}.log").write_text("\n".join([*lines, lines[0][:20]]))
    assert gather([tmp_path]).cases == gather([hour.logs]).cases == gather([tmp_path, hour.logs]).cases
    assert "± 0%" in " ".join(notice.msg for notice in gather([hour.logs]).notices)


def test_evidence_without_its_incidents_rows_is_still_told(hour, tmp_path):
    shutil.copytree(hour.logs, tmp_path / "logs", ignore=shutil.ignore_patterns("zeekml_incident.log"))
    found = reported(tmp_path, tmp_path / "logs")[1]
    assert found[INFECTED]["severity"] == "high" and steps(found[INFECTED])[0] == DROPPER[0]
    assert found[VICTIM]["victim"] and found[bad_hour.DOUBTED]["severity"] == "low" and not found[VICTIM]["logged"]


def test_an_open_incident_has_the_connections_since_its_last_row(hour, tmp_path):
    log = shutil.copytree(hour.logs, tmp_path / "logs") / "zeekml_incident.log"
    log.write_text("".join(line for line in log.read_text().splitlines(True) if "\tclosed\t" not in line))
    incident = reported(tmp_path, tmp_path / "logs", "--capture", hour.capture)[1][INFECTED]
    assert incident["open"] and incident["count"] == 287


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_the_wireshark_filter_selects_the_whole_incident(hour, tmp_path):
    incident = reported(tmp_path, hour.logs)[1][INFECTED]
    command = [
        "tshark",
        "-nr",
        hour.capture,
        "-Y",
        f"{incident['wireshark']} && tcp",
        "-T",
        "fields",
        "-e",
        "tcp.stream",
    ]
    streams = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert len(set(streams)) == incident["count"] == 287


def test_the_picture_is_of_the_later_request_that_was_flagged(tmp_path):
    packets = conversation(0, CLIENT, SERVER, [(0, get(b"")), (1, bytes(900)), (0, get()), (1, OK)])
    exhibit = scanned(tmp_path, packets)[CLIENT[0]]["chapters"][0]["exhibit"]
    assert base64.b64decode(exhibit["image"]) == get() + OK and exhibit["span"][0] == 0
    assert [(side, base64.b64decode(data)) for side, data, _ in exhibit["turns"]] == [(False, get()), (True, OK)]


def test_a_proxy_is_no_server_and_generated_names_are_one_step(tmp_path):
    packets = packets_of(checkins.through_proxy, "10.7.0.1") + packets_of(domains.trying, "10.7.0.2")
    found = scanned(tmp_path, packets)
    (proxied,) = [chapter for chapter in found["10.7.0.1"]["chapters"] if chapter["evidence"]]
    assert "through 10.99.0.8" in proxied["title"] and not proxied["addresses"]
    (generated,) = [chapter for chapter in found["10.7.0.2"]["chapters"] if chapter["evidence"]]
    assert len(generated["names"]) > 70 and "www.google.com" not in generated["names"]


def test_an_ordinary_timer_is_no_bad_contact(tmp_path):
    packets = packets_of(checkins.over_tls, "10.7.0.1", period=60, jitter=0, name="www.weather-feed.org")
    packets = [packet for packet in packets if packet[0] < 1000]
    incident = scanned(tmp_path, packets + visit(1500, "10.7.0.1", BARE))["10.7.0.1"]
    assert "beacon" in incident["labels"] and steps(incident) == [BARE] and incident["indicators"] == [[BARE, ""]]


def test_outside_scanners_are_one_incident_with_their_sources(tmp_path):
    packets = [packet for n in range(3) for packet in sweep(9 * n, f"198.51.100.{100 + n}", "10.0.1")]
    (chapter,) = scanned(tmp_path, packets)[""]["chapters"]
    assert sorted(chapter["peers"]) == [[f"198.51.100.{100 + n}", 254] for n in range(3)]


def test_a_scan_does_not_push_out_what_follows_it(tmp_path, monkeypatch):
    monkeypatch.setattr(cases, "MOST_KEPT", 60)
    packets = port_scan(0, SCANNER, "10.0.0.5") + visit(30, SCANNER, BARE) + visit(40, SCANNER, BARE, get(b""))
    scan, server = scanned(tmp_path, packets)[SCANNER]["chapters"]
    assert scan["total"] == 60 and scan["words"][0].startswith("300 connections") and server["total"] == 2


ASKED = b"POST /a.php?id=1&q=1'+union+select+1,2--+ HTTP/1.1\r\nHost: x.top\r\nUser-Agent: Mozilla/4.0\r\n\r\nZm9v"


@pytest.mark.parametrize(
    ("reason", "marked"),
    [
        ("injection", [b"q=1'+union+select+1,2--+"]),
        ("script_post", [b"POST /a.php"]),
        ("opaque_post", [b"Zm9v"]),
        ("unlisted", [b"Host: x.top"]),
        ("poses", [b"User-Agent: Mozilla/4.0"]),
        ("answer_disguised_program", [b"Content-Type: image/png", b"MZ"]),
        ("no_agent", []),
    ],
)
def test_each_reason_marks_its_own_bytes(reason, marked):
    turns = [Turn(False, ASKED, 0), Turn(True, b"HTTP/1.1 200 OK\r\nContent-Type: image/png\r\n\r\nMZ", 0)]
    found = marks.marks_of([reason], turns, Service("http", "x.top"))
    assert [turns[turn].data[start:stop] for turn, start, stop, _ in found] == marked
    assert set(marks._PLACES) < set(REASONS)


def test_bad_logs_are_named(tmp_path, capsys):
    assert cli("report", tmp_path, "--out", tmp_path / "r.html") == 1 and "no notice.log" in capsys.readouterr().err
    (tmp_path / "conn.log").touch()
    assert cli("report", tmp_path, "--out", tmp_path / "r.html") == 1 and "`zeekml scan`" in capsys.readouterr().err
    (tmp_path / "notice.log").write_text("#fields\ta\tb\n1\t2\n3\n4\t5\n")
    with pytest.raises(ZeekMLError, match="line 3"):
        list(read_log(tmp_path / "notice.log"))


def test_a_comma_in_an_item_does_not_part_it(tmp_path):
    (log := tmp_path / "x.log").write_text("#fields\ta\tb\n#types\tvector[string]\tstring\nx\\x2c y,z\tx,\\x09y\n")
    assert list(read_log(log)) == [{"a": ["x, y", "z"], "b": "x,\ty"}]


def test_payload_is_in_the_report_only_with_the_capture(hour, tmp_path):
    for options, has_payload in (((), False), (("--capture", hour.capture), True)):
        incident = reported(tmp_path, hour.logs, *options)[1][SECOND_INFECTED]
        assert ("exhibit" in incident["chapters"][0], "/l/ga" in str(incident)) == (has_payload, has_payload)


def test_only_a_report_is_overwritten(hour, tmp_path, capsys):
    out = tmp_path / "index.html"
    out.write_text("<!DOCTYPE html><title>Our site</title>")
    assert cli("report", hour.logs, "--out", out) == 1 and "is not a report" in capsys.readouterr().err
    assert out.read_text().endswith("Our site</title>")
    out.unlink()
    assert cli("report", hour.logs, "--out", out) == cli("report", hour.logs, "--out", out) == 0
    assert list(tmp_path.iterdir()) == [out]


def test_a_sensors_counters_give_what_was_shed_and_when(tmp_path):
    counts = [(60, 100, 0), (120, 300, 50), (180, 400, 50), (240, 30, 0)]
    zeros = dict.fromkeys(("waiting", "unreadable", "missing_scores"), 0)
    lines = [{"ts": ts, "node": "w", "exported": n, "scored": n - shed, "shed": shed} | zeros for ts, n, shed in counts]
    (tmp_path / "zeekml_stats.log").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    (tmp_path / "reporter.log").write_text('{"ts":1,"level":"Reporter::WARNING","message":"zeekml: it is one-sided"}\n')
    overview = reported(tmp_path, tmp_path)[0]
    assert overview["summary"] == "430 connections seen since the sensor started: 380 scored and 50 shed."
    assert overview["gaps"] == [[60, 120, 50]] and overview["period"] == [60, 240]
    assert overview["warnings"] == ["50 connections were shed, and got no verdict", "it is one-sided"]


def test_a_connection_finds_its_case_among_those_of_many_days():
    """Each case begins just after midnight, and the latest goes on over the next."""
    spans = [(day * DAY + MINUTE, day * DAY + HOUR) for day in range(1, 4)] + [(5 * DAY + MINUTE, 6 * DAY + HOUR)]
    row = IncidentRow._make([None] * len(IncidentRow._fields))._replace(host=CLIENT, role="source", state=CLOSED)
    known = [cases.Case([row._replace(first_ts=first, last_ts=last, forwarded_for=[])]) for first, last in spans]
    docket = cases.Docket(known)
    times = DAY + HOUR, 2 * DAY - SECOND, 2 * DAY + 2 * HOUR, 3 * DAY + HOUR + MINUTE, 6 * DAY + MINUTE
    assert [docket.of_source(CLIENT, time) for time in times] == [known[0], known[1], None, known[2], known[3]]
