"""The budget of notices."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import tiny
from tests.live import Lab, require_sniffing, stop
from tests.support import get, incidents, rows, visit, wait_for, zeek
from training.traffic.packets import write_pcap
from zeekml.incidents.budget import Budget, Claim
from zeekml.output.rows import NoticeRow, sub_keys
from zeekml.sensors.batch import DAY, HOUR, MINUTE


def played(claims, limit=10, until=DAY):
    """From pairs of a time and a strength, to the time at which each passed, by its number."""
    budget, passed = Budget(limit), {}
    ticks = [(time, None, 0) for time in range(0, until, 5 * MINUTE)]
    numbered = [(time, number, strength) for number, (time, strength) in enumerate(claims)]
    for now, number, strength in sorted(numbered + ticks, key=lambda event: event[0]):
        if number is not None:
            budget.claim(Claim("", str(number), NoticeRow(now), strength, now))
        passed |= {int(claim.incident): now for claim in budget.grant(now)}
    return passed


@given(st.lists(st.tuples(st.integers(0, 3 * DAY), st.floats(3, 15)), max_size=80), st.integers(0, 12))
def test_no_24_hours_have_more(claims, limit):
    times = sorted(played(claims, limit, 4 * DAY).values())
    assert all(later - earlier >= DAY for earlier, later in zip(times, times[limit:], strict=False))


def test_a_quiet_day_waits_for_nothing():
    assert played([(hour * HOUR, 3) for hour in range(5)]) == {hour: hour * HOUR for hour in range(5)}


@pytest.mark.parametrize("hour, count", [(1, 5), (9, 3), (18, 3)])
def test_strong_incidents_pass_promptly_after_a_morning_of_weak_ones(hour, count):
    passed = played([(n * MINUTE, 3) for n in range(30)] + [(hour * HOUR + n, 9) for n in range(count)])
    assert all(passed[30 + n] < (hour + 2) * HOUR for n in range(count))


def test_what_is_left_goes_to_the_strongest_of_those_that_wait():
    passed = played([(n, 9) for n in range(5)] + [(MINUTE, strength) for strength in (3, 5, 4)])
    assert sorted(passed, key=passed.get)[5:] == [6, 7, 5]


def infections(count, start, first_host, servers=1):
    hosts = (f"10.2.0.{first_host + n}" for n in range(count))
    return [
        packet
        for n, host in enumerate(hosts)
        for server in range(servers)
        for packet in visit(start + 20 * n + server / 10, host, f"45.1.1.{server + 1}", get(tiny.CLEAR))
    ]


@pytest.mark.zeek
def test_zeek_spends_it_on_the_strongest_and_lets_high_ones_pass(tmp_path):
    packets = infections(12, 0, 1) + infections(2, 3000, 101, servers=2) + infections(5, 6000, 201, servers=3)
    capture = write_pcap(tmp_path / "x.pcap", packets)
    zeek(tmp_path / "all", "-Cr", capture, "zeekml")
    assert len(rows(tmp_path / "all", "notice")) == 19

    said = zeek(tmp_path, "-Cr", capture, "zeekml", "ZeekML::budget=4")
    told = {row["src"]: sub_keys(row["sub"]) for row in rows(tmp_path, "notice")}
    mediums = [host for host, keys in told.items() if keys["severity"] == "medium"]
    assert mediums == ["10.2.0.1", "10.2.0.2", "10.2.0.101", "10.2.0.102"] and len(told) == 9
    assert told["10.2.0.101"]["held_back"] == "10" and "held back to keep to 4 a day" in said.stderr
    held = {row.host for row in incidents(tmp_path) if row.held_back}
    assert held >= {f"10.2.0.{n}" for n in range(3, 13)} and "10.2.0.1" not in held


@pytest.mark.zeek
def test_a_live_sensor_has_ten_a_day_across_restarts(tmp_path):
    def run(hosts):
        lab.sent, sensor = 0, lab.zeek("redef ZeekML::wait = 300msecs;")
        for host in hosts:
            lab.talk(1, f"127.0.1.{host}", tiny.CLEAR)
        wait_for(lambda: lab.metric("held_back") > 0)
        assert stop(sensor) == 0
        return len([row for row in rows(tmp_path, "notice") if "severity=medium" in row["sub"]])

    require_sniffing()
    with Lab(tmp_path) as lab:
        # Five pass at once, and two more at the end. The last three go only to what is strong, or fits.
        assert run(range(1, 15)) == 7
        (tmp_path / "notice.log").unlink()
        assert run(range(21, 24)) == 3
