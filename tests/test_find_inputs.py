"""Captures and logs are found and unpacked in their usual forms, and what is passed over is named."""

import gzip
import io
import json
import os
import tarfile
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.forms import COMPRESSORS
from tests.support import CLIENT, SERVER, cli
from training.traffic.packets import udp, write_pcap
from zeekml.errors import CaptureError, ZeekMLError
from zeekml.output.read import find_logs, read_incidents, read_log
from zeekml.output.report.gather import gather
from zeekml.sensors.capture.files import Capture
from zeekml.sensors.capture.find import find_captures


def capture_bytes(tmp_path, count=1):
    path = write_pcap(tmp_path / "made", [(n, udp(CLIENT, SERVER, b"%d " % n * 200)) for n in range(count)])
    content = path.read_bytes()
    path.unlink()
    return content


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def packets_in(capture):
    return sum(len(frames.time) for frames in capture)


@pytest.mark.parametrize("kind", COMPRESSORS)
def test_content_decides_and_not_the_name(kind, tmp_path):
    path = written(tmp_path / "x.pcap.gz", COMPRESSORS[kind](capture_bytes(tmp_path, 3)))
    assert packets_in(Capture(path)) == 3


@pytest.mark.parametrize("kind", [kind for kind in COMPRESSORS if kind != "zip"])
def test_a_cut_stream_is_read_up_to_the_cut(kind, tmp_path):
    capture = Capture(written(tmp_path / "x", COMPRESSORS[kind](capture_bytes(tmp_path, 2000))[:-60]))
    assert 500 < packets_in(capture) < 2000
    assert "ends in the middle of a packet" in capture.warnings[0] and not capture.damaged


def test_what_precedes_damaged_compressed_data_is_read(tmp_path):
    capture = Capture(written(tmp_path / "x", gzip.compress(capture_bytes(tmp_path, 3)) + b"junk"))
    assert packets_in(capture) == 3 and capture.damaged and "damaged gzip data" in capture.warnings[0]


def test_other_formats_are_named(tmp_path):
    tar, two = io.BytesIO(), io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.pcap"))
    with zipfile.ZipFile(two, "w") as archive:
        archive.writestr("a.pcap", "")
        archive.writestr("b.pcap", "")
    locked = bytearray(COMPRESSORS["zip"](b"secret"))
    locked[locked.index(b"PK\x01\x02") + 8] |= 1
    for content, cause in (
        (b"snoop\0\0\0" + bytes(40), "Sun snoop.*editcap"),
        (gzip.compress(b"GMBU" + bytes(40)), "NetMon.*editcap"),
        (tar.getvalue(), "tar archive; unpack"),
        (two.getvalue(), "holds 2 files"),
        (locked, "has a password"),
        (gzip.compress(gzip.compress(b"")), "compressed twice"),
        (COMPRESSORS["bz2"](bytes(99))[:20], "ends before the first packet"),
    ):
        with pytest.raises(CaptureError, match=cause):
            Capture(written(tmp_path / "x", content))


def test_a_folder_is_searched_through_links_and_the_rest_is_named(tmp_path, capsys):
    content, folder = capture_bytes(tmp_path), tmp_path / "in"
    written(tmp_path / "elsewhere/far.pcap", content)
    for name, data in (("ring.pcap1.xz", COMPRESSORS["xz"](content)), ("notes.txt", b"hello"), (".x.pcap", content)):
        written(folder / name, data)
    for name, target in (("linked", "../elsewhere"), ("loop", "."), ("again", "ring.pcap1.xz"), ("lost", "none")):
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe")
    assert cli("scan", folder, "--out", tmp_path / "out", "--engine", "builtin") == 0
    assert capsys.readouterr().err.splitlines() == [
        f"zeekml: warning: {folder}: 6 files were not read: .x.pcap (hidden); again, loop (already found under another"
        " name); lost (a link that leads nowhere); notes.txt (not a pcap or pcapng file); pipe (not a regular file)"
    ]
    assert find_captures([folder, tmp_path / "elsewhere"]) == [folder / "linked/far.pcap", folder / "ring.pcap1.xz"]


LOG_NAMES = (
    "{}.log", "{}.json", "{}.20:00:00-21:00:00.log.zst", "{}_20260528_20:00:00-21:00:00+0000.log.gz", "{}.log.2.bz2",
    "{}.log-20260528.xz", "{}__2026-05-28-20-00-00__2026-05-28-21-00-00__.log", "json_streaming_{}.1.log", "{} (1).log",
)  # fmt: skip


@pytest.mark.parametrize("form", LOG_NAMES)
def test_each_log_is_taken_for_its_own_stream(form, tmp_path):
    streams = "notice", "zeekml", "zeekml_window", "zeekml_incident"
    for stream in (*streams, "notice_alarm", "conn"):
        (tmp_path / form.format(stream)).touch()
    for stream in streams:
        assert find_logs([tmp_path], stream) == [tmp_path / form.format(stream)]


@pytest.fixture(scope="module")
def logs(office, tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    assert cli("scan", office, "--out", folder, "--engine", "builtin") == 0
    return folder


@pytest.mark.parametrize("kind", COMPRESSORS)
def test_compressed_logs_behind_a_link(kind, logs, tmp_path):
    for log in logs.glob("*.log"):
        written(tmp_path / "spool" / f"{log.name}.{kind}", COMPRESSORS[kind](log.read_bytes()))
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/current").symlink_to(tmp_path / "spool")
    assert gather([tmp_path / "logs"]) == gather([logs]) and len(read_incidents([tmp_path / "logs"])) == 2


def test_underscores_and_nulls(logs, tmp_path):
    for log in logs.glob("*.log"):
        written(tmp_path / "tabs" / log.name, log.read_bytes().replace(b"\tid.", b"\tid_"))
        found = list(read_log(log))
        nulls = dict.fromkeys(field for row in found for field in row)
        lines = [json.dumps({name.replace(".", "_"): cell for name, cell in (nulls | row).items()}) for row in found]
        written(tmp_path / "json" / log.name, "\n".join(lines).encode())
    assert b"null" in (tmp_path / "json/notice.log").read_bytes()
    assert gather([tmp_path / "json"]) == gather([tmp_path / "tabs"]) == gather([logs])


def test_logs_that_are_not_read_are_named_once(logs, tmp_path, capsys):
    written(tmp_path / "notice.log", (logs / "notice.log").read_bytes() + b"half\ta line")
    written(tmp_path / "notice.log.7z", b"7z")
    (tmp_path / "current").symlink_to("gone")
    assert cli("report", tmp_path, "--out", tmp_path / "r.html") == 0
    folder, line = capsys.readouterr().err.splitlines()
    assert "2 files were not read: current (a link that leads nowhere); notice.log.7z (not a usual ending" in folder
    assert "the last line is not whole" in line
    written(tmp_path / "notice.1.log.xz", COMPRESSORS["xz"](b"#")[:12] + b"\x02" * 40)
    assert cli("report", tmp_path, "--out", tmp_path / "r.html") == 1
    assert "notice.1.log.xz: damaged xz data" in capsys.readouterr().err


@given(st.sampled_from(list(COMPRESSORS)), st.integers(0, 10**6), st.integers(1, 255))
def test_a_damaged_archive_gives_rows_or_names_the_file(tmp_path, kind, at, change):
    content = bytearray(COMPRESSORS[kind](b'{"ts": 1}\n' * 20))
    content[at % len(content)] ^= change
    try:
        assert all(isinstance(row, dict) for row in read_log(written(tmp_path / "notice.log", content)))
    except ZeekMLError as error:
        assert str(error).startswith(str(tmp_path / "notice.log"))
