"""Password guessing."""

import re

import onnx
import pytest

from tests import tiny
from tests.attempts import HOST, SERVER, STRANGER, basic, client_at, each, found, ftp, rdp, ssh, talk, web
from tests.support import outcome_of, sweep
from training.traffic.packets import exchange
from zeekml.scoring.metadata import KEY

_SMB = b"\x00\x00\x00\x48\xfeSMB\x40\x00\x01\x00"
_MYSQL = b"\x4a\x00\x00\x00\x0a8.0.36\x00"
REFUSALS = {
    "telnet": (23, b"\xff\xfd\x18\xff\xfd\x20login: ", b"\r\nLogin incorrect\r\n"),
    "smtp": (587, b"220 mail ESMTP\r\n", b"535 5.7.8 no\r\n"),
    "pop3": (110, b"+OK ready\r\n", b"-ERR [AUTH] Authentication failed.\r\n"),
    "imap": (1143, b"* OK ready\r\n", b"a1 NO [AUTHENTICATIONFAILED] no\r\n"),
    "smb": (445, _SMB + bytes(64), _SMB + b"\x6d\x00\x00\xc0\x01\x00" + bytes(58)),
    "mysql": (13_306, _MYSQL, b"\x48\x00\x00\x02\xff\x15\x04#28000Access denied"),
    "postgresql": (5432, b"R\0\0\0\x08\0\0\0\x03", b"E\0\0\0\x60SFATAL\0VFATAL\0C28P01\0"),
    "redis": (6379, b"+PONG\r\n", b"-WRONGPASS invalid\r\n"),
    "ldap": (389, b"\x30\x00", b"\x30\x0c\x02\x01\x01\x61\x07\x0a\x01\x31\x04\x00\x04\x00"),
}


def datagrams(start, port, *turns):
    return exchange(start, client_at(start, STRANGER), (SERVER, port), list(enumerate(turns)))


def kerberos(start, number, code):
    request = b"\x6a\x81\x90\x30\xa0\x07\x03\x05\0\0\0\0\0\xa1\x06user%02d nonce %f" % (number, start)
    return datagrams(start, 88, request, b"\x7e\x64\x30\x62\xa6\x03\x02\x01" + bytes([code]))


def sip(start, number, header):
    return datagrams(start, 5060, b"REGISTER sip:pbx SIP/2.0\r\n%s: %d\r\n" % (header, number), b"SIP/2.0 401 No\r\n")


def mysql(start, number, server=SERVER, password=b"YES"):
    refusal = b"\x48\x00\x00\x02\xff\x15\x04#28000Access denied (using password: %s)" % password
    return talk(start, server, 3306, [(1, _MYSQL), (0, b"root %d" % number), (1, refusal)], STRANGER)


GUESSING = {
    "no password, on many servers": each(10, 5, lambda t, n: mysql(t, n, f"10.4.8.{n + 1}", b"NO")),
    "ssh": each(10, 2, lambda t, n: ssh(t)),
    "ssh on another port, over hours": each(10, 2400, lambda t, n: ssh(t, port=50_022)),
    "ssh with a slow server": each(10, 20, lambda t, n: ssh(t, port=50_022, think=1.2)),
    "ssh sprayed": each(11, 100, lambda t, n: ssh(t, f"10.4.8.{n + 1}")),
    "rdp sprayed": each(11, 900, lambda t, n: rdp(t, f"10.4.8.{n + 1}")),
    "ftp, and the last works": each(10, 30, lambda t, n: ftp(t, f"pw{n}", works=n == 9, port=2121)),
    "kerberos": each(12, 1, lambda t, n: kerberos(t, n, 24)),
    "kerberos accounts": each(12, 1, lambda t, n: kerberos(t, n, 6)),
    "sip": each(12, 70, lambda t, n: sip(t, n, b"Authorization")),
    "basic": each(10, 5, lambda t, n: web(t, "/admin", 401, headers=basic(n))),
    "a form": each(18, 5, lambda t, n: web(t, "/in", 200, method="POST", body=f"user=admin&password=x{n}")),
}
ORDINARY = {
    "fumbling, in part without a password": each(10, 5, lambda t, n: mysql(t, n, password=b"YES" if n % 3 else b"NO")),
    "short commands": each(40, 60, lambda t, n: ssh(t, works=True)),
    "backups": each(20, 600, lambda t, n: ssh(t, works=True, output=90_000)),
    "a check of the banner": each(
        40, 10, lambda t, n: talk(t, SERVER, 22, [(1, b"SSH-2.0-x\r\n"), (0, b"SSH-2.0-y\r\n")])
    ),
    "a controller is polled": each(
        20, 60, lambda t, n: talk(t, SERVER, 102, [(0, b"\3\0\0\x16\x11\xe0" + bytes(60)), (1, b"\3\0\0\x16\x11\xd0")])
    ),
    "a stale password": each(40, 300, lambda t, n: ftp(t, "old")),
    "a stale password on the web": each(40, 30, lambda t, n: web(t, "/feed", 401, headers=basic("old"))),
    "typing errors": each(45, 200, lambda t, n: ftp(t, f"pw{n}", works=n % 3 > 0)),
    "a connection pool": each(
        50, 0.01, lambda t, n: talk(t, SERVER, 3306, [(1, _MYSQL), (0, bytes(90 + n)), (1, b"\7\0\0\2\0\0\0\2\0\0\0")])
    ),
    "kerberos asks for proof": each(40, 1, lambda t, n: kerberos(t, n, 25)),
    "a removed account": each(40, 1, lambda t, n: kerberos(t, 7, 6)),
    "sip asks for credentials": each(40, 60, lambda t, n: sip(t, n, b"CSeq")),
    "a challenge without a password": each(40, 1, lambda t, n: web(t, "/wiki", 401)),
    "people behind one address": each(
        40, 60, lambda t, n: web(t, "/login", 302, method="POST", body=f"user=u{n}&password=x{n}")
    ),
}


