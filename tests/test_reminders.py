"""With the site's memory, what goes on unchanged is seldom told again, and anything new is told at once."""

import sqlite3
from contextlib import closing

import pytest

from tests import small_site as site
from tests import tiny
from tests.attempts import DIRECTORY, SERVICE_MANAGER, each, probe, rpc
from tests.live import Lab, require_sniffing, stop
from tests.small_site import BARELY_ENOUGH, NEW_EVIL, OLD_EVIL, POPULAR, STAFF, at, day_of, request
from tests.support import cli, rows, settings, syn_flood
from training.traffic.packets import write_pcap
from zeekml.incidents.budget import UNLIMITED
from zeekml.output.rows import CLOSED, Verdicts, sub_keys
from zeekml.pipeline import Pipeline
from zeekml.sensors.builtin import tracker
from zeekml.sensors.capture.files import Capture
from zeekml.site import memory, told

HOST = STAFF[0]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "site.sqlite"


@pytest.fixture
def run(path):
    """Each call is a new sensor with the same file."""

    def verdicts(packets, threshold=BARELY_ENOUGH, is_live=True, budget=UNLIMITED):
        given, found = settings(site=path), Verdicts()
        given.overrides, given.site.is_live = {"session": threshold}, is_live
        pipeline = Pipeline(given)
        pipeline.incidents.budget.limit = budget
        for batch in tracker.batches(Capture(write_pcap(path.with_name("x.pcap"), packets))):
            new = pipeline.process(batch)
            found.notices += new.notices
            found.incidents += new.incidents
        given.site.store.close()
        return found

    return verdicts


def daily(days, host=HOST, server=OLD_EVIL, hour=9):
    return [packet for day in days for packet in request(at(day, hour), host, server)]


def days_of(verdicts):
    return list(map(day_of, verdicts.notices))


@pytest.mark.parametrize("first, expected", [(0, [0, 3, 10, 17]), (4, [4, 11])], ids=["from the start", "later"])
def test_it_is_told_again_when_learning_ends_and_then_weekly(first, expected, run):
    others = [packet for day in range(4) for packet in request(at(day, 1), STAFF[1], POPULAR, b"ok")]
    found = run(others + daily(range(first, 18)), is_live=False)
    assert days_of(found) == expected
    assert "last told" not in found.notices[0].msg and "this was last told 7 days before" in found.notices[-1].msg
    assert [row.severity for row in found.incidents if row.state == CLOSED] == ["medium"] * (18 - first)


def test_what_is_high_is_told_daily(run):
    servers = [(f"gate.number{n}.net", f"45.2.2.{n}") for n in (1, 2, 3)]
    packets = [packet for server in servers for hour in (9, 15) for packet in daily(range(3), HOST, server, hour)]
    assert days_of(run(packets, 0.9)) == [0, 1, 2]


def sweep(day, prefix):
    return each(12, 30, lambda time, n: probe(time, f"{prefix}.{n + 1}", 445, HOST), at(day, 9))


def control(day, *how):
    return rpc(at(day, 9), "10.1.7.1", *how, source=HOST)


@pytest.mark.parametrize(
    "first, second, is_told",
    [
        (daily([0]), daily([1]), False),
        (daily([0]), daily([1], server=NEW_EVIL), True),
        (daily([0]), daily([1], host=STAFF[1]), True),
        (daily([0]), daily([1]) + site.check_ins(at(1, 12), HOST, OLD_EVIL), True),
        (sweep(0, "10.1.7"), sweep(1, "10.1.7"), False),
        (sweep(0, "10.1.7"), sweep(1, "10.1.8"), True),
        (control(0, SERVICE_MANAGER), control(1, SERVICE_MANAGER), False),
        (control(0, SERVICE_MANAGER), control(1, DIRECTORY, 3), True),
        (*(syn_flood(at(day, 9), "10.1.7.1", 100, HOST) for day in (0, 1)), True),
    ],
    ids=["same", "server", "host", "kind", "same sweep", "subnet", "same means", "means", "a flood"],
)
def test_after_a_restart_only_news_is_told(first, second, is_told, run):
    assert run(first).notices
    assert bool(run(second).notices) == is_told


def test_stronger_evidence_is_news(run):
    assert [len(run(daily([day]), limit).notices) for day, limit in enumerate((0.99, 0.975, 0.9))] == [1, 0, 1]


def test_a_notice_leads_with_what_is_new(run):
    run(daily([0]))
    (notice,) = run(daily([1]) + request(at(1, 9) + 1, HOST, NEW_EVIL)).notices
    assert sub_keys(notice.sub)["server"] == NEW_EVIL[0]


@pytest.mark.parametrize("threshold, reminders", [(BARELY_ENOUGH, 1), (0.9, 2)], ids=["weak", "strong"])
def test_hosts_with_the_same_weak_finding_share_a_reminder(threshold, reminders, run):
    notices = run(daily(range(5)) + daily(range(5), STAFF[1], hour=10), threshold).notices
    assert list(map(day_of, notices)) == [0, 0, *[3] * reminders]
    assert notices[2].src == HOST and notices[2].msg.endswith(f"the same was told of {STAFF[1]}")


def test_what_the_budget_held_back_has_not_been_told(run):
    assert not run(daily([0]), budget=0).notices
    assert run(daily([1])).notices


def test_a_replay_and_a_live_sensor_do_not_silence_each_other(run):
    counts = [len(run(daily([0], hour=hour), is_live=hour in (3, 5)).notices) for hour in range(1, 6)]
    assert counts == [1, 1, 1, 1, 0]


@pytest.mark.parametrize("name", [HOST, OLD_EVIL[0]])
def test_what_is_forgotten_is_told_anew(name, run, path):
    run(daily([0]))
    assert cli("site", "forget", name, "--site", path) == 0
    assert run(daily([1])).notices


def test_the_oldest_go_beyond_the_limit(run, monkeypatch):
    monkeypatch.setattr(told, "MAX_ROWS", 1)
    monkeypatch.setattr(told, "TIDY_EVERY", 1)
    run(daily([0]) + daily([0], STAFF[1], hour=10))
    assert [notice.src for notice in run(daily([1], STAFF[1]) + daily([1], hour=10)).notices] == [HOST]


def test_a_locked_file_is_waited_for_once_and_not_for_each_notice(path, monkeypatch):
    monkeypatch.setattr(memory, "WORKERS_PATIENCE", 0.01)
    own, statements = memory.Memory(path, must_work=False), []
    own.store._connection.set_trace_callback(statements.append)
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        for _ in range(3):
            told.ToldFindings(own).add([], 0)
    assert statements.count("BEGIN IMMEDIATE") == 1


@pytest.mark.zeek
def test_a_live_sensor_does_not_repeat_itself_after_a_restart(tmp_path):
    def told_of(*hosts):
        lab.sent, sensor = 0, lab.zeek("redef ZeekML::wait = 300msecs;")
        for host in hosts:
            lab.talk(1, host, tiny.CLEAR)
        lab.settled()
        assert stop(sensor) == 0
        return [row["src"] for row in rows(tmp_path, "notice")]

    require_sniffing()
    with Lab(tmp_path) as lab:
        assert told_of("127.0.1.1") == ["127.0.1.1"]
        (tmp_path / "notice.log").unlink()
        assert told_of("127.0.1.2", "127.0.1.1") == ["127.0.1.2"]
