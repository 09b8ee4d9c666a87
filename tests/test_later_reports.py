"""Connections that go on: their totals, their end, and what they say later."""

import pytest

from tests import tiny
from tests.support import CLIENT, OK, SERVER, cli, get, incidents, rows, settings
from training.traffic import messages
from training.traffic.packets import conversation, icmp, tcp, udp, write_pcap
from zeekml.replay.engines import replay
from zeekml.sensors.batch import ENDED, FIRST, LATER
from zeekml.sensors.builtin import tracker
from zeekml.sensors.builtin.later import MAX_REQUESTS
from zeekml.sensors.capture.files import Capture
from zeekml.sensors.headers import ACK

HARMLESS = get(b"")


def paused(packets, before, seconds):
    """Everything from the first packet with those bytes on comes later."""
    first = next(number for number, (_, packet) in enumerate(packets) if before in packet)
    return packets[:first] + [(time + seconds, packet) for time, packet in packets[first:]]


def attack_after(*turns, pause=0.0, attack=None, server=SERVER):
    return paused(conversation(0, CLIENT, server, [*turns, (0, attack or get()), (1, OK)]), tiny.CLEAR, pause)


def keep_alives(count, payload=b""):
    ask, answer = tcp(CLIENT, SERVER, ACK, 1001 - len(payload), 5001, payload), tcp(SERVER, CLIENT, ACK, 5001, 1001)
    beats = [each for n in range(1, count + 1) for each in ((45 * n, ask), (45 * n + 0.1, answer))]
    return beats + attack_after(pause=45 * count + 10)


def download(size):
    return (1, b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size + bytes(size))


LATE_ATTACKS = {
    "after a banner": lambda: attack_after((1, b"220 ready\r\n"), pause=5.2),
    "just after the wait": lambda: attack_after((1, b"220 ready\r\n"), pause=4.1),
    "no HTTP, after a banner": lambda: attack_after((1, b"hi\n"), pause=9, attack=tiny.CLEAR, server=(SERVER[0], 4444)),
    "after keep-alives": lambda: keep_alives(40),
    "after a keep-alive of one byte": lambda: keep_alives(1, b"\0"),
    "second request": lambda: attack_after((0, HARMLESS), download(900)),
    "after a large download": lambda: attack_after((0, HARMLESS), download(400_000)),
    "thirtieth request, minutes later": lambda: attack_after(*[(0, HARMLESS), (1, OK)] * 29, pause=200),
    "in the body of a later request": lambda: conversation(
        0,
        CLIENT,
        SERVER,
        [(0, HARMLESS), download(900), (0, b"POST / HTTP/1.1\r\nContent-Length: 4\r\n\r\n"), (0, tiny.CLEAR), (1, OK)],
    ),
}


def scanned(tmp_path, packets, engine, *options):
    capture = write_pcap(tmp_path / "x.pcap", packets)
    assert cli("scan", capture, "--out", tmp_path / "out", "--engine", engine, *options) == 0
    return tmp_path / "out"


@pytest.mark.parametrize("options", [[], ["--all"]], ids=["flagged", "all"])
@pytest.mark.parametrize("late", LATE_ATTACKS)
def test_a_late_request_is_seen_and_its_connection_has_one_row(late, options, engine, tmp_path):
    packets = LATE_ATTACKS[late]()
    out = scanned(tmp_path, packets, engine, *options)
    assert [(row["flagged"], float(row["score"])) for row in rows(out, "zeekml")] == [("T", 0.999)]
    assert [(row.connections, row.packets) for row in incidents(out)] == [(1, len(packets))]


@pytest.mark.parametrize("mark", [tiny.CLEAR, b""], ids=["flagged", "not flagged"])
@pytest.mark.parametrize("slowness", [0.1, 5])
def test_a_large_transfer_is_logged_whole(mark, slowness, engine, tmp_path):
    packets = [(slowness * t, p) for t, p in conversation(0, CLIENT, SERVER, [(0, get(mark)), (1, bytes(1_000_000))])]
    (row,) = rows(scanned(tmp_path, packets, engine, *["--all"] * (not mark)), "zeekml")
    assert (int(row["resp_bytes"]), int(row["orig_pkts"]) + int(row["resp_pkts"])) == (1_000_000, len(packets))


def reports_of(tmp_path, packets, engine):
    """When each was due, its marks, its number of packets, and its totals of packets."""
    found = []

    def take(step):
        batch = step.features.batch
        packets = step.features.totals[:, :2].sum(axis=1)
        found.extend(zip(batch.reported - batch.starts, batch.marks, batch.packet_counts, packets, strict=True))

    replay(Capture(write_pcap(tmp_path / "x.pcap", packets)), engine, settings(), observe=take)
    return found


def test_a_short_connection_is_reported_once(engine, tmp_path):
    packets = [*conversation(0, CLIENT, SERVER, [(0, HARMLESS), (1, OK)]), (1, udp(CLIENT, SERVER, b"hello"))]
    assert [marks & FIRST for _, marks, _, _ in reports_of(tmp_path, packets, engine)] == [FIRST] * 2


