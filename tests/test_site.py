"""What the site's memory excuses, and what it never does."""

import re
import shutil
from collections import defaultdict
from random import Random

import pytest

from tests import small_site as site
from tests import tiny
from tests.attempts import SERVICE_MANAGER, probe, rpc, ssh
from tests.small_site import BARELY_ENOUGH, MANAGER, NEW_EVIL, ODD_APP, ODD_APP_USERS, POPULAR, STAFF, at, request
from tests.support import cli, get, incidents, rows, settings, visit, zeek
from training.traffic.outbound import uploads
from training.traffic.packets import write_pcap
from zeekml.replay.engines import replay
from zeekml.sensors.capture.files import Capture

BEHIND_POPULAR, NEWCOMER, RARE_CALLER = "10.1.2.1", "10.1.2.2", "10.1.2.3"
NEW_CALLED = "push.gentleharborlamp.com", "45.7.7.7"


def spreading(day):
    """Five more hosts each day, and those from before go on."""
    infected = enumerate(STAFF[: 5 * (day - 2)])
    return [packet for n, host in infected for packet in request(at(day, 14) + n, host, NEW_EVIL, agent="worm")]


def last_day():
    packets = spreading(6) + site.polls(at(6, 1), are_up=False)
    packets += request(at(6, 16), BEHIND_POPULAR, POPULAR, agent="browser/2.0")
    packets += request(at(6, 16), NEWCOMER, ODD_APP, agent="app/1.1")
    return packets + site.check_ins(at(6, 17), RARE_CALLER, ("api.silverbirchmantle.com", "45.5.5.5"))


def by_host(notices):
    found = defaultdict(list)
    for host, message in notices:
        found[host].append(message)
    return dict(found)


def notices(capture, memory, threshold=BARELY_ENOUGH):
    given = settings(site=memory)
    given.overrides = {"session": threshold}
    return by_host((row.src, row.msg) for row in replay(Capture(capture), "builtin", given).notices)


def notices_of_zeek(folder, capture, *options):
    said = zeek(folder, "-Cr", capture, "zeekml", f"ZeekML::session_threshold={BARELY_ENOUGH}", *options)
    assert said.returncode == 0, said.stderr
    return by_host((row["src"], row["msg"]) for row in rows(folder, "notice"))


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    folder = tmp_path_factory.mktemp("week")
    before = site.days(folder, range(6), [packet for day in range(3, 6) for packet in spreading(day)])
    return before, site.days(folder, [6], last_day())


@pytest.fixture(scope="module", params=["builtin", pytest.param("zeek", marks=pytest.mark.zeek)])
def told(request, week, tmp_path_factory):
    """The notices of the last day, after a restart. Zeek has one worker at first, and then three."""
    folder, (before, after) = tmp_path_factory.mktemp("site"), week
    if request.param == "builtin":
        notices(before, folder / "site.sqlite")
        return notices(after, folder / "site.sqlite")
    notices_of_zeek(folder / "before", before, f"ZeekML::site={folder}/site.sqlite")
    return notices_of_zeek(folder / "after", after, f"ZeekML::site={folder}/site.sqlite", "ZeekML::workers=3")


@pytest.fixture(scope="module")
def learnt_once(week, tmp_path_factory):
    memory = tmp_path_factory.mktemp("learnt") / "site.sqlite"
    assert cli("site", "learn", week[0], "--site", memory) == 0
    return memory


@pytest.fixture
def learnt(learnt_once, tmp_path):
    return shutil.copy(learnt_once, tmp_path / "site.sqlite")


def test_what_is_usual_raises_notices_without_the_memory_and_none_with_it(week, told):
    usual = {MANAGER, site.MONITOR, NEWCOMER, *ODD_APP_USERS}
    assert usual <= notices(week[1], None).keys()
    assert not usual & told.keys()


def test_hosts_that_were_infected_before_learning_began_are_still_reported(told):
    assert site.OLD_EVIL[0] in told[site.INFECTED_BEFORE][0]
    assert "check-ins" in told[site.CALLING_BEFORE][0]


