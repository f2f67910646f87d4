"""Matrix Market, as programs write it and as people edit it."""

import os

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from stack_reading import assert_reads, load, refusal, warnings_of

from lacli.formats import Layout, open_stack
from lacli.formats.sources import matrix_market_text


@pytest.fixture(params=[1, 1 << 22], ids=["line by line", "one block"])
def saved(request, tmp_path, monkeypatch):
    """Full blocks of plain numbers take another parser."""
    monkeypatch.setattr(matrix_market_text, "_BLOCK_CHARACTERS", request.param)

    def save(text, banner="%%MatrixMarket matrix "):
        path = tmp_path / os.fsdecode(b"caf\xe9.gz")
        path.write_bytes(os.fsencode(banner + text))
        return path

    return save


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("array real general\n2 3\n1\n2\n3\n4\n5\n6", [[1, 3, 5], [2, 4, 6]]),
        ("coordinate integer symmetric\n% note\n2 2 2\n1 1 5\n2 1 7", [[5, 7], [7, 0]]),
        ("coordinate complex hermitian\n2 2 1\n2 1 1 2", [[0, 1 - 2j], [1 + 2j, 0]]),
        ("coordinate real skew-symmetric\n2 2 1\n2 1 3", [[0, -3], [3, 0]]),
        ("coordinate pattern general\n2 2 1\n1 2", [[0, 1], [0, 0]]),
        ("coordinate real symmetric\n2 2 0\n", [[0, 0], [0, 0]]),
        ("array real symmetric\n0 0\n", np.empty((0, 0))),
        ("array real skew-symmetric\r\n\r\n2 2\r\n 1.5D+02 ", [[0, -150], [150, 0]]),
        ("array real general\n1 3\n.5\n\n-Inf\n1.e2", [[0.5, -np.inf, 100]]),
        # The upper triangle, or both.
        ("coordinate complex hermitian\n2 2 1\n1 2 1 2", [[0, 1 + 2j], [1 - 2j, 0]]),
        ("coordinate real symmetric\n2 2 4\n1 1 2\n2 1 1\n1 2 1\n2 2 2\n", [[2, 1], [1, 2]]),
        ("coordinate complex hermitian\n2 2 2\n1 2 1 -2\n2 1 1 2", [[0, 1 - 2j], [1 + 2j, 0]]),
        ("coordinate complex symmetric\n2 2 2\n1 2 1 2\n2 1 1 2", [[0, 1 + 2j], [1 + 2j, 0]]),
        ("coordinate integer skew-symmetric\n2 2 3\n1 2 -3\n2 1 3\n1 1 0", [[0, -3], [3, 0]]),
        ("coordinate pattern symmetric\n2 2 2\n1 2\n2 1", [[0, 1], [1, 0]]),
        ("coordinate real symmetric\n2 2 2\n1 2 nan\n2 1 NaN", [[0, np.nan], [np.nan, 0]]),
        ("coordinate real symmetric\n2 2 2\n1 2 .30000000000000004\n2 1 .3", [[0, 0.3], [0.3, 0]]),
        ("array real symmetric\n2 2\n1\n2\n2\n3", [[1, 2], [2, 3]]),
        ("array real skew-symmetric\n2 2\n0\n2\n-2\n0", [[0, -2], [2, 0]]),
        # Spellings.
        ("coordinate real general\n+1 2 +2\n+1 +1 +1.5E+00\n1.0 2.0 +.5", [[1.5, 0.5]]),
        ("array real general\n  % c\n 1\t2 % sizes\n\t1 % one\n% caf\udce9\n2\n% end", [[1, 2]]),
        ("Array Real General\r1 2\r1\r2\r", [[1, 2]]),
    ],
)
def test_values(saved, text, expected):
    np.testing.assert_array_equal(load(path := saved(text)), expected)
    np.testing.assert_array_equal(load(path, axes=(1, 0)), np.transpose(expected))
    assert not warnings_of(path)


@pytest.mark.parametrize("start", ["  %%MatrixMarket", "\ufeff%%MatrixMarket", "\n%matrixmarket"])
def test_banners(saved, start):
    assert_reads(saved("array real general\n1 1\n7\n", f"{start} matrix "), [[7.0]])


