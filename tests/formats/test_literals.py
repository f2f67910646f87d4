"""An array that is typed in place of a file."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from stack_reading import load, refusal


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[[2,1],[1,2]]", [[2, 1], [1, 2]]),
        (" [ [2, 1],\n  (1, 2), ] ", [[2, 1], [1, 2]]),
        ("[2 1; 1 -2]", [[2, 1], [1, -2]]),
        ("[2, 1; 1, 2;]", [[2, 1], [1, 2]]),
        ("[1; 2]", [[1], [2]]),
        ("[1 2]", [1, 2]),
        ("[1, 2]", [1, 2]),
        ("[[[1]],[[2]]]", [[[1]], [[2]]]),
        ("[[1+2j, -3i], [(1 - 2j), −1e-3]]", [[1 + 2j, -3j], [1 - 2j, -1e-3]]),
        ("[1+2i 3; 4 - 1i 5]", [[1 + 2j, 3], [4 - 1j, 5]]),
        ("[[nan, -inf], [True, 1" + "0" * 30 + "]]", [[np.nan, -np.inf], [1, 1e30]]),
        (str(np.eye(40).tolist()), np.eye(40)),
    ],
    ids=lambda value: str(value)[:30],
)
def test_values(text, expected):
    np.testing.assert_array_equal(load(text), np.array(expected) + 0.0, strict=True)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(arrays.arrays(st.sampled_from([float, complex]), arrays.array_shapes(max_side=3)))
def test_what_python_prints_is_exact(a):
    np.testing.assert_array_equal(load(str(a.tolist())), a, strict=True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[[1,2],[3]]", "differ in length"),
        ("[1 2; 3]", "differ in length"),
        ("[[1,2],[3,4]", "matching brackets"),
        ("[[1 2] [3 4]]", "commas"),
        ("[[1,2][3,4]]", "commas"),
        ("[[1 -2],[3 -4]]", "'1 -2'"),
        ("[1 - 2; 3 4]", "'-'"),
        ("[1,,2; 3,,4]", "lacks an entry"),
        ("[1,5 2,5; 3,5 4,5]", "both commas and spaces"),
        ("[[1,000, 2], [3,000, 4]]", "thousands"),
        ("[[1/2]]", "'1/2'"),
        ("[['1']]", "not a number"),
        ("[[__import__('os').getpid()]]", "not a number"),
        ("[" * 500 + "]" * 500, "brackets"),
        ("[" + "-" * 100_000 + "1]", "brackets"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals(text, words):
    assert words in refusal(text)


def test_an_existing_file_wins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "[1]").write_text("5\n")
    assert load("[1]").tolist() == [[5]]
