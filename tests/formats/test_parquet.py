"""Parquet inputs."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from stack_reading import assert_reads, numbers, opened, refusal, warnings_of

from lacli.formats.sources import parquet

STACK = numbers((7, 2, 3))


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_BATCH_ROWS", 2)

    def saved(**columns):
        pq.write_table(pa.table(columns), path := tmp_path / "a.parquet", row_group_size=3)
        return path

    return saved


def test_a_table(save):
    path = save(id=[7, 8], name=["a", "b"], X=[1, None], y=[0.5, 2], z=[True, False], note=["", ""])
    assert_reads(path, np.array([[1, 0.5, 1], [np.nan, 2, 0]]))
    assert "column 6 (note) holds no numbers" in warnings_of(path)
    assert_reads(path, np.array([[0.5, 7], [2, 8]]), columns="y,ID")
    assert_reads(f"{path}:x", np.array([1, np.nan]))
    assert "column 2 (name)" in refusal(path, columns="id:y")
    assert "is for text" in refusal(path, decimal=",")


def test_a_first_column_that_may_be_misjudged(save):
    x = [0.5, 1.5, 2.5]
    for first in (["1.5", "2", None], [{"re": 1.0, "im": 2.0}] * 3):
        assert "column 1 (k) holds no numbers" in warnings_of(save(k=first, x=x))
    path = save(node=[17, 4, 23], x=x)
    assert "--row-labels 1" in warnings_of(path)
    assert_reads(path, np.array([x]).T, row_labels=1)
    assert not warnings_of(path, row_labels=0)
    for first in (["007", "8", "9"], [1, 1, 1]):
        assert not warnings_of(save(k=first, x=x))


def test_types_of_numbers(save):
    assert_reads(save(x=np.float32([0.1]), y=np.float16([2])), np.float32([[0.1, 2]]))
    values = [Decimal("0.1"), Decimal("123456789.123456789")]
    assert_reads(save(x=values), np.array([[0.1], [123456789.123456789]]))
    assert "no column of numbers" in refusal(save(x=["1"]))


def test_the_index_of_pandas_is_no_data(tmp_path):
    pd.DataFrame(STACK[0], ["r", "s"], list("abc")).to_parquet(tmp_path / "a")
    pd.DataFrame(STACK[0], [5, 3], list("abc")).to_parquet(tmp_path / "b")
    for name in "ab":
        assert_reads(tmp_path / name, STACK[0])
        assert not warnings_of(tmp_path / name)


@pytest.mark.parametrize(
    "column",
    [
        pa.FixedShapeTensorArray.from_numpy_ndarray(STACK),
        pa.FixedShapeTensorArray.from_numpy_ndarray(STACK.mT.copy().mT),
        pa.array(STACK.tolist(), pa.list_(pa.list_(pa.float64(), 3), 2)),
        pa.array(STACK.tolist(), pa.list_(pa.list_(pa.float64()), 2)),
        pa.array(STACK.tolist()),
    ],
    ids=["tensor", "permuted", "fixed", "mixed", "lists"],
)
def test_a_column_of_arrays_is_a_stack(save, column):
    path = save(t=np.arange(7.0), K=column)
    assert_reads(path, STACK)
    assert_reads(f"{path}:K[::-2]", STACK[::-2])
    assert_reads(path, STACK.reshape(7, 3, 2), columns="k", reshape=(3, 2))
    with opened(path) as stack:
        for start in (5, 0, 4, 6, 1):
            np.testing.assert_array_equal(stack.items((7,), start, start + 1)[0], STACK[start])


def test_tensors_with_three_permuted_axes(save):
    stored, tensors = numbers((2, 2, 3, 4)), pa.FixedShapeTensorArray.from_numpy_ndarray
    swapped = stored.transpose(0, 3, 2, 1)
    assert_reads(save(K=tensors(swapped)), swapped)
    assert "C order" in refusal(save(K=tensors(stored.transpose(0, 3, 1, 2))))


def test_lists_with_gaps_or_of_several_lengths(save):
    path = save(K=[None, [[1, None], [3, 4]], [None, [5, 6]]])
    nan = np.nan
    assert_reads(path, np.array([[[nan] * 2] * 2, [[1, nan], [3, 4]], [[nan, nan], [5, 6]]]))
    assert "list of 1 in row 5" in refusal(save(K=[[1, 2]] * 4 + [[3], [4, 5, 6]]))
    assert "name one" in refusal(save(A=[[1, 2]], B=[[3, 4]]))


def test_no_rows(save):
    assert_reads(save(x=np.zeros(0)), np.zeros((0, 1, 1)), reshape=(1, 1))


def test_damage(save):
    data = (path := save(x=np.arange(100.0))).read_bytes()
    for length in range(8, len(data), 501):
        path.write_bytes(data[:length])
        assert "truncated or damaged" in refusal(path)