def dns_query(number, mark):
    return udp(CLIENT, (SERVER[0], 53), bytes(12) + messages.dns_name(f"{number}.t.example") + bytes(4) + mark)


@pytest.mark.parametrize(
    "message",
    [
        dns_query,
        lambda number, mark: icmp(CLIENT[0], SERVER[0], 8, 0, b"x" + mark),
        lambda number, mark: icmp(SERVER[0], CLIENT[0], 8, 0, b"x" + mark),
    ],
    ids=["dns", "icmp to a higher address", "icmp to a lower address"],
)
def test_a_tunnel_of_hours_is_sampled_at_growing_intervals(message, engine, tmp_path):
    packets = [(1.5 * number, message(number, tiny.CLEAR * (number > 2000))) for number in range(4800)]
    _, *later, last = reports_of(tmp_path, packets, engine)
    due = [round(time / 1e6) for time, *_ in later]
    assert due[:7] == [8, 13, 22, 38, 72, 136, 265] and due[-1] - due[-2] == 300
    assert all(marks & LATER and 0 < count <= 4 for _, marks, count, _ in later)
    assert last[1] & ENDED and last[3] == 4800
    (row,) = incidents(scanned(tmp_path, packets, engine))
    assert (row.connections, row.packets, round((row.last_ts - row.first_ts) / 1e6)) == (1, 4800, 7198)


def test_what_ended_during_a_gap_in_the_capture_is_counted(engine, tmp_path):
    packets = [(40 * time, p) for time, p in conversation(0, CLIENT, SERVER, [(0, get()), (1, bytes(200_000))])]
    hours_later = [(9000 + number / 1000, udp((CLIENT[0], 2000 + number), SERVER, b"x")) for number in range(9000)]
    row, _flood = incidents(scanned(tmp_path, packets + hours_later, engine))
    assert (row.packets, row.resp_bytes) == (len(packets), 200_000)


def test_the_sample_of_requests_is_bounded(engine, tmp_path):
    packets = conversation(0, CLIENT, SERVER, [(0, HARMLESS), (1, OK)] * 2000)
    sampled = sum(count for _, marks, count, _ in reports_of(tmp_path, packets, engine) if marks & LATER)
    assert 2 * MAX_REQUESTS <= sampled <= 3 * MAX_REQUESTS


def test_later_ciphertext_is_not_exported(engine, tmp_path, client_hello):
    hello = b"\x16\x03\x03\x00\x2a\x02\x00\x00\x26\x03\x03" + bytes(33) + b"\xc0\x2f\x00"
    record = b"\x17\x03\x03\x00\x40" + bytes(64)
    turns = [(0, client_hello), (1, hello), *[(0, record), (1, record)] * 400]
    _, *later = reports_of(tmp_path, conversation(0, CLIENT, (SERVER[0], 443), turns), engine)
    assert len(later) > 1 and not any(count for _, _, count, _ in later)


@pytest.mark.parametrize("group", ["239.255.255.250", "255.255.255.255"])
def test_chatter_to_a_group_is_not_followed(group, engine, tmp_path):
    def chatter(target):
        return [(3 * number, udp(CLIENT, (target, 1900), b"hello")) for number in range(50)]

    assert len(reports_of(tmp_path, chatter(group), engine)) == 1
    assert len(reports_of(tmp_path, chatter("203.0.113.255"), engine)) > 5
    (row,) = rows(scanned(tmp_path, chatter(group), engine, "--all"), "zeekml")
    assert row["orig_pkts"] == "50"


def test_tcp_is_followed_at_any_address(engine, tmp_path):
    packets = attack_after((0, b"hello"), (1, b"ready"), pause=30, attack=tiny.CLEAR, server=("239.1.2.3", 4444))
    assert reports_of(tmp_path, packets, engine)[-1][3] == len(packets)


def test_a_last_sample_also_tells_the_end(engine, tmp_path):
    packets = attack_after((0, HARMLESS), (1, OK), pause=30)
    others = [(second, udp((CLIENT[0], 2000 + second), SERVER, b"x")) for second in range(60)]
    later = [report for report in reports_of(tmp_path, packets + others, engine) if report[1] & LATER]
    assert [(marks & ENDED, total) for _, marks, _, total in later] == [(ENDED, len(packets))]


@pytest.mark.parametrize("batch_size", [1, 2, 100])
def test_a_flagged_row_has_the_same_totals_wherever_batches_end(batch_size, tmp_path, monkeypatch):
    monkeypatch.setattr(tracker, "BATCH_SIZE", batch_size)
    download = conversation(0, CLIENT, SERVER, [(0, get()), (1, bytes(1_000_000))])
    slow = [(number / 25, packet) for number, (_, packet) in enumerate(download)]
    (row,) = rows(scanned(tmp_path, slow, "builtin"), "zeekml")
    assert int(row["resp_bytes"]) == 1_000_000
