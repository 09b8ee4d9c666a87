"""Lateral movement."""

import pytest

from tests.attempts import (
    ACTIVATOR,
    DIRECTORY,
    HOST,
    SERVER,
    SERVICE_MANAGER,
    each,
    found,
    health_check,
    rdp,
    rpc,
    smb,
    ssh,
    talk,
)
from tests.support import outcome_of

CRACK_NAMES, GET_CHANGES = 12, 3


def ticket(start, client, controller):
    return talk(start, controller, 88, [(0, bytes(300)), (1, bytes(1400))], client)


MOVEMENT = {
    "remote desktops": each(9, 900, lambda t, n: rdp(t, f"10.4.8.{n + 1}", HOST, screen=50_000)),
    "ssh": each(12, 3, lambda t, n: ssh(t, f"10.4.8.{n + 1}", HOST, works=True)),
    "smb": each(20, 30, lambda t, n: smb(t, f"10.4.8.{n + 1}")),
    "a service is made": rpc(0, SERVER, SERVICE_MANAGER),
    "a file is copied and started": smb(0, SERVER) + rpc(20, SERVER, ACTIVATOR),
    "a workstation copies the directory": rpc(0, SERVER, DIRECTORY, GET_CHANGES),
}
ORDINARY = {
    "logging on": ticket(0, HOST, SERVER) + smb(1, SERVER) + rpc(2, SERVER, DIRECTORY, CRACK_NAMES),
    "a certificate from the controller": ticket(0, HOST, SERVER) + smb(1, SERVER) + rpc(2, SERVER, ACTIVATOR),
    "controllers replicate": ticket(0, "10.4.0.99", HOST) + rpc(5, SERVER, DIRECTORY, GET_CHANGES),
    "file servers and printers": each(200, 20, lambda t, n: smb(t, f"10.4.8.{n % 9 + 1}")),
    "a few servers all day": each(60, 600, lambda t, n: ssh(t, f"10.4.8.{n % 5 + 1}", HOST, works=True)),
    "outside servers": each(20, 60, lambda t, n: ssh(t, f"203.0.113.{n + 1}", HOST, works=True)),
    "monitoring": each(90, 1, lambda t, n: health_check(t, f"10.4.8.{n % 30 + 1}", 3389)),
}


@pytest.mark.parametrize("scene", MOVEMENT)
def test_movement_is_found(scene, tmp_path):
    assert found(tmp_path, MOVEMENT[scene]) == [("lateral", HOST)]


@pytest.mark.parametrize("scene", ORDINARY)
def test_ordinary_work_in_a_domain_passes(scene, tmp_path):
    assert found(tmp_path, ORDINARY[scene]) == []


def test_a_job_that_runs_every_two_hours_is_told_once(tmp_path):
    def job(start, _):
        return rpc(start, SERVER, SERVICE_MANAGER) + each(
            10, 1, lambda t, n: ssh(t, f"10.4.8.{n}", HOST, works=True), start
        )

    assert found(tmp_path, each(6, 7200, job)) == [("lateral", HOST)]


def test_the_notice_names_the_means(tmp_path):
    (notice,) = outcome_of(tmp_path, MOVEMENT["a service is made"]).notices
    assert (notice.kind, notice.src, notice.dst) == ("Suspicious_Behavior", HOST, SERVER)
    assert "remote control by the service manager" in notice.msg and "techniques=T1021" in notice.sub


def test_dcom_alone_is_a_low_incident(tmp_path):
    outcome = outcome_of(tmp_path, each(2, 5, lambda t, n: rpc(t, f"10.4.8.{n + 1}", ACTIVATOR)))
    assert [row.severity for row in outcome.incidents] == ["low"]
