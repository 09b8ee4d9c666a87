"""``zeekml calibrate``, from captures and from logs."""

import gzip
import json
import re
import shutil
from functools import cache

import pytest

from tests import tiny
from tests.conftest import ROOT
from tests.live import Lab, require_sniffing, stop
from tests.support import OK, cli, get, incidents, notes, ordinary_packets, sweep, syn_flood, visit, zeek
from training.traffic.packets import EPOCH, conversation, write_pcap
from zeekml.api import scan
from zeekml.evaluation.calibration.cases import Case, Sample, Thresholds
from zeekml.evaluation.calibration.fit import Fit
from zeekml.output.logs import Logs
from zeekml.output.rows import StatsRow
from zeekml.sensors.batch import SECOND

HOURS = 48
INFECTED = "10.0.0.23"


@cache
def usual():
    return ordinary_packets(0, 200, HOURS * 18)


def calls(start, host, servers, mark):
    return [p for n in range(servers) for p in visit(start + n, host, f"198.18.9.{n}", get(mark))]


def hourly(mark=tiny.DOUBTFUL, servers=3, hours=HOURS):
    """Every hour, another machine raises a notice."""
    return [packet for hour in range(hours) for packet in calls(3600 * hour, f"10.2.0.{hour}", servers, mark)]


def sweeps(count):
    """Too small for a window, so only counting finds them."""
    return [packet for n in range(count) for packet in sweep(900 + 3600 * n, f"10.3.0.{n}", "10.4.0")[:20]]


@pytest.fixture(params=["capture", "logs"])
def source(request):
    return request.param


@pytest.fixture
def calibrated(tmp_path, capsys):
    """Gives the calibration of some packets among two days of ordinary ones, and what was printed."""

    def run(source, packets, *options, budget="3/day", in_force=()):
        traffic = write_pcap(tmp_path / "x.pcap", usual() + packets)
        if source == "logs":
            assert cli("scan", traffic, "--out", tmp_path / "logs", "--engine", "builtin", *in_force) == 0
            traffic, options = tmp_path / "logs", (*options, "--period", "2days")
            capsys.readouterr()
        assert cli("calibrate", traffic, "--budget", budget, "--out", tmp_path / "site.json", *options, *in_force) == 0
        return json.loads((tmp_path / "site.json").read_text()), *capsys.readouterr()

    return run


def rescanned(tmp_path):
    return scan(tmp_path / "x.pcap", "builtin", tiny.MODELS, tmp_path / "site.json")


def listed_under(heading, said):
    return set(re.findall(r"^  (I\w{11}) ", re.search(rf"{heading}.*\n((?:  .*\n)*)", said)[1], re.MULTILINE))


def test_it_lists_just_what_a_scan_then_no_longer_raises(calibrated, source, tmp_path):
    stored, said, warned = calibrated(source, hourly() + calls(99, INFECTED, 3, tiny.CLEAR) + sweeps(2))
    assert warned == "" and 0.92 < stored["session_threshold"] < 0.93
    assert stored["basis"]["per_day_interval"][1] <= 3 and stored["basis"]["other_notices"] == 3
    before, after = scan(tmp_path / "x.pcap", "builtin", tiny.MODELS).notices, rescanned(tmp_path).notices
    assert (len(before), len(after)) == (HOURS + 3, 3)
    assert listed_under("would silence 48 incidents", said) == set(before.incident) - set(after.incident)
    assert listed_under("left: 2 notices of behaviour", said) == set(after.incident[after.src != INFECTED])
    assert listed_under("left: 1 notice of high", said) == set(after.incident[after.src == INFECTED])


def test_a_high_incident_stays_high_whatever_the_budget(calibrated, source, tmp_path):
    stored, _, warned = calibrated(source, hourly(tiny.CLEAR, servers=1) + calls(99, INFECTED, 3, tiny.CLEAR))
    assert re.search(rf"the budget is not met.*\({INFECTED}\)", warned)
    assert stored["session_threshold"] == 0.9
    assert list(rescanned(tmp_path).incidents.query("severity == 'high'").host) == [INFECTED]


def test_a_high_incident_of_two_detectors_keeps_its_doubtful_connection(calibrated, source, tmp_path):
    _, _, warned = calibrated(source, hourly(servers=4) + sweeps(1) + calls(950, "10.3.0.0", 1, tiny.DOUBTFUL))
    assert "the budget is not met" in warned
    assert list(rescanned(tmp_path).incidents.query("severity == 'high'").host) == ["10.3.0.0"]


