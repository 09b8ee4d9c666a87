"""Zeek sniffing loopback, while workers come, go and misbehave."""

import os
import shutil
import signal
import ssl

import orjson
import pytest
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from tests import tiny
from tests.attempts import SERVICE_MANAGER, rpc_bind
from tests.conftest import ROOT
from tests.live import Lab, kill_first_worker, require_sniffing, stop
from tests.support import cli, incidents, notes, rows, wait_for
from tests.test_decoders import HEADER
from zeekml import bundled
from zeekml.sensors.zeek import credentials, wire
from zeekml.sensors.zeek.link import Endpoint

pytestmark = pytest.mark.zeek
QUICK = "redef ZeekML::wait = 300msecs; redef ZeekML::log_all = T;"
EVERY_INPUT = ROOT / "tests/released/0.1.0/models"
DOWN = ("Worker_Down", None, None)


@pytest.fixture
def lab(tmp_path):
    require_sniffing()
    with Lab(tmp_path) as lab:
        yield lab


def whole(lab, zeek):
    """Ends Zeek, and checks that each connection has one row in conn.log and one in zeekml.log."""
    assert lab.settled()["scored"] == lab.sent
    assert stop(zeek) == 0
    uids = sorted(row["uid"] for row in rows(lab.folder, "conn"))
    assert len(uids) == lab.sent and uids == sorted(row["uid"] for row in rows(lab.folder, "zeekml"))


def test_live_verdicts_equal_those_from_a_capture(lab, tmp_path):
    zeek = lab.zeek(f'redef ZeekML::log_all = T; redef ZeekML::models = "{EVERY_INPUT}";', "-w", tmp_path / "copy.pcap")
    lab.talk(300)
    lab.settled()
    assert lab.metric("connections_total", '"scored"') == 300 and lab.metric("latency_seconds_count") > 0
    whole(lab, zeek)
    cli(
        "scan",
        tmp_path / "copy.pcap",
        "--out",
        tmp_path / "replay",
        "--all",
        "--engine",
        "builtin",
        "--models",
        EVERY_INPUT,
    )
    live, replayed = (
        {row["id.orig_p"]: float(row["score"]) for row in rows(f, "zeekml")} for f in (tmp_path, tmp_path / "replay")
    )
    assert live == replayed


def test_a_live_zeek_makes_the_incidents_that_a_replay_does(lab, tmp_path):
    zeek = lab.zeek("", "-w", tmp_path / "copy.pcap")
    lab.talk(3, "127.0.0.2", tiny.CLEAR)
    lab.talk(9, "127.0.0.2")
    lab.talk(2, "127.0.0.3", tiny.DOUBTFUL)
    # The server's echo of this reads as a refusal.
    lab.talk(10, "127.0.0.4", b"530 Login incorrect")
    lab.talk(1, "127.0.0.5", rpc_bind(SERVICE_MANAGER))
    wait_for(lambda: len(incidents(tmp_path)) == 4)
    stop(zeek)
    live = [row._replace(uids=[]) for row in incidents(tmp_path)]
    cli("scan", tmp_path / "copy.pcap", "--out", tmp_path / "replay", "--engine", "builtin")
    assert live == [row._replace(uids=[]) for row in incidents(tmp_path / "replay")]
    assert [(row.severity, row.connections) for row in live] == [
        ("medium", 12),
        ("low", 2),
        ("medium", 10),
        ("medium", 1),
    ]
    assert [row.detectors for row in live[2:]] == [["guessing"], ["lateral"]]


def test_a_killed_worker_is_restarted_and_nothing_is_lost_or_doubled(lab):
    zeek = lab.zeek(QUICK)
    lab.talk(20, payload=tiny.CLEAR)
    wait_for(lambda: notes(lab.folder))
    kill_first_worker(zeek)
    lab.talk(20, payload=tiny.CLEAR)
    lab.talk(5, "127.0.0.2", tiny.CLEAR)
    wait_for(lambda: len(notes(lab.folder)) >= 3)
    whole(lab, zeek)
    assert [note[:2] for note in notes(lab.folder)] == [
        ("Malicious_Connection", "127.0.0.1"),
        ("Malicious_Connection", "127.0.0.2"),
        DOWN[:2],
    ]
    assert [(row.state, row.connections) for row in incidents(lab.folder)] == [("closed", 40), ("closed", 5)]


def test_a_worker_that_is_absent_at_start_and_then_stopped(lab):
    zeek = lab.zeek(QUICK + lab.as_service())
    lab.talk(30)
    wait_for(lambda: notes(lab.folder) == [DOWN])
    assert lab.stats()["waiting"] == 30
    worker = lab.worker()
    lab.settled()
    worker.send_signal(signal.SIGSTOP)
    lab.talk(30)
    wait_for(lambda: notes(lab.folder) == [DOWN, DOWN])
    worker.send_signal(signal.SIGCONT)
    whole(lab, zeek)


