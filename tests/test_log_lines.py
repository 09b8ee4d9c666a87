"""The fast way to read a log's columns gives what the general one does."""

import numpy as np
import pytest

from zeekml.output.read import read_log
from zeekml.sensors.batch import SECOND
from zeekml.sensors.logs.block import Records
from zeekml.sensors.logs.lines import Irregular, Lines
from zeekml.sensors.logs.reader import blocks


def both_ways(tmp_path, cells):
    """The cells are in the first column and in the last, which have no tab on one side."""
    log = tmp_path / "x.log"
    log.write_text("#fields\tfirst\tlast\n" + "".join(f"{cell}\t{cell}\n" for cell in cells), encoding="utf-8")
    (fast,) = blocks(log)
    assert isinstance(fast, Lines)
    return fast, Records(list(read_log(log)))


@pytest.mark.parametrize(
    ("cells", "scale", "expected"),
    [
        (["7", "-", "0", "123456789012345"], 1, [7, 0, 0, 123456789012345]),
        (["-", "-"], 1, [0, 0]),
        (["1", "-3", "2.0", "1e3"], 1, [1, 0, 2, 1000]),
        (["0.000001", "-", "1780000000.999999"], SECOND, [1, 0, 1780000000999999]),
        (["-", "-"], SECOND, [0, 0]),
        (["1.500000", "2"], SECOND, [1_500_000, 2_000_000]),
        (["1.500000", "1234.125", "-0.000003"], SECOND, [1_500_000, 1_234_125_000, 0]),
        (["12345678"], SECOND, [12_345_678_000_000]),
    ],
)
def test_numbers(cells, scale, expected, tmp_path):
    for block in both_ways(tmp_path, cells):
        assert block.numbers("first", scale).tolist() == block.numbers("last", scale).tolist() == expected
        assert not block.numbers("missing").any()


@pytest.mark.parametrize("cell", ["1x", "65536", "9" * 18, "9" * 19, "9" * 40])
def test_what_is_no_port_is_refused(cell, tmp_path):
    for block in both_ways(tmp_path, ["80", cell]):
        with pytest.raises(ValueError):
            block.numbers("last", below=1 << 16)


def test_a_blank_cell_is_unset(tmp_path):
    log = tmp_path / "x.log"
    log.write_text("#fields\tname\tcode\na\t3\nb\t\nc\t0\n")
    for block in *blocks(log), Records(list(read_log(log))):
        assert block.numbers("code").tolist() == [3, 0, 0]
        assert block.is_set("code").tolist() == [True, False, True]


def test_texts(tmp_path):
    for block in both_ways(tmp_path, ["a", "-", "(empty)", "tab\\x09\\\\", "größe", "--"]):
        assert block.values("first") == block.values("last") == ["a", None, None, "tab\t\\", "größe", "--"]
        assert block.is_set("last").tolist() == [True, False, True, True, True, True]
        assert block.only(np.arange(6) % 4 == 0).values("last") == ["a", "größe"]
        assert block.only(np.zeros(6, bool)).values("last") == []


def test_a_short_line_and_a_long_one_do_not_make_up_for_each_other():
    with pytest.raises(Irregular):
        Lines.of(b"\na\nb\tc\td\n", ["first", "last"])