def test_malware_that_spreads_to_twenty_hosts_is_reported_on_each(told):
    assert all(NEW_EVIL[0] in told[host][0] for host in STAFF)
    # Another worker's latest hosts may not have been saved yet.
    assert re.search(r"new at this site, first seen 3 days before, and (1[6-9]|20) hosts use it", told[STAFF[-1]][0])


def test_a_much_used_server_does_not_excuse_a_session_that_is_unlike_the_others(told):
    assert BEHIND_POPULAR in told


def test_a_notice_says_what_is_new(told):
    assert "the server is new at this site" in told[RARE_CALLER][0]
    assert "new" not in told[site.CALLING_BEFORE][0]


def test_strong_evidence_is_never_cleared(learnt, week):
    assert set(ODD_APP_USERS) <= notices(week[1], learnt, threshold=0.9).keys()


def test_what_was_spreading_in_the_first_days_is_not_usual(tmp_path):
    early = [packet for day in (0, 1, 2) for host in STAFF[:5] for packet in request(at(day, 14), host, NEW_EVIL)]
    late = [packet for host in STAFF for packet in request(at(4, 14), host, NEW_EVIL)]
    told = notices(site.days(tmp_path, range(5), early + late), tmp_path / "site.sqlite")
    assert set(STAFF[-5:]) <= told.keys()


@pytest.mark.parametrize("days, is_told", [(2, True), (6, False)])
def test_an_outbreak_that_was_ended_does_not_excuse_the_next(days, is_told, learnt, tmp_path):
    server = "gate.hollowpinestudio.com", "45.6.6.6"
    early = [p for day in range(6, 6 + days) for host in STAFF[:5] for p in request(at(day, 14), host, server)]
    later = request(at(22, 14), STAFF[9], server)
    assert (STAFF[9] in notices(write_pcap(tmp_path / "x.pcap", early + later), learnt)) == is_told


def test_one_host_with_a_new_address_each_day_is_not_widespread(tmp_path):
    packets = [packet for day in range(24) for packet in request(at(day, 9), f"10.1.5.{day + 1}", NEW_EVIL)]
    packets += [packet for day in range(24) for packet in request(at(day, 8), STAFF[0], POPULAR, b"ok")]
    assert "10.1.5.24" in notices(write_pcap(tmp_path / "x.pcap", packets), tmp_path / "site.sqlite")


def test_a_new_client_with_a_new_server_counts_for_more(learnt, tmp_path):
    server = "img.hollowpinestudio.com", "45.6.6.6"
    packets = request(at(6, 9), STAFF[0], server, agent="browser/1.0")
    capture = write_pcap(tmp_path / "x.pcap", packets + request(at(6, 10), STAFF[1], server, agent="unheard-of"))
    # At this threshold the strength is 2.4.
    assert not notices(capture, None, 0.996)
    assert notices(capture, learnt, 0.996).keys() == {STAFF[1]}


@pytest.mark.parametrize("agent, is_told", [("app/1.0", False), ("implant", True)])
def test_a_usual_server_excuses_check_ins_only_of_its_usual_client(agent, is_told, learnt, tmp_path):
    packets = [packet for n in range(12) for packet in request(at(6, 9) + 240 * n, STAFF[0], ODD_APP, b"ok", agent)]
    capture = write_pcap(tmp_path / "x.pcap", packets)
    assert notices(capture, None) and bool(notices(capture, learnt)) == is_told


def test_check_ins_that_spread_are_told_as_they_grow(learnt, tmp_path):
    packets = [packet for n, host in enumerate(STAFF) for packet in site.check_ins(at(6, n), host, NEW_CALLED)]
    assert notices(write_pcap(tmp_path / "x.pcap", packets), learnt).keys() >= {*STAFF[:3], STAFF[9], STAFF[19]}


@pytest.mark.parametrize(
    "packets",
    [
        site.sessions(at(6, 2), MANAGER, [f"10.1.7.{n}" for n in range(1, 13)]),
        site.sessions(at(6, 2), STAFF[0], STAFF[1:13]),
        [packet for n in range(20) for packet in ssh(at(6, 2) + n, "10.1.7.1", MANAGER)],
    ],
    ids=["other hosts", "another source", "guessing"],
)
def test_a_role_excuses_only_the_usual_work(packets, learnt, tmp_path):
    assert len(notices(write_pcap(tmp_path / "x.pcap", packets), learnt)) == 1


