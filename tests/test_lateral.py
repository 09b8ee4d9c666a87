"""Lateral movement."""

from uuid import UUID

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
    rpc_bind,
    smb,
    smb_create,
    smb_session,
    ssh,
    talk,
)
from tests.support import OK, outcome_of, settings
from training.traffic.packets import ethernet, write_frames
from zeekml.replay.engines import replay
from zeekml.sensors.capture.files import Capture

CRACK_NAMES, GET_CHANGES = 12, 3
WRITE = 9
HEADERS = 66
CONSOLE = UUID("49b2791a-b1ae-4c90-9b8e-e860ba07f889")
OBJECT = UUID("00000143-0000-0000-c000-000000000046")


def ticket(start, client, controller):
    return talk(start, controller, 88, [(0, bytes(300)), (1, bytes(1400))], client)


def winrm(start, path):
    request = f"POST {path} HTTP/1.1\r\nHost: app:5985\r\nContent-Length: 300\r\n\r\n".encode() + bytes(300)
    return talk(start, SERVER, 5985, [(0, request), (1, OK)])


BEHIND_A_LOGIN = {
    "a service is made through a pipe": ("IPC$", (WRITE, bytes(48) + rpc_bind(SERVICE_MANAGER))),
    "a program is copied": ("ADMIN$", smb_create("Temp\\a.exe", writes=True)),
    "the backup key is read": ("IPC$", (WRITE, bytes(96) + "G$BCKUPKEY_PREFERRED".encode("utf-16le"))),
}
MOVEMENT = {
    "remote desktops": each(9, 900, lambda t, n: rdp(t, f"10.4.8.{n + 1}", HOST, screen=50_000)),
    "ssh": each(12, 3, lambda t, n: ssh(t, f"10.4.8.{n + 1}", HOST, works=True)),
    "smb": each(20, 30, lambda t, n: smb(t, f"10.4.8.{n + 1}")),
    "a service is made": rpc(0, SERVER, SERVICE_MANAGER),
    "a file is copied and started": smb(0, SERVER) + rpc(20, SERVER, ACTIVATOR),
    "a workstation copies the directory": rpc(0, SERVER, DIRECTORY, GET_CHANGES),
    "a file is copied, and a shell opened": smb(0, SERVER) + winrm(5, "/wsman?PSVersion=7.4"),
    "a console is asked for": rpc(0, SERVER, ACTIVATOR, 4, arguments=bytes(412) + CONSOLE.bytes_le),
}
ORDINARY = {
    "event logs go to a file server": smb(0, SERVER) + winrm(5, "/wsman/SubscriptionManager/WEC"),
    "an administrator's shell": winrm(0, "/wsman?PSVersion=7.4"),
    "a program is saved on a share": smb_session(0, SERVER, "tools", smb_create("a.exe", writes=True)),
    "a backup reads a program": smb_session(0, SERVER, "C$", smb_create("a.exe", writes=False)),
    "a note is left": smb_session(0, SERVER, "C$", smb_create("a.exe.txt", writes=True)),
    "a long answer about names": rpc(0, SERVER, DIRECTORY, CRACK_NAMES, answer=5000),
    "a program has its objects on a server": rpc(0, SERVER, OBJECT, 3, calls=9),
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


def test_both_engines_read_what_follows_a_long_login(engine, tmp_path):
    hosts = {f"10.4.0.{number}": scene for number, scene in enumerate(BEHIND_A_LOGIN.values(), 1)}
    packets = [packet for host, scene in hosts.items() for packet in smb_session(0, SERVER, *scene, source=host)]
    assert found(tmp_path, packets, engine) == [("lateral", host) for host in hosts]


@pytest.mark.parametrize(
    ("interface", "calls", "answer", "notices"),
    [(DIRECTORY, 2, 4500, 1), (DIRECTORY, 2, 1200, 0), (OBJECT, 9, 32, 1), (OBJECT, 4, 32, 0)],
)
def test_sizes_stand_in_for_calls_that_a_capture_lacks(interface, calls, answer, notices, tmp_path):
    frames = [(time, ethernet(packet)) for time, packet in rpc(0, SERVER, interface, calls=calls, answer=answer)]
    frames[3:] = [(time, frame) for time, frame in frames[3:] if len(frame) > HEADERS]
    cut = frames[:5] + [(time, frame[:HEADERS]) for time, frame in frames[5:]]
    lengths = iter(len(frame) for _, frame in frames)
    capture = write_frames(tmp_path / "x.pcap", cut, length_on_wire=lambda _: next(lengths))
    assert len(replay(Capture(capture), "builtin", settings()).notices) == notices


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


def test_a_host_that_controls_thirty_others_is_told_at_the_first_and_when_that_becomes_grave(tmp_path):
    outcome = outcome_of(tmp_path, each(30, 8, lambda t, n: rpc(t, f"10.4.8.{n + 1}", SERVICE_MANAGER)))
    assert ["severity=high" in notice.sub for notice in outcome.notices] == [False, True]
    assert outcome.incidents[0].peers == 30