def test_integers_in_any_spelling(saved):
    assert_reads(saved("array integer general\n1 3\n2.0\n-1e3\n+4\n"), [[2, -1000, 4]])
    assert_reads(saved(f"array integer general\n1 1\n{2**70}\n"), [[2.0**70]])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("general\n2 2 3\n2 1 1\n2 1 2\n1 1 5", [[5.0, 0], [3, 0]]),
        ("symmetric\n2 2 3\n2 1 1\n2 1 2\n1 2 3", [[0.0, 3], [3, 0]]),
    ],
)
def test_repeated_entries_add_up_with_a_warning(saved, text, expected):
    assert_reads(path := saved(f"coordinate real {text}"), expected)
    assert "more than once, first on line 4" in warnings_of(path)


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "hermitian", "skew-symmetric"])
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.coo_array])
def test_what_scipy_writes(saved, symmetry, layout):
    rng = np.random.default_rng(0)
    a = (rng.normal(size=(7, 7, 2)) @ [1, 1j]) * (rng.random((7, 7)) < 0.4)
    a = a + {"symmetric": a.T, "hermitian": a.T.conj(), "skew-symmetric": -a.T}.get(symmetry, 0)
    with (path := saved("")).open("wb") as file:
        scipy.io.mmwrite(file, layout(a), symmetry=symmetry)
    assert_reads(path, a)
    with open_stack(str(path), Layout(axes=(1, 0))) as stack:
        stack.read(2, columns := np.empty((3, 7), complex))
    np.testing.assert_array_equal(columns, a.T[2:5])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("coordinate real general\n9000000 9000000 1\n1 1 1", "would need"),
        ("coordinate real general\n2 2 9000000000000000\n1 1 1", "would need"),
        ("coordinate real general\n% only this", "truncated before its sizes"),
        ("coordinate real general\n2 2 2\n1 1 1", "truncated: it ends at line 3"),
        ("array real general\n2 2\n1\n2", "truncated: it ends at line 4"),
        ("array real symmetric\n2 2\n1\n2", "truncated"),
        ("array real general\n1 1\n1\n\n2\n3", "line 5: the entries go on"),
        ("array real\n1 1\n1", "line 1: the banner has nothing"),
        ("array quaternion general\n1 1\n1", "line 1: the banner has 'quaternion'"),
        ("array pattern general\n1 1", "line 1"),
        ("coordinate real general\n%\n2 2\n1 1 1", "line 3: '2 2'"),
        ("array real symmetric\n2 3\n1", "line 2: a 2×3 matrix cannot be symmetric"),
        ("coordinate real general\n2 2 2\n1 1 1\n% c\n3 1 1", "line 5: there is no row 3"),
        ("coordinate real general\n2 2 1\n1 0 1", "line 3: there is no column 0"),
        ("coordinate real general\n2 2 1\n1.5 1 1", "line 3: there is no row 1.5"),
        ("coordinate real general\n2 2 3\n1 2 1\n\n1 1 2,5\n2 2 1", "line 5: '1 1 2,5'"),
        ("coordinate real general\n2 2 1\n1 1 2 5", "line 3: '1 1 2 5'"),
        ("coordinate complex general\n2 2 2\n1 1 2 5\n1 2 2", "line 4: '1 2 2'"),
        ("array real general\n1 1\n2.5e", "line 3: '2.5e'"),
        ("array integer general\n1 2\n2\n2.5", "line 4: 2.5 is no integer"),
        ("coordinate real symmetric\n2 2 2\n1 2 1\n2 1 4", "line 3: 1.0 with 4.0 across"),
        ("coordinate real skew-symmetric\n2 2 2\n1 2 1\n2 1 1", "on line 4, is not skew"),
        ("coordinate complex hermitian\n2 2 2\n1 2 1 1\n2 1 1 1", "on line 4, is not hermitian"),
        ("coordinate real skew-symmetric\n2 2 1\n2 2 1", "line 3: 1.0 on the diagonal"),
        ("array complex hermitian\n2 2\n1 0\n2 2\n3 1", "line 5: (3+1j) on the diagonal"),
        ("array real symmetric\n2 2\n1\n2\n5\n3", "line 4: 2.0 with 5.0 across"),
    ],
)
def test_refusals(saved, text, words):
    message = refusal(saved(f"{text}\n"))
    assert (words in message, "damaged" in message) == (True, False), message


@pytest.mark.parametrize(("field", "each"), [("real", "one number"), ("complex", "a real and an")])
def test_an_array_written_in_rows_is_told_its_form(saved, field, each):
    message = refusal(saved(f"array {field} general\n2 3\n1 2 3\n4 5 6\n"))
    assert "line 3" in message and f"column by column, on each line {each}" in message
