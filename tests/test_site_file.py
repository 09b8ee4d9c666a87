"""The file of the site's memory: who may read it, what it survives, and what it forgets."""

import os
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import small_site as site
from tests.live import Lab, kill_first_worker, require_sniffing, stop
from tests.small_site import POPULAR, STAFF, at, request
from tests.support import cli, notes, port_scan, rows, settings, syn_flood, wait_for, zeek
from training.traffic.packets import write_pcap
from zeekml.errors import SiteError
from zeekml.folders import SitePlace
from zeekml.replay.engines import replay
from zeekml.sensors.capture.files import Capture
from zeekml.site import memory as limits
from zeekml.site.memory import Memory

RELEASED = Path(__file__).parent / "released"


def teach(path, packets, memory=None):
    given = settings()
    given.site = memory or Memory(path)
    outcome = replay(Capture(write_pcap(path.parent / "x.pcap", packets)), "builtin", given)
    if not memory:
        given.site.store.close()
    return outcome


def read(path, query):
    with closing(sqlite3.connect(path)) as file:
        return file.execute(query).fetchall()


def servers(path):
    return {server for (server,) in read(path, "SELECT server FROM uses WHERE server != '' AND port != ''")}


def browsing(day, name, host=STAFF[0]):
    return request(at(day, 9), host, (name, "45.1.1.1"), b"ok")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "site.sqlite"


def test_it_is_for_its_owner_alone_even_after_a_careless_copy(path):
    teach(path, browsing(0, "a.example.com"))
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.chmod(0o644)
    teach(path, browsing(1, "a.example.com"), memory := Memory(path))
    assert [stat.S_IMODE(file.stat().st_mode) for file in path.parent.glob("site.sqlite*")] == [0o600] * 3
    memory.store.close()


@given(st.permutations([0, 0, 1, 3, 3, 63]))
def test_neither_the_order_of_the_days_nor_repeats_change_a_use(tmp_path_factory, order):
    path = tmp_path_factory.mktemp("order") / "site.sqlite"
    memory = Memory(path)
    for day in order:
        memory._turn_to(day + 1)
        memory._note(limits.Use("example.com", "80/tcp", "", 0, "10.0.0.1", False), (day + 1) * limits.DAY)
        memory.save()
    ((first, last, days),) = read(path, "SELECT first_seen, last_day, days FROM uses WHERE server != ''")
    assert (first, last, days) == (limits.DAY, 64, 4)


def test_asking_for_a_host_s_roles_does_not_go_through_the_other_hosts(path):
    memory, steps = Memory(path), []
    for n in range(3000):
        memory.learn_use(limits.Use("example.com", "80/tcp", "http:1", 0, f"10.0.{n // 250}.{n % 250}", False), 0)
    memory.save()
    memory.store._connection.set_progress_handler(lambda: steps.append(1), 1)
    assert memory.roles("10.0.0.1", 0) == [] and len(steps) < 1000


def test_scans_and_floods_teach_no_use_of_a_port(path):
    teach(path, port_scan(0, "10.0.0.66", "10.0.0.5") + syn_flood(9, "10.0.0.80"))
    assert not servers(path)


