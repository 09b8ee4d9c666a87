"""Rotated files are one timeline, and captures that merely follow one another are not."""

import gzip
from itertools import accumulate

import pytest

from tests import tiny
from tests.support import CLIENT, SERVER, cli, incidents, rows
from training.traffic.packets import EPOCH, conversation, ethernet, refused, tcp, udp, write_frames, write_pcap
from zeekml.api import scan
from zeekml.errors import ZeekMLError
from zeekml.output.report.gather import gather
from zeekml.replay.rotation import MERGE, timelines
from zeekml.sensors.capture import files
from zeekml.sensors.capture.timeline import Timeline
from zeekml.sensors.headers import ACK, SYN

NAMES = [f"x.pcap{number or ''}" for number in (8, 9, 10, 11, 0, 1, 2, 3, 4, 5)]
"""In time order: the ring has wrapped round."""


def slow_scan(start, seconds, network="10.0.0"):
    packets = []
    for second in range(start, start + seconds):
        ends = (f"{network}.66", 40000), (f"{network}.5", 1000 + second)
        packets += [(second, tcp(*ends, SYN, 1000)), refused(second, *ends, 0.001)]
    return packets


@pytest.fixture
def ring(tmp_path):
    (tmp_path / "ring").mkdir()
    for number, name in enumerate(NAMES):
        write_pcap(tmp_path / "ring" / name, slow_scan(60 * number, 60))
    return tmp_path / "ring"


def joined(folder, joining="auto"):
    captures = sorted(path for path in folder.rglob("*") if path.is_file())
    return sorted([file.name for file in timeline.files] for timeline in timelines(captures, joining))


def in_all(out, log):
    return [row for name in NAMES for row in rows(out / name, log)]


