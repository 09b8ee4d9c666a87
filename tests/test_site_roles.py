"""A role excuses a host's usual work, and nothing that merely uses the same ports."""

import pytest

from tests.attempts import DIRECTORY, MAPPER, SERVICE_MANAGER, rpc, smb, smb_create, smb_session, ssh
from tests.small_site import MANAGER, MONITOR, STAFF, at, polls, sessions
from tests.support import settings, sweep
from training.traffic.packets import write_pcap
from zeekml.replay.engines import replay
from zeekml.sensors.capture.files import Capture

FILES, STRANGE = "10.1.8.1", "10.1.7.1"
GET_CHANGES = 3


@pytest.fixture
def is_told(tmp_path):
    """Whether the packets of the fourth day raise a notice, after three days of ``usual``."""

    def notices(packets):
        capture = Capture(write_pcap(tmp_path / "x.pcap", packets))
        return replay(capture, "builtin", settings(site=tmp_path / "site.sqlite")).notices

    def after(usual, packets):
        notices([packet for day in range(3) for packet in usual(day)])
        return bool(notices(packets))

    return after


@pytest.mark.parametrize(
    "before, now, expected",
    [(None, "10.1.7", True), ("10.1.6", "10.1.7", False), ("45.1.6", "45.1.7", True), ("10.1.6", "45.1.7", True)],
    ids=["its first sweep", "its daily sweep", "a worm from the start", "outside for once"],
)
def test_a_monitor_may_sweep_the_site_if_it_always_has(before, now, expected, is_told):
    def usual(day):
        return polls(at(day, 3)) + (sweep(at(day, 5), MONITOR, before, 9100) if before else [])

    assert is_told(usual, sweep(at(3, 5), MONITOR, now, 9100)) == expected


@pytest.mark.parametrize("target, expected", [(FILES, False), (STRANGE, True)])
def test_on_a_port_that_it_seldom_uses_a_manager_may_reach_only_the_hosts_that_it_knows(target, expected, is_told):
    def usual(day):
        return sessions(at(day, 2), MANAGER, STAFF[:12]) + smb(at(day, 4), FILES, MANAGER)

    copy = smb_session(at(3, 9), target, "ADMIN$", smb_create("x.exe", writes=True), source=MANAGER)
    assert is_told(usual, copy) == expected


def by_rpc(time, target, interface=SERVICE_MANAGER, call=0):
    return rpc(time, target, MAPPER, source=MANAGER) + rpc(time + 1, target, interface, call, MANAGER)


def round_by_rpc(day):
    return [packet for n, host in enumerate(STAFF) for packet in by_rpc(at(day, 2) + 3 * n, host)]


def test_work_by_rpc_is_usual_on_whatever_port_the_mapper_names(is_told):
    assert not is_told(round_by_rpc, round_by_rpc(3))


def test_copying_the_passwords_is_no_manager_s_work(is_told):
    assert is_told(round_by_rpc, by_rpc(at(3, 9), STAFF[0], DIRECTORY, GET_CHANGES))


def one_by_one(day, targets, gap=900):
    return [p for n, target in enumerate(targets) for p in sessions(at(day, 9) + gap * n, MANAGER, [target])]


@pytest.mark.parametrize(
    "targets, gap, expected", [(STAFF[:9], 900, False), (STAFF[3:12], 900, True), (STAFF[:9], 3, True)]
)
def test_any_host_may_go_slowly_round_hosts_that_it_mostly_knows(targets, gap, expected, is_told):
    assert is_told(lambda day: one_by_one(day, STAFF[:5]), one_by_one(3, targets, gap)) == expected


@pytest.mark.parametrize("days, expected", [((1, 4), False), ((1,), True), ((3, 4), True)])
def test_a_help_desk_may_have_been_away_on_some_of_the_first_days_but_not_on_all(days, expected, is_told):
    def visits(day, count):
        return one_by_one(day, [f"10.1.{20 + day}.{n + 1}" for n in range(count)])

    earlier = [packet for day in days for packet in visits(day, 5)]
    assert is_told(lambda day: polls(at(day, 3)), earlier + visits(5, 9)) == expected


@pytest.mark.parametrize(
    "server, count, gap, expected",
    [(FILES, 12, 900, False), (STRANGE, 12, 900, True), (FILES, 24, 900, True), (FILES, 12, 60, True)],
    ids=["slips", "a strange server", "too many", "too fast"],
)
def test_a_few_failed_logins_in_a_day_pass_at_a_server_that_the_host_knows(server, count, gap, expected, is_told):
    failures = [packet for n in range(count) for packet in ssh(at(3, 9) + gap * n, server, MANAGER)]
    assert is_told(lambda day: one_by_one(day, [FILES]), failures) == expected


def test_a_shared_habit_is_the_same_with_or_without_smb_beside_it(is_told):
    def control(day, host):
        return rpc(at(day, 5) + 9 * STAFF.index(host), FILES, SERVICE_MANAGER, source=host)

    def usual(day):
        return [packet for host in STAFF[:6] for packet in control(day, host)]

    assert not is_told(usual, smb(at(3, 5) - 9, FILES, STAFF[0]) + control(3, STAFF[0]))


def test_a_slip_in_the_morning_excuses_no_burst_of_guesses(is_told):
    burst = [packet for n in range(100) for packet in ssh(at(3, 9) + n / 5, FILES, MANAGER)]
    assert is_told(lambda day: one_by_one(day, [FILES]), ssh(at(3, 7), FILES, MANAGER) + burst)


def test_a_usual_round_excuses_no_burst_to_strangers(is_told):
    burst = [packet for n in range(40) for packet in sessions(at(3, 11) + n / 2, MANAGER, [f"10.1.30.{n + 1}"])]
    assert is_told(lambda day: one_by_one(day, STAFF[:5]), one_by_one(3, STAFF[:4]) + burst)
