"""Traffic as sensors really get it: copied, with a wrong clock, from one side only, or cut short."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import (
    CLIENT,
    OK,
    SERVER,
    SHIPPED,
    features_of,
    get,
    notes,
    ordinary_packets,
    outcome_of,
    port_scan,
    rows,
    scored,
    settings,
    syn_flood,
    visit,
    zeek,
)
from training.traffic.packets import conversation, ethernet, icmp, tcp, udp, write_frames, write_pcap
from zeekml.features.flow import COLUMN
from zeekml.replay.engines import replay
from zeekml.sensors.batch import SECOND
from zeekml.sensors.capture.files import Capture, Frames
from zeekml.sensors.capture.times import Times
from zeekml.sensors.copies import COPY_WAIT, Copies
from zeekml.sensors.headers import ACK, SYN, Bytes

INFECTED, SCANNER = "10.0.0.23", "10.0.0.66"
THE_PAIR = [("Abnormal_Traffic", SCANNER, "10.0.0.9"), ("Malicious_Connection", INFECTED, "198.18.7.7")]


def scene(start=0, seed=1):
    long_one = conversation(start + 3, CLIENT, SERVER, [(0, get(b"")), (1, OK + bytes(range(256)) * 300)])
    attacks = visit(start + 5, INFECTED, "198.18.7.7") + port_scan(start + 8, SCANNER, "10.0.0.9")
    ordinary = [(start + time, packet) for time, packet in ordinary_packets(seed, 30)]
    return sorted(ordinary + long_one + attacks, key=lambda packet: packet[0])


def framed(packets):
    return [(time, ethernet(packet)) for time, packet in packets]


def tagged(frame):
    return frame[:12] + b"\x81\x00\x00\x07" + frame[12:]


def routed(frame):
    ttl = 22 if frame[14] >> 4 == 4 else 21
    return bytes(12) + frame[12:ttl] + bytes([frame[ttl] - 1]) + frame[ttl + 1 :]


COPIES = {"twice": [bytes], "four times": [bytes] * 3, "tagged": [tagged], "routed and tagged": [routed, tagged]}


def with_copies(frames, changes):
    return [(time, change(frame)) for time, frame in frames for change in (bytes, *changes)]


@pytest.mark.parametrize("kind", COPIES)
def test_copies_change_no_feature_and_no_incident(kind, engine, tmp_path):
    expected, clean = scored(write_pcap(tmp_path / "a.pcap", scene()), engine)
    found, outcome = scored(write_frames(tmp_path / "b.pcap", with_copies(framed(scene()), COPIES[kind])), engine)
    assert found == expected
    assert outcome.incidents == clean.incidents != []
    assert ["are copies of others" in warning for warning in outcome.warnings] == [True]


@pytest.mark.zeek
@pytest.mark.parametrize("kind", COPIES)
def test_copies_change_no_score_under_plain_zeek(kind, tmp_path):
    def scores(name, frames):
        capture = write_frames(tmp_path / f"{name}.pcap", frames)
        zeek(tmp_path / name, "-Cr", capture, "zeekml", "ZeekML::log_all=T", f"ZeekML::models={SHIPPED}")
        return {(row["id.orig_h"], row["id.orig_p"], row.get("score")) for row in rows(tmp_path / name, "zeekml")}

    assert scores("copied", with_copies(framed(scene()), COPIES[kind])) == scores("clean", framed(scene())) != set()


@pytest.mark.zeek
def test_packets_that_only_end_alike_get_no_room_as_copies(tmp_path):
    filled = [(n * 0.001, tcp(CLIENT, SERVER, ACK, 1 + 40 * n, 1, bytes(40))) for n in range(60)]
    script = """module ZeekML;
    event new_packet(c: connection, p: pkt_hdr) { if ( c$orig$num_pkts == 50 ) print c$zeekml$limit; }"""
    for name, changes, limit in (("clean", [], "32"), ("copied", [routed], "256")):
        capture = write_frames(tmp_path / f"{name}.pcap", with_copies(framed(filled), changes))
        assert zeek(tmp_path / name, "-Cbr", capture, "zeekml", "-e", script).stdout.split() == [limit]


def test_a_retransmission_is_no_copy(tmp_path):
    syn = tcp(CLIENT, SERVER, SYN, 1000, 0)
    assert features_of(tmp_path, [(0, syn), (0.2, syn), (0.6, syn)]).own.flow[0, COLUMN["Tot Fwd Pkts"]] == 3


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 3)), max_size=40, unique_by=lambda p: p[0]), st.data())
def test_each_packet_is_kept_once_wherever_a_chunk_ends(packets, data):
    prints = np.repeat([number for number, _ in packets], [1 + copies for _, copies in packets]).astype(np.uint64)
    times, cut = np.arange(len(prints)) * COPY_WAIT // 5, data.draw(st.integers(0, len(prints)))
    copies = Copies()
    first = copies.among(prints[:cut], times[:cut])
    copies.end_chunk(cut * COPY_WAIT // 5)
    is_copy = np.concatenate([first, copies.among(prints[cut:], times[cut:])])
    assert prints[~is_copy].tolist() == [number for number, _ in packets]


def with_stray(frames, position, leap):
    stray = frames[position][0] + leap, ethernet(udp(("10.9.9.1", 1111), ("10.9.9.2", 2222), b""))
    return [*frames[:position], stray, *frames[position:]]


@pytest.mark.parametrize(("position", "leap"), [(0, 3600), (200, 3600), (200, 20), (200, -3600), (-1, 86_400 * 900)])
def test_a_stray_time_changes_no_notice(position, leap, engine, tmp_path):
    clean = outcome_of(tmp_path, scene(), engine)
    capture = write_frames(tmp_path / "b.pcap", with_stray(framed(scene()), position, leap))
    outcome = replay(Capture(capture), engine, settings())
    assert [notice.msg for notice in outcome.notices] == [notice.msg for notice in clean.notices] != []
    assert outcome.tally.seen == clean.tally.seen + 1
    assert outcome.warnings == ["1 packet was far out of time order, and got the time of the packets around"]


@pytest.mark.zeek
@pytest.mark.parametrize("position", [0, 40])
def test_plain_zeek_follows_the_clock_back_after_a_stray_time(position, tmp_path):
    capture = write_frames(tmp_path / "b.pcap", with_stray(framed(scene()), position, 3600))
    done = zeek(tmp_path / "out", "-Cr", capture, "zeekml")
    assert notes(tmp_path / "out") == THE_PAIR
    assert "clock stepped back" in done.stderr


def test_files_joined_out_of_order_give_what_each_gives(engine, tmp_path):
    alone = outcome_of(tmp_path, scene(), engine)
    capture = write_frames(tmp_path / "b.pcap", framed(scene(7200, seed=2) + scene()))
    outcome = replay(Capture(capture), engine, settings())
    assert outcome.tally.seen == 2 * alone.tally.seen
    assert Counter(notice.msg for notice in outcome.notices) == {notice.msg: 2 for notice in alone.notices}
    assert ["the clock steps back once" in warning for warning in outcome.warnings] == [True]


@given(st.integers(0, 55), st.integers(1, 4), st.sampled_from([-1000, 1000]), st.integers(1, 59))
def test_strays_are_mended_wherever_a_chunk_ends(position, count, leap, cut):
    true = (10_000 * SECOND + np.arange(70) * 1000).astype(np.int64)
    position += 5 * (leap < 0)
    times = true.copy()
    times[position : position + count] += leap * SECOND
    chunks = [Frames(Bytes(b""), part, part, part, part, part) for part in (times[:cut].copy(), times[cut:].copy())]
    mended = np.concatenate([chunk.time for chunk in Times().mended(chunks)])
    assert np.abs(mended - true).max() <= count * 1000


def outbound(packets, source):
    return [(time, packet) for time, packet in packets if packet[12:16] == bytes(map(int, source.split(".")))]


@pytest.mark.parametrize("size", [1, 900, 1460, 9000])
def test_the_unseen_side_is_inferred_from_acknowledgements(size, tmp_path):
    packets = conversation(0, CLIENT, SERVER, [(0, get()), (1, bytes(size + 1))])
    whole, half = features_of(tmp_path, packets), features_of(tmp_path, outbound(packets, CLIENT[0]))
    assert half.own.pattern[0, :, :2].tolist() == whole.own.pattern[0, :, :2].tolist()
    assert half.own.text(0) == get()


def test_an_unanswered_scan_is_not_taken_for_one_sided(engine, tmp_path):
    outcome = outcome_of(tmp_path, outbound(port_scan(0, SCANNER, "10.0.0.9"), SCANNER), engine)
    assert (len(outcome.notices), outcome.warnings) == (1, [])


def test_ordinary_traffic_from_one_side_raises_nothing_and_is_named(engine, tmp_path):
    packets = outbound(ordinary_packets(3, 900, gap=0.05, client="10.1.0.7"), "10.1.0.7")
    outcome = outcome_of(tmp_path, packets, engine, models=SHIPPED)
    assert outcome.notices == []
    assert ["the traffic is one-sided" in warning for warning in outcome.warnings] == [True]


@pytest.mark.parametrize(("sees_answers", "notices"), [(False, 0), (True, 1)])
def test_a_poller_is_no_scanner_where_no_answer_of_any_kind_is_seen(sees_answers, notices, tmp_path):
    visit = conversation(0, ("10.1.0.7", 40_000), ("10.1.0.9", 5000), [(0, b"hello"), (1, b"hello")])
    polls = [(10 + n, udp(("10.1.0.7", 41_000 + n), (f"10.1.1.{n + 1}", 161), bytes(40))) for n in range(30)]
    packets = (visit if sees_answers else outbound(visit, "10.1.0.7")) + polls
    assert len(outcome_of(tmp_path, packets).notices) == notices


@pytest.mark.parametrize(("gap", "notices"), [(0.01, 0), (0.0002, 1)])
def test_unanswered_datagrams_are_a_flood_only_at_a_flood_s_rate(gap, notices, tmp_path):
    queries = [(gap * n, udp((f"198.19.{n % 200}.9", 1024 + n), ("10.0.0.53", 53), bytes(40))) for n in range(2000)]
    assert len(outcome_of(tmp_path, queries, models=SHIPPED).notices) == notices


@pytest.mark.parametrize(("gap", "notices"), [(3, 0), (0.002, 1)])
def test_pings_from_many_hosts_are_an_attack_only_at_a_rate_that_can_hurt(gap, notices, tmp_path):
    pings = [(gap * n, icmp(f"198.19.{n // 200}.{1 + n % 200}", "10.0.0.9", 8)) for n in range(600)]
    assert len(outcome_of(tmp_path, pings).notices) == notices


def test_a_few_early_flows_do_not_thin_out_a_flood(tmp_path):
    early = [(60 * n, tcp((f"198.19.0.{n}", 2000), ("10.0.0.9", 80), SYN)) for n in range(1, 10)]
    assert len(outcome_of(tmp_path, early + syn_flood(600, "10.0.0.9", 150)).notices) == 1


@pytest.mark.parametrize(("target", "notices"), [("239.255.255.250", 0), ("10.0.0.255", 0), ("10.0.0.9", 1)])
def test_chatter_to_a_group_is_no_attack(target, notices, tmp_path):
    calls = [(0.05 * n, udp((f"10.0.0.{10 + n % 200}", 2000 + n), (target, 1900))) for n in range(600)]
    assert len(outcome_of(tmp_path, calls).notices) == notices


@pytest.mark.zeek
def test_plain_zeek_says_that_traffic_is_one_sided_and_still_judges_it(tmp_path):
    capture = write_pcap(tmp_path / "x.pcap", outbound(visit(0, INFECTED, "198.18.7.7"), INFECTED))
    done = zeek(tmp_path / "out", "-Cr", capture, "zeekml")
    assert done.stderr.count("the traffic is one-sided") == 1
    assert notes(tmp_path / "out") == THE_PAIR[1:]


def test_packets_cut_short_are_named(engine, tmp_path):
    capture = write_pcap(tmp_path / "x.pcap", visit(0, INFECTED, "198.18.7.7", get(headers="Accept: */*\r\n" * 9)))
    data, at, cut = capture.read_bytes(), 24, b""
    while at < len(data):
        length = int.from_bytes(data[at + 8 : at + 12], "little")
        kept = data[at + 16 : at + 16 + min(length, 96)]
        cut += data[at : at + 8] + len(kept).to_bytes(4, "little") + data[at + 12 : at + 16] + kept
        at += 16 + length
    capture.write_bytes(data[:24] + cut)
    outcome = replay(Capture(capture), engine, settings())
    assert len(outcome.notices) == 1
    assert ["packets are cut short in 1 of 1" in warning for warning in outcome.warnings] == [True]
