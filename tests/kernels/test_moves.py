"""The quick ways in and out of the lanes, and around them, give the bits of the general way."""

import ctypes
import mmap
import warnings
from math import prod
from types import SimpleNamespace

import numpy as np
import pytest
from kernel_cases import assert_same_bits, general, inputs_for, positive
from kernel_routes import FORCED

import lacli
from lacli.backends import open_solver
from lacli.backends.base import Block
from lacli.operations import OPERATIONS, bind
from lacli.operations.tuning import Tuning

#: On both sides of the edges of pieces, lines, tiles and strips, and of each change of way.
ORDERS = (5, 7, 8, 11, 12, 13, 16, 17, 19, 20, 23, 24, 25, 32, 33, 40, 67)
#: More than one group of any width, and no multiple of it.
COUNT = 35


@pytest.fixture(params=["float32", "float64"])
def real(request):
    return request.param


def same_bits(x, y):
    return x.shape == y.shape and x.tobytes() == y.tobytes()


def kept(uplo, n):
    return np.tri(n, dtype=bool) if uplo == "lower" else np.tri(n, dtype=bool).T


def solvable(n, dtype, count=COUNT):
    """Either triangle is well conditioned, with ones on the diagonal too."""
    return general((count, n, n), dtype) / (2 * n) + np.eye(n, dtype=dtype)


def by_single_columns(a, b, **options):
    """A right-hand side of one column always goes through the lanes."""
    return lacli.trsm(a[:, None], b.mT[..., None], **options).x[..., 0].mT


def one_bad_entry_each(a, value):
    """A copy of the matrix for each of its entries, which has that value."""
    stack = np.tile(a, (a.size, 1, 1))
    np.fill_diagonal(stack.reshape(a.size, a.size), value)
    return stack