def test_a_ring_gives_the_logs_of_the_whole_in_a_folder_per_file(ring, engine, tmp_path, capsys):
    whole, out = tmp_path / "whole", tmp_path / "out"
    assert cli("scan", write_pcap(tmp_path / "x", slow_scan(0, 600)), "--out", whole, "--engine", engine, "--all") == 0
    assert cli("scan", ring, "--out", out, "--engine", engine, "--all") == 0
    assert f"10 files joined into one timeline: {', '.join(NAMES)}\n" in capsys.readouterr().out
    assert len(rows(whole, "notice")) == 1
    for log in ("notice", "zeekml", "zeekml_window", "zeekml_incident", "conn"):
        assert sorted(map(str, in_all(out, log))) == sorted(map(str, rows(whole, log)))
    for number, name in enumerate(NAMES):
        for log in ["zeekml", "conn"] if engine == "zeek" else ["zeekml"]:
            assert [(float(row["ts"]) - EPOCH) // 60 for row in rows(out / name, log)] == [number] * 60
            assert (out / name / f"{log}.log").read_text().splitlines()[-1].startswith("#close")

    (incident,) = incidents(out)
    assert incident.connections == 600 and len(gather([out]).notices) == 1
    assert cli("allow", out, incident.incident) == 0
    assert "would silence 1 incident:" in capsys.readouterr().out


def test_the_report_finds_pictures_across_files(ring, tmp_path, capsys):
    assert cli("scan", ring, "--out", tmp_path / "out", "--engine", "builtin") == 0
    assert cli("report", tmp_path / "out", "--capture", ring, "--out", tmp_path / "r.html") == 0
    assert "no picture" not in capsys.readouterr().err


def test_separate_overrules(ring, tmp_path, capsys):
    arguments = ring / NAMES[0], ring / NAMES[1], "--out", tmp_path / "out", "--engine", "builtin"
    assert cli("scan", *arguments, "--separate") == 0
    assert capsys.readouterr().out.count("60 connections seen") == 2


def test_merge_overrules(engine, tmp_path, capsys):
    captures = write_pcap(tmp_path / "a", slow_scan(5000, 9, "10.9.9")), write_pcap(tmp_path / "b", slow_scan(0, 5))
    assert cli("scan", *captures, "--out", tmp_path / "out", "--engine", engine, "--merge", "--all") == 0
    assert "2 files joined into one timeline: b, a" in capsys.readouterr().out
    assert [len(rows(tmp_path / "out" / name, "zeekml")) for name in "ab"] == [9, 5]


def test_merge_refuses_files_that_overlap(ring):
    write_pcap(ring / "other", slow_scan(30, 60))
    with pytest.raises(ZeekMLError, match=r"x\.pcap8 and .*other overlap in time.*mergecap"):
        joined(ring, MERGE)


def test_bad_files_are_named_and_do_not_break_the_timeline(ring, engine, tmp_path, capsys):
    (ring / "x.pcap2").unlink()
    for name in NAMES:
        if (ring / name).exists():
            (ring / name).rename(ring / f"{name[6:] or 0}.pcap")
    (ring / "2.pcap").write_text("junk")
    (ring / "9.pcap").write_bytes((ring / "9.pcap").read_bytes()[:-10])
    (ring / "4.pcap").write_bytes((ring / "4.pcap").read_bytes()[: 24 + 70 * 60] + b"\xff" * 99)
    assert cli("scan", ring, "--out", tmp_path / "out", "--engine", engine) == 1
    said = capsys.readouterr()
    assert "9 files joined" in said.out and "510 connections seen" in said.out
    for name, cause in {2: "not a pcap", 9: "the capture ends in the middle", 4: "the capture is damaged"}.items():
        assert f": {ring}/{name}.pcap: {cause}" in said.err


def test_a_file_that_vanishes_does_not_lose_the_others(ring):
    chain = Timeline(tuple(ring / name for name in NAMES[:3]), (1, 2)).open()
    (ring / NAMES[1]).unlink()
    assert sum(len(frames.time) for frames in chain) == 240
    assert chain.damaged and chain.warnings[0].startswith(f"{ring / NAMES[1]}: No such file")


@pytest.mark.parametrize(
    ("name", "packets", "continues"),
    [
        ("cap2", slow_scan(60, 60), True),
        ("cap", slow_scan(60, 60), True),
        ("other2", slow_scan(60, 60), False),
        ("elsewhere/cap2", slow_scan(60, 60), False),
        ("cap2", slow_scan(60, 60, "10.9.9"), False),
        ("cap2", slow_scan(30, 60), False),
        ("cap2", slow_scan(0, 60), False),
        ("cap2", slow_scan(120, 60), False),
    ],
    ids=["next", "no digits", "name", "folder", "network", "overlap", "copy", "silence"],
)
def test_what_continues_a_file(name, packets, continues, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    write_pcap(tmp_path / "cap1", slow_scan(0, 60))
    write_pcap(tmp_path / name, packets)
    assert len(joined(tmp_path)) == 2 - continues


def test_another_link_type_is_another_sensor(tmp_path):
    write_pcap(tmp_path / "1", slow_scan(0, 60))
    write_frames(tmp_path / "2", slow_scan(60, 60), 101)
    assert joined(tmp_path) == [["1"], ["2"]]


@pytest.mark.parametrize(
    ("pauses", "gap", "continues"),
    [([500] * 3, 890, True), ([500] * 3, 910, False), ([1] * 60, 30, False), ([1] * 60 + [40], 30, False)],
    ids=["quiet network", "too long", "stopped and started", "one long pause"],
)
def test_a_gap_must_be_like_the_pauses_inside_even_if_a_connection_goes_on(pauses, gap, continues, tmp_path):
    for number in range(2):
        times = accumulate(pauses, initial=number * (sum(pauses) + gap))
        write_pcap(tmp_path / str(number), [(time, tcp(CLIENT, SERVER, ACK, 1000 + time)) for time in times])
    assert len(joined(tmp_path)) == 2 - continues


@pytest.mark.parametrize(("ports_move_on", "expected"), [(0, [["0"], ["1"]]), (10, [["0", "1"]])])
def test_sandbox_runs_start_their_ports_over(ports_move_on, expected, tmp_path):
    for run in range(2):
        clients = [("10.0.0.1", 49152 + ports_move_on * run + number) for number in range(4)]
        calls = [conversation(400 * run + 100 * at, client, SERVER, []) for at, client in enumerate(clients)]
        write_pcap(tmp_path / str(run), [packet for call in calls for packet in call])
    assert joined(tmp_path) == expected


def test_multicast_is_no_shared_host(tmp_path):
    for number in range(2):
        ends = (f"10.{number}.0.1", 5353), ("224.0.0.251", 5353)
        write_pcap(tmp_path / str(number), [(10 * number + second, udp(*ends)) for second in range(10)])
    assert len(joined(tmp_path)) == 2


@pytest.mark.parametrize("second_network", ["10.0.0", "10.9.9"])
def test_two_taps_side_by_side(second_network, tmp_path):
    for number in range(3):
        write_pcap(tmp_path / f"tap1-{number}", slow_scan(60 * number, 60)[number % 2 :])
        write_pcap(tmp_path / f"tap2-{number}", slow_scan(60 * number, 60, second_network))
    assert joined(tmp_path) == [[f"tap{tap}-{number}" for number in range(3)] for tap in (1, 2)]


def test_long_compressed_files_with_stray_times(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_BYTES", 90_000)
    stray = udp(CLIENT, SERVER)
    parts = [*slow_scan(0, 2000), (10**7, stray)], [(-(10**7), stray), *slow_scan(2000, 2000)]
    for number, part in enumerate(parts):
        write_frames(tmp_path / f"{number}.pcap", [(time, ethernet(packet)) for time, packet in part])
    (tmp_path / "0.pcap.gz").write_bytes(gzip.compress((tmp_path / "0.pcap").read_bytes()))
    (tmp_path / "0.pcap").unlink()
    assert joined(tmp_path) == [["0.pcap.gz", "1.pcap"]]


def test_the_api_takes_a_folder(ring, engine):
    result = scan(ring, engine, tiny.MODELS)
    assert result.incidents.connections.tolist() == [600]
    assert result.verdicts.capture.tolist() == [str(ring / name) for name in NAMES for _ in range(60)]


def test_the_api_takes_a_list(ring, office, tmp_path):
    empty = write_pcap(tmp_path / "empty", [])
    with pytest.warns(UserWarning) as said:
        result = scan([ring / NAMES[0], str(office), empty, tmp_path / "gone"], "builtin", tiny.MODELS, separate=True)
    assert [str(warning.message).partition(": ")[0] for warning in said] == [str(empty), str(tmp_path / "gone")]
    assert result.verdicts.index.is_unique and result.verdicts.index.equals(result.features.index)
    assert len(result.verdicts) == len(result.images) == 60 + 664
    assert result.verdicts.capture[result.notices.uid.dropna()].tolist() == [str(office)]
    assert result.window_image(len(result.windows) - 1).shape == (3, 224, 224)
    with pytest.raises(ZeekMLError, match="gone"):
        scan([tmp_path / "gone"], "builtin", tiny.MODELS)
