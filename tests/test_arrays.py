"""The steps on columns, against plain NumPy and Python."""

from itertools import groupby

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from zeekml.features.arrays import is_among, run_lengths, run_starts, start_of_own_run, steps

COLUMNS = st.lists(st.integers(-2, 2), max_size=12).map(lambda values: np.array(values, np.int64))


@given(COLUMNS)
def test_runs(values):
    lengths = [len(list(run)) for _, run in groupby(values)]
    starts = [sum(lengths[:run]) for run in range(len(lengths))]
    assert run_starts(values).tolist() == starts
    assert run_lengths(run_starts(values), len(values)).tolist() == lengths
    assert start_of_own_run(values).tolist() == np.repeat(starts, lengths).tolist()


@given(COLUMNS, COLUMNS)
def test_the_quick_forms_agree_with_numpy(values, few):
    assert steps(values).tolist() == np.diff(values, prepend=0).tolist()
    assert is_among(values, few).tolist() == np.isin(values, few).tolist()