def fenced(shape, dtype, at_end):
    """An array that borders on a page which cannot be read or written."""
    size, page = prod(shape) * np.dtype(dtype).itemsize, mmap.PAGESIZE
    room = -(-size // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for offset in (0, page + room):
        address = ctypes.c_void_p(memory.ctypes.data + offset)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
    start = page + (room - size) * at_end
    return memory[start : start + size].view(dtype).reshape(shape)


@pytest.mark.parametrize("uplo", ["lower", "upper"])
def test_cholesky_of_one_triangle(cpu_route, real, uplo):
    for n in ORDERS:
        a = positive((COUNT, n, n), real)
        a = np.tril(a) + np.tril(a, -1).mT
        a[3] *= np.finfo(real).tiny * 2**10
        result = lacli.cholesky(np.where(kept(uplo, n), a, np.nan), uplo=uplo)
        assert not result.info.any()
        assert not result.factor[:, ~kept(uplo, n)].view(f"u{a.itemsize}").any()
        # With rcond, the whole matrix is loaded.
        whole = lacli.cholesky(a, uplo=uplo, only=("factor", "rcond"))
        assert same_bits(result.factor, whole.factor)
        lower = result.factor if uplo == "lower" else result.factor.mT
        np.testing.assert_allclose((lower @ lower.mT)[4:], a[4:], atol=n * 1e-5 * abs(a).max())


@pytest.mark.parametrize("n", [5, 13, 21, 32])
@pytest.mark.parametrize("uplo", ["lower", "upper"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_only_the_triangle_that_is_read_is_screened(isa, real, n, uplo, value):
    expected = np.where(kept(uplo, n).ravel(), -4, 0)
    a = one_bad_entry_each(positive((n, n), real), value)
    np.testing.assert_array_equal(lacli.cholesky(a, uplo=uplo).info, expected)
    for columns in (1, 17):
        b = general((len(a), n, columns), real)
        np.testing.assert_array_equal(lacli.trsm(a, b, uplo=uplo).info, expected)


@pytest.mark.parametrize("shape", [(5, 5), (17, 17), (19, 32), (3, 101)])
def test_a_nan_shows_in_every_place(isa, dtype, shape):
    bad = one_bad_entry_each(general(shape, dtype), np.nan)
    for result in (lacli.lu(bad), lacli.qr(bad)):
        assert (result.info == -4).all()


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_work_in_rows_misses_no_lone_bad_entry(isa, dtype, value):
    """In a stack, one matrix that is noticed would send its whole group to the frame."""
    a, b = np.tril(solvable(25, dtype, 1)[0]), np.zeros((25, 41), dtype)
    b[0, 0] = 1
    for bad in one_bad_entry_each(b, value)[::13]:
        assert lacli.trsm(a, bad).info == -4
        assert lacli.matmul(a, bad).info == -4
    for bad in one_bad_entry_each(a, value)[np.tri(25, dtype=bool).ravel()][::3]:
        assert lacli.trsm(bad, b).info == -4
        assert lacli.matmul(bad, b).info == -4


@pytest.mark.parametrize("n", [7, 18])
def test_trsm_warns_of_any_entry_in_the_ignored_triangle(isa, dtype, n):
    a, b = np.tril(solvable(n, dtype, 1)[0]), general((n, 16), dtype)
    tiny = np.finfo(dtype).smallest_subnormal * (1j if a.dtype.kind == "c" else 1)
    for bad in one_bad_entry_each(a, tiny)[~np.tri(n, dtype=bool).ravel()]:
        with pytest.warns(UserWarning, match="triangle"):
            lacli.trsm(bad, b)
    with warnings.catch_warnings(action="error"):
        lacli.trsm(np.where(np.tri(n), a, -0.0), b)


@pytest.mark.parametrize("uplo", ["lower", "upper"])
@pytest.mark.parametrize("trans", ["n", "t", "c"])
def test_trsm_in_rows(isa, dtype, uplo, trans):
    for n, columns in [(7, 16), (8, 8), (13, 19), (16, 33), (26, 50), (33, 4), (39, 83)]:
        a = np.where(kept(uplo, n), solvable(n, dtype, 3), np.nan)
        b = general((3, n, columns), dtype, seed=1)
        for unit_diagonal in (False, True):
            options = {"uplo": uplo, "trans": trans, "unit_diagonal": unit_diagonal}
            assert same_bits(lacli.trsm(a, b, **options).x, by_single_columns(a, b, **options))


def test_trsm_leaves_scaling_to_the_frame(isa, dtype):
    a, b = np.tril(solvable(16, dtype, 1)), general((1, 16, 16), dtype, seed=1)
    faint, huge = np.finfo(dtype).tiny * 4, np.finfo(dtype).max / 8
    for pair in [(a, b * faint), (a * faint, b * faint), (a * huge, b * (huge / 8)), (a, 0 * b)]:
        assert same_bits(lacli.trsm(*pair).x, by_single_columns(*pair))
    a[0, 9, 9] = 0
    assert lacli.trsm(a, b).info == 10


@pytest.mark.parametrize("trans_a", ["n", "t", "c"])
def test_a_product_by_panels(monkeypatch, isa, dtype, trans_a):
    monkeypatch.setattr(Tuning, "cutoff", lambda *_: FORCED["narrow"])
    for rows, depth, columns in [
        (8, 64, 16),
        (15, 55, 19),
        (23, 40, 50),
        (33, 33, 83),
        (9, 1, 1030),
    ]:
        a = general((3, rows, depth) if trans_a == "n" else (3, depth, rows), dtype)
        b = general((3, depth, columns), dtype, seed=1)
        # A transposed B goes through the lanes.
        in_lanes = lacli.matmul(a, b.mT.copy(), trans_a=trans_a, trans_b="t")
        assert same_bits(lacli.matmul(a, b, trans_a=trans_a).product, in_lanes.product)


@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {"uplo": uplo}) for name in ("cholesky", "trsm") for uplo in ("lower", "upper")),
        *((name, {}) for name in ("trsm", "qr", "matmul")),
    ],
)
def test_nothing_beyond_the_arrays_is_touched(isa, dtype, name, options, at_end):
    def fenced_copy(array):
        copy = fenced(array.shape, array.dtype, at_end)
        copy[...] = array
        return copy

    for n in ORDERS:
        inputs = [fenced_copy(x) for x in inputs_for(name, (3, n, n), dtype)]
        if options:
            inputs[0][...] = positive((3, n, n), dtype)
        if len(inputs) == 2:
            inputs[1] = fenced_copy(general((3, n, n), dtype))
        problem = bind(OPERATIONS[name](**options), inputs)
        outputs = {key: fenced_copy(x) for key, x in problem.empty_outputs(3).items()}
        open_solver(problem).solve([Block(x) for x in inputs], outputs)
        assert not outputs["info"].any()
        assert_same_bits(SimpleNamespace(**outputs), getattr(lacli, name)(*inputs, **options))