@pytest.mark.parametrize("scene", GUESSING)
def test_guessing_is_found(scene, tmp_path):
    assert found(tmp_path, GUESSING[scene]) == [("guessing", STRANGER)]


@pytest.mark.parametrize("protocol", REFUSALS)
def test_each_protocols_refusal_is_read(protocol, tmp_path):
    port, greeting, refusal = REFUSALS[protocol]
    packets = each(10, 400, lambda t, n: talk(t, SERVER, port, [(1, greeting), (0, b"guess %d\r\n" % n), (1, refusal)]))
    assert found(tmp_path, packets) == [("guessing", HOST)]


@pytest.mark.parametrize("scene", ORDINARY)
def test_what_only_resembles_it_passes(scene, tmp_path):
    assert found(tmp_path, ORDINARY[scene]) == []


def test_the_notice_gives_numbers_and_no_password(tmp_path):
    outcome = outcome_of(tmp_path, each(30, 10, lambda t, n: ftp(t, f"hunter{n}")))
    (notice,) = outcome.notices
    assert (notice.kind, notice.src, notice.dst) == ("Abnormal_Traffic", STRANGER, SERVER)
    assert "8 logins were refused within 70 s" in notice.msg and "hunter" not in str(outcome)
    assert outcome.incidents[0].connections == 30


@pytest.mark.parametrize(
    ("port", "gap", "polls", "notices"), [(80, 0.5, 0, 0), (443, 0.5, 0, 1), (443, 60, 0, 0), (80, 0.5, 30, 0)]
)
def test_the_window_model_s_guess_counts_only_where_refusals_cannot_be_read(port, gap, polls, notices, tmp_path):
    model = onnx.load(tiny.MODELS / "window.onnx")
    onnx.helper.set_model_props(model, {KEY: re.sub('"scan"|"dos"', '"bruteforce"', model.metadata_props[0].value)})
    onnx.save(model, tmp_path / "window.onnx")
    packets = each(200, gap, lambda t, n: talk(t, SERVER, port, [], close=0))
    packets += each(polls, 3.3, lambda t, n: talk(t, "10.4.0.77", 502, [], close=0), 0.27)
    assert len(outcome_of(tmp_path, packets, models=tmp_path).notices) == notices


def test_many_inside_hosts_that_fail_slowly_at_one_server_are_told_three_times(tmp_path):
    def failures(gap):
        hosts = [f"10.4.9.{number}" for number in range(1, 9)]
        return [p for k, host in enumerate(hosts) for p in each(10, gap, lambda t, n, h=host: ssh(t, source=h), 7 * k)]

    assert [len(outcome_of(tmp_path, failures(gap)).notices) for gap in (900, 2)] == [3, 8]


def test_a_sweep_that_the_window_model_calls_a_flood_is_a_scan(tmp_path):
    model = onnx.load(tiny.MODELS / "window.onnx")
    onnx.helper.set_model_props(model, {KEY: model.metadata_props[0].value.replace('"scan"', '"dos"')})
    onnx.save(model, tmp_path / "window.onnx")
    (incident,) = outcome_of(tmp_path, sweep(0, STRANGER, "10.0.1"), models=tmp_path).incidents
    assert incident.labels == ["scan"]