def test_a_flood_that_would_be_silenced_is_named(calibrated, source, tmp_path):
    """Every fourth connection is served, so the windows score 0.75."""
    packets = []
    for hour in range(4):
        start, flooder, victim = 900 + 7200 * hour, f"10.5.0.{hour}", f"10.0.0.8{hour}"
        packets += syn_flood(start, victim, 300, flooder)
        for n in range(100):
            packets += conversation(start + n / 667, (flooder, 40_000 + n), (victim, 80), [(0, get(b"page")), (1, OK)])
    stored, said, _ = calibrated(source, packets)
    assert stored["window_threshold"] > 0.7 and "would silence 4 incidents (4 dos)" in said
    assert rescanned(tmp_path).notices.empty


def test_notices_of_behaviour_raise_no_threshold(calibrated, source):
    stored, said, _ = calibrated(source, hourly(hours=2) + sweeps(30), budget="5/day")
    assert stored["session_threshold"] <= 0.9
    assert "would silence no incident" in said and "left: 30 notices of behaviour" in said


def test_what_comes_in_from_outside_sets_no_limit(calibrated, source):
    packets = [p for n in range(30) for p in visit(3600 * n, f"11.0.0.{n}", "10.0.0.80")]
    packets += [p for n in range(4) for p in sweep(40_000 * n, f"11.0.1.{n}", "10.0.1")]
    stored, said, _ = calibrated(source, packets)
    assert stored["session_threshold"] <= 0.9 and stored["window_threshold"] == 0.6
    assert "left: 30 notices of what else outsiders do" in said and "left: 2 notices of scans from outside" in said


def test_only_captures_can_lower_a_threshold(calibrated, source):
    stored, _, _ = calibrated(source, hourly(servers=1, hours=5))
    assert stored["session_threshold"] == 0.9 if source == "logs" else 0.6 < stored["session_threshold"] < 0.65


def test_what_was_allowed_since_does_not_count(calibrated, source, tmp_path):
    (tmp_path / "allow.txt").write_text("src=10.2.0.0/24\n")
    stored, _, _ = calibrated(source, hourly(), "--allow-list", tmp_path / "allow.txt")
    assert stored["basis"]["notices_before"] == 0 and stored["session_threshold"] <= 0.9


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scanned")
    capture = write_pcap(folder / "x.pcap", usual() + hourly())
    assert cli("scan", capture, "--out", folder / "logs", "--engine", "builtin") == 0
    return folder / "logs"


@pytest.fixture
def logs(scanned, tmp_path, capsys):
    capsys.readouterr()
    return shutil.copytree(scanned, tmp_path / "logs")


def from_logs(logs, *options):
    assert cli("calibrate", logs, "--out", logs.parent / "site.json", *options) == 0
    return json.loads((logs.parent / "site.json").read_text())


def test_a_sensors_archive_gives_the_time_in_which_it_scored(logs):
    """Two nodes score for a day, stand for a day, and score for another after a restart."""
    (logs / "zeekml_stats.log").unlink()
    for day in (0, 2):
        (folder := logs / f"2026-05-{28 + day}").mkdir()
        writer, start = Logs(folder), round(EPOCH) + day * 86_400
        writer.append(
            [StatsRow((start + 600 * n) * SECOND, node, n, n, 0, 0, 0, 0) for n in range(145) for node in "ab"]
        )
        writer.close()
    for file in list(logs.rglob("*.log")):
        for copy in ("00:00:00-01:00:00", "copy"):
            file.with_suffix(f".{copy}.log.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    basis = from_logs(logs)["basis"]
    assert basis["days"] == pytest.approx(2, abs=0.05)
    assert (basis["connections"], basis["notices_before"], basis["notices"]) == (4 * 144, HOURS, 0)


def test_a_scan_without_its_start_says_that_the_period_is_a_guess(logs, capsys):
    assert from_logs(logs)["basis"]["days"] == pytest.approx(2, abs=0.05)
    assert "say how long it was with --period" in capsys.readouterr().err


def test_the_threshold_in_force_is_never_lowered(logs):
    assert from_logs(logs, "--session-threshold", "0.91", "--budget", "500")["session_threshold"] == 0.91


def test_a_lower_threshold_in_force_is_found(tmp_path, capsys):
    capture = write_pcap(tmp_path / "x.pcap", usual()[:100])
    assert cli("scan", capture, "--out", tmp_path / "logs", "--engine", "builtin", "--session-threshold", "0") == 0
    assert from_logs(tmp_path / "logs", "--budget", "5000", "--period", "1d")["session_threshold"] == 0.01
    assert "is taken for the session threshold in force" in capsys.readouterr().err


def without(name):
    return lambda logs: (logs / f"{name}.log").unlink()


def edited(name, old, new):
    return lambda logs: (logs / f"{name}.log").write_text((logs / f"{name}.log").read_text().replace(old, new))


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (edited("notice", "model=", "model=other-"), "were scored by the model 'other-"),
        (without("zeekml"), "zeekml.log, which has the scores"),
        (without("zeekml_incident"), "no zeekml_incident.log"),
        (edited("zeekml", "\t0.920000\t", "\tnan\t"), "'nan' is no score"),
        (edited("zeekml", "\t-\n", "\t- \n"), "zeekml.log: a row lacks a field or has a wrong one"),
        (edited("zeekml_incident", "\tmedium\t", "\tgrave\t"), "lacks a known severity"),
        (lambda logs: [file.rename(logs / "conn.log") for file in list(logs.iterdir())], "hold no scores"),
    ],
)
def test_logs_that_cannot_be_used_are_refused(change, complaint, logs, capsys):
    change(logs)
    assert cli("calibrate", logs, "--out", logs.parent / "site.json") == 1
    assert complaint in capsys.readouterr().err and not (logs.parent / "site.json").exists()


