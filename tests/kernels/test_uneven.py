"""Matrices with uneven rows or columns are finished in the lanes, without a second attempt."""

import numpy as np
import pytest
from kernel_cases import assert_same_bits, checked, general, run

from lacli.backends.cpu import CpuSolver


@pytest.fixture
def no_second_attempt(monkeypatch):
    def refuse(_):
        pytest.fail("a matrix left the lanes")

    monkeypatch.setattr(CpuSolver, "_open_fallback", refuse)


def ramp(n, dtype, share):
    """Exponents that fall evenly over that share of the range."""
    return np.round(np.linspace(1, -1, n) * share * np.finfo(dtype).maxexp).astype(int)


def times_powers_of_two(a, exponents):
    return a * np.ldexp(1.0, exponents).astype(a.real.dtype)


def every_other(a, others):
    return np.where(np.arange(len(a))[:, None, None] % 2, a, others)


@pytest.mark.parametrize("n", [4, 9, 20])
def test_eigenvectors_that_balancing_spoils_are_repaired(isa, dtype, n, no_second_attempt):
    even = general((9, n, n), dtype)
    a = times_powers_of_two(even, -ramp(n, dtype, 0.2 if even.real.itemsize == 4 else 0.05))
    a = every_other(a, a.mT)
    a[4] = even[4]
    result = checked("eig", a, only="all")
    for k in range(len(a)):
        assert_same_bits(run("eig", a[k], only="all"), result, k)


@pytest.mark.parametrize("n", [2, 5, 24])
@pytest.mark.parametrize("way", ["rows", "columns", "both", "shuffled", "similar"])
def test_determinants_across_the_whole_range(isa, dtype, n, way, no_second_attempt):
    even = general((7, n, n), dtype) + 2 * n**0.5 * np.eye(n, dtype=dtype)
    steps = ramp(n, dtype, 0.3)
    mixed = np.random.default_rng(n).permutation(steps)
    rows, columns = {
        "rows": (2 * steps, 0 * steps),
        "columns": (0 * steps, -2 * steps),
        "both": (steps, steps),
        "shuffled": (mixed, steps + 3),
        "similar": (steps, -steps),
    }[way]
    a = every_other(times_powers_of_two(even, rows[:, None] + columns), even)
    result = run("logdet", a)
    sign, size = np.linalg.slogdet(even.astype(complex))
    size[1::2] += (rows.sum() + columns.sum()) * np.log(2)
    tolerance = 30 * n * np.finfo(dtype).eps
    assert not result.info.any()
    np.testing.assert_allclose(result.sign, sign, atol=tolerance)
    np.testing.assert_allclose(result.logabsdet, size, rtol=tolerance, atol=tolerance)
    for k in range(len(a)):
        assert_same_bits(run("logdet", a[k]), result, k)


def test_columns_too_far_apart_for_scaled_rows_keep_their_digits(cpu_route, dtype):
    """Beside the largest column, the smallest is subnormal at some of these distances."""
    top, steps = np.finfo(dtype).maxexp - 8, np.arange(64)
    even = np.array([[0.7, 0.3, 0.9], [-0.6, 1.1, 0.2], [0.1, -0.4, 1.3]], dtype)
    exponents = np.zeros((len(steps), 1, 3), int)
    exponents[:, 0, 0], exponents[:, 0, 2] = -(0.42 if top < 200 else 0.46) * top - steps, top
    result = run("logdet", times_powers_of_two(even, exponents))
    size = np.linalg.slogdet(even.astype(complex))[1] + exponents.sum((1, 2)) * np.log(2)
    assert not result.info.any()
    np.testing.assert_allclose(result.logabsdet, size, rtol=0, atol=top * np.finfo(dtype).eps)


def test_an_uneven_matrix_with_equal_rows_is_singular(cpu_route, dtype):
    even = np.array([[4, 2, 1], [1, 1, 2], [4, 2, 1]], dtype)
    result = run("logdet", times_powers_of_two(even, ramp(3, dtype, 0.6)[:, None]))
    assert (result.info, result.sign, result.logabsdet) == (3, 0, -np.inf)


def test_what_follows_a_zero_pivot_does_not_matter(isa, dtype, no_second_attempt):
    a = general((5, 6, 6), dtype)
    a[:, :, 1], a[:, 4, 5] = 0, 4 * np.finfo(dtype).tiny
    result = run("logdet", a)
    assert result.info.tolist() == [2] * 5
    assert not result.sign.any()
