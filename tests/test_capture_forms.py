"""The same traffic gives the same verdicts, on both engines, however it was captured."""

import subprocess

import pytest

from examples.make_office import office
from tests import tiny
from tests.forms import FORMS, fragmented
from tests.support import CLIENT, SERVER, cli, notes, rows, scored
from training.traffic.packets import Route, conversation, ethernet, exchange, tcp, write_frames, write_pcap
from zeekml.sensors.headers import ACK

PACKETS = sorted(office(), key=lambda packet: packet[0])
TURNS = [(0, bytes(range(1, 251))), (1, b"answer " * 200), (0, b"more")]
STREAM = b"".join(payload for _, payload in TURNS)[:784]
SMALL_SEGMENTS = Route(segment=100)


def verdicts(path, engine):
    found, outcome = scored(path, engine)
    return found, [incident.reason for incident in outcome.incidents], outcome.warnings


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    found = verdicts(write_pcap(tmp_path_factory.mktemp("plain") / "x.pcap", PACKETS), "builtin")
    assert len(found[0]) == 64 and len(found[1]) == 2
    return found


@pytest.mark.parametrize("form", FORMS)
def test_form(form, engine, expected, tmp_path):
    assert verdicts(FORMS[form](tmp_path / "x", PACKETS), engine) == expected


@pytest.mark.parametrize("form", ["gzip", "zst", "pcapng"])
def test_standard_input(form, engine, tmp_path):
    content = FORMS[form](tmp_path / "x", PACKETS).read_bytes()
    subprocess.run(
        ["zeekml", "scan", "-", "--out", tmp_path / "out", "--engine", engine, "--models", tiny.MODELS],
        input=content,
        check=True,
    )
    assert len(notes(tmp_path / "out")) == 2


def swapped(packets, a, b):
    """The packets change places; the times stay."""
    packets = list(packets)
    packets[a], packets[b] = (packets[a][0], packets[b][1]), (packets[b][0], packets[a][1])
    return packets


def plain(client=CLIENT, server=SERVER, **options):
    return conversation(0, client, server, TURNS, SMALL_SEGMENTS, **options)


SIX = ("2001:db8::1", 40000), ("2001:db8::2", 80)
DISORDERS = {
    "syn-ack before syn": lambda: swapped(plain(), 0, 1),
    "swapped segments": lambda: swapped(plain(), 3, 4),
    "last segment first": lambda: swapped(plain(), 8, 27),
    "time steps back": lambda: [(time - 2 * (number > 5), packet) for number, (time, packet) in enumerate(plain())],
    "retransmitted": lambda: plain()[:6] + plain()[3:],
    "retransmitted with other boundaries": lambda: [
        *plain()[:4],
        (0.021, tcp(CLIENT, SERVER, ACK, 1051, 5001, TURNS[0][1][50:170])),
        *plain()[4:],
    ],
    "keep-alive before data": lambda: [
        *plain()[:3],
        (0.0201, tcp(CLIENT, SERVER, ACK, 1000, 5001, b"\xff")),
        *plain()[3:],
    ],
    "sequence numbers wrap": lambda: plain(sequences=(2**32 - 150, 2**32 - 20)),
    "no handshake": lambda: plain()[3:],
    "ipv6": lambda: plain(*SIX),
    "ipv6 fragments": lambda: fragmented(plain(*SIX)),
    "one host": lambda: plain(("127.0.0.1", 40000), ("127.0.0.1", 80)),
    "payload after a long silence": lambda: plain()[:3] + [(time + 100, packet) for time, packet in plain()[3:]],
    "udp": lambda: exchange(0, CLIENT, ("10.0.0.2", 9999), TURNS),
}


@pytest.mark.parametrize("disorder", DISORDERS)
def test_session_bytes(disorder, engine, tmp_path):
    path = write_frames(tmp_path / "x.pcap", [(time, ethernet(packet)) for time, packet in DISORDERS[disorder]()])
    assert [payload for _, payload, *_ in scored(path, engine)[0].values()] == [STREAM]


@pytest.mark.parametrize("form", [write_pcap, FORMS["pcapng"], FORMS["gzip"]])
def test_capture_that_ends_mid_packet(form, engine, expected, tmp_path):
    path = form(tmp_path / "x", PACKETS)
    path.write_bytes(path.read_bytes()[:-21])
    _, messages, warnings = verdicts(path, engine)
    assert [message.partition(":")[0] for message in messages] == [whole.partition(":")[0] for whole in expected[1]]
    assert "ends in the middle of a packet" in warnings[0]


@pytest.mark.parametrize("form", [write_pcap, FORMS["pcapng"]])
def test_what_precedes_damage_is_scanned_but_the_scan_fails(form, engine, tmp_path, capsys):
    path = form(tmp_path / "x", PACKETS)
    path.write_bytes(path.read_bytes() + b"\xff" * 100)
    assert cli("scan", path, "--out", tmp_path / "out", "--engine", engine) == 1
    assert "damaged" in capsys.readouterr().err and len(notes(tmp_path / "out")) == 2


def test_headers_only(engine, tmp_path):
    path = write_pcap(tmp_path / "x.pcap", plain()[3:4])
    content = path.read_bytes()
    path.write_bytes(content[:32] + (66).to_bytes(4, "little") + content[36 : 40 + 66])
    assert verdicts(path, engine) == ({}, [], ["the capture holds headers only, so no payload was scored"])


def test_connection_that_idles_and_never_closes(engine, tmp_path):
    packets = conversation(0, CLIENT, SERVER, [(0, b"hello")], close=0) + exchange(
        660, CLIENT, ("10.0.0.9", 7), [(0, b"x")]
    )
    assert (
        cli("scan", write_pcap(tmp_path / "x.pcap", packets), "--out", tmp_path / "out", "--all", "--engine", engine)
        == 0
    )
    assert {row["id.resp_p"]: "score" in row for row in rows(tmp_path / "out", "zeekml")} == {"80": True, "7": True}