def test_captures_and_logs_do_not_mix(logs, capsys):
    assert cli("calibrate", logs, ROOT / "examples" / "office.pcap", "--out", logs.parent / "site.json") == 1
    assert "give either captures or logs" in capsys.readouterr().err


def test_a_high_incident_that_its_scores_do_not_explain_holds_the_threshold(scanned):
    """A site's memory can make more of a score than the score itself shows."""
    in_force, (first, second, *_) = Thresholds(0.9, 0.5), incidents(scanned)
    cases = [Case(first._replace(severity="high"), 1, in_force), Case(second, 50, in_force)]
    for case in cases:
        case.scores["session"].append(0.999 if case.is_high else 0.92)
    fit = Fit(Sample(in_force, cases, 2, 1000, []), 3)
    fit.raise_as_needed()
    assert (fit.thresholds, fit.held_by) == (in_force, cases[:1])


def test_logs_do_not_trust_scores_that_the_sites_memory_could_clear(calibrated, source):
    """Twenty doubtful servers would still add up to a high incident at the threshold that the budget asks for."""
    packets = hourly(servers=1) + calls(99, INFECTED, 20, tiny.DOUBTFUL)
    stored, _, warned = calibrated(source, packets, in_force=("--session-threshold", "0.6"))
    assert (stored["session_threshold"] == 0.6) == ("the budget is not met" in warned) == (source == "logs")


@pytest.mark.zeek
@pytest.mark.parametrize("as_json", ["F", "T"])
def test_zeeks_rotated_logs_give_what_the_capture_does(as_json, calibrated, tmp_path, capsys):
    expected, said, _ = calibrated("capture", hourly() + calls(99, INFECTED, 3, tiny.CLEAR) + sweeps(2))
    (tmp_path / "site.json").unlink()
    options = f"LogAscii::use_json={as_json}", "LogAscii::gzip_level=1", "Log::default_rotation_interval=6hr"
    assert zeek(tmp_path / "logs", "-Cr", tmp_path / "x.pcap", "zeekml", *options).returncode == 0
    assert list((tmp_path / "logs").glob("zeekml_incident.2026-*.log.gz"))
    stored = from_logs(tmp_path / "logs", "--budget", "3/day")
    assert stored["session_threshold"] == expected["session_threshold"]
    assert stored["basis"]["days"] == pytest.approx(expected["basis"]["days"], abs=0.01)
    assert listed_under("would silence", capsys.readouterr().out) == listed_under("would silence", said)


@pytest.mark.zeek
def test_a_live_sensors_logs_count_what_its_budget_held_back(tmp_path, capsys):
    require_sniffing()
    with Lab(tmp_path / "logs") as lab:
        lab.folder.mkdir()
        sensor = lab.zeek("redef ZeekML::wait = 300msecs; redef ZeekML::budget = 1;")
        for host in range(2, 5):
            lab.talk(1, f"127.0.0.{host}", get())
        lab.settled()
        stop(sensor)
    assert len(notes(lab.folder)) == 1
    basis = from_logs(lab.folder)["basis"]
    assert (basis["connections"], basis["notices_before"]) == (3, 3) and 0 < basis["days"] < 0.01
    assert listed_under("would silence", capsys.readouterr().out) == {row.incident for row in incidents(lab.folder)}