def test_doubts_about_a_proxy_do_not_add_up(tmp_path):
    proxy = "10.1.9.8"
    through = get(b"ok", "www.google.com", target="http://www.google.com")
    packets = [p for day in range(4) for n in range(4) for p in visit(at(day, n), STAFF[n], proxy, through, 3128)]
    for n in range(4):
        packets += visit(at(3, 9) + n, proxy, f"45.8.8.{n + 1}", get(tiny.DOUBTFUL))
    packets += request(at(3, 12), proxy, NEW_EVIL)
    capture = write_pcap(tmp_path / "x.pcap", packets)
    assert len(notices(capture, None, 0.9)[proxy]) == 2
    (message,) = notices(capture, tmp_path / "site.sqlite", 0.9)[proxy]
    assert NEW_EVIL[0] in message and "the host is a proxy, so look for the client behind it" in message


def test_a_nightly_upload_is_usual_after_a_restart_but_not_one_to_another_server(tmp_path):
    def night(day, name, megabytes=52):
        packets = uploads.upload(Random(day), STAFF[0], name, "45.9.9.9", megabytes=megabytes)
        capture = write_pcap(tmp_path / "x.pcap", [(time + at(day, 1), packet) for time, packet in packets])
        return bool(notices(capture, tmp_path / "site.sqlite"))

    assert [night(day, ODD_APP[0]) for day in range(3)] == [True, True, False]
    assert night(3, NEW_EVIL[0])


@pytest.mark.zeek
def test_old_logs_make_the_first_day_quiet(week, tmp_path, capsys):
    zeek(tmp_path / "logs", "-Cr", week[0])
    assert cli("site", "learn", tmp_path / "logs", "--site", tmp_path / "site.sqlite") == 0
    assert f"{MANAGER}  management server, on 22/tcp" in capsys.readouterr().out
    told = notices(week[1], tmp_path / "site.sqlite")
    assert told.keys() == {*STAFF, site.INFECTED_BEFORE, site.CALLING_BEFORE, BEHIND_POPULAR, RARE_CALLER}


def test_old_traffic_counts_when_the_sensor_has_begun_without_it(tmp_path):
    notices(site.days(tmp_path, [3]), memory := tmp_path / "site.sqlite")
    assert cli("site", "learn", site.days(tmp_path, range(3)), "--site", memory) == 0
    assert not notices(write_pcap(tmp_path / "x.pcap", site.sessions(at(3, 20), MANAGER, STAFF[:12])), memory)


def test_scan_uses_the_memory_that_it_is_given_and_logs_what_was_excused(learnt, week, engine, tmp_path):
    assert cli("scan", week[1], "--out", tmp_path / "out", "--site", learnt, "--engine", engine) == 0
    (excused,) = [row for row in incidents(tmp_path / "out") if row.host == MANAGER]
    assert excused.severity == "low" and "its usual work as a management server" in excused.reason


def test_show_and_forget(learnt, capsys):
    def said(*arguments):
        assert cli("site", *arguments, "--site", learnt) == 0
        return " ".join(capsys.readouterr().out.split())

    everything = said("show")
    assert "6 days with traffic" in everything and "google.com 20 hosts" in everything
    assert f"{site.MONITOR} monitor, on 9100/tcp" in everything
    assert "velvetotterbridge.net 80/tcp on 6 days" in said("show", site.INFECTED_BEFORE)
    assert "it serves: 22/tcp 1 host" in said("show", STAFF[0])

    assert "is forgotten" in said("forget", MANAGER)
    assert "nothing is known" in said("show", MANAGER) and "management" not in said("show")
    assert not [file for file in learnt.parent.iterdir() if MANAGER.encode() in file.read_bytes()]


def test_a_server_is_forgotten_by_its_name(learnt, capsys):
    assert cli("site", "forget", ODD_APP[0].upper(), "--site", learnt) == 0
    assert capsys.readouterr().out == "quietmeadowledger.com is forgotten\n"
    assert b"quietmeadow" not in learnt.read_bytes() and b"google.com" in learnt.read_bytes()