def test_a_service_worker_outlasts_zeek_and_scores_what_waits_at_shutdown(lab):
    lab.worker()
    first = lab.zeek(lab.as_service())
    wait_for(lambda: lab.metric("zeekml_workers") == 1)
    lab.talk(5)
    wait_for(lambda: lab.stats()["waiting"] == 5)
    stop(first)
    assert lab.stats()["scored"] == 5 and "still waiting" not in lab.said()
    second, lab.sent = lab.zeek(QUICK + lab.as_service()), 0
    lab.talk(7, "127.0.0.3")
    whole(lab, second)


def test_what_no_worker_scores_by_shutdown_is_counted(lab):
    zeek = lab.zeek(lab.as_service())
    lab.talk(5)
    wait_for(lambda: lab.stats()["exported"] == 5)
    stop(zeek)
    assert lab.stats()["waiting"] == 5 and "5 connections were still waiting" in lab.said()


def test_a_flood_is_shed_before_a_quiet_host(lab):
    lab.zeek(QUICK + lab.as_service() + "redef ZeekML::max_backlog = 1000;")
    lab.talk(1500, "127.0.0.2")
    wait_for(lambda: lab.stats()["exported"] == 1500)
    assert 500 < lab.stats()["waiting"] < 1000
    lab.talk(10, "127.0.0.3")
    lab.worker()
    assert lab.settled()["shed"] > 500 and ("Overloaded", None, None) in notes(lab.folder)
    wait_for(lambda: sum(row["id.orig_h"] == "127.0.0.3" for row in rows(lab.folder, "zeekml")) == 10)


def test_strangers_are_refused_and_malformed_messages_stop_neither_side(lab, tmp_path):
    zeek = lab.zeek(QUICK + lab.as_service() + "global junk: event(x: string) &is_used;")
    lab.worker()
    wait_for(lambda: lab.metric("zeekml_workers") == 1)

    hub = Endpoint("127.0.0.1", lab.hub_port)
    credentials.ensure(tmp_path / "other")
    for stranger in (ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), credentials.client_context(tmp_path / "other")):
        stranger.check_hostname, stranger.verify_mode = False, ssl.CERT_NONE
        with pytest.raises((OSError, EOFError, WebSocketException)):
            connect(f"wss://{hub}/v1/messages/json", ssl=stranger, proxy=None).close()

    name = lab.said().partition("attached to")[2].split()[2]
    with connect(
        f"wss://{hub}/v1/messages/json", ssl=credentials.client_context(lab.credentials), proxy=None
    ) as client:
        client.send(orjson.dumps([]), text=True)
        client.recv()
        for junk in (
            b"{",
            b"[1]",
            wire.encode(wire.HUB_TOPIC, "status", "too few arguments"),
            wire.encode(wire.worker_topic(name), "welcome"),
        ):
            client.send(junk, text=True)
        header = orjson.dumps(HEADER | {"worker": name}).decode()
        for text in ("no header", header):
            signature = credentials.Signer(lab.credentials).sign("batch", text)
            client.send(wire.encode(wire.worker_topic(name), "batch", text, signature, "junk", "junk"), text=True)
        wait_for(lambda: "went unscored | Traceback" in lab.said())
    lab.talk(5)
    whole(lab, zeek)


def test_files_and_thresholds_change_without_a_restart(lab, tmp_path):
    allow, models, config = tmp_path / "allow", tmp_path / "models", tmp_path / "config"
    allow.write_text("")
    config.write_text("")
    models.mkdir()
    shutil.copy(tiny.MODELS / "session.onnx", models)
    zeek = lab.zeek(f"""{QUICK} redef ZeekML::allow_list = "{allow}"; redef ZeekML::models = "{models}";
        redef Config::config_files += {{ "{config}" }};""")

    def next_row():
        lab.talk(1)
        return wait_for(lambda: rows(tmp_path, "zeekml")[lab.sent - 1 :])[0]

    first = next_row()
    config.write_text("ZeekML::session_threshold 0.0\n")
    os.utime(config, (0, 0))
    wait_for(lambda: rows(tmp_path, "config"))
    assert (first["flagged"], next_row()["flagged"]) == ("F", "T")

    allow.write_text(f"{lab.port}/tcp\nno good!\n")
    wait_for(lambda: "allow, line 2" in lab.said())
    assert next_row()["label"] == "allowed"
    wait_for(lambda: lab.metric("allow_list_hits", "line 1") == 1)

    (models / "session.onnx").write_text("not a model")
    wait_for(lambda: "keeping what was loaded before" in lab.said())
    assert "score" in next_row()
    shutil.copy(bundled.MODELS / "paper" / "session.onnx", models)
    wait_for(lambda: "now scoring with ca-mobilenetv3" in lab.said())
    assert "score" in next_row()
    whole(lab, zeek)
