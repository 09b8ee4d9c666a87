import csv
import gzip
import tarfile
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from training.data.flow_tables import read_table
from training.papers.window_sets import from_tables
from zeekml.errors import ZeekMLError
from zeekml.features.flow import COLUMN, NAMES

HEADER = ",".join(["Timestamp", *NAMES, "Label"])


def row(value="1", time="01/03/2018 09:00:00", label="Benign", duration="5"):
    return ",".join([time, "80", "6", duration, *[value] * 75, label])


def load(path):
    reports = []
    chunks = list(read_table(path, lambda path, line, what: reports.append((line, what))))
    return chunks, reports


CLEAN = "\n".join([HEADER, row("1.5"), row("2", label="Web Attack - XSS"), ""])
FORMS = {
    "padded names": CLEAN.replace(",", ", ").encode(),
    "renamed": CLEAN.replace("Tot Fwd Pkts", "Total Fwd Packet")
    .replace("Init Fwd Win Byts", "Init_Win_bytes_forward")
    .encode(),
    "doubled column": "\n".join(
        line and f"{line},{'Fwd Header Len' if not n else 9}" for n, line in enumerate(CLEAN.split("\n"))
    ).encode(),
    "byte-order mark and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("1.5", "1,5").encode(),
}


@pytest.mark.parametrize("form", [*FORMS, "gz", "zip"])
def test_published_forms_load_alike(form, tmp_path):
    path = tmp_path / f"table.{form if form not in FORMS else 'csv'}"
    if form == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("t.csv", CLEAN)
            archive.writestr("__MACOSX/._t.csv", "junk")
    else:
        path.write_bytes(FORMS.get(form) or gzip.compress(CLEAN.encode()))
    (chunk,), reports = load(path)
    assert chunk.features[:, 3:].tolist() == [[1.5] * 75, [2] * 75] and reports == []
    assert chunk.labels.tolist() == ["benign", "web attack - xss"]


def test_a_label_with_a_stray_byte_is_still_an_attack_and_an_unknown_one_is_dropped(tmp_path):
    text = "\n".join([HEADER, row(label="Web Attack \x96 XSS"), row(label="NeedManualLabel")])
    (tmp_path / "t.csv").write_bytes(text.encode("latin-1"))
    (chunk,), reports = load(tmp_path / "t.csv")
    assert chunk.labels.tolist() == ["web attack \ufffd xss"]
    assert reports == [(3, "dropped: the unknown label 'NeedManualLabel'")]


def test_each_repair_and_drop_is_reported_with_its_line(tmp_path):
    lines = [
        HEADER,
        row(),
        HEADER,
        row("Infinity"),
        row("NaN"),
        row(time="01/03/2018 01:30:00"),
        "1,2",
        row(duration="-1"),
        row("x"),
    ]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    (chunk,), reports = load(tmp_path / "t.csv")
    assert [(line, what.partition(":")[0]) for line, what in reports] == [
        (3, "dropped"),
        (4, "repaired"),
        (5, "repaired"),
        (6, "repaired"),
        (7, "dropped"),
        (8, "dropped"),
        (9, "dropped"),
    ]
    assert chunk.times[3] - chunk.times[0] == 4.5 * 3600 and np.isfinite(chunk.features).all()


@given(st.text(alphabet='0123456789,.-"\n/: eENaxT', max_size=30), st.text(max_size=20))
def test_any_cell_is_a_number_or_a_report(tmp_path, value, time):
    (tmp_path / "t.csv").write_text("\n".join([HEADER, row(value), row(time=time or "0")]), errors="replace")
    try:
        chunks, reports = load(tmp_path / "t.csv")
    except ZeekMLError:
        return
    assert (chunks or reports) and all(np.isfinite(chunk.features).all() for chunk in chunks)


def test_splits_come_before_windows_and_duplicates_go(tmp_path):
    lines = [row(duration=str(n // 2), label=label) for label in ("Benign", "DoS") for n in range(2000)]
    (tmp_path / "t.csv").write_text("\n".join([HEADER, *lines]))
    sets = from_tables([tmp_path / "t.csv"], tmp_path / "out", 10_000)
    drawn = [
        draw(np.random.default_rng(0), 200)[0][:, :, COLUMN["Flow Duration"]]
        for draw in (sets.train, sets.validation, sets.test)
    ]
    assert [(part.min(), part.max()) for part in drawn] == [(0, 599), (600, 699), (700, 999)]


def test_every_published_table_loads(shared_data, tmp_path):
    with tarfile.open(shared_data / "flow-tables.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with (shared_data / "flow-tables.tsv").open(encoding="utf-8") as index:
        for entry in csv.DictReader(index, delimiter="\t"):
            chunks, reports = load(tmp_path / entry["file"])
            kept, dropped = (
                sum(len(chunk.labels) for chunk in chunks),
                sum(what.startswith("dropped") for _, what in reports),
            )
            assert kept + dropped == int(entry["rows"]) and dropped <= 10, entry["file"]
            assert (chunks[0].names == NAMES) == ("cic" in entry["dataset"])