@pytest.mark.parametrize(
    "arguments", [["show", "printer"], ["forget", "10.1.0.0/24"], ["forget", "*.com"], ["learn", "nowhere"]]
)
def test_bad_arguments_change_nothing(arguments, learnt, capsys):
    before = learnt.read_bytes()
    assert cli("site", *arguments, "--site", learnt) == 1
    assert arguments[1] in capsys.readouterr().err and learnt.read_bytes() == before


def test_an_old_password_is_excused_but_guessing_at_that_server_is_not(tmp_path):
    def failures(day, host, gap):
        return [packet for n in range(12) for packet in ssh(at(day, 5) + gap * n, "10.1.7.1", host)]

    before = [packet for day in range(3) for packet in failures(day, STAFF[0], 900)]
    notices(write_pcap(tmp_path / "before.pcap", before), tmp_path / "site.sqlite")
    after = failures(3, STAFF[0], 900) + failures(3, STAFF[1], 901) + failures(4, STAFF[0], 2)
    told = notices(write_pcap(tmp_path / "after.pcap", after), tmp_path / "site.sqlite")
    assert {host: len(messages) for host, messages in told.items()} == {STAFF[0]: 1, STAFF[1]: 1}
    assert "within 14 s" in told[STAFF[0]][0]


@pytest.mark.parametrize("first_day, expected", [(0, {0, 3}), (3, {3})], ids=["before learning began", "later"])
def test_check_ins_that_a_few_hosts_share_are_told_after_learning(first_day, expected, tmp_path):
    days = range(first_day, 5)
    shared = [p for day in days for n in range(4) for p in site.check_ins(at(day, 5) + 9 * n, STAFF[n], NEW_CALLED)]
    capture, given = site.days(tmp_path, range(5), shared), settings(site=tmp_path / "site.sqlite")
    told = [row for row in replay(Capture(capture), "builtin", given).notices if NEW_CALLED[0] in row.msg]
    assert {site.day_of(row) for row in told} == expected


def test_a_server_that_answers_at_last_is_not_new(tmp_path):
    attempts = [p for n in range(4 * 24) for p in probe(at(0, n) + 60, NEW_CALLED[1], 443, STAFF[0])]
    answer = visit(at(4, 0) + 30, STAFF[1], NEW_CALLED[1], b"ok")
    later = [p for n in range(3) for p in probe(at(4, n) + 60, NEW_CALLED[1], 443, STAFF[0])]
    capture, given = site.days(tmp_path, range(5), attempts + answer + later), settings(site=tmp_path / "site.sqlite")
    reasons = [row.reason for row in replay(Capture(capture), "builtin", given).incidents if row.host == STAFF[0]]
    assert "unanswered attempts" in reasons[-1] and not any("new at this site" in reason for reason in reasons)


def test_a_help_desk_may_visit_new_hosts_at_its_usual_pace(tmp_path):
    def visits(day, gap):
        return [
            p for n in range(9) for p in site.sessions(at(day, 9) + gap * n, STAFF[0], [f"10.1.{20 + day}.{n + 1}"])
        ]

    notices(write_pcap(tmp_path / "a.pcap", visits(0, 1500) + visits(1, 1500)), tmp_path / "site.sqlite")
    told = [
        notices(write_pcap(tmp_path / "b.pcap", visits(*how)), tmp_path / "site.sqlite") for how in ((3, 1500), (5, 3))
    ]
    assert list(map(len, told)) == [0, 1]


def test_remote_control_that_many_hosts_have_long_had_is_excused_for_that_server_alone(tmp_path):
    def control(day, host, server="10.1.7.1"):
        return rpc(at(day, 5) + 9 * STAFF.index(host), server, SERVICE_MANAGER, source=host)

    memory, usual = tmp_path / "site.sqlite", [p for day in range(3) for host in STAFF[:6] for p in control(day, host)]
    assert len(notices(write_pcap(tmp_path / "a.pcap", usual), memory)) == 6
    later = control(4, STAFF[0]) + control(4, STAFF[1], "10.1.7.2")
    assert notices(write_pcap(tmp_path / "b.pcap", later), memory).keys() == {STAFF[1]}
    assert cli("site", "show", "--site", memory) == cli("site", "show", "10.1.7.1", "--site", memory) == 0