DAMAGE = {
    "another file": lambda data: b"not SQLite" * 99,
    "cut short": lambda data: data[:6000],
    "one bad page": lambda data: data[:4096] + b"\xff" * 4096 + data[8192:],
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_file_is_set_aside_whole(damage, path, caplog):
    teach(path, browsing(0, "example.com"))
    path.write_bytes(damaged := damage(path.read_bytes()))
    assert cli("site", "show", "--site", path) == 1 and path.read_bytes() == damaged
    teach(path, browsing(1, "example.org"))
    (kept,) = path.parent.glob("site.sqlite.damaged-*/site.sqlite")
    assert kept.read_bytes() == damaged and str(kept.parent) in caplog.text
    assert servers(path) == {"example.org"}


@pytest.mark.parametrize("change, cause", [("user_version = 3", "later zeekml"), ("application_id = 7", "another")])
def test_a_file_that_is_not_ours_to_read_is_left_alone(change, cause, path, caplog):
    teach(path, browsing(0, "example.com"))
    read(path, f"PRAGMA {change}")
    before = path.read_bytes()
    with pytest.raises(SiteError, match=cause):
        Memory(path)
    assert teach(path, request(0, STAFF[0], site.NEW_EVIL), Memory(path, must_work=False)).notices
    assert path.read_bytes() == before and caplog.text.count(cause) == 1


@pytest.mark.parametrize(("version", "told"), [(1, 0), (2, 1)])
def test_a_file_of_each_format_opens_and_keeps_what_it_has(version, told, path, capsys):
    with closing(sqlite3.connect(path)) as file:
        file.executescript((RELEASED / f"site-{version}.sql").read_text())
    assert cli("site", "show", "--site", path) == 0
    assert f"{site.MANAGER}  management server" in capsys.readouterr().out
    Memory(fresh := path.with_name("fresh.sqlite")).store.close()
    for query in ("PRAGMA user_version", "SELECT name, sql FROM sqlite_master ORDER BY name"):
        assert read(path, query) == read(fresh, query)
    counts = [read(path, f"SELECT count(*) FROM {table}")[0][0] for table in ("uses", "notices", "told")]
    assert counts == [11, 1, told]


def test_what_could_not_be_written_is_written_once_there_is_room(path, caplog):
    memory = Memory(path, must_work=False)
    memory.store.rows("PRAGMA max_page_count = 1")
    crawl = [packet for n in range(200) for packet in request(n, STAFF[1], (f"site{n}.com", "45.1.1.1"), b"ok")]
    assert teach(path, crawl + request(0, STAFF[0], site.NEW_EVIL), memory).notices
    assert "disk is full" in caplog.text and not servers(path)
    memory.store.rows("PRAGMA max_page_count = 1000")
    memory.save()
    assert "kept up again" in caplog.text and len(servers(path)) == 201


def test_it_forgets_by_days_with_traffic_and_not_by_the_clock(path):
    once, twice = browsing(0, "once.com"), browsing(0, "twice.com", STAFF[1]) + browsing(1, "twice.com", STAFF[1])
    teach(path, once + twice + browsing(400, "daily.com"))
    assert servers(path) == {"once.com", "twice.com", "daily.com"}
    teach(path, [packet for day in range(401, 440) for packet in browsing(day, "daily.com")])
    assert servers(path) == {"twice.com", "daily.com"}
    teach(path, [packet for day in range(440, 465) for packet in browsing(day, "daily.com")])
    assert servers(path) == {"daily.com"} and read(path, "SELECT count(*) FROM days") == [(61,)]


def test_it_stays_within_its_size_and_keeps_the_habits(path, monkeypatch):
    monkeypatch.setattr(limits, "ROOMY", 60_000)
    monkeypatch.setattr(limits, "FULL", 80_000)
    for day in range(8):
        crawl = [
            p for n in range(400) for p in request(at(day, 9) + n, STAFF[0], (f"d{day}x{n}.com", "45.1.1.1"), b"ok")
        ]
        teach(path, crawl + request(at(day, 8), STAFF[1], POPULAR, b"ok"))
    assert path.stat().st_size < 140_000 and "d7x1.com" in servers(path)
    assert read(path, "SELECT days FROM uses WHERE server = 'google.com'") == [(8,)]


def test_its_place(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    assert SitePlace(None).path(is_live=True) == tmp_path / "state/zeekml/site.sqlite"
    assert SitePlace(None).path(is_live=False) is SitePlace(Path("none")).path(is_live=True) is None
    assert SitePlace(tmp_path / "x").path(is_live=False) == tmp_path / "x"
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert SitePlace(None, tmp_path / "stores").path(is_live=True).parent == tmp_path / "stores"


@pytest.mark.zeek
def test_a_replay_learns_nothing_unless_told(tmp_path, office):
    zeek(tmp_path, "-Cr", office, "zeekml", env=os.environ | {"XDG_STATE_HOME": str(tmp_path / "state")})
    assert notes(tmp_path) and not list(tmp_path.rglob("*.sqlite"))


@pytest.mark.zeek
def test_a_live_sensor_learns_by_itself_through_damage_a_kill_and_a_restart(tmp_path):
    def hosts():
        return {host for (host,) in read(path, "SELECT host FROM uses")}

    require_sniffing()
    with Lab(tmp_path) as lab:
        path = lab.state / "zeekml" / "site.sqlite"
        path.parent.mkdir(parents=True)
        path.write_bytes(b"damaged" * 999)
        sensor = lab.zeek("redef ZeekML::wait = 300msecs;")
        # A signal has the memory saved at once.
        lab.talk(1, "127.0.0.2", b"l/ga")
        lab.settled()
        wait_for(lambda: any("is damaged" in row["message"] for row in rows(tmp_path, "reporter")))
        kill_first_worker(sensor)
        lab.talk(1, "127.0.0.3")
        lab.settled()
        assert stop(sensor) == 0
        wait_for(lambda: hosts() == {"127.0.0.2", "127.0.0.3"})

        lab.sent, sensor = 0, lab.zeek("redef ZeekML::wait = 300msecs; redef ZeekML::workers = 2;")
        lab.talk(1, "127.0.0.4")
        lab.settled()
        assert stop(sensor) == 0
        wait_for(lambda: len(hosts()) == 3)
        assert len(list(path.parent.glob("*.damaged-*"))) == 1


@pytest.mark.zeek
def test_zeek_goes_on_scoring_on_a_full_disk(tmp_path, office):
    (small := tmp_path / "small").mkdir()
    if os.system(f"mount -t tmpfs -o size=128k tmpfs '{small}' 2>/dev/null"):
        pytest.skip("needs the right to mount a tmpfs")
    try:
        teach(tmp_path / "site.sqlite", browsing(0, "example.com"))
        (small / "site.sqlite").write_bytes((tmp_path / "site.sqlite").read_bytes())
        with pytest.raises(OSError, match="No space"):
            (small / "filler").write_bytes(bytes(200_000))
        said = zeek(tmp_path / "run", "-Cr", office, "zeekml", f"ZeekML::site={small}/site.sqlite")
        assert said.returncode == 0 and "is not kept up" in said.stderr and len(notes(tmp_path / "run")) >= 2
        (small / "filler").unlink()
        assert servers(small / "site.sqlite") == {"example.com"}
    finally:
        os.system(f"umount -l '{small}'")


def test_a_user_who_is_in_no_list_of_users_gets_the_spare_place(tmp_path, monkeypatch):
    for name in ("HOME", "XDG_STATE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "getuid", lambda: 987_654)
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert SitePlace(None, tmp_path).path(is_live=True).parent == tmp_path
